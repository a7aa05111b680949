"""The vector work of a decoder layer, between its products. It is done in float32."""

from autotile.base import fields
from autotile.base.dtypes import F32, I8, I32, I64
from autotile.errors import InputError
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    axes_of,
    output,
    read_float32,
    require_floats,
)
from autotile.language.operators.windows import require_rank, require_shape
from autotile.language.tensors import build
from autotile.language.tensors.build import Value, cast, compare, define, read, select
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Result, Tensor


def _swiglu(x: Tensor) -> Result:
    require_floats(x)
    if not x.shape or x.shape[-1] % 2:
        raise InputError(f"{x.name!r} needs a last axis of two halves, not {list(x.shape)}")
    *rows, last = axes = axes_of((*x.shape[:-1], x.shape[-1] // 2))
    gate, up = (read_float32(x, *rows, Index.of(last) + start) for start in (0, last.extent))
    return output(axes, gate / (build.exp(gate * -1) + 1) * up, x.dtype)


def _rope(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Result:
    require_floats(x, cos, sin)
    require_rank(x, "T", "H", "D")
    require_rank(cos, "T", "R/2")
    half = cos.shape[1]
    require_shape(cos, (x.shape[0], half), "[T, R/2]")
    require_shape(sin, cos.shape, "[T, R/2]")
    if 2 * half > x.shape[2]:
        raise InputError(f"{half} angles rotate {2 * half} elements, but a head has {x.shape[2]}")
    token, head, _ = axes = tuple(map(Axis, "thd", x.shape))
    d = Index.of(axes[2])
    own = read_float32(x, token, head, d)

    def turned(angle: Index, partner: Index) -> tuple[Value, Value]:
        along = own * read_float32(cos, token, angle)
        return along, read_float32(x, token, head, partner) * read_float32(sin, token, angle)

    if interleaved:
        is_first = compare("lt", d % 2, 1)
        first, second = turned(d // 2, d + 1), turned(d // 2, d - 1)
    else:
        is_first = compare("lt", d, half)
        first, second = turned(d, d + half), turned(d - half, d - half)
    rotated = cast(select(is_first, first[0] - first[1], second[0] + second[1]), x.dtype)
    return output(axes, select(compare("lt", d, 2 * half), rotated, read(x, *axes)), x.dtype)


def _dynamic_quant(x: Tensor) -> dict[str, Result]:
    require_floats(x)
    if not x.shape:
        raise InputError(f"{x.name!r} needs at least one axis")
    *rows, last = axes = axes_of(x.shape)
    magnitude = build.apply("abs", read(x, *axes))
    top = define("top", rows, cast(build.reduce("max", [last], magnitude), F32))
    # A row of zeros must not be divided by its own scale.
    factor = define("factor", rows, 127 / build.typed(build.apply("max", top, 2.0**-120)))
    quantised = build.apply("round", read_float32(x, *axes) * factor)
    return {"y": output(axes, quantised, I8), "scale": output(rows, top / 127, F32)}


def _scatter_rows(cache: Tensor, rows: Tensor, slots: Tensor) -> Result:
    require_rank(slots, "T")
    if slots.dtype not in (I32, I64):
        raise InputError(f"{slots.name!r} must be int32 or int64, not {slots.dtype}")
    if not cache.shape:
        raise InputError(f"{cache.name!r} needs at least one axis")
    require_shape(rows, (*slots.shape, *cache.shape[1:]), "[T, ...]")
    token, *others = axes = axes_of(rows.shape)
    values = build.stage("y", axes, cast(read(rows, *axes), cache.dtype))
    return build.scatter(values, cache, [build.lookup(read(slots, token)), *map(Index.of, others)])


OPERATORS = (
    Operator("swiglu", ("x",), _swiglu, "elementwise"),
    Operator(
        "rope",
        ("x", "cos", "sin"),
        _rope,
        "elementwise",
        (Attribute("interleaved", lambda value, _: fields.boolean(value), False),),
        example=Example([(512, 8, 128), (512, 64), (512, 64)]),
    ),
    Operator("dynamic_quant", ("x",), _dynamic_quant, "normalization"),
    Operator(
        "scatter_rows",
        ("cache", "rows", "slots"),
        _scatter_rows,
        "elementwise",
        example=Example([(8192, 4, 128), (512, 4, 128), (512,)], dtypes={"slots": "int32"}),
    ),
)
