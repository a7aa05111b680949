"""Recognise a softmax between two matrix products, however it is spelt."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Literal, NamedTuple

from autotile.base.dtypes import F32, DType
from autotile.compiler.lowering.cube.contraction import Product, as_product
from autotile.compiler.lowering.graph.conditions import negated
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Apply, Const, Expr, Reduce
from autotile.machine.targets import Target


class Factor(NamedTuple):
    """`where` is a condition outside which the whole product is 0."""

    op: Literal["mul", "div", "where"]
    value: Expr


@dataclass(frozen=True)
class SoftmaxProduct:
    """`node` is `sum(exp(scores - top) * values)` over those `keys` at which all `conditions` hold,
    times `scales`. `top` is the largest of those scores, and `first` the product within them."""

    node: Reduce
    keys: Axis
    first: Product
    scores: Expr
    conditions: tuple[Expr, ...]
    top: Reduce
    values: Expr
    scales: tuple[Factor, ...]

    @property
    def dtype(self) -> DType:
        """Of all four operands of the cube."""
        return self.first.factors[0].dtype

    def total_scales(self, node: Expr) -> tuple[Factor, ...] | None:
        """If `node` is the sum of the exponentials times some factors, those factors."""
        is_sum = isinstance(node, Reduce) and node.op == "sum" and node.over == (self.keys,)
        weights = _weighted(node) if is_sum and isinstance(node, Reduce) else None
        is_total = weights and weights.top is self.top and not weights.others
        return weights.scales if weights and is_total else None


class _Weights(NamedTuple):
    top: Reduce
    others: tuple[Expr, ...]
    """The other factors that vary along the sum."""
    scales: tuple[Factor, ...]


def as_softmax_product(node: Expr, target: Target, *, may_round: bool) -> SoftmaxProduct | None:
    """With `may_round`, the exponentials may be rounded to 16 bits, as the cube needs."""
    if not (isinstance(node, Reduce) and node.op == "sum" and len(node.over) == 1):
        return None
    (keys,), weights = node.over, _weighted(node)
    if not (weights and weights.others):
        return None
    scores, conditions = _masked(weights.top.body)
    reductions = _outermost_reductions([scores, *conditions])
    first = as_product(reductions[0], target, may_round=may_round) if len(reductions) == 1 else None
    if not (first and first.node.dtype is F32 and keys in first.node.axes):
        return None
    dtype, second = first.factors[0].dtype, as_product(node, target, may_round=may_round)
    if not (dtype is F32 or may_round or (second and second.factors[0].dtype is dtype)):
        return None
    values = weights.others[0]
    if len(weights.others) > 1:
        values = scaled(values, tuple(Factor("mul", other) for other in weights.others[1:]))
    return SoftmaxProduct(
        node, keys, first, scores, conditions, weights.top, cast(values, dtype), weights.scales
    )


def scaled(value: Expr, scales: tuple[Factor, ...]) -> Expr:
    return reduce(
        lambda total, by: Apply(by.op, (total, cast(by.value, F32)), F32), scales, cast(value, F32)
    )


def cast(value: Expr, dtype: DType) -> Expr:
    return value if value.dtype is dtype else Apply("cast", (value,), dtype)


def _weighted(node: Reduce) -> _Weights | None:
    """A sum in which one factor is `exp(scores - max(scores))`, under the same mask throughout."""
    (keys,) = node.over
    factors = list(_factors(node.body, keys))
    held = {factor.value for factor in factors if factor.op == "where"}
    varying = [value for op, value in factors if op == "mul" and keys in value.axes]
    scales = tuple(one for one in factors if one.op != "where" and keys not in one.value.axes)
    for n, weight in enumerate(varying):
        match weight:
            case Apply("exp", (exponent,)):
                match _unrounded(exponent):
                    case Apply("sub", (scores, top)):
                        top, (scores, conditions) = _unrounded(top), _masked(scores)
                        if _is_top(top, keys, scores, held.union(conditions)):
                            assert isinstance(top, Reduce)
                            return _Weights(top, (*varying[:n], *varying[n + 1 :]), scales)
    return None


def _is_top(node: Expr, keys: Axis, scores: Expr, conditions: set[Expr]) -> bool:
    if not (isinstance(node, Reduce) and node.op == "max" and node.over == (keys,)):
        return False
    own, own_conditions = _masked(node.body)
    return own is scores and {*own_conditions} == conditions


def _factors(value: Expr, axis: Axis) -> Iterator[Factor]:
    match value := _unrounded(value):
        case Apply("mul", args) if axis in value.axes and value.dtype.is_float:
            for arg in args:
                yield from _factors(arg, axis)
        case Apply("div", (dividend, divisor)) if axis in dividend.axes - divisor.axes:
            yield from (*_factors(dividend, axis), Factor("div", divisor))
        case _ if axis in value.axes and (chosen := _unless(value, 0)):
            yield from _factors(chosen[0], axis)
            yield from (Factor("where", condition) for condition in chosen[1])
        case _:
            yield Factor("mul", value)


def _masked(scores: Expr) -> tuple[Expr, tuple[Expr, ...]]:
    """The scores where they are not minus infinity, and the conditions for that."""
    match scores := _unrounded(scores):
        case _ if chosen := _unless(scores, -math.inf):
            inner, conditions = _masked(chosen[0])
            return inner, (*chosen[1], *conditions)
        case Apply("add", args):
            (left, first), (right, second) = map(_masked, args)
            if first or second:
                terms = [cast(x, F32) for x in (left, right) if x is not Const(0.0, x.dtype)]
                total = Apply("add", (*terms,), F32) if len(terms) == 2 else next(iter(terms), left)
                return total, (*first, *second)
        case Apply("mul" | "div" as op, (operand, Const(factor)) | (Const(factor), operand)):
            inner, conditions = _masked(operand)
            if conditions and factor > 0 and (op == "mul" or operand is scores.operands[0]):
                return Apply(op, (cast(inner, F32), Const(factor, F32)), F32), conditions
    return scores, ()


def _unless(value: Expr, fill: float) -> tuple[Expr, tuple[Expr, ...]] | None:
    """Of a choice between `fill` and something else: that, and the conditions that choose it."""
    match value:
        case Apply("select", (condition, chosen, Const(other))) if other == fill:
            return chosen, _conjuncts(condition)
        case Apply("select", (condition, Const(other), chosen)) if other == fill:
            return chosen, _conjuncts(negated(condition))
    return None


def _conjuncts(condition: Expr) -> tuple[Expr, ...]:
    match condition:
        case Apply("and", (left, right)):
            return (*_conjuncts(left), *_conjuncts(right))
    return (condition,)


def _unrounded(value: Expr) -> Expr:
    """The compiler may keep more precision than was asked for."""
    while isinstance(value, Apply) and value.op == "cast" and value.dtype.is_float:
        if not value.args[0].dtype.is_float:
            break
        value = value.args[0]
    return value


def _outermost_reductions(roots: list[Expr]) -> list[Reduce]:
    every = [node for node in walk(roots) if isinstance(node, Reduce)]
    inner = set(walk(node.body for node in every))
    return [node for node in every if node not in inner]
