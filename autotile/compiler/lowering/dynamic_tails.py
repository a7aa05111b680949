"""Cut an axis of a dynamic shape into full tiles and a tail."""

import math
from typing import NamedTuple

from autotile.base.aliases import Numeric
from autotile.base.integers import Int, both, less, minimum
from autotile.base.ranges import Varying
from autotile.compiler.lowering.tiling import Tiling
from autotile.language.tensors.index import Axis
from autotile.machine.isa.folding import folded, most, multiple_of


class DynamicPiece(NamedTuple):
    """A `Piece` whose numbers may be expressions in the size. It may have no tiles."""

    start: Numeric
    count: Numeric
    size: Numeric
    is_last: bool = False
    """Whether its tile ends the axis at every size."""


def dynamic_pieces(tiling: Tiling, axis: Axis) -> list[DynamicPiece]:
    assert isinstance(axis.extent, Varying)
    extent, tile = folded(axis.extent.expression), int(tiling.tiles[axis])
    covers = (cover for cover in tiling.plan.covers if cover.dim is tiling.plan.dims[axis])
    if tile >= axis.extent:
        return [DynamicPiece(0, 1, extent, is_last=True)]
    least = max((cover.least for cover in covers if cover.borrows(tile)), default=0)
    return cut(extent, tile, least)


def cut(extent: Int, tile: int, shortest: int = 0) -> list[DynamicPiece]:
    """Full tiles and a tail. A tail below `shortest` borrows from the tile before it."""
    full, rest = folded(extent // tile), folded(extent % tile)
    borrows = folded(both(less(tile, extent), both(less(0, rest), less(rest, shortest))))
    if borrows == 0:
        return [
            DynamicPiece(0, full, tile),
            DynamicPiece(folded(full * tile), folded(less(0, rest)), rest, True),
        ]
    full, tail = full - borrows, rest + borrows * (tile - shortest)
    return [
        DynamicPiece(0, full, tile),
        DynamicPiece(full * tile, less(0, rest), minimum(tail, tile)),
        DynamicPiece(extent - shortest, borrows, shortest),
    ]


def limits(piece: DynamicPiece, tile: int) -> tuple[int, int]:
    """What divides the size of a tail, and a bound on it. A bound of the whole tile lets work be
    rounded up to whole repeats, and one that leaves a single size makes the tail a constant."""
    step = math.gcd(multiple_of(piece.size), tile)
    return step, tile if step < most(piece.size) == tile - step else most(piece.size)
