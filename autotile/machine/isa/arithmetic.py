"""The vector unit's arithmetic, on arrays. Callers silence NumPy's floating-point warnings."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import F16, I64, DType

Function: TypeAlias = Callable[..., Any]

_TO_WHOLE: Mapping[str, Function] = {
    "r": np.rint,
    "a": lambda values: np.trunc(values + np.copysign(0.5, values)),
    "f": np.floor,
    "c": np.ceil,
    "z": np.trunc,
}
_FINITE_LIMIT = {dtype: dtype.limits[1] for dtype in DType if dtype.is_float}


def calculate(function: Function, dtype: DType, *operands: Any) -> Array:
    """float16 saturates, float32 overflows to infinity, and integers wrap."""
    if dtype is F16:
        wide = function(*(operand.astype(np.float32) for operand in operands))
        return _saturate(wide, F16).astype(np.float16)
    return np.asarray(function(*operands), dtype.numpy)


def tree_reduce(function: Function, dtype: DType, values: Array) -> Array:
    """Combine neighbours along the last axis until one value is left, rounding each result."""
    while values.shape[-1] > 1:
        values = calculate(function, dtype, values[..., 0::2], values[..., 1::2])
    return values[..., 0]


def exp(values: Array) -> Array:
    # A finite argument must stay finite in float64, or float16 could not saturate.
    capped = np.where(values == np.inf, values, np.minimum(values, 700))
    return np.exp(capped, dtype=np.float64)


def log(values: Array) -> Array:
    return np.log(values, dtype=np.float64)


def reciprocal_estimate(values: Array) -> Array:
    """Eight good bits, as Arm's FRECPE."""
    wide = values.astype(np.float64)
    mantissa, exponent = np.frexp(np.abs(wide))
    centre = (np.floor(512 * mantissa) + 0.5) / 512
    estimate = np.copysign(np.ldexp(np.rint(256 / centre) / 256, -exponent), wide)
    return np.where(np.isfinite(wide) & (wide != 0), estimate, 1 / wide)


def rsqrt_estimate(values: Array) -> Array:
    """Eight good bits, as Arm's FRSQRTE."""
    wide = values.astype(np.float64)
    mantissa, exponent = np.frexp(wide)
    odd = exponent & 1
    centre = (np.floor(256 * mantissa) + 0.5) / (256 << odd)
    estimate = np.ldexp(np.rint(256 / np.sqrt(centre)) / 256, -((exponent + odd) // 2))
    return np.where(np.isfinite(wide) & (wide > 0), estimate, 1 / np.sqrt(wide))


def convert(values: Array, source: DType, result: DType, mode: str) -> Array:
    """Finite overflow saturates. Floats keep inf and NaN; in integers NaN becomes 0."""
    if result.is_float and result.size > source.size:
        return values.astype(result.numpy)
    if not source.is_float and not result.is_float:
        return np.clip(values.astype(np.int64), *result.limits).astype(result.numpy)
    wide = values.astype(np.longdouble if I64 in (source, result) else np.float64)
    if result is source:
        return np.asarray(_TO_WHOLE[mode](wide), result.numpy)
    if result.is_float:
        return _round_float(_saturate(wide, result), result, mode)
    whole = np.clip(_TO_WHOLE[mode](wide), *result.limits)
    return np.where(np.isnan(whole), 0, whole).astype(result.numpy)


def as_scalar(value: Any, dtype: DType) -> Any:
    """What a C cast makes of a scalar: floats round, integers wrap."""
    if dtype.is_float:
        return dtype.numpy.type(value)
    return np.uint64(int(value) % 2**64).astype(dtype.numpy)


def _saturate(wide: Array, dtype: DType) -> Array:
    limit = _FINITE_LIMIT[dtype]
    if np.abs(wide).max() <= limit:
        return wide
    return np.where(np.isinf(wide), wide, np.clip(wide, -limit, limit))


def _round_float(wide: Array, dtype: DType, mode: str) -> Array:
    nearest = wide.astype(dtype.numpy)
    if mode == "r":
        return nearest
    # A float's magnitude grows with its bits, so its neighbours are one integer away.
    exact = nearest.astype(np.float64)
    inward = nearest.view(f"u{dtype.size}") - (np.abs(exact) > np.abs(wide))
    outward = inward + (np.isfinite(wide) & (exact != wide))
    below, above = (bits.view(dtype.numpy).astype(np.float64) for bits in (inward, outward))
    goes_outward = {
        "z": False,
        "f": wide < 0,
        "c": wide > 0,
        "a": np.abs(above - wide) <= np.abs(wide - below),
        "o": inward % 2 == 0,
    }[mode]
    rounded: Array = np.where(goes_outward, outward, inward)
    return rounded.view(dtype.numpy)
