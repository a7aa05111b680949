"""Sums, extrema and means over any axes."""

import math
from functools import partial

from autotile.base import fields
from autotile.base.dtypes import F32
from autotile.base.ranges import Varying
from autotile.errors import InputError
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    axes_of,
    output,
    read_axis,
    require_floats,
)
from autotile.language.tensors import build
from autotile.language.tensors.build import Operand, Value
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Result, Tensor


def mean(over: list[Axis], body: Value) -> Value:
    varying = [axis.extent for axis in over if isinstance(axis.extent, Varying)]
    scale: Operand = 1 / math.prod(axis.extent for axis in over if axis.extent not in varying)
    for extent in varying:
        scale = build.apply("div", scale, build.cast(build.size(extent), F32))
    return build.reduce("sum", over, body) * scale


def _reduce(op: str, x: Tensor, axis: tuple[int, ...], keepdims: bool) -> Result:
    axes = axes_of(x.shape)
    over, element = [axes[n] for n in axis], build.read(x, *axes)
    if op == "mean":
        require_floats(x)
    value = mean(over, element) if op == "mean" else build.reduce(op, over, element)
    shape = [1 if a in over else a.extent for a in axes] if keepdims else None
    return output([a for a in axes if a not in over], value, x.dtype, shape)


def _read_axes(value: object, x: Tensor) -> tuple[int, ...]:
    axes = fields.one_or_more(value, lambda axis: read_axis(axis, x))
    if len(set(axes)) < len(axes):
        raise InputError(f"{value} names an axis twice")
    return tuple(sorted(axes))


_ATTRS = (
    Attribute("axis", _read_axes),
    Attribute("keepdims", lambda value, _: fields.boolean(value), default=False),
)

OPERATORS = tuple(
    Operator(
        f"reduce_{op}",
        ("x",),
        partial(_reduce, op),
        "reduction",
        _ATTRS,
        example=Example(attrs={"axis": -1}),
    )
    for op in ("sum", "max", "min", "mean")
)
