"""The types that the vector unit computes in, and the instructions that convert between them."""

import math

from autotile.base.dtypes import BF16, BOOL, F16, F32, I32, DType
from autotile.compiler.lowering.graph.functions import apply
from autotile.language.tensors.nodes import (
    Apply,
    Const,
    Expr,
)

KEEPS_ORDER = frozenset({"max", "min", "abs"})
ROUNDS_ONCE = frozenset({"add", "sub", "mul", "div", "exp", "log", "sqrt"})


def working_type(dtype: DType, *values: Expr) -> DType:
    """The narrowest type of the vector unit that holds `values`, which are of `dtype`."""
    if dtype is I32:
        return I32
    return F16 if all(map(_fits_half, values)) else F32


def lazy_cast(value: Expr, source: DType, to: DType) -> Expr:
    """A cast that loses nothing waits until an operation needs the wider type."""
    widens = source is BOOL or (source.size < to.size and (to.is_float or not source.is_float))
    return value if widens else convert(value, to)


def convert(value: Expr, to: DType) -> Expr:
    source = value.dtype
    if isinstance(value, Const):
        low, high = to.limits
        if not to.is_float:
            return Const(
                0 if math.isnan(value.value) else int(min(max(value.value, low), high)), to
            )
        finite = math.isfinite(value.value)
        clamped = min(max(value.value, low), high) if finite else value.value
        return Const(float(to.numpy.type(clamped)), to)
    if source is to:
        return value
    if to is F16 and (narrow := _in_half(value)):
        return narrow
    if to.size == 1 and source is not F16:
        value = for_bytes(value)
    elif source.size == 1 and to is not F16:
        return convert(convert(value, F16), to)
    elif F32 not in (source, to) and (BF16 in (source, to) or source is I32):
        value = convert(value, F32)
    return Apply("cast", (value,), to)


def for_bytes(value: Expr) -> Expr:
    """In float16. Rounding to odd keeps what a later rounding to 8 bits needs to know."""
    if value.dtype is F16 or value.dtype.size == 1:
        return convert(value, F16)
    return Apply("cast_odd", (convert(value, F32),), F16)


def _in_half(value: Expr) -> Expr | None:
    """`value` rounded to float16, without a detour through float32, if that is the same."""
    memo: dict[tuple[Expr, bool], Expr | None] = {}

    def narrow(node: Expr, may_round: bool) -> Expr | None:
        if (node, may_round) not in memo:
            memo[node, may_round] = narrow_once(node, may_round)
        return memo[node, may_round]

    def narrow_once(node: Expr, may_round: bool) -> Expr | None:
        rounds: list[bool]
        match node:
            case Const() if node.dtype is F32:
                return Const(node.value, F16) if _fits_half(node) else None
            case _ if node.dtype.size == 1:
                return Apply("cast", (node,), F16)
            case Apply("cast", (operand,)) if node.dtype is F32 and operand.dtype is F16:
                return operand
            case Apply("mul", (operand, Const(scale))) if may_round and _is_normal_half(scale):
                # A product is as exact as its factors, so this constant may round too.
                half = narrow(operand, False)
                return half and apply("mul", half, float(F16.numpy.type(scale)))
            case Apply(op, args) if op in KEEPS_ORDER:
                rounds = [may_round] * len(args)
            case Apply(op, args) if op in ROUNDS_ONCE and may_round:
                rounds = [False] * len(args)
            case Apply(op, args) if op.startswith("select_"):
                rounds = [False, False, may_round, may_round]
            case _:
                return None
        narrowed = [new for pair in zip(args, rounds, strict=True) if (new := narrow(*pair))]
        complete = node.dtype is F32 and len(narrowed) == len(args)
        return Apply(op, tuple(narrowed), F16) if complete else None

    return narrow(value, True)


def _fits_half(value: Expr) -> bool:
    if isinstance(value, Const):
        return F16.holds(value.value)
    return value.dtype is F16 or value.dtype.size == 1


def _is_normal_half(value: float) -> bool:
    return 2**-14 <= abs(value) <= F16.limits[1]
