"""Tensor expressions written in Python.

    x = read(tensor, i, j)
    total = stage("total", [i], reduce("sum", [j], exp(x)))

An operand is a `Value`, an `Index` or a number. A number has no type until it meets a value, and
indices stay indices for as long as they can, so that conditions on them can be reasoned about.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from autotile.base.aliases import Numeric
from autotile.base.dtypes import BOOL, F32, I32, I64, DType
from autotile.base.ranges import Varying
from autotile.errors import InputError
from autotile.language.tensors import arithmetic
from autotile.language.tensors.bounds import may_overrun
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import (
    LOCATING,
    Apply,
    Const,
    Expr,
    Lookup,
    Position,
    Read,
    Reduce,
    Result,
    Size,
    Stage,
    Tensor,
    identity,
)
from autotile.language.tensors.primitives import PRIMITIVES, Domain, Primitive
from autotile.language.tensors.promotion import common_type, in_range, is_whole, wider
from autotile.language.tensors.whole_numbers import chosen_in_int32, whole_comparison

_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}

Operand: TypeAlias = "Value | Index | float"


@dataclass(frozen=True)
class Value:
    """An expression with Python's arithmetic operators."""

    expr: Expr

    def __add__(self, other: Operand) -> Value:
        return typed(apply("add", self, other))

    def __sub__(self, other: Operand) -> Value:
        return typed(apply("sub", self, other))

    def __mul__(self, other: Operand) -> Value:
        return typed(apply("mul", self, other))

    def __truediv__(self, other: Operand) -> Value:
        return typed(apply("div", self, other))

    def __rtruediv__(self, other: Operand) -> Value:
        return typed(apply("div", other, self))


def read(tensor: Tensor, *subscripts: Index | Axis | int) -> Value:
    return Value(Read(tensor, tuple(map(Index.of, subscripts))))


def lookup(element: Value) -> Index:
    """An integer as a subscript. One of int64 saturates to int32."""
    return Index.of(Lookup(cast(element, I32).expr))


def remainder(index: Index, divisor: int) -> Index:
    """That of an int64 element is taken from all its bits, as a hash needs."""
    match index:
        case Index(((Lookup(Apply("cast", (wide,))), 1),), 0) if wide.dtype is I64:

            def field(start: int, mask: int) -> Index:
                return lookup(
                    typed(apply("bit_and", apply("shift_right", Value(wide), start), mask))
                )

            if divisor & (divisor - 1) == 0 and in_range(I32, divisor):
                return field(0, divisor - 1) % divisor
            fields = ((0, 2**21 - 1), (21, 2**21 - 1), (42, -1))
            index = sum((field(*one) * (2 ** one[0] % divisor) for one in fields), Index.of(0))
    return index % divisor


def size(extent: Numeric) -> Value:
    """An extent that is known only at run time."""
    if not in_range(I32, extent):
        raise InputError(f"{extent} is used as a value, but can leave the range of int32")
    return Value(Size(extent))


def stage(name: str, axes: Iterable[Axis], body: Operand) -> Stage:
    axes, expr = tuple(axes), typed(body).expr
    return Stage(name, tuple(axis.extent for axis in axes), expr.dtype, axes, expr)


def define(name: str, axes: Sequence[Axis], body: Operand) -> Value:
    """Make `body` a stage over `axes`, and read it there."""
    return read(stage(name, axes, body), *axes)


def result(
    source: Stage, shape: Iterable[int] | None = None, overwrites: Tensor | None = None
) -> Result:
    shape = source.shape if shape is None else tuple(shape)
    return Result(Tensor(source.name, shape, source.dtype), source, overwrites)


def scatter(source: Stage, into: Tensor, subscripts: Iterable[Index]) -> Result:
    tensor = Tensor(source.name, into.shape, into.dtype)
    return Result(tensor, source, into, Read(into, tuple(subscripts)))


def typed(operand: Operand) -> Value:
    """An operand on its own: a number is then bool, int32 or float32."""
    if isinstance(operand, Value):
        return operand
    return Value(_coerce(operand, _common_type([operand])))


def cast(operand: Operand, dtype: DType) -> Value:
    operand = _simplest(operand)
    if isinstance(operand, int | float):
        number = np.asarray(operand if in_range(I64, operand) else float(operand))
        return Value(_constant(arithmetic.convert(number, dtype).item(), dtype))
    if isinstance(operand, Index) and dtype is BOOL:
        return typed(truth(operand))
    expr = typed(operand).expr
    if dtype is I32 and expr.dtype is F32:
        expr = chosen_in_int32(expr) or expr
    return Value(expr if expr.dtype is dtype else _node("cast", [expr], dtype))


def apply(op: str, *operands: Operand) -> Operand:
    """A row of `PRIMITIVES`, other than a test."""
    operands, primitive = tuple(map(_simplest, operands)), PRIMITIVES[op]
    if primitive.domain is Domain.BITS:
        return _bitwise(primitive, operands)
    needs_floats = primitive.domain is Domain.FLOATS
    if len(numbers := _numbers(operands)) == len(operands):
        with np.errstate(all="ignore"):
            folded = float(primitive.meaning(*map(np.float64, numbers)))
        if needs_floats or not all(isinstance(number, int) for number in numbers):
            return folded
        is_int64 = abs(folded) < 2**64
        return (
            int(primitive.meaning(*np.array(numbers, object)[:, None])[0]) if is_int64 else folded
        )
    if needs_floats:
        _require_floats({"div": "division", "pow": "a varying power"}.get(op, op), operands)
    match op, *map(as_index, operands):
        case "neg", Index() as index:
            return -index
        case "add" | "sub", Index() as left, Index() as right:
            return _simplest(left + right if op == "add" else left - right)
        case "mul", Index() as left, Index() as right if not (left.terms and right.terms):
            return _simplest(left * right.constant if left.terms else right * left.constant)
    dtype = _arithmetic_type(operands)
    return Value(_node(op, [_coerce(operand, dtype) for operand in operands], dtype))


def _bitwise(primitive: Primitive, operands: Sequence[Operand]) -> Operand:
    numbers, dtypes = _numbers(operands), _dtypes(operands)
    if any(isinstance(n, float) for n in numbers) or any(dtype.is_float for dtype in dtypes):
        raise InputError("bit operations take integers, not floats: cast first, as in int32(...)")
    if not all(in_range(I64, number) for number in numbers):
        raise InputError(f"{max(numbers, key=abs)} is beyond the range of int64")
    if primitive.on_bools and set(dtypes) <= {BOOL} and all(type(n) is bool for n in numbers):
        if primitive.on_bools == "ne":
            return compare("ne", *operands)
        is_not = primitive.on_bools == "not"
        return negate(*operands) if is_not else connect(primitive.on_bools, operands)
    if not dtypes:
        return int(primitive.meaning(*map(np.int64, numbers)))
    dtype = _arithmetic_type(operands) if all(in_range(I32, n) for n in numbers) else I64
    return Value(_node(primitive.name, [_coerce(x, dtype) for x in operands], dtype))


def exp(x: Value) -> Value:
    return typed(apply("exp", x))


def log(x: Value) -> Value:
    return typed(apply("log", x))


def rsqrt(x: Value) -> Value:
    return typed(apply("rsqrt", x))


def sigmoid(x: Value) -> Value:
    return typed(apply("sigmoid", x))


def power(base: Operand, exponent: Operand) -> Operand:
    """A constant exponent is expanded into products and roots."""
    base, exponent = _simplest(base), _simplest(exponent)
    if not isinstance(exponent, int | float):
        return apply("pow", base, exponent)
    if isinstance(base, int | float):
        with np.errstate(all="ignore"):
            folded = float(np.float64(base) ** exponent)
        if isinstance(base, int) and isinstance(exponent, int) and 1 < abs(folded) < 2**64:
            return int(base**exponent)
        return int(folded) if isinstance(base, int) and is_whole(folded) else folded
    if not math.isfinite(exponent):
        raise InputError("an exponent must be finite")
    if exponent < 0 or exponent % 1:
        _require_floats("a negative or fractional power", [base])
    if abs(exponent) == 0.5:
        return apply("sqrt" if exponent > 0 else "rsqrt", base)
    if exponent % 1:
        # exp magnifies the logarithm's rounding error, too much for 16 bits.
        return apply("exp", apply("mul", apply("log", cast(base, F32)), exponent))
    if exponent == 0:
        return cast(1, _arithmetic_type([base]))
    product: Operand = base
    for bit in f"{abs(int(exponent)):b}"[1:]:
        product = apply("mul", product, product)
        if bit == "1":
            product = apply("mul", product, base)
    return product if exponent > 0 else apply("div", 1, product)


def compare(op: str, left: Operand, right: Operand) -> Operand:
    operands = [_simplest(left), _simplest(right)]
    test = PRIMITIVES[op].meaning
    if len(numbers := _numbers(operands)) == 2:
        return bool(test(*numbers))
    if numbers and not in_range(I32, numbers[0]) and is_integer(left) != is_integer(right):
        # Such a number would take the integer to float32, which rounds it.
        op, whole = (op, left) if is_integer(left) else (_MIRRORED[op], right)
        span = whole.limits if isinstance(whole, Index) else typed(whole).expr.dtype.limits
        op, bound = whole_comparison(op, numbers[0], span)
        operands, test = [whole, bound], PRIMITIVES[op].meaning
    first, second = map(as_index, operands)
    if first and second:
        low, high = (first - second).limits
        outcomes = {bool(test(gap, 0)) for gap in (low, high, min(max(low, 0), high))}
        if len(outcomes) == 1:
            return outcomes.pop()
        args = [
            Const(i, I32) if isinstance(i, int) else Position(i)
            for i in map(_simplest_index, (first, second))
        ]
        return Value(Apply(op, tuple(args), BOOL))
    dtype, index = _arithmetic_type(operands), first or second
    if dtype is I64 and op in ("eq", "ne") and index and max(map(abs, index.limits)) < 2**31 - 1:
        dtype = I32  # as a subscript does, the element saturates
    # `x == 0.1` must hold for the element that was stored as 0.1, so numbers are rounded.
    return Value(_node(op, [cast(operand, dtype).expr for operand in operands], BOOL))


def truth(operand: Operand) -> Operand:
    """An operand as a condition."""
    if isinstance(operand, Value) and operand.expr.dtype is BOOL:
        return bool(operand.expr.value) if isinstance(operand.expr, Const) else operand
    test = compare("ne", operand, 0)
    return truth(test) if isinstance(test, Value) else test


def negate(operand: Operand) -> Operand:
    test = truth(operand)
    return Value(Apply("not", (test.expr,), BOOL)) if isinstance(test, Value) else not test


def connect(op: str, operands: Iterable[Operand]) -> Operand:
    """`and` or `or`. An operand that is only safe to read after the earlier ones is read so."""
    decisive = op == "or"

    def join(left: Operand, right: Operand) -> Operand:
        if not isinstance(left, Value):
            return left if left == decisive else right
        if not isinstance(right, Value):
            return right if right == decisive else left
        if may_overrun(right.expr):
            return select(left, True, right) if decisive else select(left, right, False)
        return Value(Apply(op, (left.expr, right.expr), BOOL))

    tests: list[Operand] = [not decisive, *map(truth, operands)]
    return functools.reduce(join, tests)


def select(condition: Operand, then: Operand, otherwise: Operand) -> Value:
    test, branches = truth(condition), [_simplest(then), _simplest(otherwise)]
    dtype = _common_type(branches)
    first, second = (_coerce(branch, dtype) for branch in branches)
    if isinstance(test, Value):
        return Value(Apply("select", (test.expr, first, second), dtype))
    return Value(first if test else second)


def reduce(op: str, over: Iterable[Axis], body: Operand, where: Operand = True) -> Value:
    """A reduction of the terms at which `where` holds. The others count as its identity."""
    dtype = sum_type(body) if op == "sum" else _arithmetic_type([body])
    neutral = identity(LOCATING.get(op, op), dtype).value
    masked = select(where, Value(_coerce(body, dtype)), neutral)
    return Value(Reduce(op, tuple(over), masked.expr))


def sum_type(term: Operand) -> DType:
    dtype = _arithmetic_type([term])
    return F32 if dtype.is_float else wider(dtype, I32)


def is_integer(operand: Operand) -> bool:
    """Whether it has a type, and that is no float. A number has none."""
    return any(not dtype.is_float for dtype in _dtypes([_simplest(operand)]))


def as_index(operand: Operand) -> Index | None:
    if isinstance(operand, int | float):
        return Index.of(int(operand)) if is_whole(operand) else None
    return operand if isinstance(operand, Index) else None


def _simplest(operand: Operand) -> Operand:
    """A run-time size stays an index, since it is no number."""
    given: Numeric = operand
    index = Index((), given) if isinstance(operand, Varying) else operand
    return _simplest_index(index) if isinstance(index, Index) else operand


def _simplest_index(index: Index) -> Index | int:
    return index if index.terms or isinstance(index.constant, Varying) else index.constant


def _numbers(operands: Iterable[Operand]) -> list[float]:
    return [operand for operand in operands if isinstance(operand, int | float)]


def _dtypes(operands: Iterable[Operand]) -> list[DType]:
    return [
        operand.expr.dtype if isinstance(operand, Value) else I32
        for operand in operands
        if isinstance(operand, Value | Index)
    ]


def _require_floats(what: str, operands: Sequence[Operand]) -> None:
    dtypes = _dtypes(operands)
    if not any(dtype.is_float for dtype in dtypes):
        raise InputError(f"{what} takes floats, not {dtypes[0]}: cast first, as in float32(...)")


def _common_type(operands: Sequence[Operand]) -> DType:
    return common_type(_dtypes(operands), _numbers(operands))


def _arithmetic_type(operands: Sequence[Operand]) -> DType:
    dtype = _common_type(operands)
    return I32 if dtype is BOOL else dtype


def _coerce(operand: Operand, dtype: DType) -> Expr:
    """An operand in a type that is wide enough for it. A number keeps its precision."""
    operand = _simplest(operand)
    if isinstance(operand, int | float):
        return _constant(operand, dtype)
    if isinstance(operand, Index):
        if not all(in_range(I32, end) for end in operand.bounds):
            raise InputError(f"{operand} is used as a value, but can leave the range of int32")
        operand = Value(Position(operand))
    return cast(operand, dtype).expr


def _constant(number: float, dtype: DType) -> Const:
    if not dtype.is_float:
        return Const(int(number), dtype)
    # Nodes are interned by equality, which cannot tell -0.0 from 0.0, nor one NaN from another.
    return Const(math.nan if math.isnan(number) else number + 0.0, dtype)


def _node(op: str, args: list[Expr], dtype: DType) -> Expr:
    constants = [arithmetic.widen(arg.value, arg.dtype) for arg in args if isinstance(arg, Const)]
    if len(constants) < len(args):
        return Apply(op, tuple(args), dtype)
    with np.errstate(all="ignore"):
        return _constant(arithmetic.apply(op, constants, dtype).item(), dtype)
