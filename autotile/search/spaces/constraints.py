"""Constraints: conditions in Python's syntax, worked out over whole columns of dims."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from autotile.base.aliases import Numeric
from autotile.errors import InputError

_OPERATORS: Mapping[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}


@dataclass(frozen=True)
class Constraint:
    text: str
    tree: ast.expr
    names: frozenset[str]

    @staticmethod
    def parse(text: str) -> Constraint:
        try:
            tree = ast.parse(text, mode="eval").body
        except SyntaxError as error:
            raise InputError(f"{text!r}: {error.msg}") from None
        names = frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
        constraint = Constraint(text, tree, names)
        with np.errstate(all="ignore"):
            constraint.holds(dict.fromkeys(names, np.ones(1)))
        return constraint

    def holds(self, columns: Mapping[str, Numeric]) -> Numeric:
        return self._value(self.tree, columns) != 0

    def _value(self, node: ast.expr, columns: Mapping[str, Numeric]) -> Numeric:
        value = partial(self._value, columns=columns)
        match node:
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.Name(name):
                return columns[name]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in _OPERATORS
            ):
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.BoolOp(op, operands):
                return reduce(_OPERATORS[type(op)], map(value, operands))
        raise InputError(f"{self.text!r}: {ast.unparse(node)!r} is not allowed in a constraint")
