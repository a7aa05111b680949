"""Convolutions, in NC1HWC0 or NCHW, and the gradient of their filters."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from autotile.base import fields
from autotile.base.dtypes import F32, FRACTAL
from autotile.errors import InputError
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    output,
    require_floats,
)
from autotile.language.operators.products.sums import (
    accumulator_for,
    as_sums,
    joined,
    result_dtype,
    sum_of_products,
)
from autotile.language.operators.windows import (
    PADDING_ATTRIBUTE,
    STRIDE,
    THREE_BY_THREE,
    WINDOW,
    Sizes,
    WindowAxis,
    padded,
    read_pair,
    require_rank,
    require_shape,
    slides,
)
from autotile.language.tensors import build
from autotile.language.tensors.build import Value
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Result, Tensor


def _conv2d(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Sizes | None = None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    layout: str = "NC1HWC0",
    groups: int = 1,
) -> Result:
    accumulator = accumulator_for(x, w)
    if layout == "NCHW":
        require_rank(x, "N", "C", "H", "W")
        require_rank(w, "Cout", "C / groups", "KH", "KW")
        kernel, terms = kernel or w.shape[2:], _plain_terms
    elif len(x.shape) == 4:
        raise InputError(
            f"{x.name!r} must be [N, C1, H, W, C0], not {list(x.shape)}; or set `layout: NCHW`"
        )
    elif kernel:
        require_rank(x, "N", "C1", "H", "W", "C0")
        require_rank(w, "C1 * KH * KW", "Cout / 16", "16", "C0")
        terms = _blocked_terms
    else:
        raise InputError("needs the attribute `kernel`, since FRACTAL_Z does not show it")
    down, across = slides(x.shape[2:4], kernel, stride, padding, dilation)
    axes, filters, over, pixel, weight = terms(x, w, down, across, groups)
    total = sum_of_products(over, pixel, weight, accumulator)
    if bias:
        require_shape(bias, (math.prod(axis.extent for axis in filters),), "[Cout]")
        total += as_sums(bias, build.read(bias, joined(filters)), accumulator)
    return output(axes, total, result_dtype(x))


class _Terms(NamedTuple):
    """Of a convolution, whose result has `axes`. Of those, `filters` count its channels."""

    axes: Sequence[Axis]
    filters: Sequence[Axis]
    over: Sequence[Axis]
    pixel: Value
    weight: Value


def _plain_terms(x: Tensor, w: Tensor, down: WindowAxis, across: WindowAxis, groups: int) -> _Terms:
    n, co = Axis("n", x.shape[0]), Axis("co", w.shape[0])
    c, channel = _in_group("c", x.shape[1], co, groups, "channels")
    over = c, down.tap, across.tap
    require_shape(w, (co.extent, *(axis.extent for axis in over)), "[Cout, C / groups, KH, KW]")
    pixel = padded(x, [n, channel, down.pixel, across.pixel])
    return _Terms([n, co, down.window, across.window], [co], over, pixel, build.read(w, co, *over))


def _blocked_terms(
    x: Tensor, w: Tensor, down: WindowAxis, across: WindowAxis, groups: int
) -> _Terms:
    (n, _, c0), co1, co0 = _image_axes(x), Axis("co1", w.shape[1]), Axis("co0", FRACTAL)
    c1, plane = _in_group("c1", x.shape[1], co1, groups, "blocks of channels")
    planes = [c1, down.tap, across.tap]
    shape = (math.prod(axis.extent for axis in planes), co1.extent, co0.extent, c0.extent)
    require_shape(w, shape, f"[C1{' / groups' * (groups > 1)} * KH * KW, Cout / 16, 16, C0]")
    pixel = padded(x, [n, plane, down.pixel, across.pixel, c0])
    weight, axes = build.read(w, joined(planes), co1, co0, c0), [down.window, across.window]
    return _Terms([n, co1, *axes, co0], [co1, co0], [*planes, c0], pixel, weight)


def _in_group(name: str, count: int, filters: Axis, groups: int, what: str) -> tuple[Axis, Index]:
    """An axis over a group's share of `count` channels, and the channel that a filter reads."""
    if groups == 1:
        return Axis(name, count), Index.of(Axis(name, count))
    if count % groups or filters.extent % groups:
        raise InputError(
            f"{groups} groups must divide the {what} of both the input and the result, "
            f"which has {filters.extent} to the input's {count}"
        )
    own = Axis(name, count // groups)
    return own, Index.of(filters) // (filters.extent // groups) * own.extent + Index.of(own)


def _conv2d_backprop_filter(
    x: Tensor, dy: Tensor, kernel: Sizes, stride: Sizes, padding: Sizes
) -> Result:
    require_floats(x, dy)
    accumulator, (n, c1, c0) = accumulator_for(x, dy), _image_axes(x)
    down, across = slides(x.shape[2:4], kernel, stride, padding)
    require_rank(dy, "N", "Cout / 16", "OH", "OW", "16")
    co1, co0, oh, ow = Axis("co1", dy.shape[1]), Axis("co0", FRACTAL), down.window, across.window
    place = (n, co1, oh, ow, co0)
    require_shape(dy, tuple(axis.extent for axis in place), "[N, Cout / 16, OH, OW, 16]")
    pixel = padded(x, [n, c1, down.pixel, across.pixel, c0])
    total = sum_of_products([n, oh, ow], pixel, build.read(dy, *place), accumulator)
    shape = [c1.extent * kernel[0] * kernel[1], co1.extent, co0.extent, c0.extent]
    return output([c1, down.tap, across.tap, co1, co0, c0], total, F32, shape)


def _image_axes(x: Tensor) -> tuple[Axis, Axis, Axis]:
    require_rank(x, "N", "C1", "H", "W", "C0")
    widths = sorted({x.dtype.lanes, max(FRACTAL, x.dtype.lanes)})
    if x.shape[-1] not in widths:
        wanted = " or ".join(map(str, widths))
        raise InputError(f"C0, the last axis of {x.name!r}, must be {wanted} for {x.dtype}")
    return Axis("n", x.shape[0]), Axis("c1", x.shape[1]), Axis("c0", x.shape[4])


def _read_layout(value: object, _: Tensor) -> str:
    return fields.choice(value, ("NC1HWC0", "NCHW"), "layout")


def _read_kernel(value: object, x: Tensor) -> Sizes | None:
    return None if value is None else read_pair(value, x)


_IMAGE = (8, 4, 14, 14, 16)
_CONVOLUTION = (
    Attribute("kernel", _read_kernel, default=None, is_implied=True),
    STRIDE,
    PADDING_ATTRIBUTE,
    Attribute("dilation", read_pair, default=(1, 1)),
    Attribute("layout", _read_layout, default="NC1HWC0", is_implied=True),
    Attribute("groups", lambda value, _: fields.positive(value), default=1, is_implied=True),
)

OPERATORS = (
    Operator(
        "conv2d",
        ("x", "w"),
        _conv2d,
        "derived",
        _CONVOLUTION,
        optional=("bias",),
        example=Example([_IMAGE, (36, 4, 16, 16)], THREE_BY_THREE),
    ),
    Operator(
        "conv2d_backprop_filter",
        ("x", "dy"),
        _conv2d_backprop_filter,
        "derived",
        WINDOW,
        example=Example([_IMAGE], THREE_BY_THREE),
    ),
)
