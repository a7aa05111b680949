"""Where a kernel with `ranges` is checked, and a sample of it at a size too large to run whole."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotile.integers import Var, evaluate
from autotile.isa.program import Program
from autotile.isa.ranged import bound
from autotile.lowering.design import Stage
from autotile.lowering.graph.nodes import Access, Write, Writes
from autotile.lowering.runs import runs_along
from autotile.ranges import Range, Varying, at_size
from autotile.tensors.index import Atom, Axis, Index, Lookup
from autotile.tensors.nodes import Apply, Const, Expr, Position, Read, Reduce, Size, Tensor
from autotile.verification.samples import SampledRun
from autotile.workloads import Workload


def telling_sizes(sizes: Range) -> list[int]:
    """A piece's ends, and an odd size between them: ends tend to leave no tail, or a tail of 1."""
    return sorted(
        {sizes.least, min((sizes.least + sizes.most * 2) // 3 | 1, sizes.most), sizes.most}
    )


class RangedSample(SampledRun):
    """`workload` has the range of one piece. The sample keeps the tail, and the tiles before it."""

    def __init__(self, workload: Workload, stage: Stage, size: int) -> None:
        self.size, self._fixer = size, _Fixer(size)
        super().__init__(workload, stage)

    def _fixed(self, writes: Writes) -> Writes:
        return tuple(map(self._fixer.write, writes))

    def _runnable(self, program: Program) -> Program:
        return bound(program, self.size)

    def _domains(self) -> dict[Axis, NDArray[Any]]:
        domains = super()._domains()
        for axis in list(domains):
            if isinstance(axis.extent, Varying):
                size: dict[Var, int] = {axis.extent.range: self.size}
                runs = ([evaluate(n, size) for n in run] for run in runs_along(self.tiling, axis))
                spans = [start + np.arange(count * tile) for start, count, tile, _ in runs]
                domains[self._fixer.axis(axis)] = np.concatenate(spans)
        return domains


class _Fixer:
    """Expressions of the reference's grammar, at one size."""

    def __init__(self, size: int) -> None:
        self.size, self.node = size, cache(self._node)

    def write(self, write: Write) -> Write:
        old = write.access
        guards = (replace(guard, index=self.index(guard.index)) for guard in old.guards)
        access = Access(self.tensor(old.tensor), self.index(old.address), tuple(guards))
        return Write(access, tuple(map(self.axis, write.axes)), self.node(write.value))

    def axis(self, axis: Axis) -> Axis:
        return Axis(axis.name, at_size(axis.extent, self.size))

    def tensor(self, tensor: Tensor) -> Tensor:
        return Tensor(tensor.name, tuple(at_size(n, self.size) for n in tensor.shape), tensor.dtype)

    def index(self, index: Index) -> Index:
        terms = ((self._atom(atom), at_size(factor, self.size)) for atom, factor in index.terms)
        return Index.sum(terms, at_size(index.constant, self.size))

    def _atom(self, atom: Atom) -> Atom:
        if isinstance(atom, Axis):
            return self.axis(atom)
        if isinstance(atom, Lookup):
            return Lookup(self.node(atom.value))
        return type(atom)(self.index(atom.dividend), at_size(atom.divisor, self.size))

    def _node(self, node: Expr) -> Expr:
        match node:
            case Size(extent):
                return Const(at_size(extent, self.size), node.dtype)
            case Position(index):
                return Position(self.index(index))
            case Read(tensor, subscripts):
                return Read(self.tensor(tensor), tuple(map(self.index, subscripts)))
            case Apply(op, args, dtype):
                return Apply(op, tuple(map(self.node, args)), dtype)
            case Reduce(op, over, body):
                return Reduce(op, tuple(map(self.axis, over)), self.node(body))
        return node
