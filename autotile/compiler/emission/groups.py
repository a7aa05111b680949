"""Loops over the tiles of groups of rows, whose ends the kernel reads as it runs.

    for each group:
      read its end
      for each of its tiles that is this block's turn
    the same for the spare rows

The turn carries over from one group to the next, so no block waits, and an empty group costs one
scalar load.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from autotile.base.aliases import Numeric
from autotile.base.integers import Int, Var, ceil_div, less, maximum, minimum
from autotile.base.ranges import Bounded
from autotile.compiler.emission.steps import Block, Item, Items, Step
from autotile.compiler.lowering.tiling import Piece, cut_evenly
from autotile.language.tensors.groups import RowGroups
from autotile.machine.isa.folding import folded, most
from autotile.machine.isa.program import Assign, Buffer, Element, For, Pointer

Deal = Callable[[Int | None, Sequence[Piece], Int], Items]
"""Deals the tiles of one group, or with None of the spare rows, from a tile's number on."""


def most_tiles(groups: RowGroups, tile: Numeric, beside: Numeric) -> Numeric:
    """`beside` is how many tiles share their rows. Every end can make one more row of tiles."""
    rows = groups.rows.extent
    return minimum(ceil_div(rows, tile) + groups.ends.size, rows) * beside


def each_group(
    groups: RowGroups, ends: Buffer, tile: int, beside: Int, deal: Deal
) -> Iterator[Item]:
    extent, longest = groups.rows.extent, groups.rows.most
    group, loaded = Var("group"), Var("end")
    reached, dealt = Var("rows_done"), Var("tiles_done")

    def one_group(number: Int | None, end: Int) -> Items:
        start, rows = Bounded("start", 0, longest), Bounded("rows", 0, longest)
        first = Bounded("first", 0, most(folded(most_tiles(groups, tile, beside))))
        pieces = cut_evenly(rows, tile)
        if longest <= tile:  # as one piece, which an empty group lacks
            pieces = (replace(pieces[0], count=less(0, rows)),)
        registers = [
            Assign(start, reached),
            Assign(rows, end - start),
            Assign(first, dealt),
            Assign(reached, reached + rows),
            Assign(dealt, dealt + sum(piece.count for piece in pieces) * beside),
        ]
        moved = [replace(piece, start=piece.start + start) for piece in pieces]
        return [Step(registers), *deal(number, moved, first)]

    yield Step([Assign(reached, 0), Assign(dealt, 0)])
    read = Step([Assign(loaded, Element(Pointer(ends, ends.dtype, group)))])
    body = one_group(group, maximum(minimum(loaded, extent), reached))
    yield Block(For(group, 0, groups.ends.size, ()), [read, *body])
    yield from one_group(None, extent)
