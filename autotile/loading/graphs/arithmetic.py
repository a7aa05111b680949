"""What the elementwise and reducing operators compute. These are the ones that fuse."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add, sub

from autotile.base.dtypes import BOOL, F32, I32, I64, DType
from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.syntax import Formula, Syntax, binary, select, unary
from autotile.language.formulas.terms import Term
from autotile.loading.graphs import quantisation
from autotile.loading.graphs.graph import GraphValue, Node, shortest

Axes = tuple[int, ...]

_abs, _exp, _log, _float32 = (partial(unary, name) for name in ("abs", "exp", "log", "float32"))
_max, _min = partial(binary, "max"), partial(binary, "min")


@dataclass(frozen=True)
class Rule:
    define: Callable[..., Term | list[Term]]
    """Takes the node, and a term for each operand. A list has the optional outputs too."""
    axes: Callable[[Node], Axes] = lambda _: ()
    """Those that it reduces."""
    operands: int | None = None
    """How many inputs hold data, if others follow."""


def operands(node: Node) -> list[GraphValue]:
    return node.operands[: RULES[node.op].operands]


def define(node: Node, arguments: Sequence[Term], dtype: DType) -> list[Term]:
    """The node's outputs, in order."""
    if node.op == "Div" and not node.x.is_float:
        raise InputError("the division of integers is not supported")
    if node.op == "Cast":
        is_wide = arguments[0].dtype in (I32, I64) and dtype.is_float  # float16 could not hold it
        return [terms.cast(arguments[0], F32 if is_wide else dtype)]
    results = RULES[node.op].define(node, *arguments)
    return results if isinstance(results, list) else [results]


def _pointwise(formula: Formula, dtype: DType | None = None, **defaults: float) -> Rule:
    """The formula takes the node's attributes after its operands."""

    def apply(node: Node, *arguments: Term) -> Term:
        attrs = {name: float(node.attrs.get(name, default)) for name, default in defaults.items()}
        result = dtype or arguments[-1].dtype
        return terms.apply(node.op.lower(), partial(formula, **attrs), *arguments, dtype=result)

    return Rule(apply)


def _fold(op: str, node: Node, *arguments: Term) -> Term:
    return reduce(partial(terms.apply, node.op.lower(), partial(binary, op)), arguments)


def _mean(node: Node, *arguments: Term) -> Term:
    return terms.apply("mean", lambda total: total / len(arguments), _fold("+", node, *arguments))


def _clip(node: Node, x: Term, *given: Term) -> Term:
    limits = iter(given)
    for position, (name, function) in enumerate((("min", _max), ("max", _min)), start=1):
        if node.optional(position) or name in node.attrs:
            limit = terms.constant(node.attrs[name], x.dtype) if node.attrs else next(limits)
            x = terms.apply("clipped", function, x, limit)
    return x


def _gelu(node: Node, x: Term) -> Term:
    def gelu(x: Syntax) -> Syntax:
        if node.attrs.get("approximate") != "tanh":
            return 0.5 * x * (1 + unary("erf", x * shortest(math.sqrt(0.5))))
        scale = shortest(2 * math.sqrt(2 / math.pi))
        return x * unary("sigmoid", scale * x * (1 + 0.044715 * x * x))

    return terms.apply("gelu", gelu, terms.cast(x, F32))


def _softplus(x: Syntax) -> Syntax:
    return _max(x, 0) + _log(1 + _exp(unary("-", _abs(_float32(x)))))


def _elu(x: Syntax, alpha: float) -> Syntax:
    return select(binary(">", x, 0), x, alpha * (_exp(_float32(x)) - 1))


def _leaky(x: Syntax, alpha: Syntax | float) -> Syntax:
    return _max(x, 0) + alpha * _min(x, 0)


def _scale(node: Node, product: Term, addend: Term | None = None) -> Term:
    alpha, beta = (node.attrs.get(name, 1) for name in ("alpha", "beta"))
    scaled = product if alpha == 1 else terms.apply("scaled", lambda x: alpha * x, product)
    return terms.apply("y", lambda x, c: x + beta * c, scaled, addend) if addend else scaled


def _inverse_deviation(node: Node, variance: Syntax) -> Syntax:
    return unary("rsqrt", variance + float(node.attrs.get("epsilon", 1e-5)))


def _batch_norm(
    node: Node, x: Term, gamma: Term, beta: Term, mean: Term, variance: Term
) -> list[Term]:
    """The scale and the shift are worked out once for each channel. In training, they come from
    the batch's own moments, which also update the running ones."""
    running = []
    if axes := _batch_axes(node):
        given, kept = (mean, variance), node.attrs.get("momentum", 0.9)
        mean, _, variance = _moments(terms.cast(x, F32), axes)
        for old, new in zip(given, (mean, variance), strict=True):
            blend = terms.apply("running", lambda a, b: a + kept * (b - a), new, old)
            running.append(movement.reshape(blend, (blend.size,)))
    scale = terms.apply(
        "scale", lambda g, v: g * _inverse_deviation(node, _float32(v)), gamma, variance
    )
    shift = terms.apply("shift", lambda b, m, s: b - m * s, beta, mean, scale)
    return [terms.apply("normal", lambda x, s, b: x * s + b, x, scale, shift), *running]


def _moments(x: Term, axes: Axes, centres: bool = True) -> tuple[Term, Term, Term]:
    """The mean, what is left of `x` without it, and the mean square of that."""
    mean = terms.reduce("mean", x, axes)
    x = terms.apply("centred", sub, x, mean) if centres else x
    return mean, x, terms.reduce("mean", terms.apply("square", lambda x: x**2, x), axes)


def _standardize(
    centres: bool, node: Node, x: Term, gamma: Term, beta: Term | None = None
) -> list[Term]:
    mean, x, spread = _moments(terms.cast(x, F32), RULES[node.op].axes(node), centres)
    scale = terms.apply("scale", partial(_inverse_deviation, node), spread)
    y = terms.apply("normal", lambda x, s, g: x * s * g, x, scale, gamma)
    return [terms.apply("normal", add, y, beta) if beta else y, mean, scale]


def _softmax(node: Node, x: Term) -> Term:
    axes = _softmax_axes(node)
    top = terms.reduce("max", x, axes)
    shifted = terms.apply("shifted", lambda x, top: _float32(x) - top, x, top, dtype=F32)
    weight = terms.apply("weight", _exp, shifted)
    total = terms.reduce("sum", weight, axes)
    if node.op == "LogSoftmax":
        return terms.apply("y", lambda x, total: x - _log(total), shifted, total)
    return terms.apply("y", lambda x, total: x * (1 / total), weight, total)


def _reduction(kind: str, before: Formula | None = None, after: Formula | None = None) -> Rule:
    def apply(node: Node, x: Term) -> Term:
        x = terms.apply("term", before, x) if before else x
        keep = bool(node.attrs.get("keepdims", True))
        total = terms.reduce(kind, x, _reduced_axes(node), keep)
        return terms.apply("y", after, total) if after else total

    return Rule(apply, _reduced_axes, operands=1)


def _position(node: Node, x: Term) -> Term:
    kind, axis, keep = node.op.lower(), node.axis(0), bool(node.attrs.get("keepdims", True))
    if not node.attrs.get("select_last_index"):
        return terms.cast(terms.reduce(kind, x, [axis], keep), I64)
    spans = [range(n)[:: -1 if k == axis else 1] for k, n in enumerate(x.shape)]
    from_end = terms.reduce(kind, movement.crop(x, spans), [axis], keep)
    return terms.cast(terms.apply("last", partial(binary, "-", x.shape[axis] - 1), from_end), I64)


def _causal(node: Node, scores: Term) -> Term:
    def seen(score: Syntax, query: Syntax, key: Syntax) -> Syntax:
        return select(binary("<=", key, query), score, -math.inf)

    place = terms.indices(scores.shape)
    args = scores[place], place[-2] + node.attrs["past"], place[-1]
    return Term("seen", scores.shape, scores.dtype, seen, args)


def _shift(node: Node, x: Term, distance: Term) -> Term:
    return _fold("<<" if node.attrs["direction"] == "LEFT" else ">>", node, x, distance)


def _reduced_axes(node: Node) -> Axes:
    rank = len(node.x.shape)
    if node.op.startswith("Global"):
        return _pixel_axes(node)
    if axes := node.argument("axes", 1):
        return tuple(sorted({axis % rank for axis in axes}))
    return () if node.attrs.get("noop_with_empty_axes") else tuple(range(rank))


def _pixel_axes(node: Node) -> Axes:
    return tuple(range(2, len(node.x.shape)))


def _batch_axes(node: Node) -> Axes:
    return (0, *_pixel_axes(node)) if node.attrs.get("training_mode") else ()


def _trailing_axes(node: Node) -> Axes:
    return tuple(range(node.axis(-1), len(node.x.shape)))


def _softmax_axes(node: Node) -> Axes:
    """Before opset 13, it took all the axes from `axis` on as one."""
    if node.opset < 13:
        return tuple(range(node.axis(1), len(node.x.shape)))
    return (node.axis(-1),)


_TESTS = {"Equal": "==", "Greater": ">", "GreaterOrEqual": ">=", "Less": "<", "LessOrEqual": "<="}
_TESTS |= {"And": "and", "Or": "or", "Xor": "!="}
_FOLDS = {"Add": "+", "Bias": "+", "Sum": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_FOLDS |= {"Max": "max", "Min": "min", "BitwiseAnd": "&", "BitwiseOr": "|", "BitwiseXor": "^"}
_FUNCTIONS: tuple[str, ...] = (
    "Abs",
    "Erf",
    "Exp",
    "Log",
    "Sigmoid",
    "Sqrt",
    "Rsqrt",
    "Tanh",
    "Sin",
    "Cos",
)
_FUNCTIONS += ("Floor", "Ceil", "Round")

RULES: Mapping[str, Rule] = {
    **{op: Rule(partial(_fold, sign)) for op, sign in _FOLDS.items()},
    **{op: _pointwise(partial(binary, sign), BOOL) for op, sign in _TESTS.items()},
    **{op: _pointwise(partial(unary, op.lower())) for op in _FUNCTIONS},
    "Cast": Rule(lambda _, x: x),
    "BatchNormalization": Rule(_batch_norm, _batch_axes),
    "BitShift": Rule(_shift),
    "BitwiseNot": _pointwise(partial(unary, "~")),
    "Causal": Rule(_causal),
    "Clip": Rule(_clip),
    "DequantizeLinear": Rule(quantisation.dequantize),
    "DynamicQuantizeLinear": Rule(
        quantisation.quantize_dynamically, lambda node: tuple(range(len(node.x.shape)))
    ),
    "QuantizeLinear": Rule(quantisation.quantize),
    "Elu": _pointwise(_elu, alpha=1),
    "Gelu": Rule(_gelu),
    "HardSigmoid": _pointwise(
        lambda x, alpha, beta: _max(0, _min(1, alpha * x + beta)), alpha=0.2, beta=0.5
    ),
    "HardSwish": _pointwise(lambda x: x * _max(0, _min(1, x / 6 + 0.5))),
    "IsNaN": _pointwise(lambda x: binary("!=", x, x), BOOL),
    "LeakyRelu": _pointwise(_leaky, alpha=0.01),
    "Mean": Rule(_mean),
    "Mish": _pointwise(lambda x: x * unary("tanh", _softplus(x))),
    "Neg": _pointwise(partial(unary, "-")),
    "Not": _pointwise(partial(unary, "not")),
    "PRelu": _pointwise(_leaky),
    "Pow": Rule(partial(_fold, "**")),
    "Reciprocal": _pointwise(lambda x: 1 / x),
    "Relu": _pointwise(lambda x: _max(x, 0)),
    "Scale": Rule(_scale),
    "Softplus": _pointwise(_softplus),
    "Softsign": _pointwise(lambda x: x / (1 + _abs(x))),
    "Swish": _pointwise(lambda x, alpha: x * unary("sigmoid", alpha * x), alpha=1),
    "Where": _pointwise(select),
    **{f"Reduce{kind.title()}": _reduction(kind) for kind in ("sum", "mean", "max", "min")},
    **dict.fromkeys(("ArgMax", "ArgMin"), Rule(_position, lambda node: (node.axis(0),))),
    "GlobalAveragePool": _reduction("mean"),
    "GlobalMaxPool": _reduction("max"),
    "ReduceL1": _reduction("sum", _abs),
    "ReduceL2": _reduction("sum", lambda x: _float32(x) ** 2, partial(unary, "sqrt")),
    "ReduceSumSquare": _reduction("sum", lambda x: _float32(x) ** 2),
    **dict.fromkeys(("Softmax", "LogSoftmax"), Rule(_softmax, _softmax_axes)),
    "InstanceNormalization": Rule(partial(_standardize, True), _pixel_axes),
    "LayerNormalization": Rule(partial(_standardize, True), _trailing_axes),
    "RMSNormalization": Rule(partial(_standardize, False), _trailing_axes),
}
