"""C's operators and casts, on values of which some are known only at run time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import add, mul, sub
from typing import TypeAlias

import numpy as np

from autotile.base.dtypes import DType
from autotile.base.integers import OPERATORS, Int, Op, Symbolic, equal, less, maximum, unequal
from autotile.errors import InputError
from autotile.machine.cce.types import ELEMENT_TYPES, TRUTH, CType, Floating, Integer, PointerTo
from autotile.machine.isa.arithmetic import Function
from autotile.machine.isa.folding import multiple_of
from autotile.machine.isa.intervals import Interval, bounds
from autotile.machine.isa.program import GM, Buffer, Pointer
from autotile.machine.targets import Target


@dataclass(frozen=True)
class Real:
    """A floating-point number. One that is not known yet is only rounded where it is used."""

    value: float | Symbolic
    dtype: DType | None
    awaits_rounding: bool = False


@dataclass(frozen=True)
class Address:
    """A pointer, cast to an integer."""

    pointer: Pointer


@dataclass(frozen=True)
class Stray:
    """A pointer with no address space."""


Value: TypeAlias = "Int | Real | Pointer | Address | Stray | str | tuple[Value, ...]"
"""A `str` is a pipe or a VA register, and a tuple an array or a struct."""

_ON_REALS: Mapping[str, Function] = {"+": add, "-": sub, "*": mul, "/": np.divide}


class CArithmetic:
    """Integers are unbounded between one cast, or variable, and the next."""

    def __init__(self, target: Target, divides_naturals: bool) -> None:
        self.target, self._divides_naturals = target, divides_naturals
        self.facts: dict[Symbolic, Interval] = {}

    def binary(self, op: str, left: Value, right: Value) -> Value:
        match left, right:
            case int() | Symbolic(), int() | Symbolic():
                return self._on_integers(op, left, right)
            case Pointer(), int() | Symbolic() if op in "+-":
                return left + (right if op == "+" else -right)
            case int() | Symbolic(), Pointer() if op == "+":
                return right + left
            case Address(pointer), int() | Symbolic() if op in "+-":
                moved = _divided(right if op == "+" else -right, pointer.dtype)
                return Address(pointer + moved)
            case Real() | int() | Symbolic(), Real() | int() | Symbolic():
                return _on_reals(op, left, right)
        raise InputError(f"cannot apply {op} to these operands")

    def _on_integers(self, op: str, left: Int, right: Int) -> Int:
        if op in ("+", "-", "*"):
            return integer(OPERATORS[op](left, right))
        if op in ("/", "%"):
            return self._divide("//" if op == "/" else op, left, right)
        if op in ("<<", ">>") and isinstance(right, int) and not 0 <= right < 64:
            raise InputError(f"it shifts by {right} bits")
        # The timer sees the periods and slopes of arithmetic, but not those of bit operators.
        if op == "<<" and isinstance(right, int):
            return left * (1 << right)
        if op in (">>", "&") and isinstance(right, int) and bounds(left, self.facts).least >= 0:
            if op == ">>":
                return left // (1 << right)
            if right >= 0 and not right & right + 1:
                return left % (right + 1)
        return _compare(op, left, right)

    def _divide(self, op: str, left: Int, right: Int) -> Int:
        """Toward zero."""
        if isinstance(right, int) and right <= 0:
            raise InputError(f"it divides by {right}")
        if self._divides_naturals or bounds(left, self.facts).least >= 0:
            return integer(OPERATORS[op](left, right))
        above, below = (OPERATORS[op](maximum(side, 0), right) for side in (left, -left))
        return integer(above - below)

    def choose(self, condition: Int, first: Value, second: Value) -> Value:
        """`condition ? first : second`."""
        match condition, first, second:
            case int(), _, _:
                return first if condition else second
            case Op("<", left, right), _, _ if (first, second) in ((left, right), (right, left)):
                return Op("min" if first == left else "max", left, right)
            case _, int() | Symbolic(), int() | Symbolic():
                return integer(unequal(condition, 0) * first + equal(condition, 0) * second)
            case _, Pointer(), Pointer() if _are_alike(first, second):
                base = min(first.buffer, second.buffer, key=lambda buffer: buffer.address)
                one, other = (
                    side.offset + _divided(side.buffer.address - base.address, side.dtype)
                    for side in (first, second)
                )
                return Pointer(base, first.dtype, integer(self.choose(condition, one, other)))
        raise InputError("it can choose only between integers, or between pointers of one type")

    def cast(self, value: Value, to: CType) -> Value:
        match to, value:
            case PointerTo(), _:
                return self._to_pointer(value.pointer if isinstance(value, Address) else value, to)
            case Integer(), int() | Symbolic():
                return self._wrapped(value, to)
            case Integer(), Real(float(number)) if math.isfinite(number):
                return self._wrapped(bool(number) if to == TRUTH else int(number), to)
            case Integer(bits=64), Pointer() | Address():
                return Address(value) if isinstance(value, Pointer) else value
            case Floating(dtype), int(number) | Real(float(number)):
                return rounded(number, dtype)
            case Floating(dtype), Symbolic():
                return Real(value, dtype, awaits_rounding=True)
            case Floating(dtype), Real(number, held, awaits_rounding):
                if dtype is held or not dtype or (held and dtype.size > held.size):
                    return value
                if not awaits_rounding:
                    return Real(number, dtype, awaits_rounding=True)
        raise InputError("cannot convert this value to that type")

    def _wrapped(self, value: Int, to: Integer) -> Int:
        least, most = bounds(value, self.facts)
        if to.least <= least and most <= to.most:
            return value + 0
        if to == TRUTH:
            return integer(unequal(value, 0))
        if to.is_signed and to.bits >= 32 and isinstance(value, Symbolic):
            return value  # C leaves signed overflow undefined
        return integer(OPERATORS["&"](value - to.least, to.most - to.least) + to.least)

    def _to_pointer(self, value: Value, to: PointerTo) -> Pointer | Stray:
        if to.memory is None and not isinstance(value, Pointer):
            return Stray()
        dtype = element_type(to)
        if isinstance(value, Pointer):
            if to.memory not in (None, value.buffer.memory):
                raise InputError(
                    f"{value.buffer.name} is in {value.buffer.memory}, not {to.memory}"
                )
            if dtype.size == value.dtype.size:
                return replace(value, dtype=dtype)
            return Pointer(value.buffer, dtype, _divided(value.offset * value.dtype.size, dtype))
        if to.memory == GM:
            raise InputError(f"a pointer into {GM} must come from an argument")
        if to.memory is None or to.memory not in self.target.memories:
            raise InputError(f"{self.target} has no {to.memory}")
        address = integer(value)
        start = address if isinstance(address, int) else 0
        size = max(self.target.memories[to.memory] - start, 0)
        buffer = Buffer(to.memory, to.memory, dtype, size, start)
        return Pointer(buffer, dtype, _divided(address - start, dtype))


def integer(value: Value) -> Int:
    if not isinstance(value, int | Symbolic):
        raise InputError("expected an integer")
    return value


def rounded(number: float, dtype: DType | None) -> Real:
    with np.errstate(over="ignore"):
        return Real(float(dtype.numpy.type(number) if dtype else number), dtype)


def element_type(pointer: PointerTo) -> DType:
    if pointer.element not in ELEMENT_TYPES:
        modelled = ", ".join(ELEMENT_TYPES)
        raise InputError(f"pointers to {pointer.element} are not modelled, only to {modelled}")
    return ELEMENT_TYPES[pointer.element]


def _compare(op: str, left: Int, right: Int) -> Int:
    """And the other operators that `OPERATORS` has."""
    if op in (">", ">="):
        op, left, right = op.replace(">", "<"), right, left
    return integer(less(left, right + 1) if op == "<=" else OPERATORS[op](left, right))


def _on_reals(op: str, *operands: Real | Int) -> Real:
    numbers = [one.value if isinstance(one, Real) else one for one in operands]
    if op not in _ON_REALS or any(isinstance(number, Symbolic) for number in numbers):
        raise InputError(f"the scalar unit's {op} on floating-point values is not modelled")
    dtypes = [one.dtype for one in operands if isinstance(one, Real)]
    dtype = max(dtypes, key=lambda dtype: dtype.size if dtype else 8)
    with np.errstate(all="ignore"):
        return rounded(_ON_REALS[op](*numbers), dtype)


def _are_alike(first: Pointer, second: Pointer) -> bool:
    is_on_one_chip = first.buffer.memory == second.buffer.memory != GM
    return first.dtype is second.dtype and (is_on_one_chip or first.buffer is second.buffer)


def _divided(offset: Int, dtype: DType) -> Int:
    """From bytes to elements."""
    if multiple_of(offset) % dtype.size:
        raise InputError(f"the offset may not be a whole number of {dtype} elements")
    return offset // dtype.size
