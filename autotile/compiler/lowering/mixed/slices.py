"""The vector stages of a mixed launch.

A group's tile is too large for UB. Each vector core takes half of its rows, and steps through them
in slices. A slice is scheduled as any other vector tile is; only some of its tensors are special.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from autotile.base.integers import Int, Var, ceil_div, leaves, maximum, minimum
from autotile.compiler.lowering.graph.nests import Nest
from autotile.compiler.lowering.graph.nodes import Load, Write, Writes, nodes_of
from autotile.compiler.lowering.tiles.builder import VECTOR_TILE, Builder
from autotile.compiler.lowering.tiles.layout import Leg, Region, TileValue
from autotile.compiler.lowering.tiles.loads import gather, load_region
from autotile.compiler.lowering.tiles.operands import Count, Dim, Local, Scalar, whole_dim
from autotile.compiler.lowering.tiles.ops import Halves, Slices
from autotile.compiler.lowering.tiles.rings import Ring
from autotile.compiler.lowering.tiles.schedule import VectorScheduler
from autotile.compiler.lowering.tiles.stores import lay_out, store_region
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Apply, Reduce, Tensor
from autotile.language.workloads import Switches
from autotile.machine.targets import Target


def slice_of(name: str, outer: Dim, tile: Int) -> Dim:
    """A dim for `Slices` to step. Its origin counts from that of the tile which it cuts."""
    size, origin, anchor = (Var(f"{name}.{part}") for part in ("size", "at", "first"))
    if any(isinstance(leaf, Count) for leaf in leaves(outer.size)):
        size = Count(size.name, tile)
    return Dim(name, size, int(outer.most), origin, anchor, tile)


def within(outer: Dim, inner: Dim) -> Dim:
    """`inner`, with its origin along the whole axis."""
    return replace(inner, origin=outer.origin + inner.origin, anchor=0)


class SliceBuilder(Builder):
    """Stages stream through the same buffers, which are matched by rank: a tile's is not wasted on
    one value for each row."""

    @staticmethod
    def for_writes(target: Target, writes: Iterable[Write]) -> SliceBuilder:
        return SliceBuilder(target, max(node.dtype.lanes for node in nodes_of(writes)))

    def stream(self, value: TileValue, direction: str) -> None:
        super().stream(value, f"{direction} {len(value.dims)}")


class Slicing:
    """How a group's `tile` is cut. The cores share `rows`; `columns`, if any, are cut as well."""

    def __init__(
        self,
        name: str,
        tile: Mapping[Axis, Dim],
        rows: Axis,
        columns: Axis | None = None,
        elements: Int = VECTOR_TILE,
    ) -> None:
        self.tile, self.rows, self.columns = tile, rows, columns
        self.dims, self.offsets = dict(tile), dict[Axis, Int]()
        """A slice, and where it starts in the tile."""
        whole = (dim.tile for axis, dim in tile.items() if axis not in (rows, columns))
        room = maximum(elements // math.prod(whole), 1)
        self.cuts: list[Dim] = []
        if columns:
            outer = tile[columns]
            self.across = slice_of(f"{name} columns", outer, minimum(outer.tile, room))
            self._cut(columns, self.across)
            room = maximum(room // self.across.tile, 1)
        half = ceil_div(tile[rows].tile, 2)
        self.half = slice_of(f"{name} half", tile[rows], half)
        self.count = ceil_div(half, room)
        """Of slices in half of the rows."""
        self.down = slice_of(f"{name} rows", tile[rows], ceil_div(half, self.count))
        self.cuts.append(self.half)
        self._cut(rows, self.down, self.half.origin)

    def _cut(self, axis: Axis, dim: Dim, skipped: Int = 0) -> None:
        self.cuts.append(dim)
        self.offsets[axis] = dim.origin + skipped
        self.dims[axis] = within(self.tile[axis], replace(dim, origin=self.offsets[axis]))

    @contextmanager
    def loops(self, builder: Builder) -> Iterator[None]:
        with ExitStack() as stack:
            if self.columns:
                across = partial(Slices, self.across, self.tile[self.columns].size)
                stack.enter_context(builder.loop(frozenset([self.columns]), across))
            halves = partial(Halves, self.half, self.tile[self.rows].size)
            down = partial(Slices, self.down, self.half.size)
            with builder.loop(frozenset([self.rows]), lambda body: halves((down(body),))):
                yield

    def region(self, ring: Ring, *, is_store: bool) -> Region:
        *rows, run = (Leg({self.dims[axis]: 1}, pitch) for axis, pitch in ring.pitches.items())
        corner = sum(self.offsets.get(axis, 0) * pitch for axis, pitch in ring.pitches.items())
        return Region(tuple(rows), (run,), ring.start(is_store=is_store) + corner)

    def carried(self, builder: Builder, tensor: Tensor, axes: Sequence[Axis]) -> TileValue:
        """A slice's place in a buffer that holds all the slices of one core."""
        room = {self.dims[self.rows]: self.down.tile}
        region = Region.over([self.dims[axis] for axis in axes])
        value = builder.allocate(tensor.name, tensor.dtype, region, room)
        each = value.buffer.elements
        value.buffer.elements, value.buffer.is_carried = each * self.count, True
        return replace(value, offset=self.down.origin // self.down.tile * each)


@dataclass
class SlicedWork:
    """Legalized writes. Those tensors that have a ring, or that stay in UB, are not in memory."""

    writes: Writes
    slicing: Slicing
    rings: Mapping[Tensor, Ring]
    carried: Mapping[Tensor, TileValue] = field(default_factory=dict)

    def schedule(self, builder: Builder, outer: Mapping[Axis, Dim], switches: Switches) -> None:
        """`outer` are the dims of the loops around it."""
        with self.slicing.loops(builder):
            _SliceScheduler(self, builder, outer, switches).run_slice()


class TileScheduler(VectorScheduler):
    """Schedules writes over one tile of loops that are already open. The tensors that are `held`
    lie in UB."""

    def __init__(
        self,
        writes: Writes,
        own: Mapping[Axis, Dim],
        held: Mapping[Tensor, TileValue],
        builder: Builder,
        outer: Mapping[Axis, Dim],
        switches: Switches,
    ) -> None:
        nest, self.held = Nest(writes), held
        indices = (index for access in nest.accesses for index in access.indices)
        every = set(nest.serial).union(*(x.axes for x in nest.nodes), *(x.axes for x in indices))
        others = {axis: outer.get(axis) or whole_dim(axis) for axis in sorted(every, key=str)}
        others = {axis: dim for axis, dim in others.items() if axis not in own}
        super().__init__(nest, {**others, **own}, builder, switches, [*others, *own])

    def tiled(self, axes: Iterable[Axis]) -> tuple[Axis, ...]:
        """A reduction covers the tile at hand."""
        return ()

    def load(self, node: Load) -> TileValue:
        return self.held.get(node.access.tensor) or super().load(node)


class _SliceScheduler(TileScheduler):
    def __init__(
        self, stage: SlicedWork, builder: Builder, outer: Mapping[Axis, Dim], switches: Switches
    ) -> None:
        super().__init__(stage.writes, stage.slicing.dims, stage.carried, builder, outer, switches)
        self.stage = stage
        self.readers = Counter(operand for node in self.nest.nodes for operand in node.operands)
        self.readers.update(write.value for write in stage.writes)
        self.scratch = set[Local]()
        """Buffers that a result may overwrite, though the memory planner cannot know it."""

    def run_slice(self) -> None:
        """Every new value of a carried tensor is computed from the old ones."""
        carried = self.stage.carried
        kept = [write for write in self.nest.writes if write.access.tensor in carried]
        for write in (write for write in self.nest.writes if write not in kept):
            self.store(write)
        places = [carried[write.access.tensor] for write in kept]
        values = [self.operand(w.value, p.dims[-1]) for w, p in zip(kept, places, strict=True)]
        for place, value in zip(places, values, strict=True):
            if value.buffer is not place.buffer:
                self.builder.map("copy", place, [value], place.dims)

    def load(self, node: Load) -> TileValue:
        tensor, stage = node.access.tensor, self.stage
        if ring := stage.rings.get(tensor):
            value = load_region(
                self.builder, node, stage.slicing.region(ring, is_store=False), ring
            )
        elif tensor in self.held:
            value = self.held[tensor]
        elif node.access.guards:  # slices are not sorted into classes by how guards cut them
            subscripts = self.subscripts(node.indices)
            return gather(self.builder, node, self.dims, self.dims_of(node.axes), subscripts)
        else:
            return super().load(node)
        if len(value.dims) == len(stage.slicing.dims) > 1:
            self.scratch.add(value.buffer)
        return value

    def result_of(
        self, node: Apply, sources: Sequence[TileValue | Scalar], dims: Sequence[Dim]
    ) -> TileValue:
        self.readers.subtract(node.args)
        for arg, source in zip(node.args, sources, strict=True):
            is_spent = not self.readers[arg] and arg.axes == node.axes and arg.dtype is node.dtype
            if is_spent and isinstance(source, TileValue) and source.buffer in self.scratch:
                return source
        return super().result_of(node, sources, dims)

    def reduce(self, node: Reduce) -> TileValue:
        value = super().reduce(node)
        self.readers[node.body] -= 1
        return value

    def store(self, write: Write) -> None:
        if ring := self.stage.rings.get(write.access.tensor):
            region = self.stage.slicing.region(ring, is_store=True)
            value = self.outgoing(self.operand(write.value, region.dims[-1]))
            value = lay_out(self.builder, value, region)
            store_region(self.builder, value, region, ring, only_where_needed=True)
        else:
            super().store(write)

    def outgoing(self, value: TileValue) -> TileValue:
        """Neither a carried buffer nor one that loads refill can also wait for a store."""
        if not (value.buffer.is_carried or value.buffer in self.scratch):
            return value
        copy = self.builder.regular(f"{value.buffer.name}_out", value.dtype, value.dims)
        return self.builder.map("copy", copy, [value], value.dims)
