"""Run a sample of a kernel that is too large to run whole.

It is the kernel's own code, on tensors of their true sizes, but with most inner tiles left out of
every loop. A reduction then covers the tiles that remain, and so does its reference. Cube work and
vector work cut a tensor differently, so each stage is run alone, on inputs of its own.
"""

import math
from functools import partial
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from autotile.emission.program import emit
from autotile.isa.program import Program
from autotile.lowering.cube.partition import CubePart
from autotile.lowering.design import Stage
from autotile.lowering.graph.conditions import within
from autotile.lowering.graph.nodes import Load, Write, Writes, nodes_of, rewrite
from autotile.lowering.tiling import Tiling
from autotile.simulator.executor import SparseTensor, execute
from autotile.tensors.index import Axis, Index, Quotient, Remainder
from autotile.tensors.nodes import Apply, Const, Expr, Read, Reduce, Tensor
from autotile.tensors.reference import evaluate_at
from autotile.verification.inputs import Inputs
from autotile.workloads import Workload

Array = NDArray[Any]

SAMPLE_SIZE = 2_000_000
"""Elements of its largest tensor that a sample keeps, unless the edge tiles alone are more."""


class SampledRun:
    extent: Final = "sampled"

    def __init__(self, workload: Workload, stage: Stage) -> None:
        self.workload, source = workload, stage.source
        if isinstance(source, CubePart):
            self.writes = _over_tiled_axes(source)
            self.parts = source.split.part.extent if source.split else 1
        else:
            self.writes, self.parts = rewrite(source.graphs["merge"].writes, _as_read), 1
        self._written = [write.access.tensor for write in self.writes]
        self.writes = self._fixed(self.writes)
        reads = [node for node in nodes_of(self.writes) if isinstance(node, Read)]
        self.results = [(write.access.tensor, write.value) for write in self.writes]
        for most in (8, 4, 2, 1):
            self.tiling = stage.tiling.sample(most)
            self.domains = self._domains()
            boxes = (*(read.axes for read in reads), *(write.axes for write in self.writes))
            if max(math.prod(len(self._domain(a)) for a in box) for box in boxes) <= SAMPLE_SIZE:
                break
        self.stored = [self._stored(write) for write in self.writes]

    def expected(self, inputs: Inputs, nudge: float = 0.0) -> list[Array]:
        return [
            evaluate_at(write.value, write.axes, inputs, self.domains, nudge)[exists]
            for write, (exists, _) in zip(self.writes, self.stored, strict=True)
        ]

    def actual(self, inputs: Inputs) -> list[Array]:
        workload, nests = self.workload, [launch.nest for launch in self.tiling.plan.launches]
        in_place = {r.tensor: r.overwrites for r in workload.computation.results if r.overwrites}
        results = [in_place.get(tensor, tensor) for tensor in self._written]
        passed = {write.access.tensor for nest in nests for write in nest.writes} - set(results)
        loaded = (load.access.tensor for nest in nests for load in nest.loads)
        given = [tensor for tensor in dict.fromkeys(loaded) if tensor not in passed]
        target, size = workload.target, workload.range
        program = self._runnable(
            emit(workload.op, given, results, [self.tiling], target, 0, size=size)
        )
        tensors = {buffer: SparseTensor(buffer) for buffer in program.arguments}
        for tensor, buffer in zip(given, program.inputs, strict=True):
            tensors[buffer] = SparseTensor(buffer, partial(inputs, tensor))
        execute(program, workload.target, tensors)
        return [
            self._gathered(tensors[output], addresses)
            for output, (_, addresses) in zip(program.outputs, self.stored, strict=True)
        ]

    def address(self, result: int, element: int) -> int:
        return int(self.stored[result][1][element])

    def _fixed(self, writes: Writes) -> Writes:
        return writes

    def _runnable(self, program: Program) -> Program:
        return program

    def _domains(self) -> dict[Axis, Array]:
        return {axis: _positions(self.tiling, axis) for axis in self.tiling.tiles}

    def _gathered(self, tensor: SparseTensor, addresses: Array) -> Array:
        """The reference knows the sum of a split's parts; the next stage is what adds them."""
        starts = range(0, tensor.count, tensor.count // self.parts)
        first, *others = (tensor.elements(addresses + start) for start in starts)
        return sum(others, first)

    def _domain(self, axis: Axis) -> Array:
        return self.domains[axis] if axis in self.domains else np.arange(axis.extent)

    def _stored(self, write: Write) -> tuple[Array, Array]:
        """Which points of the sample a result has, and their addresses."""
        domains = list(map(self._domain, write.axes))
        grids = dict(zip(write.axes, np.ix_(*domains), strict=True))

        def at(index: Index) -> Array:
            total = np.full([len(domain) for domain in domains], index.constant)
            for atom, factor in index.terms:
                match atom:
                    case Axis():
                        total += grids[atom] * factor
                    case Quotient(dividend, divisor):
                        total += at(dividend) // divisor * factor
                    case Remainder(dividend, divisor):
                        total += at(dividend) % divisor * factor
            return total

        addresses = at(write.access.address)
        exists = np.ones(addresses.shape, bool)
        for guard in write.access.guards:
            exists &= (guard.low <= at(guard.index)) & (at(guard.index) <= guard.high)
        return exists, addresses[exists]


def _positions(tiling: Tiling, axis: Axis) -> Array:
    return np.concatenate([np.arange(piece.start, piece.stop) for piece in tiling.pieces(axis)])


def _as_read(node: Expr) -> Expr:
    """A load, in the grammar that the reference knows."""
    if not isinstance(node, Load):
        return node
    tensor = node.access.tensor
    value: Expr = Read(Tensor(tensor.name, (tensor.size,), tensor.dtype), (node.access.address,))
    for guard in node.access.guards:
        inside = within(guard.index - guard.low, guard.high - guard.low + 1)
        value = Apply("select", (inside, value, Const(node.fill, node.dtype)), node.dtype)
    return value


def _over_tiled_axes(part: CubePart) -> Writes:
    """What a contraction computes, over the axes that its tiles cut and the steps within them."""
    contraction, write = part.contraction, part.write
    every = {axis for node in nodes_of([write]) for axis in node.axes}.union(write.axes)
    values = {axis: Index.of(0) for axis in every if axis.extent == 1}
    loops = {}
    for letter, side in contraction.sides.items():
        loops[letter] = outer, inner = contraction.axes[letter], Axis(f"{letter}.0", side.unit)
        position = Index.sum([(outer, side.unit), (inner, 1)])
        for axis in reversed(side.axes):
            values[axis], position = position % axis.extent, position // axis.extent

    def rebind(node: Expr) -> Expr:
        if not isinstance(node, Reduce):
            return node
        return Reduce(node.op, (*contraction.serial, *loops["k"]), node.body)

    axes = (*contraction.batch, *loops["m"], *loops["n"])
    return rewrite((Write(write.access, axes, write.value),), rebind, values)
