"""Integers as sums of terms, each with known bounds.

The vendor's compiler works out a loop's trip from its counter, and a tail's length from three
positions. In this form those cancel, which lets the timer see that most trips are alike.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from autotile.base.integers import OPERATORS, Var
from autotile.machine.isa.intervals import Interval, of_operator


@dataclass(frozen=True)
class Atom:
    """A variable, or an operator of `integers` that is not linear."""

    form: Var | tuple[str, Linear, Linear]
    bounds: Interval = field(compare=False)
    depth: int = field(compare=False)
    """How many loops are around the innermost of its variables."""
    size: int = field(default=1, compare=False)
    """The nodes that it has as a tree."""


class Linear:
    def __init__(self, constant: int, terms: Mapping[Atom, int] | None = None) -> None:
        self.constant = constant
        self.terms = {term: factor for term, factor in terms.items() if factor} if terms else {}

    @classmethod
    def of(cls, term: Atom) -> Linear:
        least, most = term.bounds
        return cls(least) if least == most else cls(0, {term: 1})

    @cached_property
    def bounds(self) -> Interval:
        ends = [sorted(factor * end for end in term.bounds) for term, factor in self.terms.items()]
        return Interval(*(self.constant + sum(pair[side] for pair in ends) for side in (0, 1)))

    @property
    def depth(self) -> int:
        return max((term.depth for term in self.terms), default=0)

    @property
    def size(self) -> int:
        return sum(term.size + 2 for term in self.terms)

    def variables(self) -> Iterator[Var]:
        for term in self.terms:
            if isinstance(term.form, Var):
                yield term.form
            else:
                yield from (var for side in term.form[1:] for var in side.variables())

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.constant + other, self.terms)
        terms = dict(self.terms)
        for term, factor in other.terms.items():
            terms[term] = terms.get(term, 0) + factor
        return Linear(self.constant + other.constant, terms)

    def __neg__(self) -> Linear:
        return self * -1

    def __sub__(self, other: Linear | int) -> Linear:
        return self + -other

    def __mul__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.constant * other, {t: f * other for t, f in self.terms.items()})
        if not other.terms:
            return self * other.constant
        return applied("*", self, other) if self.terms else other * self.constant

    def __floordiv__(self, divisor: int) -> Linear:
        whole, rest = self._split(divisor)
        if rest.bounds.least < 0:  # the machine divides no negative number
            turns = rest.bounds.least // divisor
            whole, rest = whole + turns, rest - turns * divisor
        return whole + applied("//", rest, Linear(divisor))

    def __mod__(self, divisor: int) -> Linear:
        rest = Linear(self.constant % divisor, {t: f % divisor for t, f in self.terms.items()})
        rest = rest - rest.bounds.least // divisor * divisor
        return rest if rest.bounds.most < divisor else applied("%", rest, Linear(divisor))

    def _split(self, divisor: int) -> tuple[Linear, Linear]:
        """As `whole * divisor + rest`."""
        whole = {term: f // divisor for term, f in self.terms.items() if f % divisor == 0}
        rest = {term: f for term, f in self.terms.items() if term not in whole}
        return Linear(self.constant // divisor, whole), Linear(self.constant % divisor, rest)

    def outside(self, depth: int) -> Linear:
        """The part that no loop at this depth or deeper changes."""
        return Linear(self.constant, {t: f for t, f in self.terms.items() if t.depth < depth})

    @cached_property
    def _key(self) -> tuple[int, frozenset[tuple[Atom, int]]]:
        return self.constant, frozenset(self.terms.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Linear) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


ZERO, ONE = Linear(0), Linear(1)


def applied(op: str, left: Linear, right: Linear) -> Linear:
    if not left.terms and not right.terms:
        return Linear(OPERATORS[op](left.constant, right.constant))
    bounds, depth = of_operator(op, left.bounds, right.bounds), max(left.depth, right.depth)
    return Linear.of(Atom((op, left, right), bounds, depth, 1 + left.size + right.size))


def is_negative(value: Linear) -> Linear:
    least, most = value.bounds
    if least >= 0 or most < 0:
        return Linear(int(most < 0))
    return applied("<", _capped(value, 0), ZERO)


def is_zero(value: Linear) -> Linear:
    least, most = value.bounds
    if least > 0 or most < 0:
        return ZERO
    if most - least == 1:  # a truth value, tested again
        return value + 1 if least else ONE - value
    return applied("==", value, ZERO)


def chosen(condition: Linear, then: Linear, otherwise: Linear) -> Linear:
    return otherwise + condition * (then - otherwise)


def least_of(left: Linear, right: Linear) -> Linear:
    return _extreme("min", left, right)


def most_of(left: Linear, right: Linear) -> Linear:
    return _extreme("max", left, right)


def _extreme(op: str, left: Linear, right: Linear) -> Linear:
    least, most = (left - right).bounds
    if least >= 0 or most <= 0:
        return left if (most <= 0) == (op == "min") else right
    shared = Linear(0, {t: f for t, f in left.terms.items() if right.terms.get(t) == f})
    left, right = sorted((left - shared, right - shared), key=lambda side: not side.terms)
    if op == "min" and not right.terms:
        left = _capped(left, right.constant)
    return shared + applied(op, left, right)


def _capped(value: Linear, cap: int) -> Linear:
    """The same below `cap`, and no less than `cap` elsewhere. What outer loops add is cut off where
    it can no longer matter, so all blocks that are far from a tail come out alike."""
    match list(value.terms.items()):
        case [(Atom(("max", inside, floor)), 1)] if not floor.terms:
            return most_of(_capped(inside, cap - value.constant), floor) + value.constant
    outer = value.outside(value.depth)
    if not outer.terms:
        return value
    inner = value - outer
    return least_of(outer, Linear(cap - inner.bounds.least)) + inner


def wrapped(value: Linear, bits: int) -> Linear:
    """In two's complement. A single bit is a truth value, 0 or 1."""
    if bits == 1:
        return value % 2
    half = 1 << bits - 1
    if -half <= value.bounds.least and value.bounds.most < half:
        return value
    return unsigned(value + half, bits) - half


def unsigned(value: Linear, bits: int) -> Linear:
    if value.bounds.least >= 0 and value.bounds.most < 1 << bits:
        return value
    return applied("&", value, Linear((1 << bits) - 1))
