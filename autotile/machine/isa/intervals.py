"""Bounds on integer expressions, from bounds on their variables."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from autotile.base.integers import Int, Op, Symbolic
from autotile.base.ranges import Bounded
from autotile.machine.isa.program import Element


class Interval(NamedTuple):
    least: int
    most: int


Facts: TypeAlias = Mapping[Symbolic, Interval]
"""Of variables, and of whole expressions that a branch has tested."""

ANY = Interval(-(1 << 63), (1 << 64) - 1)


def bounds(value: Int, facts: Facts) -> Interval:
    if isinstance(value, int):
        return Interval(value, value)
    if facts and value in facts:  # to hash an expression is to walk it
        return facts[value]
    if isinstance(value, Bounded):
        return Interval(value.least, value.most)
    if isinstance(value, Op):
        return of_operator(value.op, bounds(value.left, facts), bounds(value.right, facts))
    if isinstance(value, Element) and not value.pointer.dtype.is_float:
        return Interval(*map(int, value.pointer.dtype.limits))
    return ANY


def of_operator(op: str, left: Interval, right: Interval) -> Interval:
    match op:
        case "+":
            return Interval(left.least + right.least, left.most + right.most)
        case "-":
            return Interval(left.least - right.most, left.most - right.least)
        case "*":
            return _hull(*(one * other for one in left for other in right))
        case "//":
            return _hull(*(one // max(other, 1) for one in left for other in right))
        case "%":
            modulus = max(right.most, 1)
            if right.least == modulus and left.least // modulus == left.most // modulus:
                return Interval(left.least % modulus, left.most % modulus)
            return Interval(0, modulus - 1)
        case "min" | "max":
            return Interval(*map(min if op == "min" else max, left, right))
        case "&" if max(left.least, right.least) >= 0:
            return Interval(0, min(side.most for side in (left, right) if side.least >= 0))
        case "&" | "|" | "^" | "<<" | ">>":
            shift = min(max(right.most, 0), 64) if op == "<<" else 0
            limit = 1 << max(end.bit_length() for end in (*left, *right)) + shift
            return Interval(0 if min(left.least, right.least) >= 0 else -limit, limit - 1)
    return Interval(0, 1)


def _hull(*points: int) -> Interval:
    return Interval(min(points), max(points))


def given(condition: Int, holds: bool, facts: Facts) -> Facts:
    """What is known on one side of a branch."""
    if not isinstance(condition, Op):
        return facts
    op, left, right = condition.op, condition.left, condition.right
    if op == ("&&" if holds else "||"):
        return given(right, holds, given(left, holds, facts))
    if op == "<":
        lower, upper = (left, right) if holds else (right, left)
        low, high = bounds(lower, facts), bounds(upper, facts)
        found = {
            lower: Interval(low.least, min(low.most, high.most - holds)),
            upper: Interval(max(high.least, low.least + holds), high.most),
        }
    elif op in ("==", "!=") and isinstance(right, int):
        least, most = bounds(left, facts)
        others = Interval(least + (least == right), most - (most == right))
        found = {left: Interval(right, right) if holds == (op == "==") else others}
    else:
        return facts
    return {**facts, **{one: known for one, known in found.items() if isinstance(one, Symbolic)}}
