"""Cut the contractions out of a computation. What comes before and after them is vector work."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count

from autotile.base.dtypes import FRACTAL, DType
from autotile.compiler.lowering.cube.contraction import (
    Arrangement,
    Contraction,
    Product,
    arrange,
    bias_access,
)
from autotile.compiler.lowering.cube.endings import Ending, as_ending
from autotile.compiler.lowering.cube.groups import by_group, is_zero_if_spare
from autotile.compiler.lowering.cube.operands import Letter, Matrix, without
from autotile.compiler.lowering.cube.packing import is_worth_packing, pack
from autotile.compiler.lowering.graph.conditions import flatten_reads
from autotile.compiler.lowering.graph.nests import Split
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Write, Writes, nodes_of, rewrite
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Apply, Expr, Read, Reduce, Tensor
from autotile.machine.isa.program import GM, L0C, UB
from autotile.machine.targets import Target


@dataclass(frozen=True)
class CubePart:
    contraction: Contraction
    write: Write
    """What it computes, from the tensors that it reads; with a split, the sum of all its parts."""
    split: Split | None

    @property
    def work(self) -> int:
        return self.contraction.work

    @property
    def writes(self) -> Writes:
        return (self.write,)

    @property
    def stored(self) -> Writes:
        """Those of its writes that outlive its launch."""
        return flatten_reads((self.write,))


class ProductCutter:
    def __init__(self, writes: Writes, target: Target, in_place: Collection[Tensor]) -> None:
        self.rest, self.target, self.in_place = writes, target, in_place
        self._numbers = count()

    def cut(self, product: Product, parts: int) -> tuple[Writes, CubePart]:
        """Take it out of `rest`: the writes that prepare its operands, and the product."""
        node, groups, written = product.node, product.groups, product.written or product.node
        way, write, ending = self._ending(product)
        if parts > 1:  # arranged as without the split, so that the knobs mean the same
            way = replace(way, result=None)
        before: list[Write] = []
        factors, operands = list(way.factors), []
        letters: tuple[Letter, Letter] = "m", "n"
        for n, (letter, operand) in enumerate(zip(letters, way.operands, strict=True)):
            if operand is None:
                access = self._packed(way, [letter, "k"], factors[n], before)
                operand = _row_major(access, way, letter, "k", factors[n].dtype.lanes)
                factors[n] = access.read()
            elif (
                not groups
                and isinstance(operand, Matrix)
                and is_worth_packing(operand, way.sides, self.target)
            ):
                name, outer = f"packed {next(self._numbers)}", _outer_axes(way, factors[n])
                packing, operand, factors[n] = pack(name, factors[n], operand, way.sides, outer)
                before.append(packing)
            operands.append(operand)
        widened = tuple(
            Apply("cast", (f,), node.dtype) if f.dtype is not node.dtype else f for f in factors
        )
        value: Expr = Reduce("sum", node.over, Apply("mul", widened, node.dtype))

        start = None
        if write and way.result:
            result, bias = way.result, ending.bias
            self.rest = tuple(other for other in self.rest if other is not write)
            if bias and not (start := bias_access(bias, way.sides, node.dtype)):
                bias = self._packed(way, ["n"], bias, before).read()
                start = bias_access(bias, way.sides, node.dtype)
            write = replace(write, value=ending.applied(value, bias, write.access.tensor.dtype))
        else:
            axes = [*way.batch[bool(groups) :], *way.sides["m"].axes, *way.sides["n"].axes]
            write = Write(self._workspace("product", axes, node.dtype, parts), tuple(axes), value)
            result, ending = _row_major(write.access, way, "m", "n", FRACTAL), Ending()

        a, b = operands
        contraction = Contraction(
            way.sides, way.batch, way.serial, a, b, result, start, ending.relu, ending.scale, groups
        )
        split = Split.of(contraction.splittable, parts) if parts > 1 else None
        if not way.result:
            self.substitute(written, _total(write.access, split))
        return tuple(before), CubePart(contraction, write, split)

    def statistics(self, part: CubePart) -> Writes:
        """Take out of `rest` those reductions of a row that the work on a product's sums needs, as
        a norm's that scales them. Once they are in memory, that work can be an epilogue."""
        sums, rows = part.write.access.tensor, {*part.contraction.stacked}
        rows |= {*part.contraction.sides["m"].axes}

        def reads_sums(root: Expr) -> bool:
            return any(isinstance(x, Read) and x.tensor is sums for x in walk([root]))

        readers = (write for write in self.rest if reads_sums(write.value))
        reductions = [node for node in nodes_of(readers) if isinstance(node, Reduce)]
        if part.contraction.groups or not all(
            type(x) is Reduce and x.body.axes <= rows.union(x.over) and not reads_sums(x)
            for x in reductions
        ):
            return ()
        if any(x in reductions for x in walk(node.body for node in reductions)):
            return ()  # one of them may be a product, which is yet to be cut
        writes = []
        for node in reductions:
            axes = [axis for axis in part.write.axes if axis in node.axes]
            writes.append(Write(self._workspace("statistic", axes, node.dtype), (*axes,), node))
        stored = {write.value: write.access.read() for write in writes}
        self.rest = rewrite(self.rest, lambda node: stored.get(node, node))
        return tuple(writes)

    def substitute(self, old: Expr, new: Expr) -> None:
        """Any axis that only `new` has is of one element."""
        units = sorted(new.axes - old.axes, key=str)

        def with_units(write: Write) -> Write:
            own = (axis for axis in units if axis in write.value.axes and axis not in write.axes)
            return replace(write, axes=(*own, *write.axes))

        self.rest = tuple(map(with_units, rewrite(self.rest, lambda x: new if x is old else x)))

    def _ending(self, product: Product) -> tuple[Arrangement, Write | None, Ending]:
        """The write that the cube does itself. Without one, its sums go to a workspace."""
        node, groups, target = product.node, product.groups, self.target
        if write := self._sole_consumer(product.written or node):
            way = arrange(product, write.access, target)
            own = replace(write, value=by_group(write.value, groups)) if groups else write
            ending = as_ending(own, node, way.sides["m"].axes, target)
            if groups and ending and ending.bias and not is_zero_if_spare(ending.bias, groups):
                ending = None
            if way.result and ending:
                return way, write, ending
            is_direct = GM not in target.route(L0C, UB)
            if way.result and is_direct and way.sides["n"].extent >= FRACTAL:
                # Its sums may never leave the chip, and must then lie as the result does.
                return replace(way, result=None), None, Ending()
        return arrange(product, None, target), None, Ending()

    def _sole_consumer(self, node: Reduce) -> Write | None:
        """The one write that uses the product, if it stores one element for each sum."""
        users = [write for write in self.rest if node in nodes_of([write])]
        if len(users) != 1:
            return None
        (write,) = users
        spread = {axis for axis in write.axes if axis.extent > 1} != {
            a for a in node.axes if a.extent > 1
        }
        is_plain = not (write.access.guards or spread or write.access.tensor in self.in_place)
        return write if is_plain else None

    def _packed(
        self, way: Arrangement, letters: Sequence[Letter], value: Expr, before: list[Write]
    ) -> GlobalAccess:
        """Have the vector unit write `value` out, with the sides of `letters` innermost."""
        outer = _outer_axes(way, value)
        axes = [*outer, *(axis for letter in letters for axis in way.sides[letter].axes)]
        access = self._workspace("packed", axes, value.dtype)
        units = sorted(value.axes.difference(axes), key=str)
        before.append(Write(access, (*units, *axes), value))
        return access

    def _workspace(
        self, stem: str, axes: Sequence[Axis], dtype: DType, copies: int = 1
    ) -> GlobalAccess:
        shape = tuple(axis.extent for axis in axes)
        strides = Tensor(stem, shape, dtype).strides
        flat = Tensor(f"{stem} {next(self._numbers)}", (copies * math.prod(shape),), dtype)
        return GlobalAccess.of(flat, Index.sum(zip(axes, strides, strict=True)))


def _outer_axes(way: Arrangement, value: Expr) -> list[Axis]:
    return [axis for axis in (*way.batch, *way.serial) if axis in value.axes]


def _total(access: GlobalAccess, split: Split | None) -> Expr:
    if not split:
        return access.read()
    shift = Index.of(split.combine) * (access.tensor.size // split.combine.extent)
    return Reduce("sum", (split.combine,), Read(access.tensor, (access.address + shift,)))


def _row_major(
    access: GlobalAccess, way: Arrangement, rows: Letter, columns: Letter, width: int
) -> Matrix:
    base = without(access.address, [*way.sides[rows].axes, *way.sides[columns].axes])
    return Matrix(access.tensor, base, rows, columns, way.sides[columns].extent, width)
