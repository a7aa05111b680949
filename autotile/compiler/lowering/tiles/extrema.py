"""Where a tile's greatest or least element is: `argmax` and `argmin`.

The reduction carries a pair, the best value and its first index. Pairs are reduced by finding the
best value, and then the least index among those that have it. Along lanes, `vcmax` first takes each
repeat down to one pair, so that this arithmetic has little left to do.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from autotile.base.dtypes import F32, I32
from autotile.base.integers import ceil_div
from autotile.compiler.lowering.graph.extrema import beats, index_if_best
from autotile.compiler.lowering.graph.functions import apply
from autotile.compiler.lowering.graph.legalize import legalized
from autotile.compiler.lowering.graph.nodes import Partial
from autotile.compiler.lowering.tiles.builder import sizes
from autotile.compiler.lowering.tiles.layout import UNIT, TileValue
from autotile.compiler.lowering.tiles.operands import Count, Dim, Scalar
from autotile.compiler.lowering.tiles.ops import ReduceLanes
from autotile.compiler.lowering.tiles.reductions import reduce_tile, reduces_lanes
from autotile.compiler.lowering.tiles.sorting import WORDS, field_of, new_records
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import LOCATING, Apply, Expr, Position, Reduce, identity
from autotile.machine.isa.vector import lanes_per_repeat

if TYPE_CHECKING:
    from autotile.compiler.lowering.tiles.schedule import VectorScheduler


class Winners(NamedTuple):
    value: TileValue
    place: TileValue


class Locator:
    def __init__(self, scheduler: VectorScheduler, node: Reduce) -> None:
        self.scheduler, self.builder, self.node = scheduler, scheduler.builder, node
        (self.axis,), self.op = node.over, LOCATING[node.op]
        self.kept = scheduler.dims_of(node.axes)
        self.here = scheduler.tile_of(self.axis)

    def winners(self) -> Winners:
        builder, kept, dtype = self.builder, self.kept or [UNIT], self.node.body.dtype
        if not self.scheduler.tiled([self.axis]):
            return self._of_tile()
        best = Winners(builder.regular("best", dtype, kept), builder.regular("best_at", I32, kept))
        builder.map("fill", best.value, [Scalar(identity(self.op, dtype).value)], kept)
        builder.map("fill", best.place, [Scalar(0)], kept)  # right, if nothing beats the identity
        with self.scheduler.chunks([self.axis], self.node if type(self.node) is Partial else None):
            new = self._of_tile()
            is_backward = self.scheduler.nest.is_backward(self.axis)
            early, late = (new, best) if is_backward else (best, new)
            wins = beats(self.op, self._held(late.value), self._held(early.value))
            choices = wins, self._held(late.place), self._held(early.place)
            chosen = self._tile(Apply("select", choices, I32), kept)
            builder.map("copy", best.place, [chosen], kept)
            builder.map(self.op, best.value, [best.value, new.value], kept)
        return best

    def _of_tile(self) -> Winners:
        scheduler, body, dim = self.scheduler, self.node.body, self.scheduler.dims[self.axis]
        dims = scheduler.dims_of(body.axes)
        values = scheduler.operand(body, dims[-1])
        is_direct = dim is dims[-1] and not isinstance(dim.size, Count)
        if not (is_direct and reduces_lanes(self.builder.target, self.op, body.dtype)):
            return self._among(values, Position(Index.of(self.axis)), self.axis)
        width = lanes_per_repeat(body.dtype)
        size, most, tile = (ceil_div(length, width) for length in (dim.size, dim.most, dim.tile))
        repeats = Dim("repeat", size, most, tile=tile)
        if repeats.most == 1:
            return self._from_origin(self._of_rows(values, dim))
        axis = scheduler.add_axis(self.axis, "repeat", repeats)
        found = self._of_repeats(values, dim, scheduler.dims[axis])
        start = Position(Index.of(axis) * width)
        index = apply("add", self._held(found.place, axis), start)
        # A place within a tile is exact in float32, whose minimum takes one instruction.
        best, first = self._among(found.value, Apply("cast", (index,), F32), axis)
        first = self._tile(Apply("cast", (self._held(first),), I32), self.kept or [UNIT])
        return self._from_origin(Winners(best, first))

    def _of_repeats(self, values: TileValue, dim: Dim, repeats: Dim) -> Winners:
        """The best of each repeat, and its lane."""
        builder, width, dims = self.builder, lanes_per_repeat(values.dtype), [*self.kept, repeats]
        values = replace(values, rows={**values.rows, repeats: width})
        rows, full = sizes(self.kept), dim.size // width

        def reduce(op: str, dst: TileValue, *, with_value: bool = False) -> TileValue:
            for first, box in (0, (full, width)), (full, (1, dim.size % width)):
                results = dst.view(dims, first * dst.stride(repeats))
                source = values.view([*dims, dim], first * width)
                builder.emit(ReduceLanes(op, results, source, (*rows, *box), with_value))
            return dst

        if values.dtype is not F32:
            best = reduce(self.op, builder.regular(self.op, values.dtype, dims))
            return Winners(best, reduce(self.node.op, builder.regular("lane", I32, dims)))
        # One instruction gives both, as records. They are few enough to take apart afterwards.
        records = new_records(builder, self.node.op, self.kept, repeats.size)
        reduce(self.node.op, replace(records, run={repeats: WORDS}), with_value=True)
        return Winners(*(field_of(builder, records, repeats, is_index=x) for x in (False, True)))

    def _of_rows(self, values: TileValue, dim: Dim) -> Winners:
        """Each row is one repeat."""
        builder, kept = self.builder, self.kept or [UNIT]
        found = builder.regular(self.op, values.dtype, kept), builder.regular("lane", I32, kept)
        for op, dst in zip((self.op, self.node.op), found, strict=True):
            builder.emit(
                ReduceLanes(op, dst.view(kept), values.view([*kept, dim]), sizes([*kept, dim]))
            )
        return Winners(*found)

    def _among(self, values: TileValue, index: Expr, axis: Axis) -> Winners:
        scheduler, builder = self.scheduler, self.builder
        dims, over = scheduler.dims_of(self.node.axes | {axis}), [scheduler.dims[axis]]
        bisect = scheduler.switches.bisect
        best = reduce_tile(builder, self.op, values, dims, over, bisect)
        marked = index_if_best(self.op, self._held(values, axis), self._held(best), index)
        first = reduce_tile(builder, "min", self._tile(marked, dims), dims, over, bisect)
        return Winners(best, first)

    def _from_origin(self, found: Winners) -> Winners:
        origin, kept = self.scheduler.dims[self.axis].origin, self.kept or [UNIT]
        if origin == 0:
            return found
        start = self.builder.filled("origin", I32, Scalar(origin))
        index = self.builder.regular("at", I32, kept)
        return found._replace(place=self.builder.map("add", index, [found.place, start], kept))

    def _held(self, value: TileValue, *axes: Axis) -> Expr:
        return self.scheduler.as_node(value, self.node.axes | {self.here, *axes})

    def _tile(self, node: Expr, dims: Sequence[Dim]) -> TileValue:
        return self.scheduler.operand(legalized(node), dims[-1])
