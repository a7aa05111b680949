"""Results as a person reads them, and as JSON fields."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

if TYPE_CHECKING:
    from autotile.exports import ImportSummary
    from autotile.kernels import Kernel
    from autotile.tuning import Failure, TuneResult
    from autotile.workloads import Workload

VERIFIED = {
    "full": "matches the reference on the whole tensor",
    "sampled": "matches the reference on a sample",
    "off": "not checked",
}


class ProgressBar:
    """The running workload's trials, on standard error if that is a terminal."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("")

    def update(self, workload: Workload, planned: int, done: int) -> None:
        description = workload.name if done < planned else f"{workload.name}, verifying"
        self._bar.update(self._task, description=description, completed=done, total=planned)
        self._bar.start()

    def clear(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def tuning_summary(workload: Workload, result: TuneResult) -> str:
    used, size = result.memory.get("UB"), workload.target.memories["UB"]
    memory = "" if used is None else f"  UB      {used:,} of {size:,} bytes ({used / size:.0%})\n"
    dims = _dims(result.dims) or "AKG's own choice"
    candidates = "candidates for AKG" if result.backend == "akg" else "legal tilings"
    candidates += f" for {workload.consumer}" if workload.consumer else ""
    kept = ", ".join(f"{knob} to {count}" for knob, count in result.thinned.items())
    proof = _proof(result.gap) + f"\n  note    too many to search: thinned {kept}" * bool(kept)
    return (
        f"{workload.name} on {workload.target.name}\n"
        f"  dims    {dims}\n"
        f"  time    {result.time_us:.2f} us {result.timing}, {_gain(result)}\n"
        f"{memory}"
        f"  trials  {result.trials:,} run now, of {result.space_size:,} {candidates}{proof}\n"
        f"  result  {VERIFIED[result.verified]}"
    ) + f"\n  fault   {result.fault}" * bool(result.fault)


def _proof(gap: float | None) -> str:
    if gap is None:
        return ""
    return f"; within {math.ceil(gap * 1000) / 10}% of the best" if gap else "; none is faster"


def kernel_summary(kernel: Kernel) -> str:
    workload = kernel.workload
    measured = f"{kernel.measured_time_us:.2f} us measured, " if kernel.measured_time_us else ""
    return (
        f"{workload.name} on {workload.target.name}: {measured}{kernel.time_us:.2f} us modelled, "
        f"with {'stale ' * kernel.stale}{kernel.dims_from} dims {_dims(kernel.dims)}"
    )


def import_summary(summary: ImportSummary) -> str:
    skipped = f", {summary.skipped} skipped as no longer legal" if summary.skipped else ""
    return f"{summary.imported} imported, {summary.kept} no better than what is stored{skipped}"


def outcome_fields(workload: Workload, outcome: TuneResult | Failure) -> dict[str, object]:
    return _labels(workload) | asdict(outcome)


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


def _gain(result: TuneResult) -> str:
    baseline = "AKG's own choice" if result.backend == "akg" else "the heuristic"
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


def _dims(dims: Mapping[str, Any]) -> str:
    if isinstance(pieces := dims.get("pieces"), list):
        lines = (f"up to {piece['up_to']}: {_dims(piece['dims'])}" for piece in pieces)
        return f"\n{'':10}".join(lines)
    return " ".join(f"{knob}={value}" for knob, value in dims.items())
