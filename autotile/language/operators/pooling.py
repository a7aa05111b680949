"""The maximum or the average of each window of an image. Padding takes no part in either."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from autotile.base import fields
from autotile.base.dtypes import BOOL, F32
from autotile.base.integers import ceil_div
from autotile.errors import InputError
from autotile.language.operators.operator import (
    STORAGE_SCOPE,
    Attribute,
    Example,
    Operator,
    output,
    require_floats,
)
from autotile.language.operators.windows import (
    PADDING_ATTRIBUTE,
    STRIDE,
    Sizes,
    WindowAxis,
    padded,
    read_pair,
    require_rank,
    slides,
)
from autotile.language.tensors import build
from autotile.language.tensors.build import Operand, Value
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Result, Tensor

_LAYOUTS = {
    "NHWC": ("n", "h", "w", "c"),
    "NCHW": ("n", "c", "h", "w"),
    "NC1HWC0": ("n", "c1", "h", "w", "c0"),
}
_BLOCKED, _BLOCK = "NHWC8h8w32c", (8, 8, 32)


def _maximum(x: Tensor, pixel: Sequence[Index | Axis], directions: Sequence[WindowAxis]) -> Value:
    if x.dtype is BOOL:
        raise InputError(f"takes numbers, but {x.name!r} is bool")
    least = -math.inf if x.dtype.is_float else x.dtype.limits[0]
    return build.reduce("max", [slide.tap for slide in directions], padded(x, pixel, least))


def _average(x: Tensor, pixel: Sequence[Index | Axis], directions: Sequence[WindowAxis]) -> Value:
    require_floats(x)
    total = build.reduce("sum", [slide.tap for slide in directions], padded(x, pixel))
    down, across = map(_share, directions)
    return total * build.apply("mul", down, across)


def _share(slide: WindowAxis) -> Operand:
    """One over the number of taps that fall on the image."""
    if slide.inside is True:
        return 1 / slide.tap.extent
    return 1 / build.reduce("sum", [slide.tap], build.cast(1, F32), where=slide.inside)


def _pool(
    combine: Callable[[Tensor, Sequence[Index | Axis], Sequence[WindowAxis]], Value],
    x: Tensor,
    window: Sizes,
    stride: Sizes,
    padding: Sizes,
    layout: str,
    output_layout: str | None,
) -> Result:
    require_rank(x, *map(str.upper, _LAYOUTS[layout]))
    if output_layout not in (None, layout, _BLOCKED if layout == "NHWC" else None):
        raise InputError(f"an input in {layout} cannot give a result in {output_layout}")
    if max(padding[:2]) >= window[0] or max(padding[2:]) >= window[1]:
        raise InputError("padding must be narrower than the window, or a window holds no pixel")
    axes, h = list(map(Axis, _LAYOUTS[layout], x.shape)), _LAYOUTS[layout].index("h")
    outer, inner = axes[:h], axes[h + 2 :]
    down, across = directions = slides(x.shape[h : h + 2], window, stride, padding)
    value = combine(x, [*outer, down.pixel, across.pixel, *inner], directions)
    pooled = output([*outer, down.window, across.window, *inner], value, x.dtype)
    return _blocked(pooled) if output_layout == _BLOCKED else pooled


def _blocked(plain: Result) -> Result:
    n, *axes = plain.stage.axes
    pairs = list(zip(axes, _BLOCK, strict=True))
    blocks = [Axis(f"{axis}_block", ceil_div(axis.extent, size)) for axis, size in pairs]
    within = [Axis(axis.name, size) for axis, size in pairs]
    place = (Index.sum([(a, b.extent), (b, 1)]) for a, b in zip(blocks, within, strict=True))
    return output([n, *blocks, *within], padded(plain.stage, [n, *place]), plain.stage.dtype)


def _read_output_layout(value: object, _: Tensor) -> str | None:
    if value is None:
        return None
    layout = fields.choice(value, ("same", *_LAYOUTS, _BLOCKED), "layout")
    return None if layout == "same" else layout


_ATTRS = (
    Attribute("window", read_pair),
    STRIDE,
    PADDING_ATTRIBUTE,
    Attribute("layout", lambda value, _: fields.choice(value, _LAYOUTS, "layout"), "NHWC"),
    Attribute("output_layout", _read_output_layout, default=None),
    STORAGE_SCOPE,
)
_STEM = Example([(1, 56, 56, 64)], {"window": [3, 3], "stride": [2, 2], "padding": [1, 1, 1, 1]})

OPERATORS = (
    Operator("max_pool2d", ("x",), partial(_pool, _maximum), "pooling", _ATTRS, example=_STEM),
    Operator("avg_pool2d", ("x",), partial(_pool, _average), "pooling", _ATTRS, example=_STEM),
)
