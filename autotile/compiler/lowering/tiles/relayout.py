"""Rearrange a tile in UB with vector code.

Vector instructions move whole blocks; only a transposition moves an element within its block. So
to shift, reverse, pack or unpack elements, `rearrange` cuts the tile into segments and transposes
them, which gives every element of a segment a block to itself, with one lane for each segment.
A plain strided copy can then move those blocks anywhere, and a second transposition closes them up.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from autotile.base.dtypes import F16, DType
from autotile.base.integers import Int, ceil_div, equal, largest, round_up, unequal
from autotile.compiler.lowering.tiles.builder import Builder, sizes
from autotile.compiler.lowering.tiles.layout import UNIT, Region, TileValue
from autotile.compiler.lowering.tiles.operands import Dim, View, room_for
from autotile.compiler.lowering.tiles.ops import Map, Transpose

COLUMNS = 16
"""A transposition writes this many rows at a time."""


def convert(builder: Builder, value: TileValue, dtype: DType) -> TileValue:
    """Convert a whole buffer, as between 8 bits and float16, in which bytes are rearranged."""
    source = value.buffer
    buffer = builder.buffer(f"{source.name}_{dtype}", dtype, source.elements)
    if buffer.dtype is source.dtype:
        return value
    views = (View(local, local.dtype, 0, (1,)) for local in (buffer, source))
    builder.emit(Map("cast", next(views), tuple(views), (source.elements,)))
    return replace(value, buffer=buffer)


def widen(builder: Builder, value: TileValue) -> TileValue:
    return convert(builder, value, F16) if value.dtype.size == 1 else value


def along(builder: Builder, value: TileValue, dims: Sequence[Dim]) -> TileValue:
    """`value` as a regular value whose lanes are the last of `dims`. A splat serves as it is."""
    lanes = dims[-1] if dims else UNIT
    if value.lanes is lanes or not value.run:
        return value
    value = widen(builder, value)
    if value.lanes is None:
        return rearrange(builder, value, Region.over(dims))
    columns = value.lanes
    rows = [dim for dim in value.rows if dim is not lanes]
    room = {columns: round_up(columns.size, COLUMNS)}
    region = Region.over([*rows, columns, lanes])
    result = builder.allocate(f"{value.buffer.name}_t", value.dtype, region, room)
    _transpose(builder, result, value, [*rows, lanes, columns])
    return replace(result, rows={d: stride for d, stride in result.rows.items() if d is not UNIT})


def splat(builder: Builder, value: TileValue) -> TileValue:
    """Give each element of a regular value a block of its own, to broadcast it along lanes."""
    if value.lanes is None:
        return value
    value = widen(builder, value)
    columns, copies = next(iter(value.run)), Dim("copies", value.dtype.lanes, value.dtype.lanes)
    pitch: Int = value.dtype.lanes
    rows = {columns: pitch}
    pitch *= round_up(room_for(columns.size), COLUMNS)
    for dim in reversed(list(value.rows)):
        rows = {dim: pitch} | rows
        pitch *= room_for(dim.size)
    buffer = builder.buffer(f"{value.buffer.name}_splat", value.dtype, pitch)
    _transpose(builder, TileValue(buffer, rows, {copies: 1}), value, [*value.rows, copies, columns])
    return TileValue(buffer, {dim: stride for dim, stride in rows.items() if dim is not UNIT}, {})


def rearrange(builder: Builder, src: TileValue, region: Region) -> TileValue:
    """A copy of `src`, which has 16- or 32-bit elements, laid out as `region`."""
    if crossed := _crossed(builder, src, region):
        return crossed
    lanes = src.dtype.lanes
    cut, group = _cut(src, region)
    segments = Dim("segment", ceil_div(cut.size, group), ceil_div(cut.most, group))
    room = {cut: round_up(segments.size, COLUMNS) * group}
    dst = builder.allocate(f"{src.buffer.name}_r", src.dtype, region, room)

    def through_segments() -> None:
        within = Dim("within", group, group)
        dims = [within if dim is cut else dim for dim in dst.dims or [UNIT]]
        # The last segment is read whole, and in whole blocks.
        overrun = (group - 1) * src.stride(cut)
        builder.reserve(src, largest(-overrun, 0), largest(overrun, 0) + 2 * lanes)
        source, spread, spread_by_dims = _spread(builder, src, cut, within, segments)
        target, moved, moved_by_dims = _spread(builder, dst, cut, within, segments)
        _transpose(builder, spread, source, [*_others(source, segments), segments, *source.run])
        builder.map("copy", moved_by_dims, [spread_by_dims], [*dims, segments])
        _transpose(builder, target, moved, [*_others(target, segments), *target.run, segments])

    if (
        dst.lanes is not None and src.run == dst.run
    ):  # at most shifted, and most tiles not even that
        with builder.when(equal(src.offset % lanes, 0)):
            builder.map("copy", dst, [src], dst.dims or [UNIT])
        with builder.when(unequal(src.offset % lanes, 0)):
            through_segments()
    else:
        through_segments()
    return dst


def _crossed(builder: Builder, src: TileValue, region: Region) -> TileValue | None:
    """One transposition does, if both runs are dense and share no dim: each counts as one dim."""
    run = {dim: step * leg.stride for leg in region.run for dim, step in leg.steps.items()}
    legs = (*region.rows, *region.run)
    is_plain = all(list(leg.steps.values()) == [1] and not leg.is_clipped for leg in legs)
    is_apart = run.keys() <= src.rows.keys() and set(src.dims) == set(region.dims)
    if not (is_plain and is_apart and src.aligned and UNIT not in src.run):
        return None
    rows, columns = _joined(run), _joined(src.run)
    if not (rows and columns):
        return None
    name, others = src.buffer.name, [dim for dim in src.rows if dim not in run]
    matrix, innermost = replace(src, run={columns: 1}), min(run, key=run.__getitem__)
    if len(run) > 1:  # its rows must follow one another as they will in the run
        dims = [*others, *run, columns]
        matrix = builder.map("copy", builder.regular(f"{name}_r", src.dtype, dims), [matrix], dims)
    matrix = replace(matrix, rows={**matrix.rows, rows: matrix.rows[innermost]})
    room = {columns: round_up(columns.size, COLUMNS)}
    dst = builder.allocate(f"{name}_t", src.dtype, Region.over([*others, columns, rows]), room)
    _transpose(builder, dst, matrix, [*others, rows, columns])
    opened = {dim: stride * dst.rows[columns] for dim, stride in src.run.items()}
    return TileValue(dst.buffer, {dim: dst.rows[dim] for dim in others} | opened, run)


def _joined(run: Mapping[Dim, int]) -> Dim | None:
    """A run as one dim, if it has no holes."""
    size: Int = 1
    for dim in sorted(run, key=run.__getitem__):
        if run[dim] != size:
            return None
        size *= dim.size
    return Dim("run", size, math.prod(dim.most for dim in run)) if run else None


def _cut(src: TileValue, region: Region) -> tuple[Dim, int]:
    """The dim to cut into the most segments, and how many of its steps make a segment: enough for
    every segment to start on a block, on both sides."""
    lanes = src.dtype.lanes
    outermost = region.run[0]
    choices = []
    for leg in (*region.rows, outermost):
        dim = max(leg.steps, key=lambda dim: leg.steps[dim])
        stride = leg.steps[dim] * leg.stride if leg is outermost else 0
        choices.append((dim, lanes // math.gcd(lanes, stride, src.run.get(dim, 0))))
    return max(choices, key=lambda choice: choice[0].most / choice[1])


def _spread(
    builder: Builder, value: TileValue, cut: Dim, within: Dim, segments: Dim
) -> tuple[TileValue, TileValue, TileValue]:
    """`value` as a matrix of segments by their elements, and a buffer for its transposition, seen
    both as that matrix and by the dims of `value`."""
    lanes = value.dtype.lanes
    run = {within if dim is cut else dim: stride for dim, stride in value.run.items()}
    rows = {within if dim is cut else dim: stride for dim, stride in value.rows.items()}
    span = sum(abs(stride) * (dim.size - 1) for dim, stride in run.items()) + 1
    first = value.offset + sum(stride * (dim.size - 1) for dim, stride in run.items() if stride < 0)
    on_block = value.aligned and all(stride > 0 for stride in run.values())
    skew = 0 if on_block else first % lanes
    element = Dim("element", span + skew, 0)
    room = {element: round_up(span + (0 if on_block else lanes - 1), COLUMNS)}
    region = Region.over([*rows, element, segments])
    spread = builder.allocate(f"{value.buffer.name}_spread", value.dtype, region, room)
    pitch = spread.rows[element]
    strides: Mapping[Dim, Int] = {**spread.rows, **{d: stride * pitch for d, stride in run.items()}}
    by_dims = replace(spread, rows=strides, offset=(value.offset - first + skew) * pitch)
    rows[segments] = value.stride(cut) * within.size
    return TileValue(value.buffer, rows, {element: 1}, first - skew), spread, by_dims


def _others(matrix: TileValue, segments: Dim) -> list[Dim]:
    return [dim for dim in matrix.rows if dim is not segments]


def _transpose(builder: Builder, dst: TileValue, src: TileValue, dims: Sequence[Dim]) -> None:
    """`dims` end in the lanes of `dst` and those of `src`."""
    target = builder.target
    spare: Int = 0
    is_splat = src.stride(dims[-2]) == 0 and dst.stride(dims[-1]) == dst.dtype.lanes
    if dst.dtype.size == 4 and not (is_splat and target.has("vbrcb")):
        if target.has("scatter_vnchwconv_b32"):  # it reads two blocks of each row at a time
            builder.reserve(src, 0, dst.dtype.lanes)
        else:
            spare = dst.buffer.elements
            builder.reserve(dst, 0, spare)
    builder.emit(Transpose(dst.view(dims), src.view(dims), sizes(dims), spare))
