"""Subscripts, kept in a normal form: a sum of multiples of atoms, plus a constant."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from autotile.base.aliases import Numeric
from autotile.base.dtypes import I32
from autotile.base.ranges import Varying, limits_of
from autotile.errors import InputError
from autotile.language.tensors.interning import Interned


@dataclass(frozen=True, eq=False)
class Axis(metaclass=Interned):
    """An index that runs over `range(extent)`."""

    name: str
    extent: Numeric
    """A number, or an expression in the run-time sizes."""

    @property
    def most(self) -> int:
        """The largest extent, by which tiles are chosen."""
        return int(self.extent)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Quotient(metaclass=Interned):
    dividend: Index
    divisor: int

    def __str__(self) -> str:
        return f"(({self.dividend}) // {self.divisor})"


@dataclass(frozen=True, eq=False)
class Remainder(metaclass=Interned):
    dividend: Index
    divisor: int

    def __str__(self) -> str:
        return f"(({self.dividend}) % {self.divisor})"


class Indirect(metaclass=Interned):
    """A subscript that comes from data, and so may be any int32."""

    @property
    def axes(self) -> frozenset[Axis]:
        raise NotImplementedError


Atom = Axis | Quotient | Remainder | Indirect


@dataclass(frozen=True, eq=False)
class Index(metaclass=Interned):
    """Built by `Index.of` and arithmetic. Division rounds down, and takes a positive constant."""

    terms: tuple[tuple[Atom, int], ...]
    constant: int

    @staticmethod
    def of(value: Index | Atom | int) -> Index:
        if isinstance(value, Index):
            return value
        return Index((), value) if isinstance(value, int | Varying) else Index(((value, 1),), 0)

    @staticmethod
    def sum(terms: Iterable[tuple[Atom, int]], constant: int = 0) -> Index:
        factors: dict[Atom, int] = {}
        for atom, factor in terms:
            factors[atom] = factors.get(atom, 0) + factor
        kept = sorted((term for term in factors.items() if term[1]), key=lambda t: str(t[0]))
        return Index(tuple(kept), constant)

    def __add__(self, other: Index | int) -> Index:
        other = Index.of(other)
        return Index.sum(self.terms + other.terms, self.constant + other.constant)

    __radd__ = __add__

    def __mul__(self, scale: int) -> Index:
        return Index.sum(((a, factor * scale) for a, factor in self.terms), self.constant * scale)

    __rmul__ = __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Index | int) -> Index:
        return self + -other

    def __rsub__(self, other: int) -> Index:
        return -self + other

    def __floordiv__(self, divisor: int) -> Index:
        _check_divisor(divisor)
        whole = Index.sum(
            ((atom, factor // divisor) for atom, factor in self.terms if factor % divisor == 0),
            self.constant // divisor,
        )
        rest = self - whole * divisor
        low, high = (bound // divisor for bound in rest.limits)
        return whole + (low if low == high else Index.of(Quotient(rest, divisor)))

    def __mod__(self, divisor: int) -> Index:
        _check_divisor(divisor)
        rest = Index.sum((t for t in self.terms if t[1] % divisor), self.constant % divisor)
        low, high = (bound // divisor for bound in rest.limits)
        return rest - low * divisor if low == high else Index.of(Remainder(rest, divisor))

    @cached_property
    def bounds(self) -> tuple[int, int]:
        """Inclusive limits; exact when the index is affine."""
        ends = [[factor * end for end in _bounds(atom)] for atom, factor in self.terms]
        return self.constant + sum(map(min, ends)), self.constant + sum(map(max, ends))

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The bounds, as numbers that hold whatever the run-time sizes are."""
        return limits_of(self.bounds[0])[0], limits_of(self.bounds[1])[1]

    @cached_property
    def axes(self) -> frozenset[Axis]:
        axes = ({atom} if isinstance(atom, Axis) else atom.axes for atom in self.leaves)
        return frozenset().union(*axes)

    @cached_property
    def leaves(self) -> tuple[Axis | Indirect, ...]:
        return tuple(atom for atom in self.atoms() if isinstance(atom, Axis | Indirect))

    @property
    def is_indirect(self) -> bool:
        return any(isinstance(atom, Indirect) for atom in self.leaves)

    @property
    def is_affine(self) -> bool:
        return all(isinstance(atom, Axis) for atom, _ in self.terms)

    def factor(self, atom: Atom) -> int:
        return dict(self.terms).get(atom, 0)

    def atoms(self) -> Iterator[Atom]:
        """Every atom, those inside quotients and remainders too."""
        for atom, _ in self.terms:
            yield atom
            if isinstance(atom, Quotient | Remainder):
                yield from atom.dividend.atoms()

    def substitute(self, replace: Callable[[Axis | Indirect], Index]) -> Index:
        total = Index.of(self.constant)
        for atom, factor in self.terms:
            match atom:
                case Quotient(dividend, divisor):
                    total += dividend.substitute(replace) // divisor * factor
                case Remainder(dividend, divisor):
                    total += dividend.substitute(replace) % divisor * factor
                case _:
                    total += replace(atom) * factor
        return total

    def __str__(self) -> str:
        parts = [str(atom) if n == 1 else f"{n} * {atom}" for atom, n in self.terms]
        if self.constant or not parts:
            parts.append(str(self.constant))
        return " + ".join(parts).replace("+ -", "- ")


def _check_divisor(divisor: Numeric) -> None:
    if isinstance(divisor, Varying):
        raise InputError(f"ranges: a subscript would be divided by {divisor}, which varies")


def _bounds(atom: Atom) -> tuple[int, int]:
    match atom:
        case Axis():
            return 0, atom.extent - 1
        case Quotient(dividend, divisor):
            return dividend.limits[0] // divisor, dividend.limits[1] // divisor
        case Remainder():
            return 0, atom.divisor - 1
        case Indirect():
            return int(I32.limits[0]), int(I32.limits[1])


def volume(axes: Iterable[Axis]) -> int:
    """How many points `axes` span, at their largest extents."""
    return math.prod(axis.most for axis in axes)
