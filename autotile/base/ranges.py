"""Sizes that are known only at run time, and the extents and strides that follow from them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Self, TypeAlias

from autotile.base.integers import Int, Var


@dataclass(frozen=True, slots=True, eq=False)
class Bounded(Var):
    """A variable that stays between two numbers."""

    least: int
    most: int


@dataclass(frozen=True, slots=True)
class Range(Bounded):
    """A kernel's scalar argument."""

    @property
    def sizes(self) -> list[int]:
        """Its ends and the powers of two between them: the sizes at which a kernel is judged."""
        powers = (1 << n for n in range(self.least.bit_length(), self.most.bit_length()))
        return sorted({self.least, *powers, self.most})

    @property
    def extent(self) -> int:
        return _polynomial([((self,), 1)])


Ranges: TypeAlias = tuple[Range, ...]
"""One for each size of a workload, or for the part of each that one piece serves."""

Point: TypeAlias = Mapping[str, int]
"""A value for each size, by its name."""

_Term: TypeAlias = tuple[Ranges, int]
"""A product of sizes, and its coefficient."""


def holds(ranges: Ranges, point: Point) -> bool:
    return all(size.least <= point[size.name] <= size.most for size in ranges)


def points_of(ranges: Ranges, values: Iterable[Iterable[int]] | None = None) -> list[Point]:
    """Every combination of each size's `values`: by default, those at which a kernel is judged."""
    names, values = [size.name for size in ranges], values or [size.sizes for size in ranges]
    return [dict(zip(names, point, strict=True)) for point in product(*values)]


def corners_of(ranges: Ranges) -> list[Point]:
    """From the least sizes to the largest."""
    return points_of(ranges, [sorted({size.least, size.most}) for size in ranges])


def spelt(point: Point) -> str:
    return " and ".join(f"{name} = {value}" for name, value in point.items())


class Varying(int):
    """A polynomial in the sizes, which passes for its value at the largest ones.

    Whatever bounds, sorts or reserves room can therefore ignore the difference. Sums, products and
    exact quotients stay polynomials, so an address still knows its run-time value when it reaches
    the emitter. Only the same polynomial equals it: no pass can rely on a coincidence at one size.
    """

    terms: tuple[_Term, ...]

    def __new__(cls, terms: tuple[_Term, ...]) -> Self:
        # An axis of one element would be dropped.
        value = sum(c * math.prod(max(size.most, 2) for size in sizes) for sizes, c in terms)
        self = super().__new__(cls, value)
        self.terms = terms
        return self

    def __getnewargs__(self) -> Any:
        return (self.terms,)

    @property
    def ranges(self) -> Ranges:
        return tuple(dict.fromkeys(size for sizes, _ in self.terms for size in sizes))

    @property
    def step(self) -> int:
        """What divides it at every size."""
        return math.gcd(*(c for _, c in self.terms))

    @property
    def expression(self) -> Int:
        total: Int = 0
        for sizes, c in sorted(self.terms, key=lambda term: (not term[0], term[1] < 0)):
            value: Any = math.prod(sizes)  # type: ignore[type-var]
            total = total - value * -c if c < 0 and total != 0 else total + value * c
        return total

    def __add__(self, other: int) -> int:
        if not isinstance(other, int):
            return NotImplemented
        return _polynomial([*self.terms, *_terms(other)])

    def __mul__(self, other: int) -> int:
        if not isinstance(other, int):
            return NotImplemented
        return _polynomial((a + b, c * d) for a, c in self.terms for b, d in _terms(other))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: int) -> int:
        return self + -other

    def __rsub__(self, other: int) -> int:
        return -self + other

    def __neg__(self) -> int:
        return self * -1

    def __abs__(self) -> int:
        return -self if self < 0 else self

    def __floordiv__(self, other: int) -> int:
        if type(other) is int and not self.step % other:
            return _polynomial((sizes, c // other) for sizes, c in self.terms)
        return int(self) // other

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Varying) and self.terms == other.terms

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.terms)

    def __repr__(self) -> str:
        return str(self.expression)


def expression_of(extent: int) -> Int:
    return extent.expression if isinstance(extent, Varying) else extent


def at_sizes(extent: int, point: Point) -> int:
    return sum(c * math.prod(point[size.name] for size in sizes) for sizes, c in _terms(extent))


def limits_of(extent: int) -> tuple[int, int]:
    """What it is never below and never above."""
    ends = [
        sorted((c * math.prod(s.least for s in sizes), c * math.prod(s.most for s in sizes)))
        for sizes, c in _terms(extent)
    ]
    return sum(low for low, _ in ends), sum(high for _, high in ends)


def _terms(number: int) -> tuple[_Term, ...]:
    return number.terms if isinstance(number, Varying) else (((), int(number)),)


def _polynomial(terms: Iterable[_Term]) -> int:
    sums = Counter[Ranges]()
    for sizes, c in terms:
        sums[tuple(sorted(sizes, key=str))] += c
    kept = [(sizes, c) for sizes, c in sums.items() if c]
    if not any(sizes for sizes, _ in kept):
        return sums[()]
    return Varying(tuple(sorted(kept, key=lambda term: [size.name for size in term[0]])))
