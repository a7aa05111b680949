"""Type promotion: the type in which values and untyped numbers meet."""

import functools
import math
from collections.abc import Sequence

from autotile.base.dtypes import BOOL, F16, F32, I32, I64, DType
from autotile.errors import InputError


def common_type(dtypes: Sequence[DType], numbers: Sequence[float]) -> DType:
    """The narrowest type for values of `dtypes` that also has room for the untyped `numbers`."""
    dtypes = dtypes or [
        BOOL if isinstance(number, bool) else I32 if isinstance(number, int) else F32
        for number in numbers
    ]
    narrowest = functools.reduce(wider, dtypes)
    for dtype in (narrowest, wider(narrowest, I32), F32):
        if all(in_range(dtype, number) for number in numbers):
            return dtype
    raise InputError(f"{max(numbers, key=abs):g} is beyond the range of float32")


def wider(first: DType, second: DType) -> DType:
    if first is second or second is BOOL:
        return first
    if first is BOOL:
        return second
    floats = [dtype for dtype in (first, second) if dtype.is_float]
    if not floats:
        return I64 if I64 in (first, second) else I32
    return floats[0] if len(floats) == 1 and not {I32, I64} & {first, second} else F32


def in_range(dtype: DType, number: float) -> bool:
    least, greatest = dtype.limits
    if not dtype.is_float:
        return (isinstance(number, int) or is_whole(number)) and least <= number <= greatest
    tiniest = 2**-24 if dtype is F16 else 0  # the other floats reach as low as float32
    return number == 0 or not math.isfinite(number) or tiniest <= abs(number) <= greatest


def is_whole(number: float) -> bool:
    return abs(number) < 2**53 and number % 1 == 0
