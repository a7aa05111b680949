"""The functions that the vector unit lacks, written in those that it has."""

import math
from collections.abc import Callable, Mapping

from autotile.base.dtypes import I32
from autotile.language.tensors.nodes import Apply, Const, Expr

COMMUTES = frozenset({"add", "mul", "max", "min"})

# atanh(erf(x)) / x as a polynomial in x * x, highest power first. A minimax fit on [0, 4], beyond
# which it keeps growing; the relative error of the resulting erf is under 4e-6.
ERF_COEFFICIENTS = (3.5617494e-05, -0.00044739217, -0.00040611741, 0.10285108, 1.128375)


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


def neg(x: Expr) -> Expr:
    return apply("sub", 0, x) if x.dtype is I32 else apply("mul", x, -1)


def rsqrt(x: Expr) -> Expr:
    """Not `vrsqrt`, which is good to 3e-3 only, and which Newton steps would turn to NaN at 0."""
    return apply("div", 1, apply("sqrt", x))


def sigmoid(x: Expr) -> Expr:
    return apply("div", 1, apply("add", apply("exp", neg(x)), 1))


def tanh(x: Expr) -> Expr:
    """`1 - 2 / (exp(2x) + 1)` cancels near 0. But tanh lies between `x` and `x - x**3 / 3`, which
    close in on it there, so clamping to them restores the lost digits without a branch."""
    rough = apply("add", apply("div", -2, apply("add", apply("exp", apply("mul", x, 2)), 1)), 1)
    series = apply("mul", x, apply("add", apply("mul", apply("mul", x, x), -1 / 3), 1))
    return apply("min", apply("max", rough, apply("min", x, series)), apply("max", x, series))


def erf(x: Expr) -> Expr:
    square = apply("mul", x, x)
    total = apply("mul", square, ERF_COEFFICIENTS[0])
    for coefficient in ERF_COEFFICIENTS[1:-1]:
        total = apply("mul", apply("add", total, coefficient), square)
    return tanh(apply("mul", apply("add", total, ERF_COEFFICIENTS[-1]), x))


EXPANSIONS: Mapping[str, Callable[..., Expr]] = {
    function.__name__: function for function in (neg, rsqrt, sigmoid, tanh, erf)
}
