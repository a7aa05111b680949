"""Matrix products and convolutions: sums of products, accumulated in 32 bits."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from autotile.base import fields
from autotile.base.dtypes import F32, I8, I32, DType, parse_dtype
from autotile.errors import InputError
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    output,
    require_floats,
)
from autotile.language.operators.windows import (
    KERNEL,
    PADDING_ATTRIBUTE,
    STRIDE,
    THREE_BY_THREE,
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
from autotile.language.tensors.groups import RowGroups
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Result, Tensor

_FRACTAL = 16


def _matmul(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None = None,
    *,
    transpose_a: bool,
    transpose_b: bool,
    out_dtype: str,
    layout: str,
) -> Result:
    accumulator, is_fractal = _accumulator(a, b), layout == "FRACTAL_NZ"
    rows, depth = _matrix_shape(a, is_fractal)[:: -1 if transpose_a else 1]
    b_depth, columns = _matrix_shape(b, is_fractal)[:: -1 if transpose_b else 1]
    if depth != b_depth:
        raise InputError(
            f"{a.name!r} is {rows} by {depth} and {b.name!r} is {b_depth} by {columns}, after any "
            "transposes: the inner sizes differ"
        )
    batch, k = _batch_axes(a, b, 4 if is_fractal else 2), Axis("k", depth)
    if is_fractal:
        if rows % _FRACTAL or columns % _FRACTAL:
            raise InputError(f"a result of {rows} by {columns} is not whole fractals of 16 by 16")
        i, j = (
            [Axis(f"{name}1", extent // _FRACTAL), Axis(f"{name}0", _FRACTAL)]
            for name, extent in (("i", rows), ("j", columns))
        )
        axes = [j[0], *i, j[1]]
    else:
        axes = [Axis("i", rows), Axis("j", columns)]
        i, j = axes[:1], axes[1:]

    def element(x: Tensor, row: Sequence[Axis], column: Sequence[Axis]) -> Value:
        place = [_joined(row), _joined(column)]
        if is_fractal:
            strip, lane = _divided(column, x.dtype.lanes)
            place = [strip, *_divided(row, _FRACTAL), lane]
        leading = x.shape[: -len(place)]
        aligned = zip(batch[len(batch) - len(leading) :], leading, strict=True)
        return build.read(x, *(axis if axis.extent == n else 0 for axis, n in aligned), *place)

    left = element(a, [k], i) if transpose_a else element(a, i, [k])
    right = element(b, j, [k]) if transpose_b else element(b, [k], j)
    total = _sum_of_products([k], left, right, accumulator)
    if bias:
        require_shape(bias, (columns,), "[N]")
        total += _as_sums(bias, build.read(bias, _joined(j)), accumulator)
    return output([*batch, *axes], total, DType(out_dtype))


def _quant_matmul(
    a: Tensor,
    b: Tensor,
    row_scale: Tensor,
    column_scale: Tensor,
    bias: Tensor | None = None,
    *,
    transpose_b: bool,
    out_dtype: str,
) -> Result:
    require_rank(a, "M", "K")
    require_rank(b, *("NK" if transpose_b else "KN"))
    if a.dtype is not I8:
        raise InputError(f"takes int8, but {a.name!r} is {a.dtype}")
    options = {"transpose_a": False, "transpose_b": transpose_b}
    sums = _matmul(a, b, None, **options, out_dtype=I32.value, layout="ND").stage
    i, j = sums.axes

    def along(vector: Tensor, axis: Axis) -> Value:
        require_floats(vector)
        require_shape(vector, (axis.extent,), "[M]" if axis is i else "[N]")
        return build.cast(build.read(vector, axis), F32)

    scaled = build.cast(Value(sums.body), F32) * along(row_scale, i) * along(column_scale, j)
    return output([i, j], scaled + along(bias, j) if bias else scaled, DType(out_dtype))


def _grouped_matmul(
    x: Tensor, w: Tensor, ends: Tensor, bias: Tensor | None = None, *, transpose_b: bool
) -> Result:
    require_rank(x, "M", "K")
    require_rank(w, *("ENK" if transpose_b else "EKN"))
    accumulator, count, columns = _accumulator(x, w), w.shape[0], w.shape[1 if transpose_b else 2]
    i, j, k = Axis("i", x.shape[0]), Axis("j", columns), Axis("k", x.shape[1])
    across = (j, k) if transpose_b else (k, j)
    require_shape(
        w, (count, *(a.extent for a in across)), "[E, N, K]" if transpose_b else "[E, K, N]"
    )
    require_shape(ends, (count,), "[E]")
    if ends.dtype is not I32:
        raise InputError(f"{ends.name!r} must be int32, not {ends.dtype}")
    group = build.lookup(build.define("group", [i], RowGroups(ends, i).number))
    total = _sum_of_products([k], build.read(x, i, k), build.read(w, group, *across), accumulator)
    if bias:
        require_shape(bias, (count, columns), "[E, N]")
        total += _as_sums(bias, build.read(bias, group, j), accumulator)
    return output([i, j], total, _result_dtype(x))


def _as_sums(bias: Tensor, element: Value, accumulator: DType) -> Value:
    if bias.dtype.is_float != accumulator.is_float:
        raise InputError(f"{bias.name!r} is {bias.dtype}, but the sums are {accumulator}")
    return build.cast(element, accumulator)


def _matrix_shape(x: Tensor, is_fractal: bool) -> Sizes:
    if not is_fractal:
        if len(x.shape) < 2:
            raise InputError(f"{x.name!r} needs at least two axes, not {list(x.shape)}")
        return x.shape[-2:]
    lanes = x.dtype.lanes
    if len(x.shape) < 4 or x.shape[-2:] != (_FRACTAL, lanes):
        raise InputError(
            f"in FRACTAL_NZ, {x.name!r} must be [..., columns / {lanes}, rows / 16, 16, {lanes}], "
            f"not {list(x.shape)}"
        )
    return x.shape[-3] * _FRACTAL, x.shape[-4] * lanes


def _batch_axes(a: Tensor, b: Tensor, matrix_rank: int) -> list[Axis]:
    first, second = (x.shape[:-matrix_rank] for x in (a, b))
    pairs = list(itertools.zip_longest(first[::-1], second[::-1], fillvalue=1))[::-1]
    if any(len(set(pair) - {1}) > 1 for pair in pairs):
        raise InputError(f"the batch axes {list(first)} and {list(second)} do not broadcast")
    return [Axis(f"batch{n + 1}" if n else "batch", max(pair)) for n, pair in enumerate(pairs)]


def _joined(axes: Sequence[Axis]) -> Index:
    position = Index.of(0)
    for axis in axes:
        position = position * axis.extent + Index.of(axis)
    return position


def _divided(axes: Sequence[Axis], width: int) -> tuple[Index, Index]:
    """The quotient and remainder of a position by `width`, with no division of a sum of axes."""
    outer, inner = _joined(axes[:-1]), Index.of(axes[-1])
    if len(axes) > 1 and (count := width // axes[-1].extent) > 1:
        return outer // count, outer % count * axes[-1].extent + inner
    return _joined(axes) // width, _joined(axes) % width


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
    accumulator = _accumulator(x, w)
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
    total = _sum_of_products(over, pixel, weight, accumulator)
    if bias:
        require_shape(bias, (math.prod(axis.extent for axis in filters),), "[Cout]")
        total += _as_sums(bias, build.read(bias, _joined(filters)), accumulator)
    return output(axes, total, _result_dtype(x))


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
    (n, _, c0), co1, co0 = _image_axes(x), Axis("co1", w.shape[1]), Axis("co0", _FRACTAL)
    c1, plane = _in_group("c1", x.shape[1], co1, groups, "blocks of channels")
    planes = [c1, down.tap, across.tap]
    shape = (math.prod(axis.extent for axis in planes), co1.extent, co0.extent, c0.extent)
    require_shape(w, shape, f"[C1{' / groups' * (groups > 1)} * KH * KW, Cout / 16, 16, C0]")
    pixel = padded(x, [n, plane, down.pixel, across.pixel, c0])
    weight, axes = build.read(w, _joined(planes), co1, co0, c0), [down.window, across.window]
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
    accumulator, (n, c1, c0) = _accumulator(x, dy), _image_axes(x)
    down, across = slides(x.shape[2:4], kernel, stride, padding)
    require_rank(dy, "N", "Cout / 16", "OH", "OW", "16")
    co1, co0, oh, ow = Axis("co1", dy.shape[1]), Axis("co0", _FRACTAL), down.window, across.window
    place = (n, co1, oh, ow, co0)
    require_shape(dy, tuple(axis.extent for axis in place), "[N, Cout / 16, OH, OW, 16]")
    pixel = padded(x, [n, c1, down.pixel, across.pixel, c0])
    total = _sum_of_products([n, oh, ow], pixel, build.read(dy, *place), accumulator)
    shape = [c1.extent * kernel[0] * kernel[1], co1.extent, co0.extent, c0.extent]
    return output([c1, down.tap, across.tap, co1, co0, c0], total, F32, shape)


def _image_axes(x: Tensor) -> tuple[Axis, Axis, Axis]:
    require_rank(x, "N", "C1", "H", "W", "C0")
    widths = sorted({x.dtype.lanes, max(_FRACTAL, x.dtype.lanes)})
    if x.shape[-1] not in widths:
        wanted = " or ".join(map(str, widths))
        raise InputError(f"C0, the last axis of {x.name!r}, must be {wanted} for {x.dtype}")
    return Axis("n", x.shape[0]), Axis("c1", x.shape[1]), Axis("c0", x.shape[4])


def _accumulator(a: Tensor, b: Tensor) -> DType:
    if a.dtype is not b.dtype:
        raise InputError(f"{a.name!r} is {a.dtype} but {b.name!r} is {b.dtype}; cast one first")
    if not a.dtype.is_float and a.dtype is not I8:
        raise InputError(f"takes floats or int8, but {a.name!r} is {a.dtype}")
    return F32 if a.dtype.is_float else I32


def _sum_of_products(over: Sequence[Axis], a: Value, b: Value, accumulator: DType) -> Value:
    return build.reduce("sum", over, build.cast(a, accumulator) * build.cast(b, accumulator))


def _result_dtype(x: Tensor) -> DType:
    return x.dtype if x.dtype.is_float else I32


def _read_out_dtype(value: object, a: Tensor) -> str:
    return (_result_dtype(a) if value is None else parse_dtype(fields.text(value))).value


def _read_layout(value: object, _: Tensor) -> str:
    return fields.choice(value, ("ND", "FRACTAL_NZ"), "layout")


def _read_image_layout(value: object, _: Tensor) -> str:
    return fields.choice(value, ("NC1HWC0", "NCHW"), "layout")


def _read_kernel(value: object, x: Tensor) -> Sizes | None:
    return None if value is None else read_pair(value, x)


_MATMUL = (
    *(Attribute(f"transpose_{x}", lambda value, _: fields.boolean(value), False) for x in "ab"),
    Attribute("out_dtype", _read_out_dtype, default=None),
    Attribute("layout", _read_layout, default="ND"),
)
_IMAGE = (8, 4, 14, 14, 16)
_WINDOW = (KERNEL, STRIDE, PADDING_ATTRIBUTE)
_CONVOLUTION = (
    Attribute("kernel", _read_kernel, default=None, is_implied=True),
    *_WINDOW[1:],
    Attribute("dilation", read_pair, default=(1, 1)),
    Attribute("layout", _read_image_layout, default="NC1HWC0", is_implied=True),
    Attribute("groups", lambda value, _: fields.positive(value), default=1, is_implied=True),
)

# Products that reach the cube get its space; this one is for those that the cube lacks a type for.
OPERATORS = (
    Operator(
        "matmul",
        ("a", "b"),
        _matmul,
        "derived",
        _MATMUL,
        optional=("bias",),
        example=Example([(256, 1024), (1024, 512)]),
    ),
    Operator(
        "quant_matmul",
        ("a", "b", "row_scale", "column_scale"),
        _quant_matmul,
        "derived",
        (_MATMUL[1], Attribute("out_dtype", _read_out_dtype, default="float16")),
        optional=("bias",),
        example=Example(
            [(256, 1024), (1024, 512), (256,), (512,)],
            dtypes={"a": "int8", "b": "int8", "row_scale": "float32", "column_scale": "float32"},
        ),
    ),
    Operator(
        "grouped_matmul",
        ("x", "w", "ends"),
        _grouped_matmul,
        "derived",
        (_MATMUL[1],),
        optional=("bias",),
        example=Example([(512, 256), (4, 256, 512), (4,)], dtypes={"ends": "int32"}),
    ),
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
        _WINDOW,
        example=Example([_IMAGE], THREE_BY_THREE),
    ),
)
