"""The two ways to run a kernel beside its reference: whole, or on a sample of its tiles."""

import math
from functools import partial
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from autotile.emission.program import emit
from autotile.kernels import Kernel
from autotile.lowering.graph.conditions import within
from autotile.lowering.graph.nodes import Load, Write, rewrite
from autotile.lowering.knobs import knobs_of
from autotile.lowering.plan import lower
from autotile.lowering.tiling import Tiling
from autotile.simulator.executor import SparseTensor, execute
from autotile.tensors.index import Axis, Index
from autotile.tensors.nodes import Apply, Const, Expr, Read, Tensor
from autotile.tensors.reference import evaluate, evaluate_at
from autotile.verification.inputs import Inputs

Array = NDArray[Any]

SAMPLE_SIZE = 2_000_000
"""Points of the iteration space that a sample keeps, unless its edge tiles alone are more."""


class WholeRun:
    extent: Final = "full"

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.computation = kernel, kernel.workload.computation

    def expected(self, inputs: Inputs, nudge: float = 0.0) -> list[Array]:
        results = evaluate(self.computation, self._arrays(inputs), nudge)
        return [array.ravel() for array in results.values()]

    def actual(self, inputs: Inputs) -> list[Array]:
        return [array.ravel() for array in self.kernel.run(**self._arrays(inputs)).values()]

    def address(self, result: int, element: int) -> int:
        return element

    def _arrays(self, inputs: Inputs) -> dict[str, Array]:
        return {tensor.name: inputs.whole(tensor) for tensor in self.computation.inputs}


class SampledRun:
    """The kernel's own code, on tensors of their true sizes, but with most inner tiles left out of
    every loop. A reduction then covers the tiles that remain, and so does its reference."""

    extent: Final = "sampled"

    def __init__(self, kernel: Kernel) -> None:
        self.workload, lowering = kernel.workload, lower(kernel.workload)
        whole = knobs_of(lowering).tiling(kernel.dims)
        for most in (8, 4, 2, 1):
            self.tiling = whole.sample(most)
            self.domains = {axis: _positions(self.tiling, axis) for axis in lowering.axes}
            if math.prod(map(len, self.domains.values())) <= SAMPLE_SIZE:
                break
        self.writes = rewrite(lowering.graphs["merge"].writes, _as_read)
        self.stored = [self._stored(write) for write in self.writes]

    def expected(self, inputs: Inputs, nudge: float = 0.0) -> list[Array]:
        return [
            evaluate_at(write.value, write.axes, inputs, self.domains, nudge)[exists]
            for write, (exists, _) in zip(self.writes, self.stored, strict=True)
        ]

    def actual(self, inputs: Inputs) -> list[Array]:
        computation, target = self.workload.computation, self.workload.target
        program = emit(self.workload.op, computation, [self.tiling], target, comments=0)
        tensors = {buffer: SparseTensor(buffer) for buffer in program.arguments}
        for tensor, buffer in zip(computation.inputs, program.inputs, strict=True):
            tensors[buffer] = SparseTensor(buffer, partial(inputs, tensor))
        execute(program, target, tensors)
        outputs = zip(program.outputs, self.stored, strict=True)
        return [tensors[output].elements(addresses) for output, (_, addresses) in outputs]

    def address(self, result: int, element: int) -> int:
        return int(self.stored[result][1][element])

    def _stored(self, write: Write) -> tuple[Array, Array]:
        """Which points of the sample a result has, and their addresses."""
        domains = [self.domains[axis] for axis in write.axes]
        grids = dict(zip(write.axes, np.ix_(*domains), strict=True))

        def at(index: Index) -> Array:
            start = np.full([len(domain) for domain in domains], index.constant)
            return sum((grid * index.factor(axis) for axis, grid in grids.items()), start)

        addresses = at(write.access.address)
        exists = np.ones(np.shape(addresses), bool)
        for guard in write.access.guards:
            exists &= (guard.low <= at(guard.index)) & (at(guard.index) <= guard.high)
        return exists, np.asarray(addresses)[exists]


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
