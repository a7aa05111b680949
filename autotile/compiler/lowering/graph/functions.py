"""Steps of the vector unit, each in the form that its instructions take best."""

import math

from autotile.language.tensors.nodes import Apply, Const, Expr

COMMUTES = frozenset({"add", "mul", "max", "min"})


def apply(op: str, *operands: Expr | float) -> Expr:
    """One operation on operands of one type. A constant goes last where it can, because
    instructions take their scalar there."""
    dtype = next(operand.dtype for operand in operands if isinstance(operand, Expr))
    args = tuple(arg if isinstance(arg, Expr) else Const(arg, dtype) for arg in operands)
    match op, args:
        case _, (Const() as constant, other) if op in COMMUTES and not isinstance(other, Const):
            return apply(op, other, constant)
        case ("add", (other, Const(0))) | ("mul", (other, Const(1))):
            return other
        case "sub", (other, Const(value)) if dtype.is_float:
            return apply("add", other, -value)
        case "div", (other, Const(value)) if _has_exact_reciprocal(value):
            return apply("mul", other, 1 / value)
    return Apply(op, args, dtype)


def _has_exact_reciprocal(value: float) -> bool:
    mantissa, exponent = math.frexp(abs(value))
    return mantissa == 0.5 and abs(exponent) < 126
