"""Recognise a softmax between two matrix products, however it is spelt."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeAlias

from autotile.base.dtypes import F16, F32, DType
from autotile.compiler.lowering.cube.contraction import Product, as_product
from autotile.compiler.lowering.graph.factors import Factor, cast, unless, where
from autotile.compiler.lowering.graph.functions import apply
from autotile.compiler.lowering.mixed.masks import (
    as_scaling,
    masked,
    unrounded,
)
from autotile.compiler.lowering.obstacles import Obstacle
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Apply, Expr, Reduce
from autotile.machine.targets import Target


class Weights(NamedTuple):
    """`exp(scores - max(scores))` where all `conditions` hold, and 0 elsewhere."""

    scores: Expr
    conditions: tuple[Expr, ...]
    top: Reduce
    """The computation's own node for that maximum, if it has one."""
    inverse_temperature: float = 1
    """What the scores were multiplied by after `top` was taken."""


@dataclass(frozen=True)
class SoftmaxProduct:
    """`node` is the sum over `keys` of `weights * values`, times `scales`. `first` is the product
    within the scores."""

    node: Reduce
    keys: Axis
    first: Product
    weights: Weights
    values: Expr
    scales: tuple[Factor, ...]

    @property
    def dtype(self) -> DType:
        """Of all four operands of the cube."""
        return self.first.factors[0].dtype

    def total_scales(self, node: Expr) -> tuple[Factor, ...] | None:
        """If `node` is the sum of the weights times some factors, those factors."""
        found = _as_weighted_sum(node)
        is_total = found and found.weights == self.weights and not found.others
        return found.scales if found and is_total else None


class _WeightedSum(NamedTuple):
    keys: Axis
    weights: Weights
    others: tuple[Expr, ...]
    """The other factors that vary along the sum."""
    scales: tuple[Factor, ...]


def as_softmax_product(node: Expr, target: Target, *, may_round: bool) -> SoftmaxProduct | None:
    found = match_softmax_product(node, target, may_round=may_round)
    return found if isinstance(found, SoftmaxProduct) else None


def match_softmax_product(
    node: Expr, target: Target, *, may_round: bool
) -> SoftmaxProduct | Obstacle:
    """With `may_round`, the exponentials may be rounded to 16 bits, as the cube needs."""
    found = _as_weighted_sum(node)
    if not (found and found.others and isinstance(node, Reduce)):
        return Obstacle.NO_SOFTMAX
    keys, weights, (values, *others), scales = found
    inner = _outermost_reductions([weights.scores, *weights.conditions])
    first = as_product(inner[0], target, may_round=may_round) if len(inner) == 1 else None
    if not (first and first.node.dtype is F32 and keys in first.node.axes):
        has_other_top = any(one.op == "max" for one in inner)
        return Obstacle.NO_SOFTMAX if has_other_top else Obstacle.NO_SINGLE_PRODUCT
    dtype, second = first.factors[0].dtype, as_product(node, target, may_round=may_round)
    if not (dtype is F32 or may_round or (second and second.factors[0].dtype is dtype)):
        return Obstacle.WIDE_WEIGHTS
    if others:
        values = scaled(values, tuple(Factor("mul", other) for other in others))
    return SoftmaxProduct(node, keys, first, weights, cast(values, dtype), scales)


def scaled(value: Expr, scales: tuple[Factor, ...]) -> Expr:
    return reduce(
        lambda total, by: Apply(by.op, (total, cast(by.value, F32)), F32), scales, cast(value, F32)
    )


def _as_weighted_sum(node: Expr) -> _WeightedSum | None:
    """A sum in which one factor is an exponential."""
    if not (isinstance(node, Reduce) and node.op == "sum" and len(node.over) == 1):
        return None
    (keys,) = node.over
    factors = list(_factors(node.body, keys))
    held = tuple(factor.value for factor in factors if factor.op == "where")
    varying = [value for op, value in factors if op == "mul" and keys in value.axes]
    scales = tuple(one for one in factors if one.op != "where" and keys not in one.value.axes)
    for n, factor in enumerate(varying):
        if isinstance(factor, Apply) and factor.op == "exp":
            found = _shifted_by_top(factor.args[0], keys, held)
            if found := found or _unshifted(factor, node, held):
                others = (*varying[:n], *varying[n + 1 :])
                return _WeightedSum(keys, found[0], others, (*scales, *found[1]))
    return None


_Scaled: TypeAlias = tuple[Weights, tuple[Factor, ...]]


def _shifted_by_top(exponent: Expr, keys: Axis, held: tuple[Expr, ...]) -> _Scaled | None:
    """`scores - shift`, where the shift is made of their maximum, as a log-sum-exp is too."""
    shift: Expr | None = None
    while True:
        match unrounded(exponent):
            case Apply("sub", (exponent, term)) if keys not in term.axes:
                term = unrounded(term)
                shift = apply("add", cast(shift, F32), cast(term, F32)) if shift else term
            case _ if not shift and (scaling := as_scaling(unrounded(exponent))):
                found = _shifted_by_top(scaling[0], keys, held)
                return (
                    (_with_scaled_scores(found[0], scaling[1]), ())
                    if found and not found[1]
                    else None
                )
            case _:
                return None
        scores, conditions = masked(exponent, keys)
        for top in walk([shift]):
            if isinstance(top, Reduce) and top.op == "max" and top.over == (keys,):
                own, own_conditions = masked(top.body, keys)
                if own is scores and {*own_conditions} == {*held, *conditions}:
                    rest = apply("exp", apply("sub", cast(top, F32), cast(shift, F32)))
                    scales = () if shift is top else (Factor("mul", rest),)
                    return Weights(scores, own_conditions, top), scales


def _with_scaled_scores(weights: Weights, factor: float) -> Weights:
    scores = apply("mul", cast(weights.scores, F32), factor)
    return weights._replace(scores=scores, inverse_temperature=weights.inverse_temperature * factor)


def _unshifted(weight: Apply, total: Reduce, held: tuple[Expr, ...]) -> _Scaled | None:
    """`exp(scores)` is the same times `exp(top)`, unless it is meant to saturate in 16 bits."""
    if weight.dtype is not F32 or Apply("cast", (weight,), F16) in walk([total]):
        return None
    scores, conditions = masked(weight.args[0], *total.over)
    conditions = tuple(dict.fromkeys((*held, *conditions)))
    top = Reduce("max", total.over, where(conditions, cast(scores, F32), -math.inf))
    return Weights(scores, conditions, top), (Factor("mul", apply("exp", top)),)


def _factors(value: Expr, axis: Axis) -> Iterator[Factor]:
    match value := unrounded(value):
        case Apply("mul", args) if axis in value.axes and value.dtype.is_float:
            for arg in args:
                yield from _factors(arg, axis)
        case Apply("div", (dividend, divisor)) if axis in dividend.axes - divisor.axes:
            yield from (*_factors(dividend, axis), Factor("div", divisor))
        case _ if axis in value.axes and (chosen := unless(value, lambda fill: fill == 0)):
            yield from _factors(chosen[0], axis)
            yield from (Factor("where", condition) for condition in chosen[1])
        case _:
            yield Factor("mul", value)


def _outermost_reductions(roots: list[Expr]) -> list[Reduce]:
    every = [node for node in walk(roots) if isinstance(node, Reduce)]
    inner = set(walk(node.body for node in every))
    return [node for node in every if node not in inner]
