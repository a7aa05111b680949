"""Send a tile from UB to global memory, without touching its neighbours.

Where copies move whole blocks only, a ragged row would spill onto bytes that are another tile's.
Such a row is stored as its whole blocks, then its last 32 bytes, shifted to a block of their own.
A row shorter than a block has no such bytes: it is merged into what global memory holds, which is
safe on one core only. Rows that are this short at only some sizes of a range are packed instead.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from autotile.base.aliases import Numeric
from autotile.base.integers import Int, Var, both, ceil_div, either, equal, less, minimum, unequal
from autotile.compiler.lowering.graph.nests import Workspace
from autotile.compiler.lowering.tiles.builder import Builder
from autotile.compiler.lowering.tiles.layout import Region, TileValue
from autotile.compiler.lowering.tiles.operands import Count, Dim, View, room_for
from autotile.compiler.lowering.tiles.ops import Barrier, Copy, Note, ScalarStore, SingleBlock
from autotile.compiler.lowering.tiles.relayout import convert, rearrange, widen
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa.program import Pipe
from autotile.machine.targets import Target

Locate: TypeAlias = Callable[[Mapping[Dim, Var]], tuple[Int, Int]]
"""For one row of a scatter: whether it is stored, and its address."""


@dataclass(frozen=True)
class Cover:
    """Tiles of fewer than `least` steps along `dim` store less than a block at a time."""

    dim: Dim
    least: int
    last_may_spill: bool

    def borrows(self, tile: Numeric) -> Numeric:
        """Whether the last tile is too short, and the one before it can make up the difference."""
        if isinstance(self.dim.size, Count):
            return self._may_end_short(tile) & (tile >= 2 * self.least - 1)
        rest = self.dim.most % tile
        is_short = (rest > 0) & (rest < self.least) & (not self.last_may_spill)
        return is_short & (rest + tile >= 2 * self.least)

    def is_short(self, tile: Numeric) -> Numeric:
        last = self._may_end_short(tile) & np.logical_not(self.borrows(tile))
        return last | (tile < min(self.least, self.dim.most))

    def _may_end_short(self, tile: Numeric) -> Numeric:
        if isinstance(self.dim.size, Count):
            rest = np.gcd(np.int64(tile), self.dim.size.step)
            return (rest < self.least) & (tile < self.dim.most) & (not self.last_may_spill)
        return ((self.dim.most - 1) % tile + 1 < self.least) & (not self.last_may_spill)


def copies_bytes(target: Target) -> bool:
    return target.has("copy_ubuf_to_gm_align_b16")


def lay_out(builder: Builder, value: TileValue, region: Region) -> TileValue:
    """`value` in a form that copies can take to `region`. If that is regular, so is `value`."""
    if not region.is_regular:
        return rearrange(builder, widen(builder, value), region)
    has_windows = any(len(leg.steps) > 1 for leg in region.rows)
    if value.run and set(value.dims) == set(region.dims) and not has_windows:
        return value
    value = widen(builder, value)
    staged = builder.allocate(f"{value.buffer.name}_out", value.dtype, region)
    return builder.map("copy", staged, [value], [*staged.rows, *staged.run])


def store_region(
    builder: Builder,
    value: TileValue,
    region: Region,
    tensor: Tensor,
    *,
    only_where_needed: bool,
    locate: Locate | None = None,
) -> Cover | None:
    """Store a value that is laid out as `region`; with `locate`, each row at its own address."""
    rows = {
        Dim("row", leg.length(), leg.most): pitch
        for leg, pitch in zip(region.rows, region.pitches(value), strict=True)
    }
    run = Dim("run", region.run_length(), region.run[0].most * region.run[0].stride)
    matrix = TileValue(value.buffer, rows, {run: 1}, value.offset)
    outermost = region.run[0]
    if outermost.low is not None:
        matrix = _shifted(builder, matrix, region.run_skip, run)
        builder.reserve(value, 0, run.size + 2 * tensor.dtype.lanes)
    store = _Store(builder, region, tensor, matrix, locate)
    if copies_bytes(builder.target):
        store.copy(store.source, 0, region.run_count)
        return None
    return store.covered(only_where_needed)


def _shifted(builder: Builder, matrix: TileValue, start: Int, run: Dim) -> TileValue:
    """`run` elements of each row, from `start` on, moved to the front."""
    window = replace(matrix, run={run: 1}, offset=matrix.offset + start, aligned=False)
    return rearrange(builder, widen(builder, window), Region.over([*matrix.rows, run]))


def _is_followed(dim: Dim) -> Numeric:
    if isinstance(dim.size, Count):
        return equal(dim.size.is_last, 0)
    return less(dim.anchor + dim.size, dim.most)


def _row(view: View, positions: Mapping[Dim, Var]) -> View:
    steps = zip(positions.values(), view.strides, strict=False)
    return replace(_moved(view, sum(at * stride for at, stride in steps)), strides=(1,))


def _moved(view: View, elements: Int) -> View:
    return replace(view, offset=view.offset + elements)


class _Store:
    def __init__(
        self,
        builder: Builder,
        region: Region,
        tensor: Tensor,
        matrix: TileValue,
        locate: Locate | None,
    ) -> None:
        self.builder, self.region, self.tensor, self.matrix = builder, region, tensor, matrix
        self.lanes, self.locate = tensor.dtype.lanes, locate
        self.destination = region.in_memory(tensor)
        self.source = self._outgoing(matrix)

    def _outgoing(self, matrix: TileValue) -> View:
        matrix = convert(self.builder, matrix, self.tensor.dtype)
        self.builder.stream(matrix, "out")
        pairs = zip(self.region.rows, matrix.rows.values(), strict=True)
        skipped = sum(leg.skip * pitch for leg, pitch in pairs)
        return matrix.view([*matrix.rows, *matrix.run], skipped)

    def copy(self, source: View, start: Int, count: Int) -> None:
        if self.locate:
            with self._each_row(source, independent=True) as (row, destination):
                self.builder.emit(Copy(_moved(destination, start), row, (count,)))
            return
        destination = replace(self.destination, offset=self.destination.offset + start)
        self.builder.emit(Copy(destination, source, (*self.region.row_counts, count)))

    @contextmanager
    def _each_row(self, source: View, *, independent: bool) -> Iterator[tuple[View, View]]:
        """A scalar loop over the rows that are stored, with each one's source and destination."""
        rows = [Dim("row", size, 0) for size in self.region.row_counts]
        with self.builder.each(rows, independent=independent) as positions:
            if not self.locate:
                yield _row(source, positions), _row(self.destination, positions)
                return
            dims = (dim for leg in self.region.rows for dim in leg.steps)
            exists, address = self.locate(dict(zip(dims, positions.values(), strict=True)))
            with self.builder.when(exists):
                yield (
                    _row(source, positions),
                    replace(self.destination, offset=address, strides=(1,)),
                )

    def covered(self, only_where_needed: bool) -> Cover | None:
        builder, lanes, count = self.builder, self.lanes, self.region.run_count
        leg = self.region.run[0]
        dim = max(leg.steps, key=lambda dim: leg.steps[dim])
        plain = len(leg.steps) == 1 and not leg.is_clipped
        # Slack follows the end of a tensor, and the end of each row of a workspace.
        has_slack = not self.region.rows or isinstance(self.tensor, Workspace)
        last_may_spill = only_where_needed and plain and has_slack
        spills = unequal(count % lanes, 0)
        if last_may_spill:
            spills = both(spills, _is_followed(dim))
        ever = self._ever_spills(dim, leg.stride, last_may_spill) if plain else 1

        with builder.when(equal(spills, 0)):
            self.copy(self.source, 0, count)
        if ever == 0:
            return None
        with builder.when(both(spills, less(lanes - 1, count)), ever):
            self._overlap_head(count)
        is_short = both(spills, both(less(0, count), less(count, lanes)))
        if isinstance(dim.size, Count) and self.region.rows and not self.region.is_clipped:
            adjoin = equal(count, self.region.rows[-1].stride)
            packs = both(adjoin, less(lanes - 1, count * self.region.row_counts[-1]))
            with builder.when(both(is_short, packs), ever):
                self._pack(minimum(count, lanes - 1))
            is_short = both(is_short, equal(packs, 0))
        with builder.when(is_short, ever):
            self._merge_tail(count)
        return Cover(dim, ceil_div(lanes, leg.stride * leg.steps[dim]), last_may_spill)

    def _ever_spills(self, dim: Dim, stride: int, last_may_spill: bool) -> Int:
        step = dim.size.step if isinstance(dim.size, Count) else dim.most
        ends_ragged = int(not last_may_spill and step * stride % self.lanes != 0)
        if dim.origin == 0:
            return ends_ragged
        ragged: Int = either(unequal(dim.tile * stride % self.lanes, 0), dim.borrows)
        if last_may_spill:
            return ragged
        return either(ragged, ends_ragged)  # type: ignore[no-any-return]

    def _overlap_head(self, count: Int) -> None:
        builder, lanes = self.builder, self.lanes
        builder.emit(Note("cover protection: each row's last block overlaps the one before"))
        tail = self._outgoing(
            _shifted(builder, self.matrix, count - lanes, Dim("tail", lanes, lanes))
        )
        self.copy(self.source, 0, count // lanes * lanes)
        builder.emit(Barrier(Pipe.MTE3))
        self.copy(tail, count - lanes, lanes)

    def _pack(self, count: Int) -> None:
        builder, lanes = self.builder, self.lanes
        builder.emit(Note("cover protection: the scalar unit packs short rows end to end"))
        *outer, rows = (Dim("row", size, 0) for size in self.region.row_counts)
        room, total = room_for(rows.size) * lanes, rows.size * count
        buffer = builder.buffer(f"{self.tensor.name}_packed", self.tensor.dtype, room + lanes)
        packed = View(buffer, buffer.dtype, 0, (1,))
        with builder.each(outer, independent=False) as positions:
            source, destination = (_row(v, positions) for v in (self.source, self.destination))
            with builder.each([rows, Dim("lane", count, lanes)]) as at:
                row, lane = at.values()
                element = _moved(source, row * self.source.strides[-2] + lane)
                builder.emit(ScalarStore(_moved(packed, row * count + lane), element))
            builder.emit(Copy(destination, packed, (total // lanes * lanes,)))
            with builder.when(unequal(total % lanes, 0)):
                with builder.each([Dim("lane", lanes, lanes)]) as at:
                    (lane,) = at.values()
                    last = _moved(packed, total - lanes + lane)
                    builder.emit(ScalarStore(_moved(packed, room + lane), last))
                builder.emit(Barrier(Pipe.MTE3))
                builder.emit(
                    Copy(_moved(destination, total - lanes), _moved(packed, room), (lanes,))
                )

    def _merge_tail(self, count: Int) -> None:
        builder, lanes = self.builder, self.lanes
        builder.emit(Note("cover protection: short rows are merged into their neighbours' bytes"))
        buffer = builder.buffer(f"{self.tensor.name}_merged", self.tensor.dtype, lanes)
        block = View(buffer, buffer.dtype, 0, (1,))
        rows = self._each_row(self.source, independent=False)
        with builder.inside(SingleBlock), rows as (source, destination):
            builder.emit(Barrier(Pipe.ALL), Copy(block, destination, (lanes,)))
            with builder.each([Dim("lane", count, lanes)]) as lane:
                (at,) = lane.values()
                builder.emit(ScalarStore(replace(block, offset=at), _moved(source, at)))
            builder.emit(Copy(destination, block, (lanes,)), Barrier(Pipe.ALL))
