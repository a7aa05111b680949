"""The forms in which the cube's loads can take an operand from global memory."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from autotile.base.ranges import Varying
from autotile.compiler.lowering.graph.conditions import flatten_reads, inline_padding
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Load, Write
from autotile.compiler.lowering.tiles.ops import Slide
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Apply, Expr, Read, Tensor
from autotile.machine.isa.program import L1
from autotile.machine.isa.windows import FMATRIX, XT
from autotile.machine.targets import Target

Letter = Literal["m", "n", "k"]


@dataclass(frozen=True)
class PageTable:
    """Element `start + n * step` of `tensor` names the page that has the n-th `rows` rows of a
    matrix. There are `count` pages, `stride` elements apart."""

    tensor: Tensor
    start: Index
    step: int
    rows: int
    count: int
    stride: int


@dataclass(frozen=True)
class Matrix:
    """Element (row, column) is at `base + row * pitch + column // w * strip + column % w`, where
    `w` is the width of a fractal. That covers row-major matrices and fractal layouts alike."""

    tensor: Tensor
    base: Index
    rows: Letter
    columns: Letter
    pitch: Any
    strip: Any
    """In a ring, these two are expressions in the knobs."""
    stack: int | None = None
    """If the rows come in units, as the heads that share their keys do: from one to the next."""
    pages: PageTable | None = None
    """If so, `base` and `pitch` hold within each page."""


@dataclass(frozen=True)
class Image:
    """Planes of [height, width, one block], as a matrix of windows by the lanes of their taps."""

    tensor: Tensor
    base: Index
    rows: Slide
    columns: Slide
    windows: tuple[Axis, ...]
    taps: tuple[Axis, ...]


def as_access(value: Expr) -> GlobalAccess | None:
    """The access of a read, padded with zeros or not at all."""
    nowhere = GlobalAccess.of(Tensor("", (), value.dtype), Index.of(0))
    (write,) = inline_padding(flatten_reads((Write(nowhere, (), value),)))
    load = write.value
    is_plain = isinstance(load, Load) and not load.fill and load.access.address.is_affine
    return load.access if isinstance(load, Load) and is_plain else None


def runs(address: Index, axes: Sequence[Axis]) -> list[tuple[int, int]]:
    """The extent and stride of each stretch of `axes` that steps evenly, innermost first."""
    found: list[tuple[int, int]] = []
    for axis in (axis for axis in reversed(axes) if axis.extent > 1):
        if found and address.factor(axis) == found[-1][0] * found[-1][1]:
            found[-1] = found[-1][0] * axis.extent, found[-1][1]
        else:
            found.append((axis.extent, address.factor(axis)))
    return found


def strip_stride(address: Index, axes: Sequence[Axis], width: int) -> int | None:
    """The stride from strip to strip, if `axes` can be the columns of a matrix."""
    match runs(address, axes):
        case [] | [(_, 1)]:
            return width
        case [(lanes, 1), (_, stride)] if lanes == width and stride > 0:
            return stride
    return None


def as_matrix(
    access: GlobalAccess,
    rows: Letter,
    columns: Letter,
    sides: dict[Letter, Sequence[Axis]],
    width: int,
) -> Matrix | None:
    address = access.address
    strip = strip_stride(address, sides[columns], width)
    *uneven, (_, pitch) = runs(address, sides[rows]) or [(1, width)]
    if access.guards or uneven or strip is None or pitch < 1:
        return None
    return Matrix(
        access.tensor,
        without(address, [*sides[rows], *sides[columns]]),
        rows,
        columns,
        pitch,
        strip,
    )


def without(index: Index, axes: Collection[Axis]) -> Index:
    """`index` where `axes`, and those with one element, are 0."""
    kept = (t for t in index.terms if t[0] not in axes and Index.of(t[0]).bounds[1])
    return Index.sum(kept, index.constant)


def as_image(value: Expr, reduced: Collection[Axis], target: Target) -> Image | None:
    """`x[..., plane, row * stride + tap * dilation - pad, likewise, lane]`, or 0 outside."""
    reads = [node for node in walk([value]) if isinstance(node, Read)]
    access = as_access(value)
    if not access or len(reads) != 1 or len(reads[0].subscripts) < 4:
        return None
    (read,) = reads
    *outer, plane, row, column, lane = read.subscripts
    *_, height, width, lanes = read.tensor.shape
    if isinstance(height, Varying) or isinstance(width, Varying):
        return None
    plane_axis, lane_axis = _lone_axis(plane), _lone_axis(lane)
    if not plane_axis:  # a group's planes start after those of the groups before it
        plane_axis = _lone_axis(without(plane, plane.axes.difference(reduced)))
    unpadded = as_access(read)
    if not (
        plane_axis and lane_axis and lane_axis.extent == lanes == read.dtype.lanes and unpadded
    ):
        return None
    tapped = {axis for axis in read.axes if (axis in reduced) == (lane_axis in reduced)}
    down, across = _slide(row, height, tapped), _slide(column, width, tapped)
    if not (
        down and across and plane_axis in tapped and set(access.guards) == set(unpadded.guards)
    ):
        return None
    windows, taps = (down[1], across[1]), (plane_axis, down[2], across[2], lane_axis)
    own = {*windows, *taps}
    first_plane = plane - Index.of(plane_axis)
    distinct = len(own) == 6 and not any(index.axes & own for index in (*outer, first_plane))
    slides = any(s.kernel > 1 or s.stride > 1 or s.before or s.after for s in (down[0], across[0]))
    roomy = down[0].span * width * 32 * 4 <= target.memories[L1]
    if not (distinct and slides and roomy and width <= FMATRIX.limit("width")):
        return None
    starts = zip((*outer, first_plane), read.tensor.strides, strict=False)
    base = sum((start * stride for start, stride in starts), Index.of(0))
    if not all(
        s.bounds[0] >= 0 and s.bounds[1] < n
        for s, n in zip([*outer, plane], read.tensor.shape, strict=False)
    ):
        return None
    return Image(read.tensor, without(base, ()), down[0], across[0], windows, taps)


def _lone_axis(index: Index) -> Axis | None:
    return next((axis for axis in index.axes if index is Index.of(axis)), None)


def _slide(index: Index, extent: int, tapped: Collection[Axis]) -> tuple[Slide, Axis, Axis] | None:
    """The slide that an index describes, with its window's axis and its tap's."""
    axes = sorted(index.axes, key=tapped.__contains__)
    if not index.is_affine or [axis in tapped for axis in axes] != [False, True]:
        return None
    window, tap = axes
    before, after = -index.constant, max(index.bounds[1] + 1 - extent, 0)
    slide = Slide(extent, tap.extent, index.factor(window), index.factor(tap), before, after)
    in_fields = (
        0 < slide.stride <= XT.limit("stride_w")
        and 0 < slide.dilation <= XT.limit("dilation_w")
        and slide.kernel <= XT.limit("kernel_w")
        and before >= 0
        and max(before, after) <= min(FMATRIX.limit("pad_left"), slide.span - 1)
    )
    return (slide, window, tap) if in_fields and slide.positions == window.extent else None


def uncast(value: Expr) -> Expr:
    """`value` before any widening."""
    while isinstance(value, Apply) and value.op == "cast":
        (source,) = value.args
        if source.dtype.size >= value.dtype.size or source.dtype.is_float != value.dtype.is_float:
            break
        value = source
    return value
