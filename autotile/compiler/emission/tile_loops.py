"""Loops over tiles: one for each class of tile, never one for each tile."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from autotile.base.aliases import Numeric
from autotile.base.integers import Int, Var, both, equal, less, minimum
from autotile.compiler.emission.frames import Origins, Trip
from autotile.compiler.emission.steps import Block, Item, Items, Step
from autotile.compiler.lowering.tiles.operands import Dim
from autotile.compiler.lowering.tiling import Piece
from autotile.machine.isa.folding import folded, most
from autotile.machine.isa.program import BLOCK_IDX, For, If, Let

Work: TypeAlias = Callable[[Origins, Trip], Items]
"""Emits the work on a tile, from its piece and its origin along each dim."""


@dataclass(frozen=True, slots=True, eq=False)
class CarryingIndex(Var):
    """Counts the trips of a loop in which each needs what the one before left on chip."""


class Order(NamedTuple):
    """How a scan needs its tiles."""

    carries: bool = False
    is_backward: bool = False


FORWARD = Order()


class Share(NamedTuple):
    """Every `parts`-th tile, from number `part` on; `piece` holds the parts that are alike."""

    parts: int
    piece: Piece
    part: Int


ALL = Share(1, Piece(0, 1, 1), 0)


def distribute_tiles(
    cuts: Mapping[Dim, Sequence[Piece]], blocks: int, band: int, work: Work, first: Any = None
) -> Iterator[Item]:
    """Number the tiles class by class, largest first, and give tile `n` to block `n % blocks`. Each
    block then has an even share of every class, and every loop has one body for all its trips.
    Tiles that follow others are numbered from `first` on, in the order of `cuts`."""
    classes, block = list(product(*cuts.values())), BLOCK_IDX if blocks != 1 else 0
    if first is None:
        classes.sort(key=lambda pieces: -math.prod(most(piece.size) for piece in pieces))
        first = 0
    for pieces in classes:
        count, tile = math.prod(piece.count for piece in pieces), Var("tile")
        origins, names = _origins(dict(zip(cuts, pieces, strict=True)), tile, band)
        is_fixed = all(isinstance(number, int) for number in (count, first, blocks))
        trip = first // blocks if is_fixed and count <= blocks else Var("round")
        items = work(origins, Trip().within(1, trip))
        if isinstance(trip, Var):
            start, stop = (_rounds_before(n, blocks) for n in (first, first + count))
            number = Let(tile, trip * blocks + block - first)
            rounds = Block(For(trip, start, stop, ()), [Step([number, *names]), *items])
            yield from only_if(folded(less(0, count)), [rounds])
        elif count == 1:
            yield from only_if(equal(block, first % blocks), [Step(names), *items])
        else:
            number = Let(tile, (block + -first % blocks) % blocks if first % blocks else block)
            has_one = less(number.value, count) if count < blocks else 1
            yield from only_if(has_one, [Step([number, *names]), *items])
        first += count


def step_through(
    dim: Dim, pieces: Sequence[Piece], share: Share, outer: Trip, work: Work, order: Order = FORWARD
) -> Iterator[Item]:
    """The tiles of `share`, one after another."""
    parts, runs = share.parts, []
    # Where the counts are known, the first of the parts that are alike stands for them all.
    is_counted = all(isinstance(piece.count, int) for piece in pieces)
    first = share.piece.start if is_counted else share.part
    seen: Int = 0
    done: Int = 0
    for piece in pieces:
        skipped = folded((first + parts - seen % parts) % parts)
        if (trips := folded((piece.count + (parts - 1) - skipped) // parts)) != 0:
            runs.append((piece, skipped, trips))
        seen += piece.count
    for piece, skipped, trips in runs[::-1] if order.is_backward else runs:
        trip = (CarryingIndex if order.carries else Var)("chunk") if most(trips) > 1 else 0
        index = (
            trip * parts + share.part + (skipped - first) if is_counted else trip * parts + skipped
        )
        index = piece.count - 1 - index if order.is_backward else index
        names, origin = named(dim.name, index * piece.size + piece.start)
        count = outer.within(sum(run[2] for run in runs), trip, done)
        items: Items = [Step(names), *work({dim: (piece, origin)}, count)]
        if isinstance(trip, Var):
            items = [Block(For(trip, 0, trips, ()), items)]
        elif parts > 1:
            items = only_if(trips, items)
        yield from only_if(folded(less(0, piece.count)), items)
        done += trips


def named(name: str, value: Int) -> tuple[list[Let], Int]:
    if isinstance(value, int | Var):
        return [], value
    var = Var(name)
    return [Let(var, value)], var


def _rounds_before(tile: int, blocks: int) -> Int:
    """How many of the tiles before this one are this block's."""
    return tile // blocks if tile % blocks == 0 else (tile + blocks - 1 - BLOCK_IDX) // blocks


def only_if(condition: Int, items: Items) -> Items:
    return items if condition == 1 else [Block(If(condition, ()), items)]


def _origins(pieces: Mapping[Dim, Piece], tile: Int, band: int) -> tuple[Origins, list[Let]]:
    # A class is entered only if it has tiles.
    counts = [piece.count if most(piece.count) > 1 else 1 for piece in pieces.values()]
    if band > 1 and len(counts) > 1 and 1 not in counts[-2:]:
        *outer, rows, columns = counts
        *indices, inner = _digits(tile, [*outer, rows * columns])
        names, last_two = _swizzled(inner, rows, columns, min(band, most(rows)))
        indices += last_two
    else:
        names, indices = [], _digits(tile, counts)
    origins = {}
    for (dim, piece), index in zip(pieces.items(), indices, strict=True):
        name, origin = named(dim.name, index * piece.size + piece.start)
        origins[dim], names = (piece, origin), names + name
    return origins, names


def _digits(number: Int, counts: Sequence[int]) -> list[Int]:
    digits = []
    for n, count in enumerate(counts):
        digit = number // math.prod(counts[n + 1 :])
        digits.append(digit % count if count == 1 or math.prod(counts[:n]) != 1 else digit)
    return digits


def _swizzled(tile: Int, rows: int, columns: int, band: int) -> tuple[list[Let], list[Int]]:
    names, top = named("band", tile // (band * columns) * band)
    height = minimum(rows - top, band) if rows % band else band
    place = tile % (band * columns)
    return names, [top + place % height, place // height]


def all_of(tests: Sequence[Int]) -> Numeric:
    return folded(reduce(both, tests, 1))
