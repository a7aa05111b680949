"""Loops over tiles: one for each class of tile, never one for each tile."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import TypeAlias

from autotile.emission.steps import Block, Item, Items, Round, Step
from autotile.integers import Int, Var, ceil_div, equal, less
from autotile.isa.program import BLOCK_IDX, For, If, Let
from autotile.lowering.tiling import Piece, Tiling
from autotile.tensors.index import Axis

Origins: TypeAlias = "Mapping[Axis, tuple[Piece, Int]]"
Instantiate: TypeAlias = "Callable[[Origins, Int], Items]"
"""Emits the work on a tile, from its piece and origin along each axis, and its buffers' turn."""


def count_tiles(tiling: Tiling, axes: Sequence[Axis]) -> int:
    return math.prod(sum(piece.count for piece in tiling.pieces(axis)) for axis in axes)


def deal(tiling: Tiling, axes: Sequence[Axis], blocks: int, work: Instantiate) -> Iterator[Item]:
    """Number the tiles class by class, largest first, and give tile `n` to block `n % blocks`. Each
    block then has an even share of every class, and every loop has one body for all its trips."""
    classes = product(*map(tiling.pieces, axes))
    first = 0
    for pieces in sorted(classes, key=lambda pieces: -math.prod(piece.size for piece in pieces)):
        count, tile = math.prod(piece.count for piece in pieces), Var("tile")
        origins, names = _origins(dict(zip(axes, pieces, strict=True)), tile)
        shift, trip = -first % blocks, Var("round")
        if count > blocks:
            start, stop = (_rounds_before(n, blocks) for n in (first, first + count))
            number = Let(tile, trip * blocks + _block(blocks) - first)
            header, items = For(trip, start, stop, ()), _round(tiling, 1, trip, origins, work)
            yield Block(header, [Step([number, *names]), *items])
        elif count == 1:
            items = _round(tiling, 1, first // blocks, origins, work)
            yield from _if(equal(_block(blocks), first % blocks), items)
        else:
            number = Let(tile, (BLOCK_IDX + shift) % blocks if shift else BLOCK_IDX)
            items = _round(tiling, 1, first // blocks, origins, work)
            has_one = less(number.value, count) if count < blocks else 1
            yield from _if(has_one, [Step([number, *names]), *items])
        first += count


def step_through(
    tiling: Tiling, axis: Axis, level: int, part: tuple[Piece, Int] | None, work: Instantiate
) -> Iterator[Item]:
    """Every tile of a serial axis, or those that fall to one part of a split."""
    split = tiling.plan.split
    parts = split.part.extent if split and part else 1
    anchor, own = (part[0].start, part[1]) if part else (0, 0)
    seen = done = 0
    for piece in tiling.pieces(axis):
        skipped = (anchor - seen) % parts
        trips = max(ceil_div(piece.count - skipped, parts), 0)
        trip = Var("chunk") if trips > 1 else 0
        origin = (trip * parts + own + (skipped - anchor)) * piece.size + piece.start
        if trips:
            names, origin = _named(axis, origin)
            items = [
                Step(names),
                *_round(tiling, level, trip + done, {axis: (piece, origin)}, work),
            ]
            yield from [Block(For(trip, 0, trips, ()), items)] if isinstance(trip, Var) else items
        seen, done = seen + piece.count, done + trips


def _block(blocks: int) -> Int:
    return BLOCK_IDX if blocks > 1 else 0


def _rounds_before(tile: int, blocks: int) -> Int:
    """How many of the tiles before this one are this block's."""
    return tile // blocks if tile % blocks == 0 else (tile + blocks - 1 - BLOCK_IDX) // blocks


def _if(condition: Int, items: Items) -> Items:
    return items if condition == 1 else [Block(If(condition, ()), items)]


def _origins(pieces: Mapping[Axis, Piece], tile: Int) -> tuple[Origins, list[Let]]:
    origins, names = {}, list[Let]()
    inner = total = math.prod(piece.count for piece in pieces.values())
    for axis, piece in pieces.items():
        outermost, inner = inner == total, inner // piece.count
        index = tile // inner if outermost and piece.count > 1 else tile // inner % piece.count
        name, origin = _named(axis, index * piece.size + piece.start)
        origins[axis], names = (piece, origin), names + name
    return origins, names


def _named(name: object, value: Int) -> tuple[list[Let], Int]:
    if isinstance(value, int | Var):
        return [], value
    var = Var(str(name).replace(" ", "_"))
    return [Let(var, value)], var


def _round(tiling: Tiling, level: int, trip: Int, origins: Origins, work: Instantiate) -> Items:
    names, turn = _named("turn", trip % tiling.buffers)
    return [Step(names), Round(level, turn, work(origins, turn))]
