"""Operators that work on each element alone, with NumPy's broadcasting."""

import math
from collections.abc import Callable
from functools import partial

from autotile.base import fields
from autotile.base.dtypes import F32, DType, parse_dtype
from autotile.errors import InputError
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    axes_of,
    output,
    require_floats,
)
from autotile.language.tensors import build
from autotile.language.tensors.broadcasting import broadcast_shape, broadcast_subscripts
from autotile.language.tensors.build import Operand, Value
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Result, Tensor
from autotile.language.tensors.primitives import PRIMITIVES, Domain


def _broadcast(*tensors: Tensor) -> tuple[tuple[Axis, ...], list[Value]]:
    """The result's axes, and each tensor's element there."""
    if (shape := broadcast_shape(*(tensor.shape for tensor in tensors))) is None:
        shapes = " and ".join(f"{tensor.name!r} {list(tensor.shape)}" for tensor in tensors)
        raise InputError(f"the shapes of {shapes} do not broadcast")
    axes = axes_of(shape)
    return axes, [build.read(x, *broadcast_subscripts(x.shape, axes)) for x in tensors]


def _elementwise(
    name: str, inputs: tuple[str, ...], function: Callable[..., Operand], floats_only: bool = False
) -> Operator:
    def define(*tensors: Tensor) -> Result:
        if floats_only:
            require_floats(*tensors)
        axes, elements = _broadcast(*tensors)
        return output(axes, function(*elements), tensors[0].dtype)

    return Operator(name, inputs, define, "elementwise")


def _gelu(element: Value) -> Value:
    """The tanh form, as a sigmoid: (1 + tanh(u)) / 2 is sigmoid(2 * u)."""
    x = build.cast(element, F32)
    scale = 2 * math.sqrt(2 / math.pi)
    return x * build.sigmoid(x * (x * x * (0.044715 * scale) + scale))


def _cast(x: Tensor, to: str) -> Result:
    axes = axes_of(x.shape)
    return output(axes, build.read(x, *axes), DType(to))


def _read_dtype(value: object, _: Tensor) -> str:
    return parse_dtype(fields.text(value)).value


_BINARY = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "div": "div",
    "maximum": "max",
    "minimum": "min",
}

OPERATORS = (
    *(
        _elementwise(name, ("x", "y"), partial(build.apply, op), floats_only=op == "div")
        for name, op in _BINARY.items()
    ),
    *(
        _elementwise(op, ("x",), partial(build.apply, op), PRIMITIVES[op].domain is Domain.FLOATS)
        for op in ("exp", "log", "sqrt", "rsqrt", "abs", "neg", "sigmoid", "tanh")
    ),
    _elementwise("relu", ("x",), lambda x: build.apply("max", x, 0)),
    _elementwise("gelu", ("x",), _gelu, floats_only=True),
    Operator(
        "cast",
        ("x",),
        _cast,
        "elementwise",
        (Attribute("to", _read_dtype),),
        example=Example(attrs={"to": "float32"}),
    ),
)
