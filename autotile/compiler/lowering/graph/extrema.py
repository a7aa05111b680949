"""The arithmetic that chooses among pairs of a value and its index, as `argmax` must."""

from autotile.base.dtypes import BOOL, I32
from autotile.compiler.lowering.graph.functions import apply
from autotile.language.tensors.nodes import Apply, Const, Expr


def beats(op: str, value: Expr, other: Expr) -> Expr:
    """1 where `value` is strictly the better under `max` or `min`, and else 0."""
    test = Apply("gt" if op == "max" else "lt", (value, other), BOOL)
    return Apply("select", (test, Const(1, I32), Const(0, I32)), I32)


def index_if_best(op: str, value: Expr, best: Expr, index: Expr) -> Expr:
    """`index`, or the greatest int32 where `best` beats `value`. Infinities tie, and so does NaN
    with everything, so some index always stays."""
    return apply("max", index, apply("mul", beats(op, best, value), I32.limits[1]))


def better_index(op: str, value: Expr, index: Expr, other: Expr, other_index: Expr) -> Expr:
    """That of the better pair, or of two equal ones the lesser."""
    best = apply(op, value, other)
    return apply(
        "min", index_if_best(op, value, best, index), index_if_best(op, other, best, other_index)
    )
