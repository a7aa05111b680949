"""Results as a person reads them, and as JSON fields."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING

from autotile.base.aliases import ReadOnlyDocument
from autotile.language.pieces import labelled_tilings, timing_label

if TYPE_CHECKING:
    from rich.progress import Progress

    from autotile.compiler.kernels import Kernel
    from autotile.confidence import Confidence
    from autotile.exports.importing import ImportSummary
    from autotile.language.workloads import Workload
    from autotile.search.tuning import Failure, TuneResult

VERIFIED = {
    "full": "matches {} on the whole tensor",
    "sampled": "matches {} on a sample",
    "off": "not checked",
}


class ProgressBar:
    """The running workload's trials, on standard error if that is a terminal."""

    def __init__(self) -> None:
        self._is_shown = False

    @cached_property
    def _bar(self) -> Progress:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

        console = Console(stderr=True)
        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        bar.add_task("")
        return bar

    def update(self, workload: Workload, planned: int, done: int) -> None:
        description = workload.name if done < planned else f"{workload.name}, verifying"
        (task,), self._is_shown = self._bar.task_ids, True
        self._bar.update(task, description=description, completed=done, total=planned)
        self._bar.start()

    def clear(self) -> None:
        if self._is_shown and self._bar.live.is_started:
            self._bar.stop()


def tuning_summary(workload: Workload, result: TuneResult) -> str:
    rows = (f"  {label:8}{text}" for label, text in _tuning_rows(workload, result))
    return "\n".join([f"{printable(workload.name)} on {workload.target.name}", *rows])


def _tuning_rows(workload: Workload, result: TuneResult) -> Iterator[tuple[str, str]]:
    from autotile.compiler.kernels import build
    from autotile.compiler.lowering.design import design_for
    from autotile.explanation.explanations import explain_kernel
    from autotile.explanation.wording import share_of_limit
    from autotile.search.toolchains import toolchain_named

    toolchain = toolchain_named(result.backend)
    timing = timing_label(result.timing, result.dims)
    yield "dims", _dims(result.dims) or toolchain.baseline
    if grid := workload.to_dict().get("grid") if workload.is_triton else None:
        yield "grid", grid
    yield "time", f"{result.time_us:.2f} us {timing}, {_gain(result)}"
    if result.timing == "modelled":
        confidence = confidence_of(workload, result)
        yield "chip", confidence.of_time
        if confidence.gain_holds:
            yield "gain", confidence.of_gain or ""
    stages = 1
    if toolchain.is_ours:
        winner = explain_kernel(build(workload, result.dims, comments=0))
        context = "".join(f"at {name}={size}, " for name, size in winner.at.items())
        context += "" if result.timing == "modelled" else "by the model, "
        yield "limit", context + share_of_limit(winner.analysis.limit)
        assert winner.dims
        stages = len(design_for(workload).stages(winner.dims))
    memory = "L1" if result.memory.get("L1") and not result.memory.get("UB") else "UB"
    if (used := result.memory.get(memory)) is not None:
        size = workload.target.memories[memory]
        yield memory, f"{used:,} of {size:,} bytes ({used / size:.0%})"
    space = toolchain.candidates + (f" for {workload.consumer}" if workload.consumer else "")
    trials = f"{result.trials:,} run now, of {result.space_size:,} {space}"
    yield "trials", trials + _proof(result.gap)
    if kept := ", ".join(f"{knob} to {count}" for knob, count in result.thinned.items()):
        yield "note", f"too many to search: thinned {kept}"
    if stages > 1:
        yield "stages", _stages_searched(1 + result.other_stages, stages)
    yield from (("note", printable(note)) for note in result.notes)
    yield "result", VERIFIED[result.verified].format(toolchain.reference)
    if result.fault:
        yield "fault", result.fault


def _stages_searched(searched: int, stages: int) -> str:
    if searched < stages:
        return f"{searched} of {stages} searched; the heuristic tiles the rest"
    return f"all {stages} searched, each beside the best of the others"


def _proof(gap: float | None) -> str:
    if gap is None:
        return ""
    if not gap:
        return "; none of them is faster"
    return f"; within {math.ceil(gap * 1000) / 10}% of their best"


def kernel_summary(kernel: Kernel) -> str:
    workload = kernel.workload
    measured = f"{kernel.measured_time_us:.2f} us measured, " if kernel.measured_time_us else ""
    modelled = f"{kernel.time_us:.2f} us {timing_label('modelled', kernel.dims)}"
    return (
        f"{printable(workload.name)} on {workload.target.name}: {measured}{modelled}, "
        f"with {'stale ' * kernel.stale}{kernel.dims_from} dims {_dims(kernel.dims)}"
    ) + "".join(f"; {printable(note)}" for note in kernel.notes)


def import_summary(summary: ImportSummary) -> str:
    skipped = f", {summary.skipped} skipped as no longer legal" if summary.skipped else ""
    return f"{summary.imported} imported, {summary.kept} no better than what is stored{skipped}"


def outcome_fields(workload: Workload, outcome: TuneResult | Failure) -> dict[str, object]:
    from autotile.search.tuning import Failure

    fields = _labels(workload) | asdict(outcome)
    if isinstance(outcome, Failure):
        return fields
    return fields | {"confidence": asdict(confidence_of(workload, outcome))}


def confidence_of(workload: Workload, result: TuneResult) -> Confidence:
    from autotile.confidence import confidence_in

    return confidence_in(workload, result.time_us, result.baseline_time_us, result.timing)


def kernel_fields(kernel: Kernel) -> dict[str, object]:
    return _labels(kernel.workload) | {
        "dims": dict(kernel.dims),
        "dims_from": kernel.dims_from,
        "stale": kernel.stale,
        "cycles": kernel.cycles,
        "time_us": kernel.time_us,
        "timing": "modelled",
        "measured_time_us": kernel.measured_time_us,
        "blocks": kernel.blocks,
        "memory": dict(kernel.memory),
        "source": kernel.source,
    }


def printable(text: str) -> str:
    """A user's text on one line, and without a terminal's control codes."""
    return text if text.isprintable() else repr(text)[1:-1]


def _gain(result: TuneResult) -> str:
    from autotile.search.toolchains import toolchain_named

    baseline = toolchain_named(result.backend).baseline
    if result.baseline_time_us is None:
        return f"where {baseline} fails"
    return f"{result.baseline_time_us / result.time_us:.2f}x as fast as {baseline}"


def _labels(workload: Workload) -> dict[str, object]:
    return {
        "name": workload.name,
        "op": workload.op,
        "count": workload.count,
        "target": workload.target.name,
    }


def _dims(dims: ReadOnlyDocument) -> str:
    return f"\n{'':10}".join(
        label + " ".join(f"{knob}={value}" for knob, value in own.items())
        for label, own in labelled_tilings(dims)
    )
