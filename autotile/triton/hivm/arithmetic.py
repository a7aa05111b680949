"""The scalar operations of MLIR's `arith`, `math` and `affine` dialects."""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, reduce
from typing import cast

import numpy as np

from autotile.base.dtypes import I64
from autotile.errors import InputError
from autotile.machine.isa.program import Literal
from autotile.machine.isa.scalar import FLOAT_RELATIONS
from autotile.triton.hivm.builder import ProgramBuilder
from autotile.triton.hivm.linear import (
    ONE,
    ZERO,
    Linear,
    applied,
    chosen,
    is_negative,
    is_zero,
    least_of,
    most_of,
    unsigned,
    wrapped,
)
from autotile.triton.hivm.syntax import MlirOp
from autotile.triton.hivm.values import Float, MemrefValue, Value, bits_of, dtype_of

_Binary = Callable[[Linear, Linear], Linear]

_RELATIONS: Sequence[_Binary] = (
    lambda left, right: is_zero(left - right),
    lambda left, right: ONE - is_zero(left - right),
    lambda left, right: is_negative(left - right),
    lambda left, right: is_negative(left - right - 1),
    lambda left, right: is_negative(right - left),
    lambda left, right: is_negative(right - left - 1),
)
"""By `arith.cmpi`'s predicate. Four unsigned ones follow these."""

_ON_FLOATS = {
    **{f"arith.{name}f": name for name in ("add", "sub", "mul", "div", "neg")},
    **{f"arith.{name}f": name for name in ("maximum", "minimum", "maxnum", "minnum")},
    **{f"arith.{name}": "convert" for name in ("extf", "truncf", "sitofp", "uitofp", "fptosi")},
    "arith.fptoui": "convert",
    "arith.bitcast": "bitcast",
    "math.absf": "abs",
    "math.sqrt": "sqrt",
}
"""The scalar unit's operation for each."""


def scalar_result(builder: ProgramBuilder, op: MlirOp, operands: Sequence[Value]) -> Value | None:
    """None for an operation of another kind."""
    if op.name == "arith.constant":
        return _constant(op)
    if op.name == "arith.select":
        return select(builder, cast(Linear, operands[0]), *operands[1:])
    if op.name == "arith.cmpf" or op.name in _ON_FLOATS:
        return _on_floats(builder, op, cast(Sequence[Linear | Float], operands))
    integers = cast(Sequence[Linear], operands)
    if op.name in ("affine.apply", "affine.min", "affine.max"):
        return builder.tamed(_affine(builder, op, integers))
    if not op.name.startswith(("arith.", "math.")) or len(op.results) != 1:
        return None
    if (result := _on_integers(builder, op, integers)) is None:
        return None
    # An index that overflowed would be far outside its tensor, whichever way it wrapped.
    kind = op.results[0].type
    return builder.tamed(result if kind == "index" else wrapped(result, bits_of(kind)))


def extended_product(
    builder: ProgramBuilder, op: MlirOp, factors: Sequence[Linear]
) -> list[Linear]:
    """Its low half, and its high half."""
    bits = bits_of(op.operands[0].type)
    left, right = (unsigned(one, bits) if "mului" in op.name else one for one in factors)
    product = builder.tamed(left * right)
    halves = product, applied(">>", product, Linear(bits))
    return [builder.tamed(wrapped(half, bits)) for half in halves]


def select(builder: ProgramBuilder, condition: Linear, then: Value, otherwise: Value) -> Value:
    if isinstance(then, MemrefValue) and isinstance(otherwise, MemrefValue):
        return then.with_parts(*map(partial(chosen, condition), then.parts, otherwise.parts))
    if isinstance(then, Float) and isinstance(otherwise, Float):
        return builder.computed("select", then.dtype, condition, then, otherwise)
    assert isinstance(then, Linear)
    assert isinstance(otherwise, Linear)
    return builder.tamed(chosen(condition, then, otherwise))


def floor_quotient(builder: ProgramBuilder, dividend: Linear, divisor: Linear) -> Linear:
    if not divisor.terms and divisor.constant > 0:
        return dividend // divisor.constant
    if dividend.bounds.least >= 0 and divisor.bounds.least > 0:
        return applied("//", dividend, divisor)
    return cast(Linear, builder.computed("floor_div", I64, dividend, divisor))


def _quotient(builder: ProgramBuilder, dividend: Linear, divisor: Linear) -> Linear:
    """Toward zero."""
    if divisor.bounds.least <= 0:
        return cast(Linear, builder.computed("trunc_div", I64, dividend, divisor))
    above, below = (most_of(side, ZERO) for side in (dividend, -dividend))
    return floor_quotient(builder, above, divisor) - floor_quotient(builder, below, divisor)


def _remainder(dividend: Linear, divisor: Linear, quotient: _Binary) -> Linear:
    if dividend.bounds.least < 0 or divisor.bounds.least <= 0:
        return dividend - quotient(dividend, divisor) * divisor
    return applied("%", dividend, divisor) if divisor.terms else dividend % divisor.constant


def _constant(op: MlirOp) -> Linear | Float:
    text, dtype = op.attribute(r"value = ([^ }]+)"), dtype_of(op.results[0].type)
    if not dtype.is_float:
        return Linear(int({"true": 1, "false": 0}.get(text, text)))
    if text.startswith("0x"):
        text = np.array(int(text, 16), f"u{dtype.size}").view(dtype.numpy).item()
    return Float(Literal(float(text), dtype), dtype)


def _on_floats(
    builder: ProgramBuilder, op: MlirOp, operands: Sequence[Linear | Float]
) -> Linear | Float:
    kind = op.results[0].type
    if op.name == "arith.uitofp":
        operands = [unsigned(cast(Linear, operands[0]), bits_of(op.operands[0].type))]
    if op.name == "arith.cmpf":
        name = list(FLOAT_RELATIONS)[int(op.attribute(r"predicate = (\d+)"))]
        return builder.computed(name, dtype_of(kind), *operands)
    return builder.computed(_ON_FLOATS[op.name], dtype_of(kind), *operands)


def _on_integers(builder: ProgramBuilder, op: MlirOp, operands: Sequence[Linear]) -> Linear | None:
    if not all(isinstance(operand, Linear) for operand in operands):
        return None
    name, bits = op.name.partition(".")[2], bits_of(op.operands[0].type)
    predicate = int(op.attribute(r"predicate = (\d+)")) if name == "cmpi" else 0
    if name.endswith("ui") or predicate >= len(_RELATIONS):
        operands = [unsigned(operand, bits) for operand in operands]
    elif bits == 1 and name in ("extsi", "index_cast"):
        operands = [-operands[0]]
    if name == "cmpi":
        return _RELATIONS[predicate if predicate < len(_RELATIONS) else predicate - 4](*operands)
    if name in ("extsi", "extui", "trunci", "index_cast", "index_castui"):
        return operands[0]
    if name == "absi":
        return most_of(operands[0], -operands[0])
    quotient, floor = partial(_quotient, builder), partial(floor_quotient, builder)
    binary: Mapping[str, _Binary] = {
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "div": quotient,
        "rem": partial(_remainder, quotient=quotient),
        "floordiv": floor,
        "ceildiv": lambda left, right: -floor(-left, right),
        "min": least_of,
        "max": most_of,
        "and": partial(applied, "&&" if bits == 1 else "&"),
        "or": partial(applied, "||" if bits == 1 else "|"),
        "xor": (lambda a, b: ONE - is_zero(a - b)) if bits == 1 else partial(applied, "^"),
        "shl": lambda a, b: applied("<<", a, b) if b.terms else a * (1 << b.constant % 64),
        "shr": lambda a, b: applied(">>", a, b) if b.terms else a // (1 << b.constant % 64),
    }
    function = binary.get(re.sub("[su]?i$", "", name))
    return function(*operands) if function else None


def _affine(builder: ProgramBuilder, op: MlirOp, operands: Sequence[Linear]) -> Linear:
    names, results = _affine_map(op.attribute(r"affine_map<(.*?\))>"))
    given = dict(zip(names, operands, strict=True))
    floor = partial(floor_quotient, builder)
    binary: Mapping[type[ast.operator], _Binary] = {
        ast.Add: operator.add,
        ast.Sub: operator.sub,
        ast.Mult: operator.mul,
        ast.FloorDiv: floor,
        ast.Div: lambda left, right: -floor(-left, right),
        ast.Mod: lambda left, right: (
            _remainder(left, right, floor) if right.terms else left % right.constant
        ),
    }

    def value(node: ast.expr) -> Linear:
        match node:
            case ast.Name(name):
                return given[name]
            case ast.Constant(int(number)):
                return Linear(number)
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, sign, right):
                return binary[type(sign)](value(left), value(right))
        raise InputError(f"the affine expression {ast.unparse(node)} is not modelled")

    extreme = least_of if op.name == "affine.min" else most_of
    return reduce(partial(_from_position, extreme), map(value, results))


def _from_position(extreme: _Binary, left: Linear, right: Linear) -> Linear:
    """As the position that moves most, plus a distance: a mask's length subtracts that position
    again."""
    if (plain := extreme(left, right)) in (left, right) or left.terms.keys() & right.terms.keys():
        return plain
    position, limit = sorted((left, right), key=lambda one: (-one.depth, -len(one.terms)))
    return position + extreme(limit - position, ZERO)


@lru_cache(maxsize=1024)
def _affine_map(text: str) -> tuple[list[str], list[ast.expr]]:
    """Its arguments and results. With other signs, the grammar is Python's."""
    arguments, _, results = text.partition(" -> ")
    for word, sign in (("floordiv", "//"), ("ceildiv", "/"), ("mod", "%")):
        results = results.replace(word, sign)
    parsed = cast(ast.List, ast.parse(f"[{results[1:-1]}]", mode="eval").body)
    return re.findall(r"\w+", arguments), parsed.elts
