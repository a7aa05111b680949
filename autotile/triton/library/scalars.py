"""The scalar operations of LLVM that take more than a Python operator. None of them faults."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from autotile.base.dtypes import BF16, F16, F32, I8, I16, I32, I64, DType
from autotile.machine.isa.arithmetic import as_scalar
from autotile.machine.isa.routines import Number
from autotile.machine.isa.scalar import saturated, truncated_quotient

DTYPES: Mapping[str, DType] = {
    "i8": I8,
    "i16": I16,
    "i32": I32,
    "i64": I64,
    "half": F16,
    "bfloat": BF16,
    "float": F32,
}


def signed(value: int, bits: int = 64) -> int:
    half = 1 << (bits - 1)
    return (value + half) % (2 * half) - half


def quotient(dividend: int, divisor: int) -> int:
    """Rounded towards zero. The timer's loads all give 0, so dividing by that must go through."""
    return truncated_quotient(dividend, divisor) if divisor else -1


def remainder(dividend: int, divisor: int) -> int:
    return dividend - divisor * quotient(dividend, divisor)


def convert(value: Any, kind: str) -> Number:
    """A value of this LLVM type. Floats round, and integers wrap."""
    if kind == "i1":
        return int(value) & 1
    dtype = DTYPES[kind]
    return dtype.numpy.type(value) if dtype.is_float else signed(int(value), 8 * dtype.size)


def truncate(value: np.floating, kind: str) -> int:
    return saturated(float(value), DTYPES[kind])


def reinterpret(value: Number, source: str, kind: str) -> Number:
    return convert(as_scalar(value, DTYPES[source]).view(DTYPES[kind].numpy), kind)


OPERATIONS: Mapping[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (quotient, remainder, convert, truncate, reinterpret)
}
"""What translated functions call by name."""
