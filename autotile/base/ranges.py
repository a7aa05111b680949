"""Sizes that are known only at run time: names in integer expressions, with a least and a most."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from numbers import Integral
from typing import Any, TypeAlias

from autotile.base.aliases import Numeric
from autotile.base.integers import Int, Op, Symbolic, Var, evaluate, leaves

JUDGED_OF_EACH = 5
"""The values of each of two sizes at which a kernel is judged."""

_Term: TypeAlias = "tuple[tuple[Varying, ...], int]"
"""A product of sizes, and of quotients and remainders of them, with its coefficient."""


class Varying(Symbolic):
    """An expression in the run-time sizes alone, such as an extent or a stride.

    Sums and products are kept in a normal form, so `==` tells whether two agree at every size.
    `int()` gives the value at the largest sizes, for whatever reserves room or ranks tilings, and
    `<` compares those values; a test for run time is built by `less`.
    """

    __slots__ = ()

    @property
    def terms(self) -> tuple[_Term, ...]:
        return (((self,), 1),)

    @property
    def ranges(self) -> Ranges:
        return tuple(dict.fromkeys(leaf for leaf in leaves(self) if isinstance(leaf, Range)))

    @property
    def step(self) -> int:
        """What divides it at every size."""
        return math.gcd(*(c for _, c in self.terms))

    def __add__(self, other: Numeric) -> Numeric:
        if isinstance(other, Varying | Integral):
            return _normal([*self.terms, *_terms(other)])
        return super().__add__(other) if isinstance(other, Symbolic) else NotImplemented

    def __mul__(self, other: Numeric) -> Numeric:
        if isinstance(other, Varying | Integral):
            return _normal((a + b, c * d) for a, c in self.terms for b, d in _terms(other))
        return super().__mul__(other) if isinstance(other, Symbolic) else NotImplemented

    def __radd__(self, other: Numeric) -> Numeric:
        return self + other if isinstance(other, Integral) else NotImplemented

    def __rmul__(self, other: Numeric) -> Numeric:
        return self * other if isinstance(other, Integral) else NotImplemented

    def __sub__(self, other: Numeric) -> Numeric:
        if isinstance(other, Varying | Integral):
            return self + -other
        return super().__sub__(other) if isinstance(other, Symbolic) else NotImplemented

    def __rsub__(self, other: Numeric) -> Numeric:
        return -self + other if isinstance(other, Integral) else NotImplemented

    def __floordiv__(self, other: Numeric) -> Numeric:
        if isinstance(other, Varying) and other * (times := int(self) // (int(other) or 1)) == self:
            return times
        if not isinstance(other, int):
            return super().__floordiv__(other)
        if self.step % other:
            return Derived("//", self, other)
        return _normal((factors, c // other) for factors, c in self.terms)

    def __mod__(self, other: Numeric) -> Numeric:
        if not isinstance(other, int):
            return 0 if isinstance(self // other, int) else super().__mod__(other)
        return Derived("%", self, other) if self.step % other else 0

    def __abs__(self) -> Numeric:
        return -self if self < 0 else self

    def __index__(self) -> int:
        # A size counts as at least 2, since an axis of one element would be dropped.
        return int(evaluate(self, {size: max(size.most, 2) for size in self.ranges}))

    def __lt__(self, other: Numeric) -> Any:
        return int(self) < other

    def __le__(self, other: Numeric) -> Any:
        return int(self) <= other

    def __gt__(self, other: Numeric) -> Any:
        return int(self) > other

    def __ge__(self, other: Numeric) -> Any:
        return int(self) >= other

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Bounded(Var):
    """A variable that stays between two numbers."""

    least: int
    most: int


@dataclass(frozen=True, slots=True, repr=False)
class Range(Varying, Bounded):
    """A kernel's scalar argument."""

    @property
    def sizes(self) -> list[int]:
        """Its ends and the powers of two between them."""
        powers = (1 << n for n in range(self.least.bit_length(), self.most.bit_length()))
        return sorted({self.least, *powers, self.most})

    def along(self, shape: Iterable[Int]) -> list[bool]:
        """For each axis, whether this is its extent."""
        return [extent == self for extent in shape]

    def is_in(self, shape: Iterable[Int]) -> bool:
        return any(self.along(shape))


@dataclass(frozen=True, slots=True, repr=False)
class Derived(Varying, Op):
    """A sum of terms, or else a quotient or a remainder."""

    summed: tuple[_Term, ...] = field(default=(), compare=False)

    @property
    def terms(self) -> tuple[_Term, ...]:
        return self.summed or (((self,), 1),)


Ranges: TypeAlias = tuple[Range, ...]
"""One for each size of a workload, or for the part of each that one piece serves."""

Point: TypeAlias = Mapping[str, int]
"""A value for each size, by its name."""


def holds(ranges: Ranges, point: Point) -> bool:
    return all(size.least <= point[size.name] <= size.most for size in ranges)


def spread(sizes: Sequence[int], count: int) -> list[int]:
    """At most `count` of them, evenly, from the top."""
    count = min(count, len(sizes))
    return [sizes[-1 - round(n * (len(sizes) - 1) / max(count - 1, 1))] for n in range(count)]


def judged_sizes(ranges: Ranges) -> list[list[int]]:
    """Along each size, those over which a kernel's time is a mean."""
    if len(ranges) == 1:
        return [ranges[0].sizes]
    return [sorted(spread(size.sizes, JUDGED_OF_EACH)) for size in ranges]


def points_of(ranges: Ranges, values: Iterable[Iterable[int]] | None = None) -> list[Point]:
    """Every combination of each size's `values`: by default, those at which a kernel is judged."""
    names, values = [size.name for size in ranges], values or judged_sizes(ranges)
    return [dict(zip(names, point, strict=True)) for point in product(*values)]


def corners_of(ranges: Ranges) -> list[Point]:
    """From the least sizes to the largest."""
    return points_of(ranges, [sorted({size.least, size.most}) for size in ranges])


def largest_point(ranges: Iterable[Range]) -> dict[str, int]:
    return {size.name: size.most for size in ranges}


def spelt(point: Point) -> str:
    return " and ".join(f"{name} = {value}" for name, value in point.items())


def at_sizes(extent: Int, point: Point) -> int:
    sizes = extent.ranges if isinstance(extent, Varying) else ()
    return int(evaluate(extent, {size: point[size.name] for size in sizes}))


def limits_of(extent: Int) -> tuple[int, int]:
    """What it is never below and never above."""
    match extent:
        case Range():
            return extent.least, extent.most
        case Op("%", _, int(divisor)):
            return 0, divisor - 1
        case Op(op, left, right):
            pairs = product(limits_of(left), limits_of(right))
            ends = [evaluate(Op(op, *pair), {}) for pair in pairs]
            return min(ends), max(ends)
    assert not isinstance(extent, Symbolic)
    return extent, extent


def _terms(number: Numeric) -> tuple[_Term, ...]:
    return number.terms if isinstance(number, Varying) else (((), int(number)),)


def _normal(terms: Iterable[_Term]) -> Numeric:
    """What is added comes first, then what is subtracted, and then the constant."""
    sums = Counter[tuple[Varying, ...]]()
    for factors, c in terms:
        sums[tuple(sorted(factors, key=str))] += c
    constant = sums.pop((), 0)
    kept = sorted((term for term in sums.items() if term[1]), key=lambda t: (t[1] < 0, str(t[0])))
    if not kept:
        return constant
    total: Int = 0
    for factors, c in kept:
        value = reduce(lambda left, right: Op("*", left, right), list[Int](factors))
        value = value if abs(c) == 1 else Op("*", value, abs(c))
        if total == 0 and (c > 0 or constant > 0):
            total = value if c > 0 else Op("-", constant, value)
        else:
            total = Op("+" if c > 0 else "-", total, value)
    if constant and (kept[0][1] > 0 or constant < 0):
        total = Op("+", total, constant)
    if isinstance(total, Varying):
        return total
    assert isinstance(total, Op)
    return Derived(total.op, total.left, total.right, (*kept, *[((), constant)] * bool(constant)))
