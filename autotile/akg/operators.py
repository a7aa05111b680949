"""What each of AKG's operators computes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from inspect import signature
from operator import add

from autotile.base import fields
from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.syntax import Formula, Syntax, binary, select, unary
from autotile.language.formulas.terms import Term

NZ = "FRACTAL_NZ"


@dataclass(frozen=True)
class GraphOperation:
    name: str
    operands: tuple[Term, ...]
    formats: tuple[str, ...]
    attrs: Mapping[str, object]
    result: Term
    """Its shape and type, as the graph declares them."""
    result_format: str

    def take(self, *counts: int) -> tuple[Term, ...]:
        if len(self.operands) not in counts:
            wanted = " or ".join(map(str, counts))
            raise InputError(f"takes {wanted} inputs, not {len(self.operands)}")
        return self.operands

    def flag(self, *spellings: str) -> bool:
        return any(fields.optional(self.attrs, key, fields.boolean, False) for key in spellings)

    def integers(self, key: str) -> tuple[int, ...]:
        if self.attrs.get(key) in (None, []):
            return ()
        return fields.entry(self.attrs, key, partial(fields.one_or_more, item=fields.integer))

    def integer(self, key: str) -> int:
        return fields.entry(self.attrs, key, lambda v: fields.one_or_more(v, fields.integer))[0]


def _aligned(op: GraphOperation) -> list[Term]:
    """Next to a tensor in FRACTAL_NZ, a plain one is broadcast over the matrices that it holds."""
    if NZ not in op.formats:
        return list(op.operands)
    return [
        x
        if layout == NZ or x.size == 1 or len(x.shape) == len(op.result.shape)
        else movement.to_fractals(x)
        for x, layout in zip(op.operands, op.formats, strict=True)
    ]


def _elementwise(formula: Formula, op: GraphOperation) -> Term:
    op.take(len(signature(formula).parameters))
    return terms.apply(op.name.lower(), formula, *_aligned(op), dtype=op.result.dtype)


def _add_all(op: GraphOperation) -> Term:
    if not op.operands:
        raise InputError("has no inputs")
    return terms.apply("total", lambda *addends: reduce(add, addends), *_aligned(op))


def _reduce(kind: str, op: GraphOperation) -> Term:
    (x,) = op.take(1)
    axes = op.integers("axis") or range(len(x.shape))
    return terms.reduce(kind, x, axes, keep=op.flag("keep_dims"))


def _matmul(op: GraphOperation) -> Term:
    a, b, *bias = op.take(2, 3)

    def matrix(x: Term, n: int, side: str) -> Term:
        if x.args and not x.is_view:
            x = terms.apply("rounded", partial(unary, x.dtype), x)  # as the cube takes it
        if NZ in (op.formats[n], op.attrs.get(f"{side}_format")):
            x = movement.from_fractals(x)
        is_transposed = op.flag(f"transpose_{'ab'[n]}", f"transpose_x{n + 1}")
        return movement.swap_last(x) if is_transposed else x

    product = terms.matmul(matrix(a, 0, "left"), matrix(b, 1, "right"))
    if op.result_format == NZ or len(op.result.shape) == len(product.shape) + 2:
        product = movement.merged(movement.to_fractals(product))
        bias = [movement.to_fractals(movement.reshape(x, [x.size])) for x in bias]
    return terms.apply("biased", add, product, *bias) if bias else product


def _change_layout(op: GraphOperation) -> Term:
    (x,) = op.take(1)
    source = op.attrs.get("src_format", op.formats[0])
    goal, shape = op.attrs.get("dst_format", op.result_format), op.result.shape
    plain = ("DefaultFormat", "NCHW", "ND")
    if source == NZ and goal in plain:
        matrices = movement.from_fractals(x)
        rows, columns = (1, 1, *shape)[-2:]
        return movement.crop(matrices, [*map(range, (*matrices.shape[:-2], rows, columns))])
    if source in plain and goal == NZ:
        whole = movement.from_fractals(op.result).shape
        x = movement.reshape(x, (1,) * (len(whole) - len(x.shape)) + x.shape)
        return movement.to_fractals(_padded(x, (), whole, 0), shape[-1])
    raise InputError(f"the change from {source} to {goal} is not supported")


def _padded(x: Term, before: tuple[int, ...], shape: terms.Shape, fill: float) -> Term:
    if len(shape) != len(x.shape) or len(before) not in (0, len(shape)):
        raise InputError(f"cannot take {list(x.shape)} to {list(shape)}")
    return movement.pad(x, before or [0] * len(shape), shape, terms.constant(fill, x.dtype))


def _pad(op: GraphOperation) -> Term:
    fill = fields.optional(op.attrs, "pad_val", fields.number, 0)
    return _padded(op.take(1)[0], op.integers("head"), op.result.shape, fill)


def _transpose(op: GraphOperation) -> Term:
    (x,) = op.take(1)
    return movement.transpose(x, op.integers("perm") or range(len(x.shape))[::-1])


def _concatenate(op: GraphOperation) -> Term:
    if not op.operands:
        raise InputError("has no inputs")
    return movement.concatenate(op.operands, op.integer("axis"))


def _gather(op: GraphOperation) -> Term:
    x, positions = op.take(2)
    return movement.gather(x, positions, op.integer("axis"))


def _power(op: GraphOperation) -> Term:
    base, exponent = op.take(2)
    return terms.power(base, exponent)


def _select_by(order: str, a: Syntax, b: Syntax, then: Syntax, otherwise: Syntax) -> Syntax:
    return select(binary(order, a, b), then, otherwise)


_COMPARISONS = {"Greater": ">", "GreaterEqual": ">=", "Less": "<", "LessEqual": "<="}
_BINARY = _COMPARISONS | {"Equal": "==", "NotEqual": "!=", "LogicalAnd": "and", "LogicalOr": "or"}
_BINARY |= {"Add": "+", "TensorAdd": "+", "Sub": "-", "Mul": "*", "RealDiv": "/", "Div": "/"}
_BINARY |= {"Maximum": "max", "Minimum": "min"}
_FUNCTIONS = ("Abs", "Erf", "Exp", "Log", "Rsqrt", "Sigmoid", "Sqrt", "Tanh")
_SELECTIONS = {"GT": ">", "GE": ">=", "LT": "<", "LE": "<=", "EQ": "==", "NE": "!="}
_FORMULAS: Mapping[str, Formula] = {
    **{name: partial(binary, op) for name, op in _BINARY.items()},
    **{name: partial(unary, name.lower()) for name in _FUNCTIONS},
    **{f"Select{name}": partial(_select_by, order) for name, order in _SELECTIONS.items()},
    **dict.fromkeys(("Relu", "ReLU"), lambda x: binary("max", x, 0)),
    "Select": select,
    "Neg": partial(unary, "-"),
    "LogicalNot": partial(unary, "not"),
    "Reciprocal": lambda x: 1 / x,
    "Square": lambda x: x**2,
    "Expm1": lambda x: unary("exp", unary("float32", x)) - 1,
    "IsNan": lambda x: binary("!=", x, x),
    "IsInf": lambda x: binary("==", unary("abs", x), math.inf),
    "IsFinite": lambda x: binary("<", unary("abs", x), math.inf),
}

OPERATORS: Mapping[str, Callable[[GraphOperation], Term]] = {
    **{name: partial(_elementwise, formula) for name, formula in _FORMULAS.items()},
    **{f"Reduce{kind.title()}": partial(_reduce, kind) for kind in ("sum", "max", "min", "mean")},
    **dict.fromkeys(
        ("Reshape", "ExpandDims", "Squeeze", "Flatten", "EquivFormat"),
        lambda op: movement.reshape(op.take(1)[0], op.result.shape),
    ),
    **dict.fromkeys(("MatMul", "BatchMatMul"), _matmul),
    **dict.fromkeys(("PadAkg", "UnPadAkg"), _pad),
    "AddN": _add_all,
    "BroadcastTo": lambda op: movement.broadcast(op.take(1)[0], op.result.shape),
    "Cast": lambda op: terms.cast(op.take(1)[0], op.result.dtype),
    "Concat": _concatenate,
    "Gather": _gather,
    "Pow": _power,
    "Tile": lambda op: movement.tile(op.take(1)[0], op.result.shape),
    "TransData": _change_layout,
    "Transpose": _transpose,
}


def compute(op: GraphOperation) -> Term:
    """The operation's value, in the shape and type that the graph declares for it."""
    value, declared = OPERATORS[op.name](op), op.result
    if [n for n in value.shape if n > 1] != [n for n in declared.shape if n > 1]:
        raise InputError(f"gives the shape {list(value.shape)}, not {list(declared.shape)}")
    value = movement.reshape(value, declared.shape)
    if value.dtype is declared.dtype:
        return value
    # Sums stay in 32 bits for those who read them.
    return replace(value, dtype=declared.dtype) if value.args else terms.cast(value, declared.dtype)
