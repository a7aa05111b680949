"""A user's Triton kernel and its dims, compiled by the vendor's compiler."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from operator import attrgetter, methodcaller
from typing import Any

from numpy.typing import ArrayLike, NDArray

from autotile.base import fields
from autotile.base.ranges import Point, largest_point
from autotile.compiler.kernels import Kernel, RangedKernel, check_names, checked_array
from autotile.errors import InputError
from autotile.language.pieces import dims_of, piece_at, read_pieces
from autotile.language.workloads import Workload
from autotile.language.workloads.ranges import read_point
from autotile.machine.isa.program import Program
from autotile.machine.simulator.timer import Timing
from autotile.triton.hosts import Hosts
from autotile.triton.knobs import Survey
from autotile.triton.recordings import Recording


@dataclass(frozen=True, eq=False)
class TritonKernel(Kernel):
    """Its times are those of its launches. A host function's PyTorch code is not in them."""

    suffix = ".mlir"

    recording: Recording = field(repr=False)
    hosts: Hosts = field(repr=False)

    @cached_property
    def settled(self) -> Program:
        return self.recording.steered

    @property
    def blocks(self) -> int:
        """The programs in the grid of the launch that takes longest."""
        pairs = zip(self._timing.launches, self.program.launches, strict=True)
        return max(pairs, key=lambda pair: pair[0].cycles)[1].blocks

    @property
    def notes(self) -> tuple[str, ...]:
        return self.recording.notes

    @cached_property
    def source(self) -> str:
        return self.recording.source

    def run(self, /, **arrays: ArrayLike) -> dict[str, NDArray[Any]]:
        """Execute the launches, and a host function's PyTorch code between them. It gives the
        arguments that were written, and then the function's results; the arrays are left as they
        are. A tensor may be left out if it has `values`, or if a launch writes it."""
        check_names(self.workload, arrays)
        optional = {*self.workload.values, *(buffer.name for buffer in self.program.outputs)}
        given = {
            tensor.name: checked_array(tensor, arrays)
            for tensor in self.workload.inputs
            if tensor.name in arrays or tensor.name not in optional
        }
        self.hosts.check_unchanged()
        task = methodcaller("run", self.dims, given)
        return dict(self.hosts.run(task, is_limited=False, shows_output=True).arrays)


@dataclass(frozen=True, eq=False)
class RangedTritonKernel(RangedKernel):
    """Triton compiles each size for itself. `program` is that of the largest."""

    suffix = ".mlir"

    sized: Callable[..., TritonKernel] = field(repr=False)

    @property
    def blocks(self) -> int:
        return max(kernel.blocks for kernel in self._ends)

    @property
    def memory(self) -> dict[str, int]:
        peaks = [kernel.memory for kernel in self._ends]
        return {memory: max(one[memory] for one in peaks) for memory in peaks[0]}

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for kernel in self._ends for note in kernel.notes))

    @cached_property
    def source(self) -> str:
        return "\n// -----\n".join(dict.fromkeys(kernel.source for kernel in self._ends))

    def timing_at(self, point: Point) -> Timing:
        return self.sized(**point)._timing

    def at(self, /, **sizes: int) -> Kernel:
        return replace(self.sized(**read_point(self.workload.ranges, sizes)), stale=self.stale)

    @property
    def _ends(self) -> list[TritonKernel]:
        return [
            self.sized(**largest_point(one.sizes))
            for one in read_pieces(self.workload.ranges, self.dims)
        ]


def survey_of(workload: Workload, hosts: Hosts) -> Survey:
    with fields.at(workload.origin):
        survey: Survey = hosts.run(attrgetter("survey"))
        survey.knobs(workload.space)
    return survey


def build(
    workload: Workload,
    dims: Mapping[str, Any] | None = None,
    dims_from: str = "given",
    *,
    comments: int = 1,
    dump: object = None,
) -> Kernel:
    """Knobs that `dims` leave out have today's values. HIVM has no `comments` to choose."""
    if dump:
        raise InputError(f"{workload.name} is a Triton kernel: none of our passes runs on it")
    if not (ranges := workload.ranges):
        return _build_fixed(workload, dims, dims_from)
    given = {} if dims is None else dims

    @cache
    def sized(**point: int) -> TritonKernel:
        return _build_fixed(workload.at(**point), piece_at(ranges, given, point).dims, dims_from)

    pieces = (
        x._replace(dims=sized(**largest_point(x.sizes)).dims) for x in read_pieces(ranges, given)
    )
    program = sized(**largest_point(ranges)).program
    return RangedTritonKernel(workload, dims_of(pieces), dims_from, program, sized)


def _build_fixed(workload: Workload, dims: object, dims_from: str) -> TritonKernel:
    hosts = Hosts(workload)
    survey = survey_of(workload, hosts)
    chosen = survey.baseline(workload.space) | survey.checked({} if dims is None else dims)
    recording = hosts.run(methodcaller("record", chosen), lists_buffers=True)
    return TritonKernel(workload, chosen, dims_from, recording.program, recording, hosts)
