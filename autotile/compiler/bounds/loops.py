"""The classes of tile that each loop runs over, and how many tiles there are of each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autotile.base.integers import Var, ceil_div
from autotile.compiler.bounds.cases import Cases, Ints, Mask, repeated
from autotile.compiler.emission.groups import most_tiles
from autotile.compiler.lowering.columns import group_numbers
from autotile.compiler.lowering.plan import Plan
from autotile.compiler.lowering.tiles.operands import Dim
from autotile.compiler.lowering.tiles.ops import IS_SPARE, Chunks, Each, Halves, Slices, Tiles
from autotile.compiler.lowering.tiling import cut, cut_parts
from autotile.language.tensors.groups import RowGroups
from autotile.language.tensors.index import Axis
from autotile.machine.isa.program import SUB_BLOCK_IDX


class Classes(NamedTuple):
    """Cases in the order in which they run, with the trips of each."""

    cases: Cases
    counts: Ints


class Pieces(NamedTuple):
    parents: Ints
    start: Ints
    tiles: Ints
    size: Ints


class Loops:
    def __init__(self, plan: Plan, tiles: dict[Axis, Ints]) -> None:
        """`tiles` has each axis's tile in each tiling."""
        self._plan, self._tiles = plan, tiles

    def tiles(self, axes: Sequence[Axis], outer: Cases, among: Ints) -> Classes:
        """Largest first, as they are dealt."""
        parents, chosen = among, list[Pieces]()
        for axis in axes:
            pieces = self._pieces(axis, outer.rows[parents])
            chosen = [*(_taken(one, pieces.parents) for one in chosen), pieces]
            parents = parents[pieces.parents]
        ones = np.ones(len(parents), np.int64)
        order = np.lexsort((-np.prod([ones, *(one.size for one in chosen)], axis=0), parents))
        bindings: dict[Var, Any] = {}
        steps = []
        for axis, pieces in zip(axes, (_taken(one, order) for one in chosen), strict=True):
            dim = self._plan.dims[axis]
            bindings |= _bound(dim, pieces.size, pieces.start, pieces.start)
            steps += _stepped(dim, pieces.size * (pieces.tiles > 1))
        counts = np.prod([ones, *(one.tiles for one in chosen)], axis=0)[order]
        return Classes(outer.inside(parents[order], bindings, steps), counts)

    def grouped(
        self, op: Tiles, sizes: Ints, outer: Cases, among: Ints
    ) -> tuple[Classes, Ints, Ints]:
        """For groups of these sizes. Tiles that differ only in their group are one class, at the
        best aligned origin; with the classes comes the order of dealing, as classes and counts.
        Spare rows come last, and are left out."""
        *leading, rows, columns = op.axes[1:]
        parents, group = repeated(np.full(len(among), len(sizes)))
        parents, extents, chosen = among[parents], sizes[group], list[Pieces]()
        for axis in (*leading, rows, columns):
            if axis is rows:
                pieces = _cut_evenly(extents, self._tiles[rows][outer.rows[parents]])
                pieces = pieces._replace(start=0 * pieces.start)
            else:
                pieces = self._pieces(axis, outer.rows[parents])
            chosen = [*(_taken(one, pieces.parents) for one in chosen), pieces]
            parents, extents = parents[pieces.parents], extents[pieces.parents]
        counts = np.prod([one.tiles for one in chosen], axis=0)
        keys = [parents, *(column for one in chosen for column in (one.start, one.size))]
        order = group_numbers(keys, len(parents))
        firsts = np.unique(order, return_index=True)[1]
        bindings: dict[Var, Any] = {IS_SPARE: 0} | _bound(self._plan.dims[op.axes[0]], 1, 0, 0)
        steps = []
        for axis, pieces in zip(op.axes[1:], (_taken(one, firsts) for one in chosen), strict=True):
            dim = self._plan.dims[axis]
            bindings |= _bound(dim, pieces.size, pieces.start, pieces.start)
            steps += _stepped(dim, pieces.size * (pieces.tiles > 1)) if axis is not rows else []
        totals = np.bincount(order, counts).astype(np.int64)
        return Classes(outer.inside(parents[firsts], bindings, steps), totals), order, counts

    def most_grouped(self, op: Tiles, groups: RowGroups) -> Ints:
        """In each tiling, the tiles that the emitter reckons with, whatever the groups' sizes."""
        *leading, rows, columns = op.axes[1:]
        every = np.arange(len(self._tiles[rows]))
        cuts = (self._pieces(axis, every) for axis in (*leading, columns))
        beside = np.prod([np.bincount(cut.parents, cut.tiles) for cut in cuts], axis=0)
        return np.asarray(most_tiles(groups, self._tiles[rows], beside), np.int64)

    def chunks(self, op: Chunks, outer: Cases, present: Mask) -> Classes:
        (among,) = np.nonzero(present)
        pieces, dim = self._pieces(op.axis, outer.rows[among]), self._plan.dims[op.axis]
        parents = among[pieces.parents]
        parts, part, has_peers = 1, np.zeros(len(outer), np.int64), np.zeros(len(outer), bool)
        if op.part:
            origin = self._plan.dims[op.part].origin
            parts, (part,), has_peers = op.part.extent, outer.table([origin]), outer.varies(origin)
        ahead = np.cumsum(pieces.tiles) - pieces.tiles
        ahead -= ahead[np.searchsorted(parents, parents)]
        skipped = (part[parents] - ahead) % parts
        trips = ceil_div(pieces.tiles - skipped, parts)
        (kept,) = np.nonzero(trips > 0)
        if op.is_backward:
            kept = kept[np.lexsort((-kept, parents[kept]))]
        (_, start, _, size), parents, trips = _taken(pieces, kept), parents[kept], trips[kept]
        bindings = _bound(dim, size, start + skipped[kept] * size, start)
        steps = _stepped(dim, parts * size * (trips > 1), size * has_peers[parents])
        return Classes(outer.inside(parents, bindings, steps), trips)

    def slices(self, op: Slices, outer: Cases, present: Mask) -> Classes:
        extent, tile = outer.table([op.extent, op.dim.tile])
        parents, start, trips, size = _cut_evenly(extent * present, tile)
        steps = _stepped(op.dim, tile[parents] * (trips > 1))
        return Classes(outer.inside(parents, _bound(op.dim, size, start, start), steps), trips)

    def halves(self, op: Halves, outer: Cases, present: Mask) -> Classes:
        extent, tile, core = outer.table([op.extent, op.dim.tile, SUB_BLOCK_IDX])
        (parents,) = np.nonzero(present & (extent > core * tile))
        size, start = np.minimum(extent - core * tile, tile)[parents], (core * tile)[parents]
        # Where the halves are equal, both cores run one body, and the timer knows only both starts.
        steps = _stepped(op.dim, (tile * (extent == 2 * tile) * (1 - 2 * core))[parents])
        bindings = _bound(op.dim, size, start, start)
        return Classes(outer.inside(parents, bindings, steps), np.ones(len(parents), np.int64))

    def each(self, op: Each, outer: Cases, present: Mask) -> Classes:
        (counts,) = outer.table([op.count])
        (parents,) = np.nonzero(present & (counts > 0))
        steps = [(op.var, counts[parents] > 1)]
        return Classes(outer.inside(parents, {op.var: 0}, steps), counts[parents])

    def _pieces(self, axis: Axis, rows: Ints) -> Pieces:
        """Those of each of these tilings."""
        plan, split = self._plan, self._plan.split
        whole = split.axis if split and axis is split.part else axis
        tiles, kinds = np.unique(self._tiles[whole][rows], return_inverse=True)
        cuts = [cut(plan, plan.dims[whole], tile) for tile in tiles.tolist()]
        if whole is not axis:
            cuts = [cut_parts(axis.extent, pieces) for pieces in cuts]
        table = np.array([(p.start, p.count, p.size) for pieces in cuts for p in pieces], np.int64)
        lengths = np.array([len(pieces) for pieces in cuts], np.int64)
        parents, number = repeated(lengths[kinds])
        firsts = np.cumsum(lengths) - lengths
        return Pieces(parents, *table.reshape(-1, 3)[firsts[kinds][parents] + number].T)


def _cut_evenly(extent: Ints, tile: Ints) -> Pieces:
    full, rest = np.divmod(extent, tile)
    parents, is_second = repeated((full > 0) * 1 + (rest > 0))
    full, rest, tile = full[parents], rest[parents], tile[parents]
    is_rest = (is_second > 0) | (full == 0)
    tiles, size = np.where(is_rest, 1, full), np.where(is_rest, rest, tile)
    return Pieces(parents, is_rest * full * tile, tiles, size)


def _taken(pieces: Pieces, positions: Ints) -> Pieces:
    return Pieces(*(column[positions] for column in pieces))


def _bound(dim: Dim, size: Any, origin: Any, anchor: Any) -> dict[Var, Any]:
    pairs = (dim.size, size), (dim.origin, origin), (dim.anchor, anchor)
    return {var: value for var, value in pairs if isinstance(var, Var)}


def _stepped(dim: Dim, *steps: Any) -> list[tuple[Var, Any]]:
    return [(dim.origin, step) for step in steps] if isinstance(dim.origin, Var) else []
