"""Expressions in the block and loop indices, with their common parts shared.

`Let`s build on each other, so an operand written out in the indices alone is a huge tree, but a
small graph. Equal parts are one object here, and each is evaluated once for a trip of its loop.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from autotile.base.integers import OPERATORS, Int, LoadedValue, Op, Symbolic, Var, leaves

Values: TypeAlias = dict[Symbolic, int]
"""Of the indices, and of the terms evaluated with them so far. An inner loop works on a copy."""


@dataclass(frozen=True, slots=True, eq=False)
class SharedOp(Op):
    leaves: frozenset[Symbolic]

    __eq__, __hash__ = object.__eq__, object.__hash__


@dataclass(frozen=True, slots=True, eq=False)
class Guarded(SharedOp):
    """What matters only on one side of a branch: `right` where the test `left` is 1, else 0."""


class Terms:
    def __init__(self, lets: Mapping[Var, Int]) -> None:
        self._lets = lets
        self._named: dict[Var, tuple[Int, Int]] = {}
        self._made: dict[tuple[type[SharedOp], str, Int, Int], SharedOp] = {}

    def resolved(self, value: Int) -> Int:
        """With every `Let` replaced by what it names."""
        if isinstance(value, int | SharedOp):
            return value
        if isinstance(value, Op):
            left, right = self.resolved(value.left), self.resolved(value.right)
            if left is not value.left or right is not value.right:
                value = OPERATORS[value.op](left, right)
            return self._shared(value)
        if isinstance(value, Var) and value in self._lets:
            meaning = self._lets[value]
            if value not in self._named or self._named[value][0] is not meaning:
                self._named[value] = meaning, self.resolved(meaning)
            return self._named[value][1]
        return value

    def guarded(self, test: Int, value: Int) -> Int:
        """A remainder takes few values anyway, and under many guards it would be many probes."""
        if isinstance(value, int) or isinstance(test, int) or getattr(value, "op", "") == "%":
            return value
        return self._make(Guarded, "*", self.resolved(test), self.resolved(value))

    def _shared(self, value: Int) -> Int:
        if isinstance(value, SharedOp) or not isinstance(value, Op):
            return value
        return self._make(SharedOp, value.op, self._shared(value.left), self._shared(value.right))

    def _make(self, kind: type[SharedOp], op: str, left: Int, right: Int) -> SharedOp:
        if (key := (kind, op, left, right)) not in self._made:
            self._made[key] = kind(op, left, right, leaves_of(left) | leaves_of(right))
        return self._made[key]


def leaves_of(value: Int) -> frozenset[Symbolic]:
    return value.leaves if isinstance(value, SharedOp) else frozenset(leaves(value))


def value_of(value: Int, values: Values) -> int:
    """An index that `values` lacks has been found not to matter."""
    if isinstance(value, int):
        return value
    if (known := values.get(value)) is not None:
        return known
    if isinstance(value, Guarded):
        known = value_of(value.left, values) and value_of(value.right, values)
    elif isinstance(value, Op):
        known = OPERATORS[value.op](value_of(value.left, values), value_of(value.right, values))
    elif isinstance(value, LoadedValue):
        known = value.table.get(tuple([values.get(index, 0) for index in value.indices]), 0)
    else:
        return 0
    values[value] = known
    return known
