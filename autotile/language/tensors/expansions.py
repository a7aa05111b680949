"""The primitives that the vector unit lacks, written in those that it has.

Operands arrive in float32 or int32. Only those of an exact primitive may be float16.
"""

import math
from typing import Protocol

from autotile.base.dtypes import F32, I32, DType
from autotile.language.tensors.nodes import Const, Expr

# atanh(erf(x)) / x as a polynomial in x * x, highest power first. A minimax fit on [0, 4], beyond
# which it keeps growing; the relative error of the resulting erf is under 4e-6.
ERF_COEFFICIENTS = (3.5617494e-05, -0.00044739217, -0.00040611741, 0.10285108, 1.128375)

# sin(x) / x likewise, by Taylor's series: within a quarter turn it is off by less than 6e-8.
_SINE_COEFFICIENTS = tuple((-1) ** n / math.factorial(2 * n + 1) for n in reversed(range(6)))

_SHORT_TURN = 3217 / 512
"""2 pi in 12 bits, so that its product with another 12 bits is exact."""

_WHOLE = 2.0**23
"""From here on, every float32 is a whole number."""


class VectorUnit(Protocol):
    """What an expansion is written for. `compiler/lowering/graph/legalize.py` lists its steps."""

    def __call__(self, op: str, *operands: Expr | float, to: DType | None = None) -> Expr:
        """A primitive, which is expanded in turn, or a step whose result has the type `to`."""

    def has(self, instruction: str) -> bool: ...


def neg(do: VectorUnit, x: Expr) -> Expr:
    return do("sub", 0, x) if x.dtype is I32 else do("mul", x, -1)


def absolute(do: VectorUnit, x: Expr) -> Expr | None:
    return do("max", x, do("neg", x)) if x.dtype is I32 else None


def rsqrt(do: VectorUnit, x: Expr) -> Expr:
    """Not `vrsqrt`, which is good to 3e-3 only, and which Newton steps would turn to NaN at 0."""
    return do("div", 1, do("sqrt", x))


def sigmoid(do: VectorUnit, x: Expr) -> Expr:
    return do("div", 1, do("add", do("exp", do("neg", x)), 1))


def tanh(do: VectorUnit, x: Expr) -> Expr:
    """`1 - 2 / (exp(2x) + 1)` cancels near 0. But tanh lies between `x` and `x - x**3 / 3`, which
    close in on it there, so clamping to them restores the lost digits without a branch."""
    rough = do("add", do("div", -2, do("add", do("exp", do("mul", x, 2)), 1)), 1)
    series = do("mul", x, do("add", do("mul", do("mul", x, x), -1 / 3), 1))
    return do("min", do("max", rough, do("min", x, series)), do("max", x, series))


def erf(do: VectorUnit, x: Expr) -> Expr:
    return do("tanh", _odd_polynomial(do, x, ERF_COEFFICIENTS))


def sin(do: VectorUnit, x: Expr) -> Expr:
    angle = _within_a_turn(do, x)
    mirrored = do("neg", angle)
    folded = do("max", do("min", angle, do("add", mirrored, math.pi)), do("sub", mirrored, math.pi))
    return _small_sine(do, folded)


def cos(do: VectorUnit, x: Expr) -> Expr:
    distance = do("abs", _within_a_turn(do, x))
    return _small_sine(do, do("add", do("neg", distance), math.pi / 2))


def _within_a_turn(do: VectorUnit, x: Expr) -> Expr:
    """`x` less its nearest whole turns, for |x| up to 2**24. They are taken off in two lots of at
    most 12 bits each, so that nothing rounds until little is left."""

    def turns(angle: Expr, lot: int) -> Expr:
        carry = 1.5 * _WHOLE * lot  # the sum has no room for less than a lot
        return do("sub", do("add", do("mul", angle, 1 / math.tau), carry), carry)

    excess = _SHORT_TURN - math.tau
    many = turns(x, 1024)
    rest, owed = do("add", x, do("mul", many, -_SHORT_TURN)), do("mul", many, excess)
    few = turns(do("add", rest, owed), 1)
    rest = do("add", rest, do("mul", few, -_SHORT_TURN))
    return do("add", rest, do("add", owed, do("mul", few, excess)))


def _small_sine(do: VectorUnit, x: Expr) -> Expr:
    return _clamped(do, _odd_polynomial(do, x, _SINE_COEFFICIENTS), -1, 1)


def _odd_polynomial(do: VectorUnit, x: Expr, coefficients: tuple[float, ...]) -> Expr:
    square = do("mul", x, x)
    total = do("mul", square, coefficients[0])
    for coefficient in coefficients[1:-1]:
        total = do("mul", do("add", total, coefficient), square)
    return do("mul", do("add", total, coefficients[-1]), x)


def power(do: VectorUnit, base: Expr, exponent: Expr) -> Expr:
    """Both factors of the logarithm are kept finite, so that `0 ** 0` and `1 ** inf` are 1."""
    exponent = _clamped(do, exponent, *F32.limits)
    if isinstance(base, Const) and 0 < base.value < math.inf:
        return do("exp", do("mul", exponent, math.log(base.value)))
    size = do("exp", do("mul", _clamped(do, do("log", do("abs", base)), *F32.limits), exponent))
    is_negative = _clamped(do, do("mul", do("mul", base, -(2.0**75)), 2.0**75), 0, 1)

    def from_whole(x: Expr) -> Expr:
        return do("mul", do("abs", do("sub", x, do("round", x))), is_negative)

    sign = do("add", do("mul", from_whole(do("mul", exponent, 0.5)), -4), 1)
    nan_or_zero = do("sqrt", do("neg", from_whole(exponent)))
    return do("mul", size, do("add", sign, nan_or_zero))


def whole(mode: str, do: VectorUnit, x: Expr) -> Expr:
    """`mode` is floor, ceil or round."""
    x = do("cast", x, to=F32)
    if do.has("vconv_f322f32r"):
        return do(f"cast_{mode}", x, to=F32)
    small = _clamped(do, x, -_WHOLE, _WHOLE)
    rounded = do("cast", do(f"cast_{mode}", small, to=I32), to=F32)
    return do("add", x, do("sub", rounded, small))


def bit_and(do: VectorUnit, left: Expr, right: Expr) -> Expr:
    return do("and", left, right, to=I32)


def bit_or(do: VectorUnit, left: Expr, right: Expr) -> Expr:
    return do("or", left, right, to=I32)


def bit_xor(do: VectorUnit, left: Expr, right: Expr) -> Expr:
    return do("sub", do("bit_or", left, right), do("bit_and", left, right))


def invert(do: VectorUnit, x: Expr) -> Expr:
    return do("sub", -1, x)


def shift_left(do: VectorUnit, x: Expr, distance: Expr) -> Expr:
    """A product, which wraps. int32 has -2**31 but not 2**31, so both factors are negated."""
    if isinstance(distance, Const):
        bits = int(distance.value) if 0 <= distance.value < 32 else 32
        return do("mul", x, (2**bits + 2**31) % 2**32 - 2**31)
    distance = _shift_distance(do, distance)
    factor = do("cast", do("neg", _power_of_two(do, distance)), to=I32)
    return do("mul", x, do("mul", factor, _clamped(do, do("add", distance, -32), -1, 0)))


def shift_right(do: VectorUnit, x: Expr, distance: Expr) -> Expr:
    """`vshr` takes one distance for all lanes. Else each half, which float32 holds, is scaled."""
    scale: Expr | float
    if isinstance(distance, Const):
        bits = int(distance.value) if 0 <= distance.value < 32 else 31
        if do.has("vshr"):
            return do("shr", x, bits, to=I32)
        if bits == 31:
            return _clamped(do, x, -1, 0)
        scale = 2.0**-bits
    else:
        scale = _power_of_two(do, do("neg", _shift_distance(do, distance)))
    halves = (do("cast", do("bit_and", x, mask), to=F32) for mask in (-(2**16), 2**16 - 1))
    return do("add", *(do("cast_floor", do("mul", half, scale), to=I32) for half in halves))


def _shift_distance(do: VectorUnit, distance: Expr) -> Expr:
    """From 0 to 63, where a negative distance is as far as any."""
    return do("bit_and", _clamped(do, distance, -1, 32), 63)


def _power_of_two(do: VectorUnit, exponent: Expr) -> Expr:
    bits = do("mul", do("add", exponent, 127), 2**23)
    return do("or", bits, bits, to=F32)


def _clamped(do: VectorUnit, x: Expr, low: float, high: float) -> Expr:
    return do("min", do("max", x, low), high)
