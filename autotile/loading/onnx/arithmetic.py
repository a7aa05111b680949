"""What the elementwise and reducing operators compute. These are the ones that fuse."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from autotile.base.dtypes import BOOL, F32, I32, DType
from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.terms import Term
from autotile.loading.onnx.graph import GraphValue, Node, shortest

Axes = tuple[int, ...]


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
        is_wide = arguments[0].dtype is I32 and dtype.is_float  # float16 could not hold it
        return [terms.cast(arguments[0], F32 if is_wide else dtype)]
    results = RULES[node.op].define(node, *arguments)
    return results if isinstance(results, list) else [results]


def _pointwise(template: str, dtype: DType | None = None, **defaults: float) -> Rule:
    """In the template, `$name` is the node's attribute."""

    def apply(node: Node, *arguments: Term) -> Term:
        text = template
        for name, default in defaults.items():
            text = text.replace(f"${name}", f"({float(node.attrs.get(name, default))})")
        return terms.apply(node.op.lower(), text, *arguments, dtype=dtype or arguments[-1].dtype)

    return Rule(apply)


def _fold(template: str, node: Node, *arguments: Term) -> Term:
    return reduce(partial(terms.apply, node.op.lower(), template), arguments)


def _mean(node: Node, *arguments: Term) -> Term:
    return terms.apply("mean", f"{{0}} / {len(arguments)}", _fold("{0} + {1}", node, *arguments))


def _clip(node: Node, x: Term, *given: Term) -> Term:
    limits = iter(given)
    for position, (name, function) in enumerate((("min", "max"), ("max", "min")), start=1):
        if node.optional(position) or name in node.attrs:
            limit = terms.constant(node.attrs[name], x.dtype) if node.attrs else next(limits)
            x = terms.apply("clipped", f"{function}({{0}}, {{1}})", x, limit)
    return x


def _gelu(node: Node, x: Term) -> Term:
    template = f"0.5 * {{0}} * (1 + erf({{0}} * {shortest(math.sqrt(0.5))}))"
    if node.attrs.get("approximate") == "tanh":
        scale = shortest(2 * math.sqrt(2 / math.pi))
        template = f"{{0}} * sigmoid({scale} * {{0}} * (1 + 0.044715 * {{0}} * {{0}}))"
    return terms.apply("gelu", template, terms.cast(x, F32))


def _scale(node: Node, product: Term, addend: Term | None = None) -> Term:
    alpha, beta = (node.attrs.get(name, 1) for name in ("alpha", "beta"))
    scaled = product if alpha == 1 else terms.apply("scaled", f"{alpha} * {{0}}", product)
    return terms.apply("y", f"{{0}} + {beta} * {{1}}", scaled, addend) if addend else scaled


def _epsilon(node: Node) -> float:
    return float(node.attrs.get("epsilon", 1e-5))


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
            blend = terms.apply("running", f"{{0}} + {kept} * ({{1}} - {{0}})", new, old)
            running.append(movement.reshape(blend, (blend.size,)))
    scale = terms.apply(
        "scale", f"{{0}} * rsqrt(float32({{1}}) + {_epsilon(node)})", gamma, variance
    )
    shift = terms.apply("shift", "{0} - {1} * {2}", beta, mean, scale)
    return [terms.apply("normal", "{0} * {1} + {2}", x, scale, shift), *running]


def _moments(x: Term, axes: Axes, centres: bool = True) -> tuple[Term, Term, Term]:
    """The mean, what is left of `x` without it, and the mean square of that."""
    mean = terms.reduce("mean", x, axes)
    x = terms.apply("centred", "{0} - {1}", x, mean) if centres else x
    return mean, x, terms.reduce("mean", terms.apply("square", "{0} ** 2", x), axes)


def _standardize(
    centres: bool, node: Node, x: Term, gamma: Term, beta: Term | None = None
) -> list[Term]:
    mean, x, spread = _moments(terms.cast(x, F32), RULES[node.op].axes(node), centres)
    scale = terms.apply("scale", f"rsqrt({{0}} + {_epsilon(node)})", spread)
    y = terms.apply("normal", "{0} * {1} * {2}", x, scale, gamma)
    return [terms.apply("normal", "{0} + {1}", y, beta) if beta else y, mean, scale]


def _softmax(node: Node, x: Term) -> Term:
    axes = _softmax_axes(node)
    shifted = terms.apply(
        "shifted", "float32({0}) - {1}", x, terms.reduce("max", x, axes), dtype=F32
    )
    weight = terms.apply("weight", "exp({0})", shifted)
    total = terms.reduce("sum", weight, axes)
    if node.op == "LogSoftmax":
        return terms.apply("y", "{0} - log({1})", shifted, total)
    return terms.apply("y", "{0} * (1 / {1})", weight, total)


def _reduction(kind: str, before: str = "", after: str = "") -> Rule:
    def apply(node: Node, x: Term) -> Term:
        x = terms.apply("term", before, x) if before else x
        keep = bool(node.attrs.get("keepdims", True))
        total = terms.reduce(kind, x, _reduced_axes(node), keep)
        return terms.apply("y", after, total) if after else total

    return Rule(apply, _reduced_axes, operands=1)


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


_SOFTPLUS = "(max({0}, 0) + log(1 + exp(-abs(float32({0})))))"
_TESTS = {"Equal": "==", "Greater": ">", "GreaterOrEqual": ">=", "Less": "<", "LessOrEqual": "<="}
_TESTS |= {"And": "and", "Or": "or", "Xor": "!="}
_INFIX = {"Add": "+", "Bias": "+", "Sum": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_FUNCTIONS = ("Abs", "Erf", "Exp", "Log", "Sigmoid", "Sqrt", "Tanh")

RULES: Mapping[str, Rule] = {
    **{op: Rule(partial(_fold, f"{{0}} {sign} {{1}}")) for op, sign in _INFIX.items()},
    **{op: Rule(partial(_fold, f"{op.lower()}({{0}}, {{1}})")) for op in ("Max", "Min")},
    **{op: _pointwise(f"{{0}} {sign} {{1}}", BOOL) for op, sign in _TESTS.items()},
    **{op: _pointwise(f"{op.lower()}({{0}})") for op in _FUNCTIONS},
    "Cast": Rule(lambda _, x: x),
    "BatchNormalization": Rule(_batch_norm, _batch_axes),
    "Clip": Rule(_clip),
    "Elu": _pointwise("{0} if {0} > 0 else $alpha * (exp(float32({0})) - 1)", alpha=1),
    "Gelu": Rule(_gelu),
    "HardSigmoid": _pointwise("max(0, min(1, $alpha * {0} + $beta))", alpha=0.2, beta=0.5),
    "HardSwish": _pointwise("{0} * max(0, min(1, {0} / 6 + 0.5))"),
    "IsNaN": _pointwise("{0} != {0}", BOOL),
    "LeakyRelu": _pointwise("max({0}, 0) + $alpha * min({0}, 0)", alpha=0.01),
    "Mean": Rule(_mean),
    "Mish": _pointwise(f"{{0}} * tanh({_SOFTPLUS})"),
    "Neg": _pointwise("-{0}"),
    "Not": _pointwise("not {0}"),
    "PRelu": _pointwise("max({0}, 0) + {1} * min({0}, 0)"),
    "Pow": Rule(lambda _, base, exponent: terms.power(base, exponent)),
    "Reciprocal": _pointwise("1 / {0}"),
    "Relu": _pointwise("max({0}, 0)"),
    "Scale": Rule(_scale),
    "Softplus": _pointwise(_SOFTPLUS),
    "Softsign": _pointwise("{0} / (1 + abs({0}))"),
    "Swish": _pointwise("{0} * sigmoid($alpha * {0})", alpha=1),
    "Where": _pointwise("{1} if {0} else {2}"),
    **{f"Reduce{kind.title()}": _reduction(kind) for kind in ("sum", "mean", "max", "min")},
    "GlobalAveragePool": _reduction("mean"),
    "GlobalMaxPool": _reduction("max"),
    "ReduceL1": _reduction("sum", "abs({0})"),
    "ReduceL2": _reduction("sum", "float32({0}) ** 2", "sqrt({0})"),
    "ReduceSumSquare": _reduction("sum", "float32({0}) ** 2"),
    **dict.fromkeys(("Softmax", "LogSoftmax"), Rule(_softmax, _softmax_axes)),
    "InstanceNormalization": Rule(partial(_standardize, True), _pixel_axes),
    "LayerNormalization": Rule(partial(_standardize, True), _trailing_axes),
    "RMSNormalization": Rule(partial(_standardize, False), _trailing_axes),
}
