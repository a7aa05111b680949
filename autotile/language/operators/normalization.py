"""Operators that scale each row by a statistic of it. They work in float32."""

from autotile.base import fields
from autotile.errors import InputError
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    axes_of,
    output,
    read_axis,
    read_float32,
    require_floats,
)
from autotile.language.operators.reductions import mean
from autotile.language.operators.windows import require_shape
from autotile.language.tensors import build
from autotile.language.tensors.build import define
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Result, Tensor


def _softmax(x: Tensor, axis: int) -> Result:
    require_floats(x)
    axes = axes_of(x.shape)
    rows, along = axes[:axis] + axes[axis + 1 :], [axes[axis]]
    element = read_float32(x, *axes)
    top = define("top", rows, build.reduce("max", along, element))
    weight = define("weight", axes, build.exp(element - top))
    scale = define("scale", rows, 1 / build.reduce("sum", along, weight))
    return output(axes, weight * scale, x.dtype)


def _layer_norm(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> Result:
    *rows, last = axes = _row_axes(x, gamma, beta)
    element = read_float32(x, *axes)
    centred = define("centred", axes, element - define("mean", rows, mean([last], element)))
    scale = define("scale", rows, build.rsqrt(mean([last], centred * centred) + epsilon))
    return output(
        axes, centred * scale * read_float32(gamma, last) + read_float32(beta, last), x.dtype
    )


def _rms_norm(x: Tensor, gamma: Tensor, epsilon: float) -> Result:
    *rows, last = axes = _row_axes(x, gamma)
    element = read_float32(x, *axes)
    scale = define("scale", rows, build.rsqrt(mean([last], element * element) + epsilon))
    return output(axes, element * scale * read_float32(gamma, last), x.dtype)


def _add_rms_norm(x: Tensor, residual: Tensor, gamma: Tensor, epsilon: float) -> dict[str, Result]:
    *rows, last = axes = _row_axes(x, gamma)
    require_floats(residual)
    require_shape(residual, x.shape, f"that of {x.name!r}")
    total = define("total", axes, read_float32(x, *axes) + read_float32(residual, *axes))
    scale = define("scale", rows, build.rsqrt(mean([last], total * total) + epsilon))
    norm = output(axes, total * scale * read_float32(gamma, last), x.dtype)
    return {"y": norm, "total": output(axes, total, x.dtype)}


def _row_axes(x: Tensor, *weights: Tensor) -> tuple[Axis, ...]:
    require_floats(x, *weights)
    if not x.shape:
        raise InputError(f"{x.name!r} needs at least one axis")
    for weight in weights:
        if weight.shape != x.shape[-1:]:
            raise InputError(
                f"{weight.name!r} must have the shape [{x.shape[-1]}], like the last axis of "
                f"{x.name!r}, not {list(weight.shape)}"
            )
    return axes_of(x.shape)


def _read_epsilon(value: object, _: Tensor) -> float:
    epsilon = fields.number(value)
    if epsilon < 0:
        raise fields.expected("at least 0", value)
    return epsilon


EPSILON = Attribute("epsilon", _read_epsilon, default=1e-5)
_ROWS = Example([(512, 1024), (1024,), (1024,)])

OPERATORS = (
    Operator("softmax", ("x",), _softmax, "normalization", (Attribute("axis", read_axis, -1),)),
    Operator(
        "layer_norm",
        ("x", "gamma", "beta"),
        _layer_norm,
        "normalization",
        (EPSILON,),
        example=_ROWS,
    ),
    Operator("rms_norm", ("x", "gamma"), _rms_norm, "normalization", (EPSILON,), example=_ROWS),
    Operator(
        "add_rms_norm",
        ("x", "residual", "gamma"),
        _add_rms_norm,
        "normalization",
        (EPSILON,),
        example=Example([(512, 1024), (512, 1024), (1024,)]),
    ),
)
