"""The C types of kernels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from autotile.base.dtypes import BF16, BOOL, F16, F32, U8, DType
from autotile.machine.cce.expressions import C_TYPES
from autotile.machine.cce.names import ENUMERATIONS


class Integer(NamedTuple):
    bits: int
    is_signed: bool

    @property
    def least(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @property
    def most(self) -> int:
        return self.least + (1 << self.bits) - 1


class Floating(NamedTuple):
    dtype: DType | None
    """None for `double`."""


class PointerTo(NamedTuple):
    memory: str | None
    element: str


@dataclass(frozen=True)
class Aggregate:
    """An array or a struct."""

    members: Mapping[str, "CType"]
    """By what selects each of them: `[0]`, or `.size`."""

    @cached_property
    def count(self) -> int:
        """Of scalars, at any depth."""
        return sum(one.count if isinstance(one, Aggregate) else 1 for one in self.members.values())


CType: TypeAlias = Integer | Floating | PointerTo | Aggregate

TRUTH, INT64, UINT64 = Integer(1, False), Integer(64, True), Integer(64, False)

NAMED_TYPES: Mapping[str, CType] = {
    **{f"int{bits}_t": Integer(bits, True) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}_t": Integer(bits, False) for bits in (8, 16, 32, 64)},
    "size_t": UINT64,
    "bool": TRUTH,
    **dict.fromkeys(("event_t", *ENUMERATIONS), INT64),
    "half": Floating(F16),
    "bfloat16_t": Floating(BF16),
}
"""Those that are no keywords of C."""

SCALAR_TYPES = {**NAMED_TYPES, "float": Floating(F32), "double": Floating(None)}

ELEMENT_TYPES = {name: dtype for dtype, name in C_TYPES.items() if dtype is not BOOL} | {
    "bool": BOOL,
    "void": U8,
}

_INTEGER_WORDS = {"char": 8, "short": 16, "long": 64, "int": 32, "signed": 32, "unsigned": 32}


def canonical(words: list[str]) -> str:
    """`unsigned short` is `uint16_t`."""
    if not all(word in _INTEGER_WORDS for word in words):
        return " ".join(words)
    bits = next(bits for word, bits in _INTEGER_WORDS.items() if word in words)
    return f"{'u' if 'unsigned' in words else ''}int{bits}_t"
