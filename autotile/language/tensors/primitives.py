"""The table of elementwise primitives: how each is written, typed, evaluated, verified and lowered.

A cast is none of them, since it is named by its type.
"""

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np

from autotile.base.aliases import Array
from autotile.language.tensors import expansions
from autotile.language.tensors.nodes import Expr

Ends = tuple[Array, Array]
"""The least and the greatest that an operand may be."""


class Domain(Enum):
    NUMBERS = auto()
    """Floats, or integers: 8-bit results saturate, and wider ones wrap."""
    FLOATS = auto()
    BITS = auto()
    """Integers, whose results all wrap."""
    TESTS = auto()
    """It gives or takes conditions, and has a function of its own in `build`."""


class Accuracy(Enum):
    """Of a float result."""

    EXACT = auto()
    ROUNDED = auto()
    APPROXIMATE = auto()
    ABSOLUTE = auto()
    """Approximate, and near a zero the error does not shrink with the value."""


@dataclass(frozen=True)
class Primitive:
    name: str
    meaning: Callable[..., Any]
    """On arrays of float64, int64 or bool."""
    domain: Domain
    accuracy: Accuracy = Accuracy.EXACT
    expansion: Callable[..., Expr | None] | None = None
    """Takes a `VectorUnit` and the operands. Without one, the unit has an instruction for it."""
    sign: type[ast.AST] | None = None
    """Without one, it is called by its name."""
    arity: int = 1
    on_bools: str | None = None
    """The primitive that it is when all operands are conditions."""
    turns: Callable[..., Array] | None = None
    """Given its operands' `Ends`: where its extremes may lie between them, not at the corners."""
    extremes: tuple[float, float] = (-math.inf, math.inf)
    """What it may reach there."""
    wants_positive: int | None = None
    """The operand that test data should keep above 0."""
    cost: float | None = None
    """Of `meaning` for one element, in verification's unit of work, if it is no NumPy ufunc."""


def _spans_zero(x: Ends) -> Array:
    return np.asarray((x[0] <= 0) & (x[1] >= 0) & (x[0] != x[1]))


def _is_unsure(*operands: Ends) -> Array:
    return np.asarray(sum(low != high for low, high in operands) > 0)


def _may_tie(left: Ends, right: Ends) -> Array:
    return np.asarray((left[0] <= right[1]) & (right[0] <= left[1]) & _is_unsure(left, right))


def _passes_a_peak(phase: float, x: Ends) -> Array:
    return np.asarray(np.not_equal(*(np.floor(end / np.pi - phase) for end in x)))


def _may_flip(base: Ends, exponent: Ends) -> Array:
    return np.asarray(_spans_zero(base) | ((base[0] < 0) & _is_unsure(exponent)))


def _power(base: Array, exponent: Array) -> Array:
    """NaN in either operand is NaN, as in every other primitive."""
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, np.power(base, exponent))


_arithmetic = partial(Primitive, domain=Domain.NUMBERS)
_function = partial(Primitive, domain=Domain.FLOATS, accuracy=Accuracy.APPROXIMATE)
_crossing_zero = partial(_function, accuracy=Accuracy.ABSOLUTE)
_wave = partial(_crossing_zero, extremes=(-1, 1))
_bitwise = partial(Primitive, domain=Domain.BITS, arity=2, turns=_is_unsure)
_test = partial(Primitive, domain=Domain.TESTS, arity=2)


def _rounding(name: str, meaning: np.ufunc) -> Primitive:
    return Primitive(name, meaning, Domain.FLOATS, expansion=partial(expansions.whole, name))


_TABLE = (
    _arithmetic("add", np.add, accuracy=Accuracy.ROUNDED, sign=ast.Add, arity=2),
    _arithmetic("sub", np.subtract, accuracy=Accuracy.ROUNDED, sign=ast.Sub, arity=2),
    _arithmetic("mul", np.multiply, accuracy=Accuracy.ROUNDED, sign=ast.Mult, arity=2),
    _arithmetic("max", np.maximum, arity=2),
    _arithmetic("min", np.minimum, arity=2),
    _arithmetic("neg", np.negative, expansion=expansions.neg, sign=ast.USub),
    _arithmetic("abs", np.abs, expansion=expansions.absolute),
    _function(
        "div",
        np.divide,
        sign=ast.Div,
        arity=2,
        turns=lambda _, divisor: _spans_zero(divisor),
        wants_positive=1,
    ),
    _function(
        "pow",
        _power,
        expansion=expansions.power,
        sign=ast.Pow,
        arity=2,
        turns=_may_flip,
        wants_positive=0,
    ),
    _function("exp", np.exp),
    _function("sqrt", np.sqrt, wants_positive=0),
    _function("rsqrt", lambda x: 1 / np.sqrt(x), expansion=expansions.rsqrt, wants_positive=0),
    _function("sigmoid", lambda x: 1 / (1 + np.exp(-x)), expansion=expansions.sigmoid),
    _crossing_zero("log", np.log, wants_positive=0),
    _crossing_zero("tanh", np.tanh, expansion=expansions.tanh),
    _crossing_zero("erf", np.vectorize(math.erf, [np.float64]), expansion=expansions.erf, cost=20),
    _wave("sin", np.sin, expansion=expansions.sin, turns=partial(_passes_a_peak, 0.5)),
    _wave("cos", np.cos, expansion=expansions.cos, turns=partial(_passes_a_peak, 0)),
    _rounding("floor", np.floor),
    _rounding("ceil", np.ceil),
    _rounding("round", np.rint),
    _bitwise(
        "bit_and", np.bitwise_and, expansion=expansions.bit_and, sign=ast.BitAnd, on_bools="and"
    ),
    _bitwise("bit_or", np.bitwise_or, expansion=expansions.bit_or, sign=ast.BitOr, on_bools="or"),
    _bitwise(
        "bit_xor", np.bitwise_xor, expansion=expansions.bit_xor, sign=ast.BitXor, on_bools="ne"
    ),
    _bitwise(
        "invert", np.invert, expansion=expansions.invert, sign=ast.Invert, arity=1, on_bools="not"
    ),
    _bitwise("shift_left", np.left_shift, expansion=expansions.shift_left, sign=ast.LShift),
    _bitwise("shift_right", np.right_shift, expansion=expansions.shift_right, sign=ast.RShift),
    _test("lt", np.less, sign=ast.Lt),
    _test("le", np.less_equal, sign=ast.LtE),
    _test("gt", np.greater, sign=ast.Gt),
    _test("ge", np.greater_equal, sign=ast.GtE),
    _test("eq", np.equal, sign=ast.Eq, turns=_may_tie),
    _test("ne", np.not_equal, sign=ast.NotEq, turns=_may_tie),
    _test("and", np.logical_and, sign=ast.And),
    _test("or", np.logical_or, sign=ast.Or),
    _test("not", np.logical_not, sign=ast.Not, arity=1),
    _test("select", np.where, sign=ast.IfExp, arity=3),
)

PRIMITIVES: Mapping[str, Primitive] = {primitive.name: primitive for primitive in _TABLE}
SIGNS = {primitive.sign: primitive.name for primitive in _TABLE if primitive.sign}
CALLED = tuple(primitive.name for primitive in _TABLE if not primitive.sign)


def is_exact(op: str) -> bool:
    return op in PRIMITIVES and PRIMITIVES[op].accuracy is Accuracy.EXACT
