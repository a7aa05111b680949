"""Expressions of a `compute`, built with Python's operators and printed by `str`.

They have no types yet: a number takes its type from its neighbours when the `compute` is read.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import TypeAlias

from autotile.language.tensors.index import Atom, Index, Quotient, Remainder

Operand: TypeAlias = "Syntax | Index | float"
Formula: TypeAlias = Callable[..., Operand]

_ARITHMETIC = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div}
_ARITHMETIC |= {"**": ast.Pow, "//": ast.FloorDiv, "%": ast.Mod}
_ARITHMETIC |= {
    "&": ast.BitAnd,
    "|": ast.BitOr,
    "^": ast.BitXor,
    "<<": ast.LShift,
    ">>": ast.RShift,
}
_ORDERS = {"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "==": ast.Eq, "!=": ast.NotEq}
_CONNECTIVES = {"and": ast.And, "or": ast.Or}
_PREFIXES = {"-": ast.USub, "~": ast.Invert, "not": ast.Not}


@dataclass(frozen=True, eq=False)
class Syntax:
    node: ast.expr

    def _left_of(self, op: str, other: Operand) -> Syntax:
        return binary(op, self, other)

    def _right_of(self, op: str, other: Operand) -> Syntax:
        return binary(op, other, self)

    __add__, __radd__ = partialmethod(_left_of, "+"), partialmethod(_right_of, "+")
    __mul__, __rmul__ = partialmethod(_left_of, "*"), partialmethod(_right_of, "*")
    __truediv__, __rtruediv__ = partialmethod(_left_of, "/"), partialmethod(_right_of, "/")
    __sub__, __pow__ = partialmethod(_left_of, "-"), partialmethod(_left_of, "**")

    def __str__(self) -> str:
        return ast.unparse(self.node)


def named(name: str, subscripts: Sequence[Operand] = ()) -> Syntax:
    if not subscripts:
        return Syntax(ast.Name(name))
    first, *others = nodes = _nodes(*subscripts)
    return Syntax(ast.Subscript(ast.Name(name), ast.Tuple(nodes) if others else first))


def unary(op: str, x: Operand) -> Syntax:
    """`op` is a sign, a function or a dtype."""
    if op in _PREFIXES:
        return Syntax(ast.UnaryOp(_PREFIXES[op](), *_nodes(x)))
    return Syntax(ast.Call(ast.Name(str(op)), _nodes(x), []))


def binary(op: str, left: Operand, right: Operand) -> Syntax:
    """`op` is a sign or a function."""
    first, second = both = _nodes(left, right)
    if op in _ARITHMETIC:
        return Syntax(ast.BinOp(first, _ARITHMETIC[op](), second))
    if op in _ORDERS:
        return Syntax(ast.Compare(first, [_ORDERS[op]()], [second]))
    if op in _CONNECTIVES:
        return Syntax(ast.BoolOp(_CONNECTIVES[op](), both))
    return Syntax(ast.Call(ast.Name(op), both, []))


def select(condition: Operand, then: Operand, otherwise: Operand) -> Syntax:
    return Syntax(ast.IfExp(*_nodes(condition, then, otherwise)))


def within(x: Operand, extent: int) -> Syntax:
    zero, *rest = _nodes(0, x, extent)
    return Syntax(ast.Compare(zero, [ast.LtE(), ast.Lt()], rest))


def all_of(*tests: Syntax) -> Syntax:
    return Syntax(ast.BoolOp(ast.And(), _nodes(*tests))) if tests[1:] else tests[0]


def syntax_of(x: Operand) -> Syntax:
    if isinstance(x, Syntax):
        return x
    if isinstance(x, Index):
        return _sum(x)
    if math.isnan(x):
        return named("inf") - named("inf")
    if math.copysign(1, x) < 0:
        return unary("-", -x)
    return named("inf") if math.isinf(x) else Syntax(ast.Constant(x))


def _nodes(*operands: Operand) -> list[ast.expr]:
    return [syntax_of(x).node for x in operands]


def _sum(index: Index) -> Syntax:
    total: Syntax | None = None
    for atom, factor in index.terms:
        term = _atom(atom)
        term = term if factor == 1 else (abs(factor) if total else factor) * term
        total = binary("+" if factor > 0 else "-", total, term) if total else term
    if total and (constant := index.constant):
        return binary("+" if constant > 0 else "-", total, abs(constant))
    return total or syntax_of(index.constant)


def _atom(atom: Atom) -> Syntax:
    if isinstance(atom, Quotient | Remainder):
        return binary("//" if isinstance(atom, Quotient) else "%", atom.dividend, atom.divisor)
    return named(str(atom))
