"""Matrix products: plain, quantised and grouped."""

from collections.abc import Sequence

from autotile.base import fields
from autotile.base.dtypes import F32, FRACTAL, I8, I32, DType, parse_dtype
from autotile.errors import InputError
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    output,
    read_float32,
    require_floats,
)
from autotile.language.operators.products.sums import (
    accumulator_for,
    as_sums,
    joined,
    result_dtype,
    sum_of_products,
)
from autotile.language.operators.windows import Sizes, require_rank, require_shape
from autotile.language.tensors import build
from autotile.language.tensors.broadcasting import broadcast_shape, broadcast_subscripts
from autotile.language.tensors.build import Value
from autotile.language.tensors.groups import RowGroups
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Result, Tensor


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
    accumulator, is_fractal = accumulator_for(a, b), layout == "FRACTAL_NZ"
    rows, depth = _matrix_shape(a, is_fractal)[:: -1 if transpose_a else 1]
    b_depth, columns = _matrix_shape(b, is_fractal)[:: -1 if transpose_b else 1]
    if depth != b_depth:
        raise InputError(
            f"{a.name!r} is {rows} by {depth} and {b.name!r} is {b_depth} by {columns}, after any "
            "transposes: the inner sizes differ"
        )
    batch, k = _batch_axes(a, b, 4 if is_fractal else 2), Axis("k", depth)
    if is_fractal:
        if rows % FRACTAL or columns % FRACTAL:
            raise InputError(f"a result of {rows} by {columns} is not whole fractals of 16 by 16")
        i, j = (
            [Axis(f"{name}1", extent // FRACTAL), Axis(f"{name}0", FRACTAL)]
            for name, extent in (("i", rows), ("j", columns))
        )
        axes = [j[0], *i, j[1]]
    else:
        axes = [Axis("i", rows), Axis("j", columns)]
        i, j = axes[:1], axes[1:]

    def element(x: Tensor, row: Sequence[Axis], column: Sequence[Axis]) -> Value:
        place = [joined(row), joined(column)]
        if is_fractal:
            strip, lane = _divided(column, x.dtype.lanes)
            place = [strip, *_divided(row, FRACTAL), lane]
        return build.read(x, *broadcast_subscripts(x.shape[: -len(place)], batch), *place)

    left = element(a, [k], i) if transpose_a else element(a, i, [k])
    right = element(b, j, [k]) if transpose_b else element(b, [k], j)
    total = sum_of_products([k], left, right, accumulator)
    if bias:
        require_shape(bias, (columns,), "[N]")
        total += as_sums(bias, build.read(bias, joined(j)), accumulator)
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
        return read_float32(vector, axis)

    scaled = build.cast(Value(sums.body), F32) * along(row_scale, i) * along(column_scale, j)
    return output([i, j], scaled + along(bias, j) if bias else scaled, DType(out_dtype))


def _grouped_matmul(
    x: Tensor, w: Tensor, ends: Tensor, bias: Tensor | None = None, *, transpose_b: bool
) -> Result:
    require_rank(x, "M", "K")
    require_rank(w, *("ENK" if transpose_b else "EKN"))
    accumulator, count, columns = (
        accumulator_for(x, w),
        w.shape[0],
        w.shape[1 if transpose_b else 2],
    )
    i, j, k = Axis("i", x.shape[0]), Axis("j", columns), Axis("k", x.shape[1])
    across = (j, k) if transpose_b else (k, j)
    require_shape(
        w, (count, *(a.extent for a in across)), "[E, N, K]" if transpose_b else "[E, K, N]"
    )
    require_shape(ends, (count,), "[E]")
    if ends.dtype is not I32:
        raise InputError(f"{ends.name!r} must be int32, not {ends.dtype}")
    group = build.lookup(build.define("group", [i], RowGroups(ends, i).number))
    total = sum_of_products([k], build.read(x, i, k), build.read(w, group, *across), accumulator)
    if bias:
        require_shape(bias, (count, columns), "[E, N]")
        total += as_sums(bias, build.read(bias, group, j), accumulator)
    return output([i, j], total, result_dtype(x))


def _matrix_shape(x: Tensor, is_fractal: bool) -> Sizes:
    if not is_fractal:
        if len(x.shape) < 2:
            raise InputError(f"{x.name!r} needs at least two axes, not {list(x.shape)}")
        return x.shape[-2:]
    lanes = x.dtype.lanes
    if len(x.shape) < 4 or x.shape[-2:] != (FRACTAL, lanes):
        raise InputError(
            f"in FRACTAL_NZ, {x.name!r} must be [..., columns / {lanes}, rows / 16, 16, {lanes}], "
            f"not {list(x.shape)}"
        )
    return x.shape[-3] * FRACTAL, x.shape[-4] * lanes


def _batch_axes(a: Tensor, b: Tensor, matrix_rank: int) -> list[Axis]:
    first, second = (x.shape[:-matrix_rank] for x in (a, b))
    if (shape := broadcast_shape(first, second)) is None:
        raise InputError(f"the batch axes {list(first)} and {list(second)} do not broadcast")
    return [Axis(f"batch{n + 1}" if n else "batch", extent) for n, extent in enumerate(shape)]


def _divided(axes: Sequence[Axis], width: int) -> tuple[Index, Index]:
    """The quotient and remainder of a position by `width`, with no division of a sum of axes."""
    outer, inner = joined(axes[:-1]), Index.of(axes[-1])
    if len(axes) > 1 and (count := width // axes[-1].extent) > 1:
        return outer // count, outer % count * axes[-1].extent + inner
    return joined(axes) // width, joined(axes) % width


def _read_out_dtype(value: object, a: Tensor) -> str:
    return (result_dtype(a) if value is None else parse_dtype(fields.text(value))).value


def _read_layout(value: object, _: Tensor) -> str:
    return fields.choice(value, ("ND", "FRACTAL_NZ"), "layout")


_MATMUL = (
    *(Attribute(f"transpose_{x}", lambda value, _: fields.boolean(value), False) for x in "ab"),
    Attribute("out_dtype", _read_out_dtype, default=None),
    Attribute("layout", _read_layout, default="ND"),
)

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
)
