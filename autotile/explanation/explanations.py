"""A kernel's figures, with what it is and what it could have been."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from autotile import lookup
from autotile.explanation.analysis import Analysis, analyse
from autotile.explanation.neighbours import Neighbour, neighbours
from autotile.foreign import ForeignKernel
from autotile.kernels import Kernel
from autotile.lowering.design import design_for
from autotile.simulator.timer import Timing, time_program
from autotile.store import Database
from autotile.targets import Target
from autotile.workloads import Workload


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
    neighbours: list[Neighbour] = field(default_factory=list)
    beside: Explanation | None = None
    """For given dims, the kernel that the workload gets without them."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "op": self.workload and self.workload.op,
            "count": self.workload.count if self.workload else 1,
            "target": self.target.name,
            "dims": self.dims,
            "dims_from": self.dims_from,
            "timing": "modelled",
            "measured_time_us": self.measured_time_us,
            **asdict(self.analysis),
            "neighbours": [asdict(neighbour) for neighbour in self.neighbours],
            "beside": self.beside and self.beside.to_dict(),
        }


def explain(
    workload: Workload, db: Database = None, dims: Mapping[str, int] | None = None
) -> Explanation:
    """Of the kernel that `compile` gives for the same arguments."""
    kernel = lookup.compile(workload, db, dims)
    beside = None if dims is None else explain_kernel(lookup.compile(workload, db))
    return replace(explain_kernel(kernel), neighbours=list(neighbours(kernel)), beside=beside)


def explain_kernel(kernel: Kernel) -> Explanation:
    workload, target = kernel.workload, kernel.workload.target
    timing = time_program(kernel.program, target, workload.cache)
    stages = design_for(workload).stages(kernel.dims)
    analysis = analyse(kernel.program, timing, target, workload.cache, stages)
    return Explanation(
        workload.name,
        target,
        analysis,
        timing,
        workload,
        kernel.dims,
        kernel.dims_from,
        kernel.measured_time_us,
    )


def explain_source(name: str, kernel: ForeignKernel, cache: str) -> Explanation:
    """`cache` is the state with which the kernel was read."""
    analysis = analyse(kernel.program, kernel.timing, kernel.target, cache, is_sized=kernel.is_ours)
    return Explanation(name, kernel.target, analysis, kernel.timing)
