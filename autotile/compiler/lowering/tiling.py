"""Cut each axis into runs of tiles that can share one body of code."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from autotile.base.integers import Bindings, ceil_div
from autotile.compiler.lowering.plan import Plan, TilingBatch
from autotile.compiler.lowering.tiles.ops import Dim
from autotile.language.tensors.index import Axis


@dataclass(frozen=True)
class Piece:
    """The full tiles of an axis, or a tail: `count` tiles of `size` elements from `start` on, which
    every guard cuts alike."""

    start: int
    count: int
    size: int

    @property
    def stop(self) -> int:
        return self.start + self.count * self.size


@dataclass(frozen=True)
class Tiling:
    """A plan, with its numbers."""

    plan: Plan
    tiles: Mapping[Axis, int]
    blocks: int
    sizes: Bindings
    """The variables of the plan, for a full tile."""
    cuts: Mapping[Axis, tuple[Piece, ...]]

    @staticmethod
    def of(plan: Plan, tiles: Mapping[Axis, int], blocks: int, knobs: Bindings) -> Tiling:
        cuts = {axis: cut(plan, plan.dims[axis], tile) for axis, tile in plan.tiles(tiles).items()}
        return Tiling(plan, tiles, blocks, plan.sizes(tiles, knobs), cuts)

    def as_batch(self) -> TilingBatch:
        tiles = {axis: np.array([tile]) for axis, tile in self.tiles.items()}
        knobs = {var: np.array([size]) for var, size in self.sizes.items()}
        return TilingBatch(self.plan, tiles, knobs, np.array([self.blocks]))

    def pieces(self, axis: Axis) -> tuple[Piece, ...]:
        split = self.plan.split
        if not split or axis is not split.part:
            return self.cuts[axis]
        return cut_parts(axis.extent, self.cuts[split.axis])


def cut_parts(parts: int, pieces: Iterable[Piece]) -> tuple[Piece, ...]:
    """Parts take the split axis's tiles in turn. Those that get as many of each piece are alike."""
    ends = accumulate(piece.count for piece in pieces)
    return _between({0, parts, *(end % parts for end in ends)}, 1)


def cut_evenly(extent: int, tile: int) -> tuple[Piece, ...]:
    return _between({0, extent // tile * tile, extent}, tile)


def cut(plan: Plan, dim: Dim, tile: int) -> tuple[Piece, ...]:
    extent = dim.most
    full = extent // tile * tile
    ends = {0, full, extent}
    for first, last in _edges(plan, dim):
        ends.update(range(max(first, 0) // tile * tile, min(last + tile, extent), tile))
    if least := max((c.least for c in plan.covers if c.dim is dim and c.borrows(tile)), default=0):
        ends = ends - {full} | {full - tile, extent - least}
    return _between(ends, tile)


def _between(ends: Iterable[int], tile: int) -> tuple[Piece, ...]:
    spans = pairwise(sorted(ends))
    return tuple(Piece(a, ceil_div(b - a, tile), min(tile, b - a)) for a, b in spans)


def _edges(plan: Plan, dim: Dim) -> Iterator[tuple[int, int]]:
    """For each bound on a region, the positions of `dim` between which the halo crosses it."""
    for launch in plan.launches:
        for leg in (
            leg for region in launch.schedule.regions for leg in (*region.rows, *region.run)
        ):
            step = leg.steps.get(dim)
            if step is None or dim.origin == 0:
                continue
            reaches = [s * (other.most - 1) for other, s in leg.steps.items() if other is not dim]
            halo = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
            for bound in (leg.low, None if leg.high is None else leg.high + 1):
                if bound is not None:
                    crossings = (
                        ceil_div(bound - shift, step) if step > 0 else (bound - shift) // step + 1
                        for shift in halo
                    )
                    first, last = sorted(crossings)
                    yield first, last
