"""Which tiles of a software pipeline a block takes, and which steps a mask leaves for each.

The emitter asks with expressions for numbers, and the lower bound with arrays.
"""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

from autotile.base.integers import ceil_div, either, less, maximum, minimum
from autotile.base.ranges import Varying
from autotile.compiler.lowering.tiles.ops import Length, SoftwarePipeline
from autotile.language.tensors.index import Axis, Index

LONGEST = 2**31 - 1
"""A length that has no `values` is timed as this, so that every key counts."""


class Steps(NamedTuple):
    """The steps that a tile takes. In a split, only those of its own part count."""

    first: Any
    count: Any


def tiles_along(axis: Axis, tiles: Mapping[Axis, Any]) -> Any:
    return ceil_div(axis.extent, tiles[axis])


def place_in_round(op: SoftwarePipeline, number: Any, block: Any, blocks: int) -> Any:
    """Under a mask, tiles come in order of their work, so every other round is dealt backwards:
    what a block gains in one round, it loses in the next."""
    is_backwards = number % 2 if op.conditions else 0
    return block + is_backwards * (blocks - 1 - block * 2)


def tile_numbers(op: SoftwarePipeline, tiles: Mapping[Axis, int], tile: Any) -> dict[Axis, Any]:
    """Along each axis that is dealt. Under a mask, the last rows go first: they often see most."""
    numbers = {}
    for axis in reversed(op.axes):
        count = tiles_along(axis, tiles)
        digit, tile = tile % count, tile // count
        numbers[axis] = count - 1 - digit if op.conditions and axis is op.axes[-1] else digit
    return numbers


def length_address(length: Length, numbers: Mapping[Axis, Any]) -> Any:
    address = length.address
    terms = (numbers[axis] * address.factor(axis) for axis in sorted(address.axes, key=str))
    return sum(terms) + address.constant


def clamped(length: Length, element: Any) -> Any:
    """The number that a tile has along `length.axis`."""
    return minimum(maximum(element + length.extra, 0), length.axis.extent - 1)


def is_cut(op: SoftwarePipeline, tiles: Mapping[Axis, Any], numbers: Mapping[Axis, Any]) -> Any:
    """Whether a condition fails anywhere in a step. `numbers` include the step's own."""
    fails = [less(0, _most(-band, tiles, numbers)) for band in op.conditions]
    return reduce(either, fails) if fails else 0


def visible_steps(
    op: SoftwarePipeline, tiles: Mapping[Axis, Any], numbers: Mapping[Axis, Any]
) -> Steps:
    """For the tile that has these `numbers` along the axes that are dealt. A tile that sees
    nothing still takes one step, in which all is hidden."""
    size = tiles[op.axis]
    total = tiles_along(op.axis, tiles)
    first, stop = 0, total
    for band in op.conditions:
        slope = band.factor(op.axis)
        reach = _most(band - Index.of(op.axis) * slope, tiles, numbers)
        if slope < 0:
            stop = minimum(maximum(reach + size * -slope, 0) // (size * -slope), stop)
        elif slope > 0:
            first = maximum(ceil_div(maximum(-reach, 0), slope) // size, first)
    if op.part:
        later = op.part.extent - 1 - numbers[op.part]
        first, stop, total = ((n + later) // op.part.extent for n in (first, stop, total))
        total = maximum(total, 1) if isinstance(op.axis.extent, Varying) else total
    if not op.conditions:
        return Steps(0, total)
    if all(band.factor(op.axis) <= 0 for band in op.conditions):
        return Steps(0, maximum(stop, 1))
    return Steps(minimum(first, total - 1), maximum(stop - first, 1))


def step_of_part(
    op: SoftwarePipeline, tiles: Mapping[Axis, Any], step: Any, numbers: Mapping[Axis, Any]
) -> Any:
    """Its number along the whole axis. A part that a run-time size leaves without steps repeats the
    last one, so that every stage has something to read."""
    if not op.part:
        return step
    number = step * op.part.extent + numbers[op.part]
    is_fixed = not isinstance(op.axis.extent, Varying)
    return number if is_fixed else minimum(number, tiles_along(op.axis, tiles) - 1)


def _most(index: Index, tiles: Mapping[Axis, Any], numbers: Mapping[Axis, Any]) -> Any:
    total: Any = index.constant
    for axis in sorted(index.axes, key=str):
        factor, tile = index.factor(axis), tiles.get(axis, 1 if axis in numbers else axis.most)
        start = numbers.get(axis, 0) * tile
        total = (
            total + (minimum(start + (tile - 1), axis.extent - 1) if factor > 0 else start) * factor
        )
    return total
