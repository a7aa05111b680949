"""Reductions over a prefix or a suffix of their axis, which take linear time as scans.

sum(x[i, k] for k in range(n) if k <= j)
sum(0 if k < j else x[i, k] for k in range(n))
sum(x[i, k] * (k < j) for k in range(n))
"""

from functools import reduce
from typing import NamedTuple

from autotile.base.dtypes import BOOL, I32
from autotile.language.tensors.graph import conjuncts
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import (
    COMBINING,
    Apply,
    Const,
    Expr,
    Position,
    Reduce,
    identity,
)

_GAPS = {"ge": (1, 0), "gt": (1, -1), "le": (-1, 0), "lt": (-1, -1)}
"""`a <comparison> b` is `sign * (a - b) + shift >= 0`."""


class Prefix(NamedTuple):
    """The reduction of `term` over `axis` up to `edge`, which is included; or from it on."""

    op: str
    axis: Axis
    term: Expr
    edge: Index
    """It shares no axis with `term`."""
    is_suffix: bool


def as_prefix(node: Expr) -> Prefix | None:
    if not (isinstance(node, Reduce) and node.op in COMBINING and len(node.over) == 1):
        return None
    (axis,), neutral = node.over, identity(node.op, node.dtype)
    term, tests = _filtered(node.body, neutral)
    for test in tests:
        gap = _gap(test)
        if gap is None or abs(sign := gap.factor(axis)) != 1:
            continue
        edge = Index.of(axis) - gap * sign
        if others := [other for other in tests if other is not test]:
            rest = reduce(lambda left, right: Apply("and", (left, right), BOOL), others)
            kept: Expr = Apply("select", (rest, term, neutral), node.dtype)
        else:
            kept = term
        if edge.axes and edge.axes.isdisjoint({axis, *kept.axes}):
            return Prefix(node.op, axis, kept, edge, is_suffix=sign > 0)
    return None


def ends_at_an_index(node: Reduce) -> bool:
    """Whether a test, and no other, bounds its terms by an index of its result."""
    if node.op not in COMBINING:
        return False
    gaps = filter(None, map(_gap, _filtered(node.body, identity(node.op, node.dtype))[1]))
    return sum(bool(gap.axes & node.axes and gap.axes - node.axes) for gap in gaps) == 1


def _filtered(body: Expr, neutral: Const) -> tuple[Expr, list[Expr]]:
    """A term, and the tests that must all hold for `body` to be that and not `neutral`."""
    match body:
        case Apply("cast", (inner,)) if neutral.value == 0 or inner.dtype.is_float:
            term, tests = _filtered(inner, neutral)
            return Apply("cast", (term,), body.dtype), tests
        case Apply("mul", factors) if neutral.value == 0:
            for chosen, weight in (factors, factors[::-1]):
                if test := _indicated(weight):
                    term, tests = _filtered(chosen, neutral)
                    return term, [test, *tests]
        case Apply("select", (test, chosen, Const(neutral.value))):
            term, tests = _filtered(chosen, neutral)
            return term, [*conjuncts(test), *tests]
        case Apply("select", (test, Const(neutral.value), chosen)):
            term, tests = _filtered(chosen, neutral)
            return term, [Apply("not", (test,), BOOL), *tests]
    return body, []


def _indicated(weight: Expr) -> Expr | None:
    """The test on indices of which `weight` is the truth, as 1 or 0."""
    match weight:
        case Apply("cast", (inner,)):
            return _indicated(inner)
        case Apply("select", (test, Const(1), Const(0))):
            return _indicated(test)
    return weight if _gap(weight) else None


def _gap(test: Expr) -> Index | None:
    """An index that is not negative just where `test` holds."""
    match test:
        case Apply("not", (inner,)):
            gap = _gap(inner)
            return gap and -gap - 1
        case Apply(op, sides) if op in _GAPS:
            left, right = map(_index, sides)
            sign, shift = _GAPS[op]
            return left and right and (left - right) * sign + shift
    return None


def _index(node: Expr) -> Index | None:
    if isinstance(node, Const) and node.dtype is I32:
        return Index.of(int(node.value))
    return node.index if isinstance(node, Position) and not node.index.is_indirect else None
