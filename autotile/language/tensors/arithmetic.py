"""The meaning of each elementwise operation, on wide arrays: float64, int64 or bool."""

import numpy as np
from numpy.typing import ArrayLike

from autotile.base.aliases import Array
from autotile.base.dtypes import BOOL, I32, I64, DType
from autotile.language.tensors.primitives import PRIMITIVES, Domain

_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


def wide_type(dtype: DType) -> type[np.generic]:
    return np.float64 if dtype.is_float else np.bool_ if dtype is BOOL else np.int64


def widen(values: ArrayLike, dtype: DType) -> Array:
    return np.asarray(values).astype(wide_type(dtype), copy=False)


def apply(op: str, args: list[Array], dtype: DType) -> Array:
    """The result of an `Apply`. Floats are rounded by casts alone."""
    if op == "cast":
        return convert(args[0], dtype)
    primitive = PRIMITIVES[op]
    values = np.asarray(primitive.meaning(*args))
    if primitive.domain is Domain.BITS:
        return widen(values.astype(dtype.numpy), dtype)
    return confine(values, dtype)


def confine(values: Array, dtype: DType) -> Array:
    """Bring exact results into an integer type: wide ones wrap, and 8-bit ones saturate."""
    if dtype.is_float or dtype in (BOOL, I64):
        return values
    return widen(values.astype(np.int32) if dtype is I32 else values.clip(*dtype.limits), dtype)


def convert(values: Array, dtype: DType) -> Array:
    """Cast with saturation. Floats keep inf and NaN; to an integer, NaN is 0."""
    if dtype is BOOL:
        return np.asarray(values != 0)
    if dtype is I64 and values.dtype.kind != "f":
        return widen(values, dtype)
    values = values.astype(np.float64, copy=False)
    clipped = values.clip(*dtype.limits)
    if dtype.is_float:
        # No type on the chip is wider than float32, so what passes its range was inf already.
        is_infinite = np.abs(values) >= _FLOAT32_OVERFLOW
        rounded = np.where(is_infinite, np.copysign(np.inf, values), clipped).astype(dtype.numpy)
        return widen(rounded, dtype)
    is_top = clipped >= 2.0**63  # float64 lacks the greatest int64
    whole = widen(np.where(np.isnan(values) | is_top, 0, clipped), dtype)
    return np.where(is_top, int(dtype.limits[1]), whole)
