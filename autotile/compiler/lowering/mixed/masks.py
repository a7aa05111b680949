"""Masks on the scores of a softmax: how they are spelt, and how they are applied cheaply."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from autotile.base.dtypes import F32, I32
from autotile.base.ranges import Varying
from autotile.compiler.lowering.cube.operands import as_access, without
from autotile.compiler.lowering.graph.conditions import number
from autotile.compiler.lowering.graph.factors import Masked, cast, unless, where
from autotile.compiler.lowering.graph.functions import apply
from autotile.compiler.lowering.tiles.ops import Length
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index, volume
from autotile.language.tensors.nodes import Apply, Const, Expr, Position, Read, Reduce, lookups_in
from autotile.language.tensors.varying import varies

_AS_GOOD_AS_HIDDEN = -(2.0**24)
"""Scores this far from 0 are a whole unit apart in float32, and make no softmax."""

_EXACT_POSITIONS = 2**22
_HUGE = 2.0**100
_NAN_FREE = frozenset({"add", "sub", "mul", "neg", "cast", "tanh", "max", "min"})
"""These make no NaN of finite scores."""


def masked(scores: Expr, keys: Axis) -> Masked:
    """The scores where they are not minus infinity. A number such as -1e9 hides a score too, if
    every row is sure to have a larger one."""
    inner, conditions = _above(scores, _AS_GOOD_AS_HIDDEN)
    is_sure = leave_a_key(conditions, keys) and not _has_bias(inner)
    return (inner, conditions) if is_sure else _above(scores, -math.inf)


def as_band(condition: Expr) -> Index | None:
    """The index that is negative where `condition` fails."""
    match condition:
        case Apply("ge", (Position(index), Const(0))) if index.is_affine:
            reach = abs(index.constant) + sum(abs(index.factor(a)) * a.extent for a in index.axes)
            return index if reach < _EXACT_POSITIONS else None
    return None


def as_length(condition: Expr, keys: Axis, batch: Collection[Axis]) -> Length | None:
    """The sequence length in a condition `key < lengths[entry]`, however that is spelt."""
    is_negated = isinstance(condition, Apply) and condition.op == "not"
    match condition.operands[0] if is_negated else condition:
        case Apply(op, (Position(index), Read() as read)):
            below = {"ge": 0, "gt": 1} if is_negated else {"lt": 0, "le": 1}
        case Apply(op, (Read() as read, Position(index))):
            below = {"le": 0, "lt": 1} if is_negated else {"gt": 0, "ge": 1}
        case _:
            return None
    access, shift = as_access(read), index - Index.of(keys)
    if op not in below or shift.terms or varies(shift) or read.dtype is not I32:
        return None
    if not access or access.guards or keys.extent + abs(shift.constant) >= _EXACT_POSITIONS:
        return None
    address, axis = without(access.address, ()), Axis("length", keys.extent + 1)
    length = Length(axis, access.tensor, address, below[op] - shift.constant)
    return length if address.axes <= {*batch} else None


def leave_a_key(conditions: Sequence[Expr], keys: Axis) -> bool:
    """Whether `conditions` are known to leave every row a key that is not masked."""
    bands = [band for band in map(as_band, conditions) if band]
    axes = sorted({axis for band in bands for axis in band.axes} - {keys}, key=str)
    if len(bands) < len(conditions) or volume(axes) > _EXACT_POSITIONS:
        return False
    if any(map(varies, bands)) or isinstance(keys.extent, Varying):
        return not bands
    rows = np.indices([axis.extent for axis in axes], sparse=True)
    first: Any = 0
    last: Any = keys.extent - 1
    for band in bands:
        reach = band.constant + sum(band.factor(a) * at for a, at in zip(axes, rows, strict=True))
        if (slope := band.factor(keys)) > 0:
            first = np.maximum(first, -(reach // slope))
        else:
            last = np.minimum(last, reach // -slope if slope else np.where(reach < 0, -1, last))
    return bool(np.all(first <= last))


def applied(
    scores: Expr, conditions: Sequence[Expr], bands: Mapping[Expr, Index], sums: Expr, keys: Axis
) -> tuple[Expr, Expr]:
    """The masked scores for a step that no band cuts, and for any other. `bands` has some of the
    conditions, and `sums` is the product within the scores."""
    plain = where([one for one in conditions if one not in bands], scores, -math.inf)
    if not all(_is_nan_free(node, sums) for node in walk([scores])):
        return plain, where(conditions, scores, -math.inf)
    ceilings = (_ceiling(band, keys) for band in bands.values())
    return plain, reduce(lambda value, ceiling: apply("min", value, ceiling), ceilings, plain)


def as_scaling(value: Expr) -> tuple[Expr, float] | None:
    """An operand, and the positive constant that it is multiplied by."""
    match value:
        case Apply("mul", (operand, Const(by)) | (Const(by), operand)) if 0 < by < math.inf:
            return operand, by
        case Apply("div", (operand, Const(by))) if 0 < by < math.inf:
            return operand, 1 / by
    return None


def unrounded(value: Expr) -> Expr:
    """`value` without its casts between floats: the compiler may keep more precision."""
    while isinstance(value, Apply) and value.op == "cast" and value.dtype.is_float:
        if not value.args[0].dtype.is_float:
            break
        value = value.args[0]
    return value


def _above(scores: Expr, floor: float) -> Masked:
    scores = unrounded(scores)
    if chosen := unless(scores, lambda fill: fill <= floor):
        inner, conditions = _above(chosen[0], floor)
        return inner, (*chosen[1], *conditions)
    if isinstance(scores, Apply) and scores.op == "add":
        (left, first), (right, second) = (_above(arg, floor) for arg in scores.args)
        if first or second:
            terms = [cast(x, F32) for x in (left, right) if x is not Const(0.0, x.dtype)]
            total = Apply("add", (*terms,), F32) if len(terms) == 2 else next(iter(terms), left)
            return total, (*first, *second)
    if scaling := as_scaling(scores):
        inner, conditions = _above(scaling[0], floor / scaling[1])
        if conditions:
            return apply("mul", cast(inner, F32), scaling[1]), conditions
    return scores, ()


def _has_bias(scores: Expr) -> bool:
    """Whether they read a tensor outside their product. It could hide what the bands leave."""
    return isinstance(scores, Read) or (
        not isinstance(scores, Reduce) and any(map(_has_bias, scores.operands))
    )


def _ceiling(band: Index, keys: Axis) -> Expr:
    """Minus infinity where `band` is negative, and infinity elsewhere. It takes two passes over a
    tile, where a select takes a dozen."""

    def magnified(index: Index, shift: float) -> Expr:
        whole = Position(index) if index.terms else number(index.constant, I32)
        for lookup in lookups_in(index):  # in floats, where adding to it cannot wrap
            whole, shift = lookup.value, shift + index.constant
        return apply("mul", apply("add", cast(whole, F32), shift), _HUGE)

    along = Index.of(keys) * band.factor(keys)
    return apply("mul", apply("add", magnified(along, 0), magnified(band - along, 0.5)), _HUGE)


def _is_nan_free(node: Expr, sums: Expr) -> bool:
    if isinstance(node, Apply):
        return node.op in _NAN_FREE or (node.op == "div" and isinstance(node.args[1], Const))
    return node is sums or not isinstance(node, Read) or len(node.axes) < 2
