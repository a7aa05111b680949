"""A workload and its dims, compiled. Time, memory, source and results all come from one program."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from statistics import geometric_mean
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from autotile.base import fields
from autotile.base.aliases import Array, Document, ReadOnlyDocument
from autotile.base.ranges import Point, points_of, spelt
from autotile.compiler.emission.program import EMISSION_PASSES, emit
from autotile.compiler.lowering.design import LOWERING_PASSES, design_for
from autotile.compiler.lowering.stage import KernelStage
from autotile.compiler.steering import settled
from autotile.errors import DimsError, InputError, suggest
from autotile.language.pieces import RangePiece, dims_of, piece_at, read_pieces, tilings_in
from autotile.language.tensors.nodes import Tensor
from autotile.language.workloads import Workload
from autotile.language.workloads.ranges import read_point
from autotile.machine.cce import print_program
from autotile.machine.isa.program import Program
from autotile.machine.isa.ranged import bound, joined
from autotile.machine.simulator.timer import Timing, time_program
from autotile.machine.targets import Target

PASSES = (*LOWERING_PASSES, *EMISSION_PASSES)
COMMENT_LEVELS = range(4)


@dataclass(frozen=True, eq=False)
class Kernel:
    """A workload, compiled with one choice of dims. Its cycles and its `time_us` are modelled."""

    suffix: ClassVar[str] = ".cce"
    """Of a file that holds its source."""

    workload: Workload = field(repr=False)
    dims: Document
    """A value for each knob; with `ranges`, those of each piece."""
    dims_from: str
    program: Program = field(repr=False)
    measured_time_us: float | None = field(default=None, kw_only=True)
    """What a device gave for these dims, if they are a measured winner's."""
    stale: bool = field(default=False, kw_only=True)
    """Whether the dims won under another compiler or cost model. `time_us` is always today's;
    `measured_time_us` is then that of the kernel which was measured."""

    @cached_property
    def settled(self) -> Program:
        """`program`, with the loops that depend on data as the workload's `values` make them."""
        return settled(self.program, self.workload)

    @cached_property
    def _timing(self) -> Timing:
        return time_program(self.settled, self.workload.target, self.workload.cache)

    @property
    def cycles(self) -> float:
        """Of all launches, without the cost of launching them."""
        return self._timing.cycles

    @property
    def time_us(self) -> float:
        return self._timing.time_us

    @property
    def blocks(self) -> int:
        return int(self.dims["blocks"])

    @property
    def memory(self) -> dict[str, int]:
        """The most bytes of each on-chip memory that any launch uses."""
        return peak_memory(self.program, self.workload.target)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the compiler did that its user would not expect."""
        return ()

    @cached_property
    def source(self) -> str:
        return print_program(self.program, self.workload.target)

    def at(self, /, **sizes: int) -> Kernel:
        """With `ranges`, the kernel as it runs at one size: `at(tokens=64)`."""
        raise InputError(f"{self.workload.name} has no `ranges`: all its sizes are fixed")

    def run(self, /, **arrays: ArrayLike) -> dict[str, Array]:
        """Execute the instructions on the inputs, which are left as they are."""
        from autotile.machine.simulator import executor  # compiling and timing do without it

        computation = self.workload.computation
        check_names(self.workload, arrays)
        inputs = [
            checked_array(tensor, arrays).ravel().view(buffer.dtype.numpy)
            for tensor, buffer in zip(computation.inputs, self.program.inputs, strict=True)
        ]
        outputs = executor.run(self.program, self.workload.target, inputs)
        results = zip((result.tensor for result in computation.results), outputs, strict=True)
        return {t.name: flat.view(t.dtype.numpy).reshape(t.shape) for t, flat in results}


@dataclass(frozen=True, eq=False)
class RangedKernel(Kernel):
    """One program for all sizes of its ranges. Its times are geometric means over
    `judged_sizes`; its blocks and memory are the most that any size takes."""

    @cached_property
    def _timing(self) -> Timing:
        timings = [self.timing_at(point) for point in points_of(self.workload.ranges)]
        cycles, time_us = (
            geometric_mean(getattr(t, x) for t in timings) for x in ("cycles", "time_us")
        )
        return Timing(cycles, time_us, ())

    @property
    def blocks(self) -> int:
        return max(int(dims["blocks"]) for _, dims in tilings_in(self.dims))

    def timing_at(self, point: Point) -> Timing:
        program = bound(self.program, point)
        is_timed = self.workload.definition.timed_values
        program = settled(program, self.workload.at(**point) if is_timed else self.workload)
        return time_program(program, self.workload.target, self.workload.cache)

    def at(self, /, **sizes: int) -> Kernel:
        point = read_point(self.workload.ranges, sizes)
        workload = self.workload.at(**point)
        dims = dict(piece_at(self.workload.ranges, self.dims, point).dims or {})
        program = bound(self.program, point)
        return _AtOneSize(workload, dims, self.dims_from, program, self, stale=self.stale)

    def run(self, /, **arrays: ArrayLike) -> dict[str, Array]:
        """The sizes are those of the arrays."""
        point: dict[str, Any] = {}
        for size in self.workload.ranges:
            point[size.name] = arrays.pop(size.name) if size.name in arrays else None
        for size in (size for size in self.workload.ranges if point[size.name] is None):
            first = next(tensor for tensor in self.workload.inputs if size.is_in(tensor.shape))
            if first.name not in arrays or np.ndim(arrays[first.name]) != len(first.shape):
                check_names(self.workload, arrays)
                checked_array(first, arrays)
            point[size.name] = np.shape(arrays[first.name])[first.shape.index(size)]
        kernel = self.at(**point)
        with fields.at(f"with {spelt(point)}"):
            return kernel.run(**arrays)


@dataclass(frozen=True, eq=False)
class _AtOneSize(Kernel):
    """A dynamic-shape kernel at one size. `program` is the ranged kernel's, with its argument
    bound."""

    ranged: RangedKernel = field(repr=False)

    @property
    def blocks(self) -> int:
        """No more are launched than there are tiles."""
        most = {launch.name: launch.blocks for launch in self.ranged.program.launches}
        return max(
            one.blocks for one in self.program.launches if most[one.name] == self.dims["blocks"]
        )

    @cached_property
    def source(self) -> str:
        return self.ranged.source


def build(
    workload: Workload,
    dims: ReadOnlyDocument | None = None,
    dims_from: str = "given",
    *,
    comments: int = 1,
    dump: Callable[[str, str], None] | None = None,
) -> Kernel:
    """Knobs that `dims` leaves out are the heuristic's."""
    if comments not in COMMENT_LEVELS:
        raise InputError(f"the comment level is 0, 1, 2 or 3, not {comments!r}")
    if not workload.ranges:
        return _build_one(workload, dims, dims_from, comments, dump)
    pieces, programs = [], []
    for sizes, given in read_pieces(workload.ranges, dims):
        part = workload.over(sizes)
        kernel = _build_one(part, _for_part(given, workload, part), dims_from, comments, dump)
        pieces.append(RangePiece(sizes, {knob: int(value) for knob, value in kernel.dims.items()}))
        programs.append(kernel.program)
    return RangedKernel(workload, dims_of(pieces), dims_from, joined(programs, workload.op))


def _for_part(dims: Any, whole: Workload, part: Workload) -> Any:
    """A short range can settle a condition, and so merge away an axis that the whole one has.
    Its main product may be another too, whose type does not allow the same tiles."""
    if not isinstance(dims, Mapping):
        return dims
    design = design_for(whole, dims)
    if design is not design_for(whole):
        return dims
    own = design_for(part).knobs
    gone = set(design.knobs.names).difference(own.names)
    gone |= {x for x in dims if not _takes(own, x, dims[x]) and _takes(design.knobs, x, dims[x])}
    return {knob: value for knob, value in dims.items() if knob not in gone}


def _takes(stage: KernelStage, knob: str, value: object) -> bool:
    try:
        stage.check({knob: value})
    except DimsError:
        return False
    return True


def _build_one(
    workload: Workload,
    dims: Mapping[str, int] | None,
    dims_from: str,
    comments: int,
    dump: Callable[[str, str], None] | None,
) -> Kernel:
    design = design_for(workload, dims)
    chosen = design.complete({} if dims is None else dims, may_split=dims is None)
    tilings = [stage.tiling for stage in design.stages(chosen)]
    inputs, results = design.computation.inputs, design.computation.results
    outputs = [result.overwrites or result.tensor for result in results]
    emitted = partial(
        emit,
        workload.op,
        inputs,
        outputs,
        tilings,
        workload.target,
        comments,
        sizes=workload.ranges,
    )
    if dump:
        for name, text in design.after_each_pass(chosen):
            dump(name, text)
        for name in EMISSION_PASSES:
            dump(name, print_program(emitted(name), workload.target))
    return Kernel(workload, chosen, dims_from, emitted())


def peak_memory(program: Program, target: Target) -> dict[str, int]:
    peaks = dict.fromkeys(target.memories, 0)
    for buffer in (buffer for launch in program.launches for buffer in launch.buffers):
        peaks[buffer.memory] = max(peaks[buffer.memory], buffer.address + buffer.size)
    return peaks


def check_names(workload: Workload, arrays: Mapping[str, ArrayLike]) -> None:
    names = [tensor.name for tensor in workload.inputs]
    for name in arrays:
        if name not in names:
            raise InputError(f"unknown input {name!r}; {suggest(name, names)}")


def checked_array(tensor: Tensor, arrays: Mapping[str, ArrayLike]) -> Array:
    if tensor.name not in arrays:
        raise InputError(f"input {tensor.name!r} is missing")
    array = np.asarray(arrays[tensor.name])
    if (array.shape, array.dtype) != (tensor.shape, tensor.dtype.numpy):
        raise InputError(
            f"input {tensor.name!r} must be {tensor.dtype} of shape {list(tensor.shape)}, "
            f"not {array.dtype} of shape {list(array.shape)}"
        )
    return array
