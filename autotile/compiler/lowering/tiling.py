"""Cut each axis into runs of tiles that can share one body of code."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from autotile.base.aliases import Numeric
from autotile.base.integers import Bindings, Int, both, ceil_div, less, minimum
from autotile.compiler.lowering.plan import Plan, TilingBatch
from autotile.compiler.lowering.tiles.operands import Dim
from autotile.language.tensors.index import Axis
from autotile.machine.isa.folding import fold, folded, most, multiple_of


@dataclass(frozen=True)
class Piece:
    """The full tiles of an axis, or a tail: `count` tiles of `size` elements from `start` on, which
    every guard cuts alike. Where these are expressions, it may have no tiles at run time."""

    start: Numeric
    count: Numeric
    size: Numeric
    is_last: bool = False
    """Whether its size is known only at run time, and its tile then ends the axis."""

    @property
    def stop(self) -> Numeric:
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
        tiles = {axis: int(tile) for axis, tile in tiles.items()}
        cuts = {
            axis: cut(plan, plan.dims[axis], int(tile), axis.extent)
            for axis, tile in plan.tiles(tiles).items()
        }
        sizes = {var: int(size) for var, size in plan.sizes(tiles, knobs).items()}
        return Tiling(plan, tiles, int(blocks), sizes, cuts)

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
    ends = list(accumulate(piece.count for piece in pieces))
    if not all(isinstance(end, int) for end in ends):
        return (Piece(0, parts, 1),)
    return _between({0, parts, *(end % parts for end in ends)}, 1)


def cut_evenly(extent: Int, tile: int, shortest: int = 0) -> tuple[Piece, ...]:
    """Full tiles and a tail. A tail below `shortest` borrows from the tile before it."""
    is_open, extent = not isinstance(extent, int), folded(extent)
    if most(extent) <= tile:
        return (Piece(0, 1, extent, is_open),) if extent else ()
    full, rest = fold("//", extent, tile), fold("%", extent, tile)
    has_tail = fold("<", 0, rest)
    borrows = shortest and folded(both(less(tile, extent), both(has_tail, less(rest, shortest))))
    if borrows == 0:
        pieces = [Piece(0, full, tile), Piece(folded(full * tile), has_tail, rest, is_open)]
    else:
        full, tail = full - borrows, rest + borrows * (tile - shortest)
        pieces = [
            Piece(0, full, tile),
            Piece(full * tile, has_tail, minimum(tail, tile)),
            Piece(extent - shortest, borrows, shortest),
        ]
    return tuple(piece for piece in pieces if piece.count != 0)


def cut(plan: Plan, dim: Dim, tile: int, extent: Int | None = None) -> tuple[Piece, ...]:
    """Without an `extent`, at the largest that the dim has."""
    shortest = max((c.least for c in plan.covers if c.dim is dim and c.borrows(tile)), default=0)
    pieces = cut_evenly(dim.most if extent is None else extent, tile, shortest)
    guarded: set[int] = set()
    for first, last in _edges(plan, dim):
        guarded.update(range(max(first, 0) // tile * tile, min(last + tile, dim.most), tile))
    if shortest:
        guarded.discard(dim.most // tile * tile)
    return _between({0, *guarded, *(piece.stop for piece in pieces)}, tile) if guarded else pieces


def tail_limits(size: Int, tile: int) -> tuple[int, int]:
    """What divides the size of a tail, and a bound on it. A bound of the whole tile lets work be
    rounded up to whole repeats, and one that leaves a single size makes the tail a constant."""
    step = math.gcd(multiple_of(size), tile)
    return step, tile if step < most(size) == tile - step else most(size)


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
