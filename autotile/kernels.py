"""A workload and its dims, compiled. Time, memory, source and results all come from one program."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autotile.cce import print_program
from autotile.emission.program import EMISSION_PASSES, emit
from autotile.errors import InputError, suggest
from autotile.isa.program import Program
from autotile.lowering.design import LOWERING_PASSES, design_for
from autotile.simulator import executor
from autotile.simulator.timer import Timing, time_program
from autotile.tensors.nodes import Tensor
from autotile.workloads import Workload

COMPILER_VERSION = 1
"""Part of the database key: raise it whenever the same dims would give other instructions."""

PASSES = (*LOWERING_PASSES, *EMISSION_PASSES)
COMMENT_LEVELS = range(4)


@dataclass(frozen=True, eq=False)
class Kernel:
    """Its cycles and its `time_us` are modelled."""

    workload: Workload = field(repr=False)
    dims: dict[str, int]
    dims_from: str
    program: Program = field(repr=False)
    measured_time_us: float | None = field(default=None, kw_only=True)
    """What a device gave for these dims, if they are a measured winner's."""

    @cached_property
    def _timing(self) -> Timing:
        return time_program(self.program, self.workload.target, self.workload.cache)

    @property
    def cycles(self) -> float:
        """Of all launches, without the cost of launching them."""
        return self._timing.cycles

    @property
    def time_us(self) -> float:
        return self._timing.time_us

    @property
    def blocks(self) -> int:
        return self.dims["blocks"]

    @property
    def memory(self) -> dict[str, int]:
        """The most bytes of each on-chip memory that any launch uses."""
        peaks = dict.fromkeys(self.workload.target.memories, 0)
        for buffer in (buffer for launch in self.program.launches for buffer in launch.buffers):
            peaks[buffer.memory] = max(peaks[buffer.memory], buffer.address + buffer.size)
        return peaks

    @cached_property
    def source(self) -> str:
        return print_program(self.program, self.workload.target)

    def run(self, /, **arrays: ArrayLike) -> dict[str, NDArray[Any]]:
        """Execute the instructions on the inputs, which are left as they are."""
        computation = self.workload.computation
        names = [tensor.name for tensor in computation.inputs]
        for name in arrays:
            if name not in names:
                raise InputError(f"unknown input {name!r}; {suggest(name, names)}")
        inputs = [
            _checked(tensor, arrays).view(buffer.dtype.numpy)
            for tensor, buffer in zip(computation.inputs, self.program.inputs, strict=True)
        ]
        outputs = executor.run(self.program, self.workload.target, inputs)
        results = zip((result.tensor for result in computation.results), outputs, strict=True)
        return {t.name: flat.view(t.dtype.numpy).reshape(t.shape) for t, flat in results}


def build(
    workload: Workload,
    dims: Mapping[str, int] | None = None,
    dims_from: str = "given",
    *,
    comments: int = 1,
    dump: Callable[[str, str], None] | None = None,
) -> Kernel:
    """Knobs that `dims` leaves out are the heuristic's."""
    if comments not in COMMENT_LEVELS:
        raise InputError(f"the comment level is 0, 1, 2 or 3, not {comments!r}")
    design = design_for(workload)
    chosen = design.complete(
        {} if dims is None else design.knobs.check(dims), may_split=dims is None
    )
    tilings = [tiling for _, tiling in design.stages(chosen)]
    inputs, results = workload.inputs, workload.computation.results
    outputs = [result.overwrites or result.tensor for result in results]
    emitted = partial(emit, workload.op, inputs, outputs, tilings, workload.target, comments)
    if dump:
        for name, text in design.after_each_pass(chosen):
            dump(name, text)
        for name in EMISSION_PASSES:
            dump(name, print_program(emitted(name), workload.target))
    return Kernel(workload, chosen, dims_from, emitted())


def tile_knobs(workload: Workload) -> tuple[str, ...]:
    return tuple(knob.name for knob in design_for(workload).knobs.tiles)


def _checked(tensor: Tensor, arrays: Mapping[str, ArrayLike]) -> NDArray[Any]:
    if tensor.name not in arrays:
        raise InputError(f"input {tensor.name!r} is missing")
    array = np.asarray(arrays[tensor.name])
    if (array.shape, array.dtype) != (tensor.shape, tensor.dtype.numpy):
        raise InputError(
            f"input {tensor.name!r} must be {tensor.dtype} of shape {list(tensor.shape)}, "
            f"not {array.dtype} of shape {list(array.shape)}"
        )
    return array
