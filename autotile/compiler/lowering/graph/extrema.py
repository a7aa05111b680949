"""The arithmetic that chooses among pairs of a value and its index, as `argmax` must."""

from autotile.base.dtypes import BOOL, I32
from autotile.compiler.lowering.graph.functions import apply
from autotile.language.tensors.nodes import Apply, Const, Expr


def beats(op: str, value: Expr, other: Expr) -> Expr:
    """Whether `value` is strictly the better under `max` or `min`."""
    return Apply("gt" if op == "max" else "lt", (value, other), BOOL)


def index_if_best(op: str, value: Expr, best: Expr, index: Expr) -> Expr:
    """`index`, or the greatest int32 where `best` beats `value`. Infinities tie, and so does NaN
    with everything, so some index always stays."""
    dtype = index.dtype
    loses = Apply("select", (beats(op, best, value), Const(1, dtype), Const(0, dtype)), dtype)
    return apply("max", index, apply("mul", loses, I32.limits[1]))
