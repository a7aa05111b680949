"""Element types."""

from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from autotile.errors import InputError, unsupported

BLOCK = 32
"""Bytes in a block, the unit in which on-chip memory is addressed."""

FRACTAL = 16
"""Rows in a fractal, the cube's unit of a matrix, and columns in one of results."""


class DType(StrEnum):
    size: int
    is_float: bool

    FLOAT16 = "float16"
    FLOAT32 = "float32"
    BFLOAT16 = "bfloat16"
    INT32 = "int32"
    INT8 = "int8"
    UINT8 = "uint8"
    BOOL = "bool"
    # Instructions and other compilers' kernels have these too; our own operators, only int64.
    UINT16 = "uint16"
    UINT32 = "uint32"
    INT16 = "int16"
    INT64 = "int64"
    UINT64 = "uint64"

    def __init__(self, name: str) -> None:
        self.size = 2 if name == "bfloat16" else np.dtype(name).itemsize
        self.is_float = "float" in name

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self is not DType.BFLOAT16:
            return np.dtype(self.value)
        import ml_dtypes  # it can take a second

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16

    @property
    def precision(self) -> int:
        """The significant bits of a float."""
        return 8 if self is DType.BFLOAT16 else np.finfo(self.numpy).nmant + 1

    @property
    def lanes(self) -> int:
        """Elements in a block."""
        return BLOCK // self.size

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest finite value."""
        if self is DType.BOOL:
            return 0, 1
        if self.is_float:
            exponent_bits = 8 * self.size - self.precision
            largest = (1 - 2.0**-self.precision) * 2.0 ** (2 ** (exponent_bits - 1))
            return -largest, largest
        return np.iinfo(self.numpy).min, np.iinfo(self.numpy).max

    def holds(self, value: float) -> bool:
        """Whether it has this value exactly."""
        in_range = self.limits[0] <= value <= self.limits[1] or (self.is_float and np.isinf(value))
        return bool(in_range and float(self.numpy.type(value)) == value)


F16, F32, BF16, I32, I8, U8, BOOL, U16, U32, I16, I64, U64 = DType

DTYPE_NAMES = {str(dtype): dtype for dtype in (F16, F32, BF16, I64, I32, I8, U8, BOOL)} | {
    "fp16": F16,
    "half": F16,
    "fp32": F32,
    "bf16": BF16,
}


def parse_dtype(name: object) -> DType:
    if dtype := DTYPE_NAMES.get(str(name).lower()):
        return dtype
    raise InputError(f"unknown dtype {name!r}; {unsupported(name, DTYPE_NAMES)}")
