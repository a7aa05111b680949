"""The interval in which every right evaluation of an expression lies.

A kernel may round or saturate each step in its type, or keep more precision. The interval is a
point for exact work, takes in both sides of a near tie, and is wide where the expression magnifies
its last bits. A bound of NaN allows anything.
"""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BF16, F16, F32, DType
from autotile.language.tensors import arithmetic
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import (
    LOCATING,
    Apply,
    Const,
    Expr,
    Ranked,
    Read,
    Reduce,
    lookups_in,
)
from autotile.language.tensors.prefixes import Prefix, as_prefix
from autotile.language.tensors.primitives import PRIMITIVES, Accuracy, is_exact
from autotile.language.tensors.reference import (
    BOX_SIZE,
    COMBINE,
    Box,
    BoxValues,
    Evaluator,
    Fetch,
    picked,
    pieces,
    place_in,
    shape_of,
    within,
)

Bounds: TypeAlias = tuple[Array, Array]
"""The least and the greatest value. They are one object where the value is certain."""

SMALLEST_STEP = {F16: 2.0**-24, BF16: 2.0**-133, F32: 2.0**-149}

_ROUNDING = {F16: 2.0**-11, BF16: 2.0**-8, F32: 2.0**-22}
_SUMMING = 1e-6
"""The error of a sum, relative to the sum of its terms' magnitudes."""
_APPROXIMATING = 1e-5
"""That of a function such as `exp`, before its result is rounded."""


def bounds_at(
    expr: Expr, axes: Sequence[Axis], fetch: Fetch, domains: Mapping[Axis, Array]
) -> Bounds:
    """As `evaluate_at`, in float64."""
    bounder = _Bounder(Evaluator(fetch, domains))
    box = bounder.evaluator.whole(axes)
    low, high = np.empty(shape_of(box)), np.empty(shape_of(box))
    with np.errstate(all="ignore"):
        for piece in pieces(box, BOX_SIZE):
            at = place_in(piece, box)
            ends = _BoxBounds(bounder, piece).bounds(expr)
            low[at], high[at] = (arithmetic.convert(np.asarray(end), expr.dtype) for end in ends)
    return low, high


class _Bounder:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.reduced = evaluator, functools.lru_cache(256)(self._reduced)
        self._running = functools.lru_cache(4)(self._scanned)

    def _terms(self, op: str, term: Expr, box: Box) -> Bounds:
        """Over a box of any size."""
        low, high = np.empty(shape_of(box)), np.empty(shape_of(box))
        for piece in pieces(box, BOX_SIZE):
            low[place_in(piece, box)], high[place_in(piece, box)] = _BoxBounds(self, piece).terms(
                op, term
            )
        return arithmetic.widen(low, term.dtype), arithmetic.widen(high, term.dtype)

    def _scanned(self, prefix: Prefix, rows: Box) -> Bounds:
        ends = self._terms(prefix.op, prefix.term, rows + self.evaluator.whole([prefix.axis]))
        return _ordered([self.evaluator.running(prefix, end) for end in ends])

    def _located(self, node: Reduce, box: Box) -> Bounds:
        """From the first to the last term that may be the first best one."""
        along, positions = self.evaluator.whole(node.over), self.evaluator.positions(node.over[0])
        first, last = np.empty(shape_of(box), np.int64), np.empty(shape_of(box), np.int64)
        for rows in pieces(box, BOX_SIZE // len(positions)):
            low, high = self._terms(node.op, node.body, rows + along)
            low, high = (low, high) if node.op == "argmax" else (-high, -low)
            surest, floor = low.argmax(-1, keepdims=True), low.max(-1, keepdims=True)
            may_win = np.where(np.arange(len(positions)) <= surest, high >= floor, high > floor)
            may_win |= np.isnan(high).any(-1, keepdims=True)
            first[place_in(rows, box)] = positions[may_win.argmax(-1)]
            last[place_in(rows, box)] = positions[-1 - may_win[..., ::-1].argmax(-1)]
        return first, last

    def _reduced(self, node: Reduce, box: Box) -> Bounds:
        if prefix := as_prefix(node):
            rows = self.evaluator.rows_for(prefix.term, prefix.axis, box)
            (low, high), lengths = self._running(prefix, rows), self.evaluator.lengths(prefix, box)
            return picked(low, rows, box, lengths), picked(high, rows, box, lengths)
        if node.op in LOCATING:
            return self._located(node, box)
        combine, totals = COMBINE[node.op], None
        for piece in pieces(self.evaluator.whole(node.over), BOX_SIZE // math.prod(shape_of(box))):
            ends = _BoxBounds(self, piece + box).terms(node.op, node.body)
            terms = (np.broadcast_to(end, shape_of(piece + box)) for end in ends)
            parts = np.stack([combine.reduce(one, tuple(range(len(piece)))) for one in terms])
            totals = parts if totals is None else combine(totals, parts)
        return _ordered(list(arithmetic.confine(np.asarray(totals), node.dtype)))


class _BoxBounds:
    def __init__(self, bounder: _Bounder, box: Box) -> None:
        self._bounder, self._box, self._exact = bounder, box, BoxValues(bounder.evaluator, box)
        self._known: dict[Expr, Bounds] = {}

    def bounds(self, node: Expr) -> Bounds:
        if node in self._known:
            return self._known[node]
        match node:
            case Apply():
                bounds = _applied(node, list(map(self.bounds, node.args)), node.dtype)
            case Reduce() if not isinstance(node, Ranked):  # only inputs are ranked
                shape = [len(span) if axis in node.axes else 1 for axis, span in self._box]
                low, high = self._bounder.reduced(node, within(self._box, node))
                bounds = low.reshape(shape), high.reshape(shape)
            case Const(number) if node.dtype.is_float and not node.dtype.holds(number):
                value = self._exact.value(node)
                bounds = _ordered([value, arithmetic.convert(value, node.dtype)])
            case _:
                value = self._exact.value(node)
                bounds = value, value
        if isinstance(node, Read):
            for lookup in lookups_in(*node.indices):
                bounds = _unless(np.not_equal(*self.bounds(lookup.value)), bounds, node.dtype)
        self._known[node] = bounds
        return bounds

    def terms(self, op: str, node: Expr) -> Bounds:
        is_rounded = op == "sum" and node.dtype.is_float
        return _widened(self._summand(node), _SUMMING) if is_rounded else self.bounds(node)

    def _summand(self, node: Expr) -> Bounds:
        """A product that is summed is formed in the sum's type."""
        match node:
            case Apply("cast", (Apply("mul", factors) as product,)) if product.dtype.is_float:
                return _applied(product, list(map(self.bounds, factors)), F32)
        return self.bounds(node)


def _applied(node: Apply, args: list[Bounds], dtype: DType) -> Bounds:
    op, source = node.op, node.args[0].dtype
    if op == "select":
        (certain, possible), then, otherwise = args
        corners = [
            np.where(test, then[n], otherwise[n]) for test in (certain, possible) for n in (0, 1)
        ]
        return _ordered(corners)
    if op == "cast" and source.is_float and dtype.is_float:
        return args[0] if dtype is F32 else _rounded(args[0], dtype)
    ends = ((low,) if low is high else (low, high) for low, high in args)
    bounds = _ordered([arithmetic.apply(op, list(one), dtype) for one in itertools.product(*ends)])
    (low, high), (least, most) = args[0], args[-1]
    if op == "abs":
        return np.where((low < 0) & (high > 0), 0, bounds[0]), bounds[1]
    primitive = PRIMITIVES.get(op)
    if primitive and primitive.turns:
        bounds = _unless(primitive.turns(*args), bounds, dtype, primitive.extremes)
    if not dtype.is_float:
        if source.is_float:  # NaN at one end only: a domain error may or may not happen
            is_torn = (np.isnan(low) != np.isnan(high)) | (np.isnan(least) != np.isnan(most))
            bounds = _unless(is_torn, bounds, dtype)
        return bounds
    if is_exact(op) or (op == "cast" and source.size == 1):
        return bounds
    if primitive and primitive.accuracy is not Accuracy.ROUNDED:
        near_zero = _ROUNDING[F32] if primitive.accuracy is Accuracy.ABSOLUTE else 0.0
        bounds = _widened(bounds, _APPROXIMATING, near_zero)
    return _rounded(bounds, dtype)


def _ordered(values: list[Array]) -> Bounds:
    """The least and the greatest of `values`. If only some are NaN, so is only the greatest."""
    return functools.reduce(np.fmin, values), functools.reduce(np.maximum, values)


def _unless(
    is_open: Array, bounds: Bounds, dtype: DType, extremes: tuple[float, float] = (-np.inf, np.inf)
) -> Bounds:
    if not is_open.any():
        return bounds
    least, most = arithmetic.widen(extremes if dtype.is_float else dtype.limits, dtype)
    return np.where(is_open, least, bounds[0]), np.where(is_open, most, bounds[1])


def _widened(bounds: Bounds, share: float, amount: float = 0) -> Bounds:
    low, high = bounds
    return low * (1 - share * np.sign(low)) - amount, high * (1 + share * np.sign(high)) + amount


def _rounded(bounds: Bounds, dtype: DType) -> Bounds:
    """Small values may vanish. Large ones may saturate or, beyond float32, become infinite."""
    low, high = _widened(bounds, _ROUNDING[dtype])
    step, limit = SMALLEST_STEP[dtype], dtype.limits[1]
    low = np.where(low > 0, np.maximum(low - step, 0), low - step * (low < 0))
    high = np.where(high < 0, np.minimum(high + step, 0), high + step * (high > 0))
    if np.abs(low).max() < limit > np.abs(high).max():
        return low, high
    low = np.where((limit < low) & (low < np.inf), limit, low)
    high = np.where((-np.inf < high) & (high < -limit), -limit, high)
    return np.where(low < F32.limits[0], -np.inf, low), np.where(high > F32.limits[1], np.inf, high)
