"""A size that is known only at run time, and the extents and strides that follow from it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

from autotile.base.aliases import Numeric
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
        return Varying(self, (0, 1))


class Varying(int):
    """A polynomial in a range's size, which passes for its value at the largest size.

    Whatever bounds, sorts or reserves room can therefore ignore the difference. Sums, products and
    exact quotients stay polynomials, so an address still knows its run-time value when it reaches
    the emitter. Only the same polynomial equals it: no pass can rely on a coincidence at one size.
    """

    range: Range
    coefficients: tuple[int, ...]

    def __new__(cls, size: Range, coefficients: tuple[int, ...]) -> Self:
        # An axis of one element would be dropped.
        self = super().__new__(cls, _evaluated(coefficients, max(size.most, 2)))
        self.range, self.coefficients = size, coefficients
        return self

    def __getnewargs__(self) -> Any:
        return self.range, self.coefficients

    @property
    def expression(self) -> Int:
        return _evaluated(self.coefficients, self.range)  # type: ignore[no-any-return]

    def _of(self, coefficients: list[int]) -> int:
        while len(coefficients) > 1 and not coefficients[-1]:
            coefficients.pop()
        return Varying(self.range, tuple(coefficients)) if coefficients[1:] else coefficients[0]

    def __add__(self, other: int) -> int:
        if not isinstance(other, int):
            return NotImplemented
        pairs = zip_longest(self.coefficients, _coefficients(other), fillvalue=0)
        return self._of([mine + theirs for mine, theirs in pairs])

    def __mul__(self, other: int) -> int:
        if not isinstance(other, int):
            return NotImplemented
        product = [0] * (len(self.coefficients) + len(_coefficients(other)))
        for i, mine in enumerate(self.coefficients):
            for j, theirs in enumerate(_coefficients(other)):
                product[i + j] += mine * theirs
        return self._of(product)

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
        if type(other) is int and not any(c % other for c in self.coefficients):
            return self._of([c // other for c in self.coefficients])
        return int(self) // other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Varying) and self.__getnewargs__() == other.__getnewargs__()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.__getnewargs__())

    def __repr__(self) -> str:
        return str(self.expression)


def expression_of(extent: int) -> Int:
    return extent.expression if isinstance(extent, Varying) else extent


def at_size(extent: int, size: int) -> int:
    return int(_evaluated(_coefficients(extent), size))


def _coefficients(number: int) -> tuple[int, ...]:
    return number.coefficients if isinstance(number, Varying) else (int(number),)


def _evaluated(coefficients: tuple[int, ...], size: Int) -> Numeric:
    total: Int = 0
    for coefficient in reversed(coefficients):
        total = total * size + coefficient
    return total
