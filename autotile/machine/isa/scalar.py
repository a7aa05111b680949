"""The scalar unit's operations besides integer expressions: floats, and signed division."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import SupportsFloat, cast

import numpy as np

from autotile.base.dtypes import DType
from autotile.machine.isa.arithmetic import as_scalar
from autotile.machine.isa.routines import Number

_Relation = Callable[[float, float], bool]

_ORDERED: Mapping[str, _Relation] = {
    "eq": operator.eq,
    "gt": operator.gt,
    "ge": operator.ge,
    "lt": operator.lt,
    "le": operator.le,
    "ne": lambda left, right: left < right or left > right,
}


def _is_unordered(left: float, right: float) -> bool:
    return math.isnan(left) or math.isnan(right)


def _or_unordered(relation: _Relation) -> _Relation:
    return lambda left, right: _is_unordered(left, right) or relation(left, right)


FLOAT_RELATIONS: Mapping[str, _Relation] = {
    "false": lambda left, right: False,
    **{f"o{name}": relation for name, relation in _ORDERED.items()},
    "ord": lambda left, right: not _is_unordered(left, right),
    **{f"u{name}": _or_unordered(relation) for name, relation in _ORDERED.items()},
    "uno": _is_unordered,
    "true": lambda left, right: True,
}
"""With LLVM's names, in its order."""

_ON_FLOATS: Mapping[str, Callable[..., SupportsFloat]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "maxnum": np.fmax,
    "minnum": np.fmin,
    "select": lambda condition, then, otherwise: then if condition else otherwise,
}


def truncated_quotient(dividend: int, divisor: int) -> int:
    return dividend // divisor if (dividend < 0) == (divisor < 0) else -(-dividend // divisor)


_DIVISIONS: Mapping[str, Callable[[int, int], int]] = {
    "floor_div": operator.floordiv,
    "trunc_div": truncated_quotient,
}


def scalar_operation(name: str, dtype: DType) -> Callable[..., Number]:
    """Division by zero gives 0: kernels divide lanes that their masks then discard."""
    if name in _DIVISIONS:
        return lambda dividend, divisor: _DIVISIONS[name](dividend, divisor) if divisor else 0
    if name in FLOAT_RELATIONS:
        return lambda left, right: int(FLOAT_RELATIONS[name](float(left), float(right)))
    if name == "bitcast":
        return lambda value: _reinterpreted(value, dtype)
    if name == "convert":
        return lambda value: _converted(value, dtype)
    function = _ON_FLOATS[name]
    return lambda *operands: dtype.numpy.type(function(*map(np.float64, operands)))


def _converted(value: Number, dtype: DType) -> Number:
    number = float(cast(SupportsFloat, value))
    return cast(Number, dtype.numpy.type(number)) if dtype.is_float else saturated(number, dtype)


def saturated(number: float, dtype: DType) -> int:
    """Rounded toward zero, with NaN as 0, as in the vector unit."""
    least, most = dtype.limits
    return 0 if math.isnan(number) else int(min(max(number, least), most))


def _reinterpreted(value: Number, dtype: DType) -> Number:
    if isinstance(value, int):
        value = as_scalar(value, DType(f"int{8 * dtype.size}"))
    result = np.array([value]).view(dtype.numpy)[0]
    return cast(Number, result if dtype.is_float else int(result))
