"""A tuned model as a person reads it: where the time goes, and what the total leaves out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autotile.cli.display import confidence_of, printable
from autotile.language.pieces import timing_label
from autotile.language.workloads import Workload
from autotile.loading.model import Coverage, Model, ProfiledTime, phase_of
from autotile.search.tuning import Failure, TuneResult

_HEADS = ("layer", "op", "count", "before", "share", "after", "share", "gain", "verdict")
_RANKING_HEADS = ("layer", "kind", "profiled", "ours", "likely", "to win", "verdict")
_TEXT_COLUMNS = ("layer", "op", "kind", "verdict")
_WIDEST_NAME = 48


@dataclass(frozen=True)
class _Row:
    """The times are those of all its launches together."""

    name: str
    op: str
    count: int
    before_us: float
    after_us: float
    verdict: str = ""

    @staticmethod
    def of(workload: Workload, result: TuneResult) -> "_Row":
        count, before_us = workload.count, result.baseline_time_us or result.time_us
        name = printable(workload.name)
        verdict = confidence_of(workload, result).verdict or ""
        return _Row(name, workload.op, count, count * before_us, count * result.time_us, verdict)


@dataclass(frozen=True)
class _Chance:
    """A profiled kernel beside ours."""

    workload: Workload
    result: TuneResult
    profiled: ProfiledTime

    @property
    def to_win_us(self) -> float:
        return self.workload.count * (self.profiled.time_us - self.result.time_us)

    @property
    def cells(self) -> tuple[str, ...]:
        count, confidence = self.workload.count, confidence_of(self.workload, self.result)
        likely_us = confidence.likely_us or ()
        return (
            _short(printable(self.workload.name)),
            confidence.kind,
            f"{count * self.profiled.time_us:,.1f}",
            f"{count * self.result.time_us:,.1f}",
            " to ".join(f"{count * time_us:,.1f}" for time_us in likely_us) or "-",
            f"{self.to_win_us:,.1f}",
            self._verdict(likely_us),
        )

    def _verdict(self, likely_us: Sequence[float]) -> str:
        if not self.profiled.is_same_work:
            return "see its note"
        if self.to_win_us <= 0:
            return "nothing"
        if not likely_us:
            return "measured" if self.result.timing == "measured" else "error unknown"
        return "beyond the error" if self.profiled.time_us > likely_us[1] else "within the error"


def layer_line(number: int, total: int, workload: Workload, result: TuneResult) -> str:
    return (
        f"[{number:{len(str(total))}}/{total}] {printable(workload.name)} ({workload.op}): "
        f"{result.time_us:.2f} us {timing_label(result.timing, result.dims)}, "
        f"{result.trials:,} trials run now"
    )


def model_summary(model: Model, outcomes: Sequence[tuple[Workload, TuneResult | Failure]]) -> str:
    origins = {workload.origin for workload in model.workloads}
    own = [(workload, outcome) for workload, outcome in outcomes if workload.origin in origins]
    tuned = [(workload, result) for workload, result in own if isinstance(result, TuneResult)]
    lines = [f"{model.name} on {model.workloads[0].target.name}"]
    if tuned:
        lines[0] += f", in us {tuned[0][1].timing}, before and after tuning"
        lines += _aligned(_table([_Row.of(*pair) for pair in tuned]))
    chances = [
        _Chance(w, ours, model.profiled[w.origin])
        for w, ours in tuned
        if w.origin in model.profiled
    ]
    if chances:
        lines += ["", "What could be won, in us for all launches", *_aligned(_ranking(chances))]
    lines += ["", f"covered  {'; '.join(_share(part) for part in model.coverage if part.total)}"]
    if untuned := len(model.workloads) - len(tuned):
        lines.append(f"untuned  {untuned} of {len(model.workloads)} workloads, so not in the total")
    for row in model.skipped:
        others = f" and {row.count - 1:,} more" if row.count > 1 else ""
        lines.append(f"skipped  {row.op} ({row.name}{others}): {row.reason}")
    lines += _likely_totals(tuned)
    if any(workload.ranges for workload, _ in tuned):
        lines.append("note     a ranged kernel's time is a geometric mean over its sizes")
    lines += (f"note     {caveat}" for caveat in model.caveats)
    return "\n".join(map(printable, lines))


def _likely_totals(tuned: Sequence[tuple[Workload, TuneResult]]) -> Iterator[str]:
    """Kernels of one kind err together, so the ends of their ranges are added."""
    phases = defaultdict(list)
    for workload, result in tuned:
        if result.timing == "modelled":
            confidence = confidence_of(workload, result)
            phases[phase_of(workload.name)].append((workload.count, result.time_us, confidence))
    for phase, own in phases.items():
        known = [[count * us for us in one.likely_us] for count, _, one in own if one.likely_us]
        words = own[0][2].of_time
        if known:
            low_us, high_us = map(sum, zip(*known, strict=True))
            words = f"likely {low_us:,.1f} to {high_us:,.1f} us"
            if rest_us := sum(count * us for count, us, one in own if not one.likely_us):
                words += f", and {rest_us:,.1f} us modelled in kinds with too few measurements"
        yield f"chip     {phase}: {words}" if phase else f"chip     {words}"


def _table(rows: Sequence[_Row]) -> list[tuple[str, ...]]:
    """Each phase has its own total."""
    table: list[tuple[str, ...]] = [_HEADS]
    for phase in dict.fromkeys(phase_of(row.name) for row in rows):
        own = [row for row in rows if phase_of(row.name) == phase]
        sums = (sum(row.before_us for row in own), sum(row.after_us for row in own))
        total = _Row(
            f"total of {phase}" if phase else "total", "", sum(row.count for row in own), *sums
        )
        table += (
            _cells(row, total) for row in (*sorted(own, key=lambda row: -row.after_us), total)
        )
    return table


def _ranking(chances: Sequence[_Chance]) -> list[tuple[str, ...]]:
    ranked = sorted(chances, key=lambda one: -one.to_win_us)
    return [_RANKING_HEADS, *(one.cells for one in ranked)]


def _aligned(table: Sequence[tuple[str, ...]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "".join(
            f"  {cell:{'<' if table[0][n] in _TEXT_COLUMNS else '>'}{widths[n]}}"
            for n, cell in enumerate(cells)
        ).rstrip()


def _cells(row: _Row, total: _Row) -> tuple[str, ...]:
    return (
        _short(row.name),
        row.op,
        f"{row.count:,}",
        f"{row.before_us:,.1f}",
        f"{row.before_us / total.before_us:.1%}",
        f"{row.after_us:,.1f}",
        f"{row.after_us / total.after_us:.1%}",
        f"{row.before_us / row.after_us:.2f}x",
        row.verdict,
    )


def _short(name: str) -> str:
    return name if len(name) <= _WIDEST_NAME else f"...{name[3 - _WIDEST_NAME :]}"


def _share(part: Coverage) -> str:
    """Rounded down, so that 100% means all."""
    share = 1000 * part.covered // part.total / 10 if part.covered < part.total else 100
    return f"{part.covered:,.0f} of {part.total:,.0f} {part.unit} ({share:g}%)"
