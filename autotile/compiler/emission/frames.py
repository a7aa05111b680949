"""The sizes, origins and buffer copies of the tile whose instructions are being chosen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from autotile.base.aliases import Numeric
from autotile.base.integers import OPERATORS, Int, Op, Var
from autotile.base.ranges import Varying
from autotile.compiler.lowering.tiles.operands import BufferStream, Count, Dim
from autotile.compiler.lowering.tiling import Piece
from autotile.machine.isa.folding import fold, folded

Origins: TypeAlias = Mapping[Dim, tuple[Piece, Int]]


class Trip(NamedTuple):
    """Counts the trips of a loop across those of the loops around it, so that buffers keep taking
    turns from one run of the loop to the next."""

    terms: tuple[tuple[Int, Int], ...] = ()

    def within(self, trips: Int, *number: Int) -> Trip:
        outer = ((term, weight * trips) for term, weight in self.terms)
        return Trip((*outer, *((term, 1) for term in number)))

    def modulo(self, copies: int) -> Int:
        return sum(term * (weight % copies) for term, weight in self.terms) % copies


@dataclass(frozen=True)
class Frame:
    """One class of tile."""

    bindings: Mapping[Var, Int]
    origins: Origins = field(default_factory=dict)
    trip: Trip = field(default_factory=Trip)
    current_copies: Mapping[BufferStream, Int] = field(default_factory=dict)
    """Which copy of its buffers each stream is using."""
    folds: bool = False
    """Whether expressions are simplified by the bounds of their variables, which takes time."""
    _known: dict[int, Any] = field(default_factory=dict)

    def binding(self, more: Mapping[Var, Int]) -> Frame:
        return replace(self, bindings={**self.bindings, **more}, _known={})

    def at(self, origins: Origins, trip: Trip) -> Frame:
        more: dict[Var, Int] = {}
        for dim, (piece, origin) in origins.items():
            pairs = (dim.size, piece.size), (dim.origin, origin), (dim.anchor, piece.start)
            more |= {var: value for var, value in pairs if isinstance(var, Var)}
            if isinstance(dim.size, Count):
                more[dim.size.is_last] = int(piece.is_last)
        bindings, origins = {**self.bindings, **more}, {**self.origins, **origins}
        return Frame(bindings, origins, trip, self.current_copies, self.folds)

    def value(self, expression: Int | float) -> Numeric:
        """`evaluate`, remembering: the operations of a tile share most of their expressions."""
        if type(expression) is not Op:
            if isinstance(expression, Varying):
                return folded(expression)
            return self.bindings.get(expression, expression)  # type: ignore[call-overload]
        known = self._known.get(id(expression))
        if known is None:
            left, right = self.value(expression.left), self.value(expression.right)
            op = expression.op
            known = fold(op, left, right) if self.folds else OPERATORS[op](left, right)
            self._known[id(expression)] = known
        return known

    def values(self, expressions: tuple[Int, ...]) -> tuple[int, ...]:
        return tuple([self.value(expression) for expression in expressions])
