"""The tiles of many tilings, side by side in arrays. A case is one class of tile of one tiling."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autotile.base.integers import OPERATORS, Int, Op, Var, evaluate, leaves

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


class Cases:
    """The value of every variable in each case. An origin has that of the class's first tile."""

    def __init__(
        self,
        parents: Ints,
        bindings: Mapping[Var, Any],
        steps: Sequence[tuple[Var, Any]] = (),
        outer: Cases | None = None,
    ) -> None:
        """`parents` are cases of `outer`. Each of `steps` leads a variable to another value that
        it takes within the class, or is 0."""
        self.parents, self._outer, self._steps, self._own = parents, outer, steps, {*bindings}
        self._bindings, self._known = dict(bindings), dict[int, tuple[Op, Any]]()
        self.rows: Ints = outer.rows[parents] if outer else parents
        """The tiling that each belongs to."""

    def __len__(self) -> int:
        return len(self.parents)

    def inside(
        self, parents: Ints, bindings: Mapping[Var, Any], steps: Sequence[tuple[Var, Any]] = ()
    ) -> Cases:
        return Cases(parents, bindings, steps, self)

    def value(self, expression: Int) -> Any:
        """Registers count as 0."""
        if isinstance(expression, Var):
            if expression not in self._bindings:
                outer = self._outer.value(expression) if self._outer else 0
                self._bindings[expression] = self._inherited(outer)
            return self._bindings[expression]
        if not isinstance(expression, Op):
            return expression
        if id(expression) not in self._known:
            left, right = self.value(expression.left), self.value(expression.right)
            self._known[id(expression)] = expression, OPERATORS[expression.op](left, right)
        return self._known[id(expression)][1]

    def table(self, expressions: Sequence[Int]) -> Ints:
        """A row for each expression."""
        table = np.empty((len(expressions), len(self)), np.int64)
        for row, expression in zip(table, expressions, strict=True):
            row[:] = self.value(expression)
        return table

    def steps(self, expression: Int) -> list[tuple[Var, Any]]:
        """Those of the variables in `expression`. A register may take any value."""
        used = {leaf for leaf in leaves(expression) if isinstance(leaf, Var)}
        return [(var, step) for var in used for step in self._steps_of(var)]

    def varies(self, expression: Int) -> Any:
        """Where it is not one number for the whole class."""
        return np.any([np.broadcast_to(step, len(self)) for _, step in self.steps(expression)], 0)

    def bits_of(self, expression: Int) -> Any:
        """A number with no fewer trailing zeros than all the values of `expression` share."""
        bits = first = self.value(expression)
        values = {leaf: self.value(leaf) for leaf in leaves(expression) if isinstance(leaf, Var)}
        for var, step in self.steps(expression):
            bits = bits | evaluate(expression, {**values, var: values[var] + step}) - first
        return bits

    def _steps_of(self, var: Var) -> list[Any]:
        if own := [step for stepped, step in self._steps if stepped is var]:
            return own
        if self._outer is None:
            return [] if var in self._own else [1]
        return [] if var in self._own else list(map(self._inherited, self._outer._steps_of(var)))

    def _inherited(self, value: Any) -> Any:
        return value[self.parents] if isinstance(value, np.ndarray) else value


def repeated(counts: Ints) -> tuple[Ints, Ints]:
    """Each index as often as its count says, and which of those times each is."""
    parents = np.repeat(np.arange(len(counts)), counts)
    return parents, np.arange(len(parents)) - np.repeat(np.cumsum(counts) - counts, counts)
