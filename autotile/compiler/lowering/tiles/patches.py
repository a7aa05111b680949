"""Img2col: load the windows of an image with load3d, on its way from L1 to UB."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from autotile.base.integers import Int, round_up
from autotile.compiler.lowering.graph.nodes import Load
from autotile.compiler.lowering.tiles.builder import Builder, position
from autotile.compiler.lowering.tiles.layout import UNIT, Leg, Region, TileValue
from autotile.compiler.lowering.tiles.operands import Count, Dim, View, room_for
from autotile.compiler.lowering.tiles.ops import Copy, Patches, Slide
from autotile.machine.isa.fractals import ROWS
from autotile.machine.isa.program import L1
from autotile.machine.isa.windows import FMATRIX, XT


class _PatchAxis(NamedTuple):
    window: Dim
    tap: Dim
    slide: Slide


def load_patches(builder: Builder, load: Load, region: Region) -> TileValue | None:
    """The tile with a place for every tap of every window, if `region` is an image of blocks."""
    tensor, lanes = load.access.tensor, load.dtype.lanes
    outer, image = region.rows[:-2], region.rows[-2:]
    is_block = region.is_regular and region.run_length() == lanes and not region.run[0].is_clipped
    if not (is_block and builder.target.has("img2col_cbuf_to_ub", load.dtype) and not load.fill):
        return None
    directions = [direction for leg in image for direction in _direction(leg)]
    is_plain = all(list(leg.steps.values()) == [1] and not leg.is_clipped for leg in outer)
    if len(directions) < 2 or not is_plain or all(one.tap is UNIT for one in directions):
        return None
    down, across = directions
    planes = [dim for leg in outer for dim in leg.steps]

    counts = (*region.row_counts, lanes)
    strides = _dense(counts)
    most = math.prod(leg.length() for leg in region.rows) * lanes
    staged = builder.buffer(tensor.name, load.dtype, most, L1)
    staged.role = "in"
    copy = Copy(View(staged, load.dtype, 0, strides), region.in_memory(tensor), counts)
    builder.scopes[-1].loads.append(copy)

    windows = down.window.size * across.window.size
    taps = [*planes, *(one.tap for one in directions if one.tap is not UNIT)]
    extents = (*(dim.size for dim in taps), round_up(windows, ROWS) * lanes)
    pitches = _dense(extents)
    rows = dict(zip(taps, pitches, strict=False))
    rows |= {down.window: across.window.size * lanes, across.window: lanes}
    buffer = builder.buffer("patches", load.dtype, pitches[0] * extents[0])
    value = TileValue(buffer, rows, dict(region.run[0].steps))
    with builder.each(taps) as at:
        plane = sum(at[dim] * stride for dim, stride in zip(planes, strides, strict=False))
        dst, src = value.view((), position(value, at)), replace(copy.dst, offset=plane)
        tap = at.get(down.tap, 0), at.get(across.tap, 0)
        builder.emit(Patches(dst, src, (windows,), tap, down.slide, across.slide))
    return value


def _direction(leg: Leg) -> Iterator[_PatchAxis]:
    """Nothing, unless the fields hold the slide, and every window touches the image."""
    window, *taps = sorted(leg.steps, key=lambda dim: (dim.origin == 0, -dim.most))
    tap = taps[0] if taps else UNIT
    stride, dilation = leg.steps[window], leg.steps.get(tap, 1)
    after = leg.length() - leg.stop
    slide = Slide(leg.stop - leg.skip, tap.most, stride, dilation, leg.skip, after)
    padding = max(leg.low or 0, 0 if leg.high is None else leg.most - 1 - leg.high)
    if (
        len(taps) <= 1
        and not isinstance(window.size, Count)
        and tap.origin == 0
        and 0 < stride <= XT.limit("stride_w")
        and dilation > 0
        and padding < slide.span <= FMATRIX.limit("pad_left")
    ):
        yield _PatchAxis(window, tap, slide)


def _dense(extents: tuple[Int, ...]) -> tuple[Int, ...]:
    strides: list[Int] = [1]
    for extent in extents[:0:-1]:
        strides.insert(0, strides[0] * room_for(extent))
    return tuple(strides)
