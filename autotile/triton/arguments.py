"""The arguments of a live call, as a workload's `args` spells them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autotile.base.aliases import Document
from autotile.errors import InputError


def spec_of(name: str, value: Any) -> object:
    """Without a tensor's `values`."""
    library, kind = type(value).__module__.partition(".")[0], type(value).__name__
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        dtype = str(value.dtype).removeprefix("torch.")
        spec: Document = {"shape": list(map(int, value.shape)), "dtype": dtype}
        is_array = isinstance(value, np.ndarray)
        strides = [n // value.itemsize for n in value.strides] if is_array else value.stride()
        return spec if is_row_major(value.shape, strides) else spec | {"strides": list(strides)}
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, str) or (library, kind) == ("torch", "device"):
        return str(value)
    if isinstance(value, list | tuple):
        items = [spec_of(name, item) for item in value]
        if not any(isinstance(item, dict) for item in items):
            return items
    if (library, kind) == ("torch", "dtype"):
        return str(value)
    if (library, kind) == ("triton", "dtype"):
        return f"tl.{value.codegen_name()}"
    if (library, kind) == ("triton", "constexpr"):
        return spec_of(name, value.value)
    raise InputError(f"a workload cannot hold its argument {name}, of type {kind}")


def is_row_major(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """The stride of an axis of one element says nothing."""
    step = 1
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent > 1 and stride != step:
            return False
        step *= extent
    return True
