"""The sizes, origins and buffer copies of the tile whose instructions are being chosen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from autotile.base.aliases import Numeric
from autotile.base.integers import OPERATORS, Int, Op, Var
from autotile.compiler.lowering.dynamic_tails import DynamicPiece
from autotile.compiler.lowering.tiles.ops import BufferStream, Dim
from autotile.compiler.lowering.tiling import Piece

Origins: TypeAlias = Mapping[Dim, tuple[Piece | DynamicPiece, Int]]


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
    _known: dict[int, Any] = field(default_factory=dict)

    def binding(self, more: Mapping[Var, Int]) -> Frame:
        return replace(self, bindings={**self.bindings, **more}, _known={})

    def at(self, origins: Origins, trip: Trip) -> Frame:
        more: dict[Var, Int] = {}
        for dim, (piece, origin) in origins.items():
            pairs = (dim.size, piece.size), (dim.origin, origin), (dim.anchor, piece.start)
            more |= {var: value for var, value in pairs if isinstance(var, Var)}
        return type(self)(
            {**self.bindings, **more}, {**self.origins, **origins}, trip, self.current_copies
        )

    def value(self, expression: Int | float) -> Numeric:
        """`evaluate`, remembering: the operations of a tile share most of their expressions."""
        if type(expression) is not Op:
            return self.bindings.get(expression, expression)  # type: ignore[call-overload]
        known = self._known.get(id(expression))
        if known is None:
            left, right = self.value(expression.left), self.value(expression.right)
            known = self._known[id(expression)] = OPERATORS[expression.op](left, right)
        return known

    def values(self, expressions: tuple[Int, ...]) -> tuple[int, ...]:
        return tuple([self.value(expression) for expression in expressions])
