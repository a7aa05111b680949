"""Looks for a point at which several indices are all at least 0.

Fourier-Motzkin elimination shows at any size that a box holds no such point; where integers keep
it from deciding, the box is halved until it does.
"""

import math
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from autotile.language.tensors.index import Atom, Axis, Index, Quotient, Remainder

Point: TypeAlias = dict[Axis, int]

_MAX_INEQUALITIES = 400
_MAX_STEPS = 3000


class UndecidedError(Exception):
    """The solver ran out of steps."""


class Solver:
    """Answers several questions from one allowance of steps."""

    def __init__(self) -> None:
        self._steps = 0

    def may_hold(self, inequalities: Iterable[Index]) -> bool:
        """False is certain; True is not."""
        inequalities = list(inequalities)
        return self._may_hold(_linear(inequalities), _box(inequalities))

    def solve(self, inequalities: Iterable[Index]) -> Point | None:
        inequalities = list(inequalities)
        system, boxes = _linear(inequalities), [_box(inequalities)]
        while boxes:
            box = boxes.pop()
            if not self._may_hold(system, box):
                continue
            corner = {axis: span.start for axis, span in box.items()}
            if all(value_at(index, corner) >= 0 for index in inequalities):
                return corner
            widest = max(box, key=lambda axis: len(box[axis]), default=None)
            if widest and (half := len(box[widest]) // 2):
                boxes += [box | {widest: box[widest][half:]}, box | {widest: box[widest][:half]}]
        return None

    def _may_hold(self, system: list[Index], box: Mapping[Axis, range]) -> bool:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise UndecidedError
        for axis, span in box.items():
            system = [*system, Index.of(axis) - span[0], span[-1] - Index.of(axis)]
        while len(system := _tightest(system)) <= _MAX_INEQUALITIES:
            if any(not index.terms and index.constant < 0 for index in system):
                return False
            atoms = dict.fromkeys(atom for index in system for atom, _ in index.terms)
            if not atoms:
                break
            system = _eliminate(system, min(atoms, key=lambda atom: _growth(system, atom)))
        return True


def value_at(index: Index, point: Point) -> int:
    return index.substitute(lambda a: Index.of(point[a] if isinstance(a, Axis) else a)).constant


def _box(inequalities: list[Index]) -> dict[Axis, range]:
    axes = {axis for index in inequalities for axis in index.axes}
    return {axis: range(axis.extent) for axis in sorted(axes, key=lambda a: (a.name, a.extent))}


def _linear(inequalities: list[Index]) -> list[Index]:
    """The same system with quotients as unknowns of their own, and no remainders."""

    def remainder(atom: Quotient | Remainder) -> Index:
        quotient = Index.of(Quotient(atom.dividend, atom.divisor))
        return expand(atom.dividend) - quotient * atom.divisor

    def expand(index: Index) -> Index:
        terms = (
            (remainder(a) if isinstance(a, Remainder) else Index.of(a), n) for a, n in index.terms
        )
        return sum((term * factor for term, factor in terms), Index.of(index.constant))

    system = list(map(expand, inequalities))
    for atom in dict.fromkeys(atom for index in inequalities for atom in index.atoms()):
        if isinstance(atom, Quotient | Remainder):
            system += [remainder(atom), atom.divisor - 1 - remainder(atom)]
    return system


def _tightest(system: list[Index]) -> list[Index]:
    """Round each inequality to the integers, and keep the strictest of those that are parallel."""
    constants: dict[tuple[tuple[Atom, int], ...], int] = {}
    for index in system:
        divisor = math.gcd(*(factor for _, factor in index.terms)) or 1
        terms = tuple((atom, factor // divisor) for atom, factor in index.terms)
        constant = index.constant // divisor
        constants[terms] = min(constant, constants.get(terms, constant))
    return [Index(terms, constant) for terms, constant in constants.items()]


def _growth(system: list[Index], atom: Atom) -> tuple[bool, int]:
    """Eliminating an unknown whose factors are all 1 loses nothing, so those go first."""
    factors = [index.factor(atom) for index in system]
    pairs = sum(factor > 0 for factor in factors) * sum(factor < 0 for factor in factors)
    return any(abs(factor) > 1 for factor in factors), pairs


def _eliminate(system: list[Index], atom: Atom) -> list[Index]:
    factors = {index: index.factor(atom) for index in system}
    return [index for index in system if not factors[index]] + [
        lower * -factors[upper] + upper * factors[lower]
        for lower in system
        if factors[lower] > 0
        for upper in system
        if factors[upper] < 0
    ]
