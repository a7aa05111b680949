"""Operands of 64 bits that pack several fields."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from autotile.base.integers import Int, Symbolic
from autotile.errors import ExecutionError
from autotile.machine.isa.program import Pointer

WORD_BITS = 64


class Bits(NamedTuple):
    """Bits `high` down to `low`. A field that may be negative is in two's complement."""

    high: int
    low: int
    least: int = 0
    most: int | None = None
    """Where the hardware takes less than the bits hold."""

    @property
    def width(self) -> int:
        return self.high - self.low + 1

    @property
    def modulus(self) -> int:
        return 1 << self.width


class Word:
    """A layout of fields. Bits that belong to none must be 0."""

    def __init__(self, **fields: Bits) -> None:
        self.fields = fields

    def limit(self, field: str) -> int:
        """The largest value that a field takes."""
        bits = self.fields[field]
        return bits.modulus - 1 if bits.most is None else bits.most

    def pack(self, **values: Int) -> Int:
        """A number if every field is one. Fields that are left out are 0."""
        varying = {field: value for field, value in values.items() if isinstance(value, Symbolic)}
        constant = sum(
            self.placed(field, value) for field, value in values.items() if isinstance(value, int)
        )
        return Packed(self, constant, varying) if varying else constant

    def placed(self, field: str, value: int) -> int:
        """The word that holds `value` in this field, and nothing else."""
        bits = self.fields[field]
        return self._checked(field, value) % bits.modulus << bits.low

    def unpack(self, word: int) -> dict[str, int]:
        values, rest = {}, word
        for field, bits in self.fields.items():
            value = self.raw(field, word)
            rest -= value << bits.low
            is_negative = bits.least < 0 and 2 * value >= bits.modulus
            values[field] = self._checked(field, value - is_negative * bits.modulus)
        if rest:
            raise ExecutionError(f"{word:#018x} has bits set outside {', '.join(self.fields)}")
        return values

    def raw(self, field: str, word: int) -> int:
        bits = self.fields[field]
        return (word >> bits.low) % bits.modulus

    def _checked(self, field: str, value: int) -> int:
        least, most = self.fields[field].least, self.limit(field)
        if not least <= value <= most:
            raise ExecutionError(
                f"field overflow: {field} is {value:,}, outside {least:,} to {most:,}"
            )
        return value


class AddressWord(Word):
    """Addresses in UB, counted in `unit` bytes. C passes an array of pointers, and packs it."""

    def __init__(self, unit: int, **fields: Bits) -> None:
        super().__init__(**fields)
        self.unit = unit

    def of_pointers(self, pointers: Iterable[Pointer]) -> Int:
        starts = (one.buffer.address + one.offset * one.dtype.size for one in pointers)
        pairs = zip(self.fields, starts, strict=False)
        return self.pack(**{field: start // self.unit for field, start in pairs})

    def addresses(self, word: Int) -> list[Int]:
        """In bytes."""
        if isinstance(word, Packed):
            fields = self.unpack(word.constant) | dict(word.varying)
        else:
            fields = {n: word // 2**bits.low % bits.modulus for n, bits in self.fields.items()}
        return [value * self.unit for value in fields.values()]


@dataclass(frozen=True, slots=True, eq=False)
class Packed(Symbolic):
    """A word with fields that are not known yet. It is an operand, never part of an expression."""

    layout: Word
    constant: int
    varying: Mapping[str, Int]

    def as_sum(self) -> Int:
        """The same value in plain arithmetic, which cannot notice a field that overflows."""
        total: Int = self.constant
        for field, value in self.varying.items():
            bits = self.layout.fields[field]
            total += (value % bits.modulus if bits.least < 0 else value) * (1 << bits.low)
        return total
