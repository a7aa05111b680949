"""Integer expressions: buffer sizes in the knobs, and operands in loop variables.

One expression evaluates to a number at a point, to an array over a search space, or to another
expression when some of its variables stand for expressions. Constants fold as it is built.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from autotile.base.aliases import Numeric


class Symbolic:
    """An integer that is not known yet. `==` is Python's; comparisons are built by `less` etc."""

    __slots__ = ()

    def __add__(self, other: Int) -> Int:
        if other == 0:
            return self
        if isinstance(self, Op) and self.op == "+" and isinstance(self.right, int):
            if isinstance(other, int):
                return self.left + (self.right + other)
            return self.left + other + self.right
        return Op("+", self, other)

    __radd__ = __add__

    def __sub__(self, other: Int) -> Int:
        return self + -other if isinstance(other, int) else Op("-", self, other)

    def __rsub__(self, other: Int) -> Int:
        return Op("-", other, self)

    def __neg__(self) -> Int:
        return self * -1

    def __mul__(self, other: Int) -> Int:
        if other in (0, 1):
            return self if other else 0
        if isinstance(self, Op) and self.op == "*" and isinstance(self.right, int):
            return self.left * (self.right * other)
        return Op("*", self, other)

    __rmul__ = __mul__

    def __floordiv__(self, other: Int) -> Int:
        return self if other == 1 else Op("//", self, other)

    def __rfloordiv__(self, other: Int) -> Int:
        return Op("//", other, self)

    def __mod__(self, other: Int) -> Int:
        return 0 if other == 1 else Op("%", self, other)

    def __rmod__(self, other: Int) -> Int:
        return Op("%", other, self)


@dataclass(frozen=True, slots=True, eq=False)
class Var(Symbolic):
    """Two variables with one name are still two variables."""

    name: str

    def __str__(self) -> str:
        return self.name


Int: TypeAlias = int | Symbolic
Bindings: TypeAlias = Mapping[Var, Numeric]


@dataclass(frozen=True, slots=True)
class Op(Symbolic):
    """A binary operation on integers. `op` is a key of `OPERATORS`. Emitted programs divide
    non-negative numbers only, so that Python's rounding and C's agree."""

    op: str
    left: Int
    right: Int

    def __str__(self) -> str:
        if self.op in ("min", "max"):
            return f"{self.op}({self.left}, {self.right})"
        return f"({self.left} {self.op} {self.right})"


@dataclass(frozen=True, slots=True, eq=False)
class LoadedValue(Symbolic):
    """A value read from memory, known for each value of some indices. Elsewhere it is 0."""

    table: Mapping[tuple[int, ...], int]
    indices: tuple[Var, ...]

    def at(self, *place: Numeric) -> Numeric:
        """For numbers or arrays. With an index that is still a variable, it stays as it is."""
        if any(isinstance(index, Symbolic) for index in place):
            return self
        if any(isinstance(index, np.ndarray) for index in place):
            keys = zip(*(axis.tolist() for axis in np.broadcast_arrays(*place)), strict=True)
            return np.fromiter((self.table.get(key, 0) for key in keys), np.int64)
        return self.table.get(place, 0)


def _lifted(op: str, on_numbers: Callable[..., Any], on_arrays: np.ufunc) -> Callable[..., Any]:
    def apply(left: Numeric, right: Numeric) -> Numeric:
        if type(left) is int is type(right):
            return on_numbers(left, right) + 0
        if isinstance(left, Symbolic) or isinstance(right, Symbolic):
            return Op(op, left, right)
        if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
            return on_arrays(left, right) + 0  # truth values count as numbers
        return on_numbers(left, right) + 0

    return apply


minimum = _lifted("min", min, np.minimum)
maximum = _lifted("max", max, np.maximum)
less = _lifted("<", operator.lt, np.less)
equal = _lifted("==", operator.eq, np.equal)
unequal = _lifted("!=", operator.ne, np.not_equal)
both = _lifted("&&", lambda left, right: bool(left and right), np.logical_and)
either = _lifted("||", lambda left, right: bool(left or right), np.logical_or)

_BITWISE = {
    "&": _lifted("&", operator.and_, np.bitwise_and),
    "|": _lifted("|", operator.or_, np.bitwise_or),
    "^": _lifted("^", operator.xor, np.bitwise_xor),
    "<<": _lifted("<<", lambda value, bits: value << bits % 64, np.left_shift),
    ">>": _lifted(">>", lambda value, bits: value >> bits % 64, np.right_shift),
}
"""Only kernels that are read from C have these."""

OPERATORS: Mapping[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "min": minimum,
    "max": maximum,
    "<": less,
    "==": equal,
    "!=": unequal,
    "&&": both,
    "||": either,
    **_BITWISE,
}


def divisors(n: int) -> list[int]:
    small = [d for d in range(1, math.isqrt(n) + 1) if n % d == 0]
    return sorted({*small, *(n // d for d in small)})


def ceil_div(dividend: Numeric, divisor: Numeric) -> Numeric:
    return (dividend + (divisor - 1)) // divisor


def round_up(value: Numeric, multiple: Numeric) -> Numeric:
    return ceil_div(value, multiple) * multiple


def largest(*values: Int) -> Int:
    return reduce(maximum, dict.fromkeys(values))


def evaluate(value: Int, bindings: Bindings) -> Numeric:
    """Put numbers, arrays or expressions in place of the bound variables; the rest stay."""
    if isinstance(value, Op):
        left, right = evaluate(value.left, bindings), evaluate(value.right, bindings)
        try:
            return OPERATORS[value.op](left, right)
        except OverflowError:  # arrays wrap at 64 bits, so the constant beside one does too
            sides = ((x + 2**63) % 2**64 - 2**63 if type(x) is int else x for x in (left, right))
            return OPERATORS[value.op](*sides)
    if isinstance(value, Var):
        return bindings.get(value, value)
    if isinstance(value, LoadedValue):
        return value.at(*[bindings.get(index, index) for index in value.indices])
    return value


def leaves(value: Int) -> Iterator[Symbolic]:
    """The variables of an expression, and whatever else in it is neither number nor operator."""
    if isinstance(value, Op):
        yield from leaves(value.left)
        yield from leaves(value.right)
    elif isinstance(value, LoadedValue):
        yield from (value, *value.indices)
    elif isinstance(value, Symbolic):
        yield value
