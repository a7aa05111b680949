"""Which steps of a pipeline a mask on indices leaves for a tile."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from autotile.base.integers import ceil_div, maximum, minimum
from autotile.compiler.lowering.tiles.ops import SoftwarePipeline
from autotile.language.tensors.index import Axis, Index


class Steps(NamedTuple):
    """In a split, they count only the steps of the tile's own part."""

    first: Any
    count: Any


def visible_steps(
    op: SoftwarePipeline, tiles: Mapping[Axis, Any], numbers: Mapping[Axis, Any]
) -> Steps:
    """For the tile that has these `numbers` along the axes that are dealt. They may be arrays, or
    expressions. A tile that sees nothing still takes one step, in which all is hidden."""
    size = tiles[op.axis]
    total = ceil_div(op.axis.extent, size)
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
    if not op.conditions:
        return Steps(0, total)
    if all(band.factor(op.axis) <= 0 for band in op.conditions):
        return Steps(0, maximum(stop, 1))
    return Steps(minimum(first, total - 1), maximum(stop - first, 1))


def _most(index: Index, tiles: Mapping[Axis, Any], numbers: Mapping[Axis, Any]) -> Any:
    total: Any = index.constant
    for axis in sorted(index.axes, key=str):
        factor, tile = index.factor(axis), tiles.get(axis, axis.extent)
        start = numbers.get(axis, 0) * tile
        total = (
            total + (minimum(start + (tile - 1), axis.extent - 1) if factor > 0 else start) * factor
        )
    return total
