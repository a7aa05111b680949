"""A tuned model as a person reads it: where the time goes, and what the total leaves out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autotile.cli.display import printable
from autotile.language.pieces import timing_label
from autotile.language.workloads import Workload
from autotile.loading.model import Coverage, Model, phase_of
from autotile.search.tuning import Failure, TuneResult

_HEADS = ("layer", "op", "count", "before", "share", "after", "share", "gain")
_TEXT_COLUMNS = 2
_WIDEST_NAME = 48


@dataclass(frozen=True)
class _Row:
    """The times are those of all its launches together."""

    name: str
    op: str
    count: int
    before_us: float
    after_us: float

    @staticmethod
    def of(workload: Workload, result: TuneResult) -> "_Row":
        count, before_us = workload.count, result.baseline_time_us or result.time_us
        name = printable(workload.name)
        return _Row(name, workload.op, count, count * before_us, count * result.time_us)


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
        lines += _table([_Row.of(*pair) for pair in tuned])
    lines += ["", f"covered  {'; '.join(_share(part) for part in model.coverage if part.total)}"]
    if untuned := len(model.workloads) - len(tuned):
        lines.append(f"untuned  {untuned} of {len(model.workloads)} workloads, so not in the total")
    for row in model.skipped:
        others = f" and {row.count - 1:,} more" if row.count > 1 else ""
        lines.append(f"skipped  {row.op} ({row.name}{others}): {row.reason}")
    if any(workload.ranges for workload, _ in tuned):
        lines.append("note     a ranged kernel's time is a geometric mean over its sizes")
    lines += (f"note     {caveat}" for caveat in model.caveats)
    return "\n".join(map(printable, lines))


def _table(rows: Sequence[_Row]) -> Iterator[str]:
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
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "".join(
            f"  {cell:{'<' if n < _TEXT_COLUMNS else '>'}{widths[n]}}"
            for n, cell in enumerate(cells)
        )


def _cells(row: _Row, total: _Row) -> tuple[str, ...]:
    return (
        row.name if len(row.name) <= _WIDEST_NAME else f"...{row.name[3 - _WIDEST_NAME :]}",
        row.op,
        f"{row.count:,}",
        f"{row.before_us:,.1f}",
        f"{row.before_us / total.before_us:.1%}",
        f"{row.after_us:,.1f}",
        f"{row.after_us / total.after_us:.1%}",
        f"{row.before_us / row.after_us:.2f}x",
    )


def _share(part: Coverage) -> str:
    """Rounded down, so that 100% means all."""
    share = 1000 * part.covered // part.total / 10 if part.covered < part.total else 100
    return f"{part.covered:,.0f} of {part.total:,.0f} {part.unit} ({share:g}%)"
