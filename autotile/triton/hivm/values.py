"""What an SSA value of HIVM stands for, and the types that it may have."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from autotile.base.dtypes import BF16, BOOL, F16, F32, I8, I16, I32, I64, DType
from autotile.base.integers import Var
from autotile.errors import InputError
from autotile.machine.isa.program import GM, L0A, L0B, L0C, L1, UB, Buffer, Literal
from autotile.triton.hivm.linear import Linear

_DTYPES = {"f16": F16, "bf16": BF16, "f32": F32, "i1": BOOL, "i8": I8, "i16": I16, "i32": I32}
_DTYPES |= {"i64": I64, "index": I64}
_MEMORIES = {"gm": GM, "ub": UB, "cbuf": L1, "ca": L0A, "cb": L0B, "cc": L0C}
_MEMREF = re.compile(r"memref<((?:[\d?]+x)*)(\w+)(?:, strided<\[(.*?)\])?.*address_space<(\w+)>")


class Float(NamedTuple):
    operand: Literal | Var
    dtype: DType


@dataclass(frozen=True)
class MemrefValue:
    """A memref. `base` counts bytes from the start of `buffer`, and all else counts elements."""

    buffer: Buffer
    dtype: DType
    base: Linear
    offset: Linear
    sizes: tuple[Linear, ...]
    strides: tuple[Linear, ...]
    allocated: int | None = None
    """Bytes from `base` on, on the chip."""

    @property
    def room(self) -> Linear | None:
        """Bytes to the end of its allocation, if it may run past that, as a ragged slice does."""
        if self.allocated is None or self.dtype is BOOL:
            return None
        room = Linear(self.allocated) - self.offset * self.dtype.size
        steps = ((size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=True))
        reach = sum(steps, Linear(1)) * self.dtype.size
        return room if (room - reach).bounds.least < 0 else None

    @property
    def parts(self) -> tuple[Linear, ...]:
        return self.base, self.offset, *self.sizes, *self.strides

    def with_parts(self, base: Linear, offset: Linear, *axes: Linear) -> MemrefValue:
        rank = len(self.sizes)
        return replace(self, base=base, offset=offset, sizes=axes[:rank], strides=axes[rank:])


Value: TypeAlias = Linear | Float | MemrefValue


class MemrefType(NamedTuple):
    """A size or a stride is None if only the run tells it."""

    sizes: tuple[int | None, ...]
    dtype: DType
    strides: tuple[int | None, ...] | None
    memory: str


def dtype_of(kind: str) -> DType:
    if not (dtype := _DTYPES.get(kind.lstrip("su"))):
        raise InputError(f"the type {kind} is not modelled")
    return dtype


def bits_of(kind: str) -> int:
    return 1 if kind == "i1" else 8 * dtype_of(kind).size


def is_memref(kind: str) -> bool:
    return kind.startswith("memref<")


@lru_cache(maxsize=4096)
def memref_type(kind: str) -> MemrefType:
    if not (found := _MEMREF.match(kind)) or found[4] not in _MEMORIES:
        raise InputError(f"the type {kind} is not modelled")
    sizes, element, strides, memory = found.groups()
    return MemrefType(
        _numbers(sizes),
        dtype_of(element),
        None if strides is None else _numbers(strides),
        _MEMORIES[memory],
    )


def _numbers(text: str) -> tuple[int | None, ...]:
    return tuple(None if one == "?" else int(one) for one in re.findall(r"\?|-?\d+", text))
