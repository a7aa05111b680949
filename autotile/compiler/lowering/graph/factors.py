"""Take products and masks apart into their factors and conditions."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Literal, NamedTuple, TypeAlias

from autotile.base.dtypes import BOOL, DType
from autotile.compiler.lowering.graph.conditions import negated
from autotile.language.tensors.graph import conjuncts
from autotile.language.tensors.nodes import Apply, Const, Expr

Masked: TypeAlias = tuple[Expr, tuple[Expr, ...]]
"""A value, and the conditions under which it counts."""


class Factor(NamedTuple):
    """`where` is a condition outside which the whole product is 0."""

    op: Literal["mul", "div", "where"]
    value: Expr


def cast(value: Expr, dtype: DType) -> Expr:
    return value if value.dtype is dtype else Apply("cast", (value,), dtype)


def unless(value: Expr, is_fill: Callable[[float], bool]) -> Masked | None:
    """Of a choice between a fill and something else: that, and the conditions that choose it."""
    match value:
        case Apply("select", (condition, chosen, Const(other))) if is_fill(other):
            return chosen, tuple(conjuncts(condition))
        case Apply("select", (condition, Const(other), chosen)) if is_fill(other):
            return chosen, tuple(conjuncts(negated(condition)))
    return None


def where(conditions: Sequence[Expr], value: Expr, fill: float = 0) -> Expr:
    if not conditions:
        return value
    test = reduce(lambda left, right: Apply("and", (left, right), BOOL), conditions)
    return Apply("select", (test, value, Const(fill, value.dtype)), value.dtype)
