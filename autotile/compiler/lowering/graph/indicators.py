"""Conditions as numbers, 1 or 0, and as masks of bits.

`vcmp` and `vsel` share one register, so they go a repeat at a time and wait for each other. This
arithmetic takes a dozen instructions, but each covers a whole tile.
"""

from autotile.base.dtypes import F16, F32, I32, U8
from autotile.compiler.lowering.graph.functions import apply
from autotile.language.tensors.nodes import Apply, Const, Expr

_MAGNIFIERS = {F16: (2.0**12, 2.0**12), F32: (2.0**75, 2.0**75)}
"""Together they take the least positive number to 1 or more."""


def is_positive(whole: Expr) -> Expr:
    """Of a float that is a whole number."""
    return apply("min", apply("max", whole, 0), 1)


def is_not_zero(whole: Expr) -> Expr:
    return apply("min", apply("abs", whole), 1)


def exceeds_zero(value: Expr, *, or_equals: bool) -> Expr:
    """Of any float. The way through an integer makes 0 of NaN."""
    for factor in _MAGNIFIERS[value.dtype]:
        value = apply("mul", value, factor)
    value = apply("min", apply("add", value, int(or_equals)), 1)
    if value.dtype is F16:
        return Apply("cast", (Apply("cast", (value,), U8),), F16)  # it saturates at 0
    return Apply("cast", (apply("max", value, 0),), I32)


def masks(holds: Expr) -> tuple[Expr, Expr]:
    """All ones where a float16 or int32 indicator is 1, and all ones where it is 0."""

    def ones(negated: Expr) -> Expr:
        if negated.dtype is I32:
            return negated
        # Between them, the ends of float16's normal range have every bit set.
        return apply("or", *(apply("mul", negated, end) for end in (F16.limits[1], 2.0**-14)))

    return ones(apply("sub", 0, holds)), ones(apply("add", holds, -1))


def merged(chosen: Expr, other: Expr, mask: Expr, opposite: Expr) -> Expr:
    """The bits of `chosen` under `mask`, and those of `other` under its opposite."""
    sides = ((chosen, mask), (other, opposite))
    kept = [
        Apply("and", side, chosen.dtype) for side in sides if side[0] is not Const(0, chosen.dtype)
    ]
    return Apply("or", tuple(kept), chosen.dtype) if len(kept) == 2 else next(iter(kept), chosen)
