"""Proves that subscripts stay inside their tensors, given the conditions around them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from autotile.base.dtypes import I32
from autotile.errors import InputError
from autotile.language.tensors.graph import parts, walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.inequalities import Point, Solver, UndecidedError, value_at
from autotile.language.tensors.nodes import COMPARISONS, Apply, Const, Expr, Position, Read, Reduce

_OPPOSITE = {"lt": "ge", "ge": "lt", "le": "gt", "gt": "le", "eq": "ne", "ne": "eq"}
_MAX_CASES = 16


@dataclass(frozen=True, eq=False)
class _Either:
    options: tuple[Facts, ...]


Facts: TypeAlias = "tuple[Index | _Either, ...]"
"""All of these hold. An index stands for `index >= 0`."""

Cases: TypeAlias = "list[tuple[Facts, Index]]"
"""A value that equals one index or another, and when."""


def may_overrun(expr: Expr) -> bool:
    """Whether `expr` relies on a condition, its own or an enclosing one, to stay in bounds."""
    reads = (node for node in walk([expr], through_stages=False) if isinstance(node, Read))
    return any(any(_suspects(read)) for read in reads)


def check_bounds(body: Expr) -> None:
    """Refuse a stage's body if it can read outside a tensor. Gathers may."""
    seen: set[tuple[Expr, Facts]] = set()
    guards = _Guards()
    pending: list[tuple[Expr, Facts]] = [(body, ())]
    while pending:
        if (entry := pending.pop()) in seen:
            continue
        seen.add(entry)
        node, facts = entry
        match node:
            case Apply("select", (test, then, otherwise)):
                pending.append((otherwise, facts + guards.facts(test, False)))
                pending.append((then, facts + guards.facts(test, True)))
                pending.append((test, facts))
                continue
            case Reduce(_, over):
                facts = _forget(facts, frozenset(over))
            case Read():
                _check_read(node, facts)
        pending += [(part, facts) for part in parts(node, through_stages=False)]


def _suspects(read: Read) -> Iterator[tuple[Index, int]]:
    for index, extent in zip(read.subscripts, read.tensor.shape, strict=True):
        if not index.is_indirect and not 0 <= index.bounds[0] <= index.bounds[1] < extent:
            yield index, extent


def _check_read(read: Read, facts: Facts) -> None:
    for index, extent in _suspects(read):
        remedy = f"guard the read, as in `{read} if 0 <= {index} < {extent} else 0`"
        for outside in (-1 - index, index - extent):
            try:
                point = _satisfy((outside, *facts), Solver())
            except UndecidedError:
                raise InputError(f"cannot show that {read} stays in bounds; {remedy}") from None
            if point is None:
                continue
            problem = f"{read} is out of bounds: its axis runs from 0 to {extent - 1}"
            if not index.terms:
                raise InputError(problem)
            where = ", ".join(f"{axis} = {value}" for axis, value in point.items())
            raise InputError(f"{problem}, but {where} gives {value_at(index, point)}; {remedy}")


def _satisfy(facts: Facts, solver: Solver) -> Point | None:
    pending = [facts]
    while pending:
        facts = tuple(dict.fromkeys(pending.pop()))
        known = [fact for fact in facts if isinstance(fact, Index)]
        choices = [fact for fact in facts if isinstance(fact, _Either)]
        if not choices:
            if (point := solver.solve(known)) is not None:
                return point
        elif solver.may_hold(known):
            pending += [(*known, *option, *choices[1:]) for option in choices[0].options]
    return None


def _forget(facts: Facts, axes: frozenset[Axis]) -> Facts:
    """What is still known inside a reduction that rebinds `axes`."""
    kept: dict[_Either, _Either] = {}

    def within(facts: Facts) -> Iterator[Index | _Either]:
        for fact in dict.fromkeys(facts):
            if isinstance(fact, _Either):
                if fact not in kept:
                    kept[fact] = _Either(tuple(tuple(within(option)) for option in fact.options))
                yield kept[fact]
            elif axes.isdisjoint(fact.axes):
                yield fact

    return tuple(within(facts))


def _either(*options: Facts) -> Facts:
    if not all(options):
        return ()
    return options[0] if len(options) == 1 else (_Either(options),)


class _Guards:
    """The facts about indices that conditions give. A condition on data says nothing."""

    def __init__(self) -> None:
        self._facts: dict[tuple[Expr, bool], Facts] = {}
        self._cases: dict[Expr, Cases] = {}

    def facts(self, test: Expr, outcome: bool) -> Facts:
        if (test, outcome) not in self._facts:
            self._facts[test, outcome] = tuple(dict.fromkeys(self._find_facts(test, outcome)))
        return self._facts[test, outcome]

    def _find_facts(self, test: Expr, outcome: bool) -> Facts:
        match test:
            case Const(value) if bool(value) != outcome:
                return (_Either(()),)
            case Apply("not", (inner,)):
                return self.facts(inner, not outcome)
            case Apply("and" | "or" as op, (left, right)):
                first, second = self.facts(left, outcome), self.facts(right, outcome)
                return first + second if (op == "and") == outcome else _either(first, second)
            case Apply("select", (inner, then, otherwise)):
                return _either(
                    self.facts(inner, True) + self.facts(then, outcome),
                    self.facts(inner, False) + self.facts(otherwise, outcome),
                )
            case Apply(op, (left, right)) if op in COMPARISONS:
                op = op if outcome else _OPPOSITE[op]
                if pairs := self._pairs(left, right):
                    return _either(*(when + _relation(op, a - b) for when, a, b in pairs))
        return ()

    def _pairs(self, left: Expr, right: Expr) -> list[tuple[Facts, Index, Index]]:
        return [(p + q, a, b) for p, a in self._split(left) for q, b in self._split(right)]

    def _split(self, value: Expr) -> Cases:
        """Empty unless `value` is made of indices, as `abs(i - j)` is."""
        if value not in self._cases:
            cases = self._find_cases(value) if value.dtype is I32 else []
            least, greatest = I32.limits
            wraps = isinstance(value, Apply) and any(
                index.bounds[0] < least or index.bounds[1] > greatest for _, index in cases
            )
            self._cases[value] = [] if wraps or len(cases) > _MAX_CASES else cases
        return self._cases[value]

    def _find_cases(self, value: Expr) -> Cases:
        match value:
            case Const(number):
                return [((), Index.of(int(number)))]
            case Position(index):
                return [((), index)]
            case Apply("neg", (inner,)):
                return [(when, -a) for when, a in self._split(inner)]
            case Apply("abs", (inner,)):
                return [((*when, b), b) for when, a in self._split(inner) for b in (a, -a)]
            case Apply("add" | "sub" as op, (left, right)):
                sign = 1 if op == "add" else -1
                return [(when, a + b * sign) for when, a, b in self._pairs(left, right)]
            case Apply("mul", (inner, Const(scale)) | (Const(scale), inner)):
                return [(when, a * int(scale)) for when, a in self._split(inner)]
            case Apply("max" | "min" as op, (left, right)):
                sign = 1 if op == "max" else -1
                return [
                    ((*when, (winner - loser) * sign), winner)
                    for when, a, b in self._pairs(left, right)
                    for winner, loser in ((a, b), (b, a))
                ]
        return []


def _relation(op: str, difference: Index) -> Facts:
    """The facts of `difference op 0`."""
    above, below = difference - 1, -difference - 1
    relations: dict[str, Facts] = {
        "gt": (above,),
        "lt": (below,),
        "ge": (difference,),
        "le": (-difference,),
        "eq": (difference, -difference),
        "ne": _either((above,), (below,)),
    }
    return relations[op]
