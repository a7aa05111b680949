"""A kernel's figures, with what it is and what it could have been."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING

from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.compiler.cliffs import find_cliffs
from autotile.compiler.kernels import Kernel, RangedKernel
from autotile.confidence import Confidence, confidence_in
from autotile.errors import AutotileError, CapacityError
from autotile.explanation.analysis import Analysis, analyse
from autotile.explanation.neighbours import Neighbour, neighbours
from autotile.explanation.ranged import RangeTimes, over_range
from autotile.explanation.source_lines import SourceLine, Trap, lines_and_traps
from autotile.explanation.subjects import ExplainedKernel
from autotile.language.workloads import Workload
from autotile.machine.foreign import ForeignKernel
from autotile.machine.simulator.timer import Timing, time_program
from autotile.machine.targets import Target
from autotile.search import lookup
from autotile.store import Database

if TYPE_CHECKING:
    from autotile.triton.recordings import Recording


@dataclass(frozen=True)
class Explanation:
    """The analysis is of modelled times."""

    name: str
    target: Target
    analysis: Analysis
    timing: Timing = field(repr=False)
    workload: Workload | None = None
    """None for a kernel that was read from its source, which has no dims either."""
    dims: Mapping[str, int] | None = None
    dims_from: str | None = None
    measured_time_us: float | None = None
    """What a device gave for these dims, if they are a measured winner's."""
    stale: bool = field(default=False, kw_only=True)
    """Whether the dims won under another compiler or cost model."""
    at: Mapping[str, int] = field(default_factory=dict)
    """With `ranges`, the size that the workload, the dims and the analysis are for."""
    range: RangeTimes | None = None
    neighbours: list[Neighbour] = field(default_factory=list)
    beside: Explanation | None = None
    """For given dims, the kernel that the workload gets without them."""
    lines: list[SourceLine] = field(default_factory=list, kw_only=True)
    """Of a Triton kernel's source, those that take longest."""
    traps: list[Trap] = field(default_factory=list, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    gain: float | None = field(default=None, kw_only=True)
    """Modelled: over `beside`, or else a stored winner's over the untuned kernel."""
    confidence: Confidence | None = field(default=None, kw_only=True)
    """In the time, and in the lead of the faster of the two kernels that `gain` compares."""

    def to_dict(self) -> Document:
        return {
            "name": self.name,
            "op": self.workload and self.workload.op,
            "count": self.workload.count if self.workload else 1,
            "target": self.target.name,
            "dims": self.dims,
            "dims_from": self.dims_from,
            "stale": self.stale,
            "timing": "modelled",
            "measured_time_us": self.measured_time_us,
            "gain": self.gain,
            "confidence": self.confidence and asdict(self.confidence),
            "at": self.at,
            "range": self.range and asdict(self.range),
            **asdict(self.analysis),
            "lines": [asdict(line) for line in self.lines],
            "traps": [asdict(trap) for trap in self.traps],
            "notes": list(self.notes),
            "neighbours": [asdict(neighbour) for neighbour in self.neighbours],
            "beside": self.beside and self.beside.to_dict(),
        }


def explain(
    workload: Workload,
    db: Database = None,
    dims: ReadOnlyDocument | None = None,
    at: Mapping[str, int] | None = None,
) -> Explanation:
    """Of the kernel that `compile` gives. With `ranges`, at the largest size, or `at`."""
    kernel = lookup.compile(workload, db, dims)
    beside = None
    if dims is not None:
        with suppress(CapacityError):  # a Triton kernel's own values need not fit
            beside = explain_kernel(lookup.compile(workload, db), at)
    around = list(neighbours(ExplainedKernel.of(kernel, at)))
    own = replace(explain_kernel(kernel, at), neighbours=around, beside=beside)
    if not (other_us := beside.analysis.time_us if beside else _untuned_us(kernel, at)):
        return own
    time_us = own.analysis.time_us
    gain = other_us / time_us
    lead = max(gain, 1 / gain) if beside else gain
    return replace(own, gain=gain, confidence=confidence_in(workload, time_us, time_us * lead))


def _untuned_us(kernel: Kernel, at: Mapping[str, int] | None) -> float | None:
    """What the model's choice is compared with. A device's choice needs no verdict."""
    if kernel.dims_from in ("tuned", "nearest") and not kernel.measured_time_us:
        with suppress(AutotileError):  # a Triton kernel's own values need not compile
            untuned = lookup.compile(kernel.workload, ":memory:")
            return ExplainedKernel.of(untuned, at).kernel.time_us
    return None


def _recording_of(kernel: Kernel) -> Recording | None:
    if not kernel.workload.is_triton:
        return None
    from autotile.triton.kernels import TritonKernel

    return kernel.recording if isinstance(kernel, TritonKernel) else None


def explain_kernel(kernel: Kernel, at: Mapping[str, int] | None = None) -> Explanation:
    subject = ExplainedKernel.of(kernel, at)
    sized, workload = subject.kernel, subject.kernel.workload
    recording = _recording_of(sized)
    program = recording.steered if recording else sized.settled
    timing = time_program(program, workload.target, workload.cache)
    lines, traps = (
        lines_and_traps(recording.launches, timing, workload.target) if recording else ([], [])
    )
    cliffs = [] if recording else find_cliffs(sized, subject.compiled_for, timing)
    traps += [Trap(cliff.obstacle.kind, cliff.sentence, cliff.line) for cliff in cliffs]
    return Explanation(
        name=workload.name,
        target=workload.target,
        analysis=analyse(
            program,
            timing,
            workload.target,
            workload.cache,
            None if recording else subject,
            cliffs=cliffs,
        ),
        timing=timing,
        workload=workload,
        dims=subject.kernel.dims,
        dims_from=kernel.dims_from,
        measured_time_us=kernel.measured_time_us,
        stale=kernel.stale,
        at=subject.size,
        range=over_range(kernel) if isinstance(kernel, RangedKernel) else None,
        lines=lines,
        traps=traps,
        confidence=confidence_in(workload, timing.time_us),
        notes=sized.notes,
    )


def explain_source(name: str, kernel: ForeignKernel, cache: str) -> Explanation:
    """`cache` is the state with which the kernel was read."""
    analysis = analyse(kernel.program, kernel.timing, kernel.target, cache, is_sized=kernel.is_ours)
    return Explanation(name, kernel.target, analysis, kernel.timing)
