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

from autotile.base.dtypes import BF16, BOOL, F16, F32, I32, U16, DType
from autotile.base.ranges import Varying
from autotile.compiler.lowering.graph import indicators
from autotile.compiler.lowering.graph.conditions import number, without_idle_axes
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

KEEPS_ORDER = frozenset({"max", "min", "abs"})
ROUNDS_ONCE = frozenset({"add", "sub", "mul", "div", "exp", "log", "sqrt"})

MASK_REUSE = 4
"""Elements that share a condition, from which on its mask is worth making."""

MANY_CONDITIONS = 2**14
"""From here on, tiles are large enough for arithmetic to beat `vsel`."""


def legalize(writes: Writes, target: Target | None = None) -> Writes:
    """Without a `target`, only with the instructions that every chip has."""
    lower = _Legalizer(_Steps(target)).lower

    def stored(value: Expr, dtype: DType) -> Expr:
        if not isinstance(value, Stacked):
            return _convert(lower(value), dtype)
        held = F16 if dtype.size == 1 else dtype
        parts = (_convert(stored(part, dtype), held) for part in value.parts)
        return _convert(Stacked(value.axis, tuple(parts)), dtype)

    return tuple(
        Write(
            rebuild_access(write.access, lambda subscript: _convert(lower(subscript), I32)),
            write.axes,
            stored(write.value, write.access.tensor.dtype),
        )
        for write in writes
    )


def legalized(node: Expr) -> Expr:
    return _convert(_Legalizer(_Steps(None)).lower(node), node.dtype)


@dataclass(frozen=True)
class _Steps:
    """The `VectorUnit` that primitives are expanded for."""

    target: Target | None

    def __call__(self, op: str, *operands: Expr | float, to: DType | None = None) -> Expr:
        dtype = next(operand.dtype for operand in operands if isinstance(operand, Expr))
        args = tuple(x if isinstance(x, Expr) else Const(x, dtype) for x in operands)
        if to:
            return _convert(args[0], to) if op == "cast" else Apply(op, args, to)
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
                return rebuild(node, lambda subscript: _convert(self.lower(subscript), I32))
            case Position(index):
                return self._position(index)
            case Reduce(op, over, body):
                value = self.lower(body)
                dtype = node.dtype if op == "sum" else _working_type(body.dtype, value)
                dtype = F32 if isinstance(node, Ranked) else dtype
                return without_idle_axes(node.rebuilt(over, _convert(value, dtype)))
            case Apply("select", (condition, chosen, other)):
                choices = self.lower(chosen), self.lower(other)
                dtype = _working_type(node.dtype, *choices)
                return self.select(condition, *(_convert(choice, dtype) for choice in choices))
            case Apply() if node.dtype is BOOL:
                return self.select(node, Const(1, F16), Const(0, F16))
            case Apply("cast", (Apply("floor" | "ceil" | "round" as mode, (x,)),)) if (
                not node.dtype.is_float
            ):
                value = self.lower(x)  # the one conversion rounds as well
                value = _convert(value, F32) if node.dtype is I32 else _for_bytes(value)
                return Apply(f"cast_{mode}", (value,), node.dtype)
            case Apply("cast", (operand,)):
                return _cast(self.lower(operand), operand.dtype, node.dtype)
            case Apply(op, args):
                return _arithmetic(self.steps, op, node.dtype, [self.lower(arg) for arg in args])
        return node

    def _position(self, index: Index) -> Expr:
        def value(atom: Atom) -> Expr:
            if isinstance(atom, Lookup):
                return _convert(self.lower(atom.value), I32)
            return rebuild(Position(Index.of(atom)), lambda v: _convert(self.lower(v), I32))

        terms = [apply("mul", value(atom), _wrapped(factor)) for atom, factor in index.terms]
        return _total(*terms, number(_wrapped(index.constant), I32))

    def _select(self, condition: Expr, chosen: Expr, other: Expr) -> Expr:
        if chosen.dtype is not other.dtype:  # an inner select has widened one of them
            chosen, other = _convert(chosen, F32), _convert(other, F32)
        is_many = math.prod(axis.extent for axis in condition.axes) >= MANY_CONDITIONS
        if is_many and (holds := self.indicator(condition)):
            if (chosen, other) == (Const(1, chosen.dtype), Const(0, chosen.dtype)):
                return _convert(holds, chosen.dtype)
            masks = indicators.masks(_convert(holds, F16 if chosen.dtype is F16 else I32))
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
        tested = [_convert(value, F32 if ones.dtype is I32 else F16) for value in (holds, zero)]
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
                both = _convert(first, dtype), _convert(second, dtype)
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
            return _convert(self._position(index), F32)
        if not index.is_indirect:
            raise InputError(f"the condition {index} >= 0 needs indices wider than int32")
        # A subscript read from memory can be any int32, and would wrap beside a constant.
        terms = (
            apply("mul", _convert(self._position(Index.of(atom)), F32), factor)
            for atom, factor in index.terms
        )
        return _total(*terms, number(index.constant, F32))


def _total(*terms: Expr) -> Expr:
    return reduce(lambda left, right: apply("add", left, right), terms)


def _wrapped(value: int) -> int:
    return value if isinstance(value, Varying) else (value + 2**31) % 2**32 - 2**31


def _working_type(dtype: DType, *values: Expr) -> DType:
    """The narrowest type of the vector unit that holds `values`, which are of `dtype`."""
    if dtype is I32:
        return I32
    return F16 if all(map(_fits_half, values)) else F32


def _fits_half(value: Expr) -> bool:
    if isinstance(value, Const):
        return F16.holds(value.value)
    return value.dtype is F16 or value.dtype.size == 1


def _is_normal_half(value: float) -> bool:
    return 2**-14 <= abs(value) <= F16.limits[1]


def _arithmetic(do: _Steps, op: str, dtype: DType, values: list[Expr]) -> Expr:
    if PRIMITIVES[op].domain is Domain.BITS:
        result = do(op, *(_convert(value, I32) for value in values))
        if dtype.size == 1 and op in ("invert", "shift_left"):  # the others stay in range
            least = dtype.limits[0]
            result = do("add", do("bit_and", do("add", result, -least), 0xFF), least)
        return result if dtype is I32 else _convert(result, F16)
    working = _working_type(dtype, *values) if is_exact(op) or not dtype.is_float else F32
    result = do(op, *(_convert(value, working) for value in values))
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
    left, right = _convert(left, I32), _convert(right, I32)
    if op not in ("eq", "ne"):
        right = apply("max" if op in ("lt", "ge") else "min", left, right)
    return "ne" if op in ("lt", "gt", "ne") else "eq", _convert(apply("sub", left, right), F32)


def _indicator(op: str, dtype: DType, left: Expr, right: Expr) -> Expr | None:
    """None where floats must be found equal, which the difference of two infinities cannot tell."""
    if dtype is I32:
        op, difference = _against_zero(op, left, right)
    else:
        larger, smaller = (right, left) if op in ("lt", "le") else (left, right)
        working = _working_type(F32, left, right)
        difference = apply("sub", _convert(larger, working), _convert(smaller, working))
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
    compared = _working_type(F32, left, right, chosen, other)
    dtype = I32 if chosen.dtype is I32 else compared
    compared = F32 if dtype is I32 else compared
    args = _convert(left, compared), _convert(right, compared)
    return Apply(f"select_{op}", (*args, _convert(chosen, dtype), _convert(other, dtype)), dtype)


def _cast(value: Expr, source: DType, to: DType) -> Expr:
    """A cast that loses nothing waits until an operation needs the wider type."""
    widens = source is BOOL or (source.size < to.size and (to.is_float or not source.is_float))
    return value if widens else _convert(value, to)


def _convert(value: Expr, to: DType) -> Expr:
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
        value = _for_bytes(value)
    elif source.size == 1 and to is not F16:
        return _convert(_convert(value, F16), to)
    elif F32 not in (source, to) and (BF16 in (source, to) or source is I32):
        value = _convert(value, F32)
    return Apply("cast", (value,), to)


def _for_bytes(value: Expr) -> Expr:
    """In float16. Rounding to odd keeps what a later rounding to 8 bits needs to know."""
    if value.dtype is F16 or value.dtype.size == 1:
        return _convert(value, F16)
    return Apply("cast_odd", (_convert(value, F32),), F16)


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
