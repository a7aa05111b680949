"""Reduce every operation to those of the vector unit, in the types that it has.

Afterwards an `Apply` is one of

    add sub mul max min             float16, float32, int32
    div abs exp log sqrt            float16, float32
    select_<comparison>(a, b, x, y) `x` where `a <comparison> b`; all four equally wide
    and or                          on bits; the operands are equally wide
    shr(x, constant)                int32, where the chip has it
    cast, cast_<rounding>           one conversion instruction: odd, floor, ceil or round

Floats are computed in float32, except where float16 gives the same answer. 8-bit values are
computed in float16, which holds them exactly.
"""

import math
from dataclasses import dataclass
from functools import cache, reduce

from autotile.base.dtypes import BOOL, F16, F32, I32, U16, DType
from autotile.base.ranges import Varying
from autotile.compiler.lowering.graph import indicators
from autotile.compiler.lowering.graph.conditions import number, without_idle_axes
from autotile.compiler.lowering.graph.conversions import convert, for_bytes, lazy_cast, working_type
from autotile.compiler.lowering.graph.functions import apply
from autotile.compiler.lowering.graph.nodes import (
    Load,
    Stacked,
    Write,
    Writes,
    rebuild,
    rebuild_access,
)
from autotile.errors import InputError
from autotile.language.tensors.index import Atom, Index
from autotile.language.tensors.nodes import (
    COMPARISONS,
    Apply,
    Const,
    Expr,
    Lookup,
    Position,
    Ranked,
    Reduce,
)
from autotile.language.tensors.primitives import PRIMITIVES, Domain, is_exact
from autotile.machine.targets import Target

MASK_REUSE = 4
"""Elements that share a condition, from which on its mask is worth making."""

MANY_CONDITIONS = 2**14
"""From here on, tiles are large enough for arithmetic to beat `vsel`."""


def legalize(writes: Writes, target: Target | None = None) -> Writes:
    """Without a `target`, only with the instructions that every chip has."""
    lower = _Legalizer(_Steps(target)).lower

    def stored(value: Expr, dtype: DType) -> Expr:
        if not isinstance(value, Stacked):
            return convert(lower(value), dtype)
        held = F16 if dtype.size == 1 else dtype
        parts = (convert(stored(part, dtype), held) for part in value.parts)
        return convert(Stacked(value.axis, tuple(parts)), dtype)

    return tuple(
        Write(
            rebuild_access(write.access, lambda subscript: convert(lower(subscript), I32)),
            write.axes,
            stored(write.value, write.access.tensor.dtype),
        )
        for write in writes
    )


def legalized(node: Expr) -> Expr:
    return convert(_Legalizer(_Steps(None)).lower(node), node.dtype)


@dataclass(frozen=True)
class _Steps:
    """The `VectorUnit` that primitives are expanded for."""

    target: Target | None

    def __call__(self, op: str, *operands: Expr | float, to: DType | None = None) -> Expr:
        dtype = next(operand.dtype for operand in operands if isinstance(operand, Expr))
        args = tuple(x if isinstance(x, Expr) else Const(x, dtype) for x in operands)
        if to:
            return convert(args[0], to) if op == "cast" else Apply(op, args, to)
        expansion = PRIMITIVES[op].expansion
        return (expansion and expansion(self, *args)) or apply(op, *args)

    def has(self, instruction: str) -> bool:
        return bool(self.target and self.target.has(instruction))


class _Legalizer:
    def __init__(self, steps: _Steps) -> None:
        self.steps = steps
        self.lower = cache(self._lower)
        self.select = cache(self._select)
        self.indicator = cache(self._indicator)

    def _lower(self, node: Expr) -> Expr:
        """A node with the same value, in whichever type holds it most cheaply."""
        match node:
            case Load():
                return rebuild(node, lambda subscript: convert(self.lower(subscript), I32))
            case Position(index):
                return self._position(index)
            case Reduce(op, over, body):
                value = self.lower(body)
                dtype = node.dtype if op == "sum" else working_type(body.dtype, value)
                dtype = F32 if isinstance(node, Ranked) else dtype
                return without_idle_axes(node.rebuilt(over, convert(value, dtype)))
            case Apply("select", (condition, chosen, other)):
                choices = self.lower(chosen), self.lower(other)
                dtype = working_type(node.dtype, *choices)
                return self.select(condition, *(convert(choice, dtype) for choice in choices))
            case Apply() if node.dtype is BOOL:
                return self.select(node, Const(1, F16), Const(0, F16))
            case Apply("cast", (Apply("floor" | "ceil" | "round" as mode, (x,)),)) if (
                not node.dtype.is_float
            ):
                value = self.lower(x)  # the one conversion rounds as well
                value = convert(value, F32) if node.dtype is I32 else for_bytes(value)
                return Apply(f"cast_{mode}", (value,), node.dtype)
            case Apply("cast", (operand,)):
                return lazy_cast(self.lower(operand), operand.dtype, node.dtype)
            case Apply(op, args):
                return _arithmetic(self.steps, op, node.dtype, [self.lower(arg) for arg in args])
        return node

    def _position(self, index: Index) -> Expr:
        def value(atom: Atom) -> Expr:
            if isinstance(atom, Lookup):
                return convert(self.lower(atom.value), I32)
            return rebuild(Position(Index.of(atom)), lambda v: convert(self.lower(v), I32))

        terms = [apply("mul", value(atom), _wrapped(factor)) for atom, factor in index.terms]
        return _total(*terms, number(_wrapped(index.constant), I32))

    def _select(self, condition: Expr, chosen: Expr, other: Expr) -> Expr:
        if chosen.dtype is not other.dtype:  # an inner select has widened one of them
            chosen, other = convert(chosen, F32), convert(other, F32)
        is_many = math.prod(axis.extent for axis in condition.axes) >= MANY_CONDITIONS
        if is_many and (holds := self.indicator(condition)):
            if (chosen, other) == (Const(1, chosen.dtype), Const(0, chosen.dtype)):
                return convert(holds, chosen.dtype)
            masks = indicators.masks(convert(holds, F16 if chosen.dtype is F16 else I32))
            return indicators.merged(chosen, other, *masks)
        if math.prod(a.extent for a in (chosen.axes | other.axes) - condition.axes) >= MASK_REUSE:
            return self._masked(condition, chosen, other)
        match condition:
            case Apply("not", (operand,)):
                return self.select(operand, other, chosen)
            case Apply("and", (left, right)):
                return self.select(left, self.select(right, chosen, other), other)
            case Apply("or", (left, right)):
                return self.select(left, chosen, self.select(right, chosen, other))
            case Apply("ge", (Position(index), Const(0))):
                return _choose("ge", self._signed(index), Const(0, F32), chosen, other)
            case Apply(op, (left, right)) if op in COMPARISONS:
                return _compare(op, left.dtype, self.lower(left), self.lower(right), chosen, other)
            case Apply("cast", (operand,)):
                condition = operand
        zero = Const(0, condition.dtype)
        return _compare("ne", condition.dtype, self.lower(condition), zero, chosen, other)

    def _masked(self, condition: Expr, chosen: Expr, other: Expr) -> Expr:
        """`vsel` goes a repeat at a time, so a condition that many elements share makes a mask."""
        ones = Const(-1, I32) if chosen.dtype.size == 4 else Const(0xFFFF, U16)
        holds, zero = self.select(condition, Const(1, F16), Const(0, F16)), Const(0, F16)
        tested = [convert(value, F32 if ones.dtype is I32 else F16) for value in (holds, zero)]
        masks = (
            Apply(f"select_{test}", (*tested, ones, Const(0, ones.dtype)), ones.dtype)
            for test in ("ne", "eq")
        )
        return indicators.merged(chosen, other, *masks)

    def _indicator(self, condition: Expr) -> Expr | None:
        """1 where it holds and 0 elsewhere, if arithmetic can tell."""
        match condition:
            case Apply("not", (operand,)):
                holds = self.indicator(operand)
                return holds and apply("sub", 1, holds)
            case Apply("and" | "or" as op, (left, right)):
                first, second = self.indicator(left), self.indicator(right)
                if not (first and second):
                    return None
                dtype = first.dtype if first.dtype is second.dtype else F32
                both = convert(first, dtype), convert(second, dtype)
                return apply("min" if op == "and" else "max", *both)
            case Apply("ge", (Position(index), Const(0))):
                return indicators.is_positive(apply("add", self._signed(index), 1))
            case Apply(op, (left, right)) if op in COMPARISONS:
                return _indicator(op, left.dtype, self.lower(left), self.lower(right))
            case Apply("cast", (operand,)):
                condition = operand
        return _indicator("ne", condition.dtype, self.lower(condition), Const(0, condition.dtype))

    def _signed(self, index: Index) -> Expr:
        """A float with the sign of `index`."""
        if I32.limits[0] <= index.bounds[0] and index.bounds[1] <= I32.limits[1]:
            return convert(self._position(index), F32)
        if not index.is_indirect:
            raise InputError(f"the condition {index} >= 0 needs indices wider than int32")
        # A subscript read from memory can be any int32, and would wrap beside a constant.
        terms = (
            apply("mul", convert(self._position(Index.of(atom)), F32), factor)
            for atom, factor in index.terms
        )
        return _total(*terms, number(index.constant, F32))


def _total(*terms: Expr) -> Expr:
    return reduce(lambda left, right: apply("add", left, right), terms)


def _wrapped(value: int) -> int:
    return value if isinstance(value, Varying) else (value + 2**31) % 2**32 - 2**31


def _arithmetic(do: _Steps, op: str, dtype: DType, values: list[Expr]) -> Expr:
    if PRIMITIVES[op].domain is Domain.BITS:
        result = do(op, *(convert(value, I32) for value in values))
        if dtype.size == 1 and op in ("invert", "shift_left"):  # the others stay in range
            least = dtype.limits[0]
            result = do("add", do("bit_and", do("add", result, -least), 0xFF), least)
        return result if dtype is I32 else convert(result, F16)
    working = working_type(dtype, *values) if is_exact(op) or not dtype.is_float else F32
    result = do(op, *(convert(value, working) for value in values))
    if dtype.size == 1 and op not in ("max", "min"):
        return apply("min", apply("max", result, dtype.limits[0]), dtype.limits[1])
    return result


def _compare(op: str, dtype: DType, left: Expr, right: Expr, chosen: Expr, other: Expr) -> Expr:
    if dtype is not I32:
        return _choose(op, left, right, chosen, other)
    test, difference = _against_zero(op, left, right)
    return _choose(test, difference, Const(0, F32), chosen, other)


def _against_zero(op: str, left: Expr, right: Expr) -> tuple[str, Expr]:
    """There is no int32 comparison. A difference may wrap or round, but never to zero."""
    left, right = convert(left, I32), convert(right, I32)
    if op not in ("eq", "ne"):
        right = apply("max" if op in ("lt", "ge") else "min", left, right)
    return "ne" if op in ("lt", "gt", "ne") else "eq", convert(apply("sub", left, right), F32)


def _indicator(op: str, dtype: DType, left: Expr, right: Expr) -> Expr | None:
    """None where floats must be found equal, which the difference of two infinities cannot tell."""
    if dtype is I32:
        op, difference = _against_zero(op, left, right)
    else:
        larger, smaller = (right, left) if op in ("lt", "le") else (left, right)
        working = working_type(F32, left, right)
        difference = apply("sub", convert(larger, working), convert(smaller, working))
    if op in ("eq", "ne"):
        differs = None if dtype.is_float else indicators.is_not_zero(difference)
        return differs and (differs if op == "ne" else apply("sub", 1, differs))
    or_equals = op in ("le", "ge")
    if not dtype.is_float:
        return indicators.is_positive(apply("add", difference, int(or_equals)))
    is_finite = any(isinstance(x, Const) and math.isfinite(x.value) for x in (left, right))
    if or_equals and not is_finite:
        return None
    return indicators.exceeds_zero(difference, or_equals=or_equals)


def _choose(op: str, left: Expr, right: Expr, chosen: Expr, other: Expr) -> Expr:
    compared = working_type(F32, left, right, chosen, other)
    dtype = I32 if chosen.dtype is I32 else compared
    compared = F32 if dtype is I32 else compared
    args = convert(left, compared), convert(right, compared)
    return Apply(f"select_{op}", (*args, convert(chosen, dtype), convert(other, dtype)), dtype)
