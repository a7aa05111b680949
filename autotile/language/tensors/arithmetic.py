"""The meaning of each elementwise operation, on wide arrays: float64, int64 or bool."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autotile.base.aliases import Array
from autotile.base.dtypes import BOOL, I32, DType

_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103

FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "neg": np.negative,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "select": np.where,
}


def wide_type(dtype: DType) -> type[np.generic]:
    return np.float64 if dtype.is_float else np.bool_ if dtype is BOOL else np.int64


def widen(values: ArrayLike, dtype: DType) -> Array:
    return np.asarray(values).astype(wide_type(dtype), copy=False)


def apply(op: str, args: list[Array], dtype: DType) -> Array:
    """The result of an `Apply`. Floats are rounded by casts alone."""
    if op == "cast":
        return convert(args[0], dtype)
    return confine(np.asarray(FUNCTIONS[op](*args)), dtype)


def confine(values: Array, dtype: DType) -> Array:
    """Bring exact results into an integer type: int32 wraps, and 8-bit types saturate."""
    if dtype.is_float or dtype is BOOL:
        return values
    return widen(values.astype(np.int32) if dtype is I32 else values.clip(*dtype.limits), dtype)


def convert(values: Array, dtype: DType) -> Array:
    """Cast with saturation. Floats keep inf and NaN; to an integer, NaN is 0."""
    if dtype is BOOL:
        return np.asarray(values != 0)
    values = values.astype(np.float64, copy=False)
    clipped = values.clip(*dtype.limits)
    if dtype.is_float:
        # No type on the chip is wider than float32, so what passes its range was inf already.
        is_infinite = np.abs(values) >= _FLOAT32_OVERFLOW
        rounded = np.where(is_infinite, np.copysign(np.inf, values), clipped).astype(dtype.numpy)
        return widen(rounded, dtype)
    return widen(np.where(np.isnan(values), 0, clipped), dtype)
