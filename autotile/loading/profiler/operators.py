"""The workload that a task stands for.

The profiler records no attributes, so they are worked out from the shapes. Where several values
fit, the customary one is taken and the reading says so.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from autotile.akg import operators as akg
from autotile.akg.operators import NZ
from autotile.base.aliases import Document
from autotile.base.dtypes import F32
from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.syntax import Formula, Syntax, binary, select, unary
from autotile.language.formulas.terms import Shape, Term, same
from autotile.language.formulas.writing import describe, spec
from autotile.loading.profiler.tensors import ProfiledTensor

T = TypeVar("T")


@dataclass(frozen=True)
class ProfiledWorkload:
    document: Document
    assumed: str | None = None


@dataclass(frozen=True)
class ProfiledCall:
    op: str
    inputs: Sequence[ProfiledTensor]
    outputs: Sequence[ProfiledTensor]

    def take(self, count: int) -> Sequence[ProfiledTensor]:
        """The tensors that come first. Any others hold axes and the like."""
        if len(self.inputs) < count:
            raise InputError(f"takes {count} inputs, but the row lists {len(self.inputs)}")
        return self.inputs[:count]

    @property
    def result(self) -> ProfiledTensor:
        if not self.outputs:
            raise InputError("the row gives no output shape and type")
        return self.outputs[0]


def _library(op: str, inputs: Mapping[str, ProfiledTensor], **attrs: object) -> Document:
    specs = {name: spec(operand.term(name)) for name, operand in inputs.items()}
    return {"op": op, "inputs": specs, "attrs": attrs}


def _formula(call: ProfiledCall, count: int, define: Callable[..., Term]) -> Document:
    inputs = {f"x{n}": operand.term(f"x{n}") for n, operand in enumerate(call.take(count))}
    return {"op": call.op, **describe(inputs, {"y": define(*inputs.values())})}


def _first(fitting: Iterable[T], what: str) -> tuple[T, str | None]:
    """The likeliest value, and the assumption if it is not the only one."""
    match list(itertools.islice(fitting, 2)):
        case [only]:
            return only, None
        case [first, _]:
            return first, f"{what} {first}"
    raise InputError(f"no {what} gives the output's shape")


def _wide(shape: Iterable[int]) -> list[int]:
    return [extent for extent in shape if extent > 1]


def _require_plain(x: ProfiledTensor) -> None:
    if x.format in (NZ, "NC1HWC0"):
        raise InputError(f"not supported in {x.format}")


def _elementwise(op: str, names: str, call: ProfiledCall) -> ProfiledWorkload:
    return ProfiledWorkload(_library(op, dict(zip(names, call.take(len(names)), strict=True))))


def _cast(call: ProfiledCall) -> ProfiledWorkload:
    return ProfiledWorkload(_library("cast", {"x": call.take(1)[0]}, to=call.result.dtype))


def _reduce(kind: str, call: ProfiledCall) -> ProfiledWorkload:
    (x,), shape = call.take(1), call.result.shape
    wide = [n for n, extent in enumerate(x.shape) if extent > 1] or [0]
    keepdims = len(shape) == len(x.shape) and len(shape) > 1

    def fits(axes: Sequence[int]) -> bool:
        left = tuple(1 if n in axes else extent for n, extent in enumerate(x.shape))
        return left == shape if keepdims else _wide(left) == _wide(shape)

    choices = itertools.combinations(wide[::-1], max(1, len(wide) - len(_wide(shape))))
    axis, assumed = _first((sorted(axes) for axes in choices if fits(axes)), "axis")
    return ProfiledWorkload(
        _library(f"reduce_{kind}", {"x": x}, axis=axis, keepdims=keepdims), assumed
    )


def _transpose(call: ProfiledCall) -> ProfiledWorkload:
    (x,), shape = call.take(1), call.result.shape
    perms = itertools.islice(itertools.permutations(range(len(x.shape))), 1, None)
    perm, assumed = _first(
        (list(p) for p in perms if tuple(x.shape[n] for n in p) == shape), "perm"
    )
    return ProfiledWorkload(_library("transpose", {"x": x}, perm=perm), assumed)


def _softmax(call: ProfiledCall) -> ProfiledWorkload:
    (x,) = call.take(1)
    _require_plain(x)
    return ProfiledWorkload(
        _library("softmax", {"x": x}), "the last axis" if len(x.shape) > 1 else None
    )


def _normalize(op: str, names: Sequence[str], call: ProfiledCall) -> ProfiledWorkload:
    """The weights tell how many axes at the end are normalised together."""
    floats = [operand for operand in call.inputs if not operand.type_name.startswith("int")]
    x, *weights = ProfiledCall(call.op, floats, ()).take(len(names))
    _require_plain(x)
    rank = len(x.shape) - max(1, len(_wide(weights[0].shape)))
    rows = ProfiledTensor((*x.shape[:rank], math.prod(x.shape[rank:])), x.type_name, x.format)
    flat = [ProfiledTensor((math.prod(w.shape),), w.type_name, w.format) for w in weights]
    return ProfiledWorkload(_library(op, dict(zip(names, [rows, *flat], strict=True))))


def _matmul(call: ProfiledCall) -> ProfiledWorkload:
    a, b = call.take(2)

    def matrix(x: ProfiledTensor, is_transposed: bool = False) -> Shape:
        shape = movement.from_fractals(x.term("x")).shape if x.format == NZ else x.shape
        return (1, 1, *shape)[-2:][:: -1 if is_transposed else 1]

    def fits(transpose_a: bool, transpose_b: bool) -> bool:
        (rows, depth), (b_depth, columns) = matrix(a, transpose_a), matrix(b, transpose_b)
        return depth == b_depth and (not call.outputs or (rows, columns) == matrix(call.result))

    pairs = itertools.product((False, True), repeat=2)
    pair, assumed = _first((list(pair) for pair in pairs if fits(*pair)), "transposes")
    attrs: Document = {"transpose_a": pair[0], "transpose_b": pair[1]}
    if len({x.format == NZ for x in (a, b, *call.outputs[:1])}) > 1:
        return ProfiledWorkload(_as_in_graphs("MatMul", call, attrs).document, assumed)
    if call.outputs:
        attrs["out_dtype"] = call.result.dtype
    inputs = dict(zip(("a", "b", "bias"), call.inputs, strict=False))
    layout = NZ if a.format == NZ else "ND"
    if layout == NZ and "bias" in inputs:  # the row gives its length before padding
        inputs["bias"] = replace(inputs["bias"], shape=matrix(b, pair[1])[1:])
    return ProfiledWorkload(_library("matmul", inputs, layout=layout, **attrs), assumed)


def _convolution(call: ProfiledCall) -> ProfiledWorkload:
    (x, w), y = call.take(2), call.result
    if (len(x.shape), len(w.shape), len(y.shape)) != (5, 4, 5) or w.shape[0] % x.shape[1]:
        raise InputError("only NC1HWC0 with FRACTAL_Z weights, and no groups, is supported")
    taps = w.shape[0] // x.shape[1]
    if (side := math.isqrt(taps)) ** 2 != taps:
        raise InputError(f"the shapes do not tell how the kernel's {taps} taps are arranged")
    if w.shape[1] * w.shape[2] < y.shape[1] * y.shape[4]:
        raise InputError("convolutions in groups are not supported")

    def fits(stride: int, pad: int) -> bool:
        return tuple((n + 2 * pad - side) // stride + 1 for n in x.shape[2:4]) == y.shape[2:4]

    pads = dict.fromkeys([side // 2, *range(min(side, 256))])
    choices = ([stride, pad] for stride in range(1, 64) for pad in pads if fits(stride, pad))
    (stride, padding), _ = _first(choices, "stride and padding")
    document = _library("conv2d", {"x": x, "w": w}, kernel=side, stride=stride, padding=padding)
    bias = ", and no bias" if len(call.inputs) > 2 else ""
    return ProfiledWorkload(document, f"a square kernel, stride {stride}, padding {padding}{bias}")


def _as_in_graphs(
    name: str, call: ProfiledCall, attrs: Mapping[str, object] | None = None
) -> ProfiledWorkload:
    """AKG's graphs and the profiler share their names for operators."""

    def define(*operands: Term) -> Term:
        formats = tuple(x.format or "ND" for x in call.inputs[: len(operands)])
        y = call.result
        return akg.compute(
            akg.GraphOperation(name, operands, formats, attrs or {}, y.term("y"), y.format)
        )

    count = 1 if name in ("BroadcastTo", "Tile") else len(call.inputs)
    return ProfiledWorkload(_formula(call, count, define))


def _pointwise(formula: Formula, count: int, call: ProfiledCall) -> ProfiledWorkload:
    return ProfiledWorkload(_formula(call, count, partial(terms.apply, "y", formula)))


def _silu(x: Syntax) -> Syntax:
    return x * unary("sigmoid", x)


def _swiglu(x: Term) -> Term:
    *rows, last = map(range, x.shape or (1,))
    half = len(last) // 2
    gate, value = (movement.crop(x, [*rows, last[n * half : (n + 1) * half]]) for n in (0, 1))
    return terms.apply("y", lambda g, v: _silu(g) * v, terms.cast(gate, F32), value, dtype=x.dtype)


def _pool(_: ProfiledCall) -> ProfiledWorkload:
    raise InputError("the profiler does not record the window, and the shapes do not tell it")


def _each(
    names: str, read: Callable[[ProfiledCall], ProfiledWorkload]
) -> dict[str, Callable[[ProfiledCall], ProfiledWorkload]]:
    return dict.fromkeys(names.lower().split(), read)


_BINARY = {"add": "Add AddV2 TensorAdd", "sub": "Sub", "mul": "Mul", "div": "Div RealDiv"}
_BINARY |= {"maximum": "Maximum", "minimum": "Minimum"}
_UNARY = ("exp", "log", "sqrt", "rsqrt", "abs", "neg", "relu", "sigmoid", "tanh")
_AS_IN_GRAPHS = (
    "AddN BroadcastTo Equal Erf Greater GreaterEqual IsFinite Less LessEqual LogicalAnd LogicalNot "
    "LogicalOr NotEqual Reciprocal Select Square Tile TransData"
)

_OPERATORS: Mapping[str, Callable[[ProfiledCall], ProfiledWorkload]] = {
    **{n.lower(): partial(_elementwise, op, "xy") for op in _BINARY for n in _BINARY[op].split()},
    **{op: partial(_elementwise, op, "x") for op in _UNARY},
    **{name.lower(): partial(_as_in_graphs, name) for name in _AS_IN_GRAPHS.split()},
    **{
        f"reduce{kind}{suffix}": partial(_reduce, kind)
        for kind in ("sum", "max", "min", "mean")
        for suffix in ("", "d")
    },
    **_each("BiasAddGrad", partial(_reduce, "sum")),
    **_each("Cast", _cast),
    **_each("Conv2D", _convolution),
    **_each("Gelu GeluV2", partial(_elementwise, "gelu", "x")),
    **_each(
        "LayerNorm LayerNormV3 LayerNormV4",
        partial(_normalize, "layer_norm", ("x", "gamma", "beta")),
    ),
    **_each("MatMul MatMulV2 MatMulV3 BatchMatMul BatchMatMulV2 BatchMatMulV3", _matmul),
    **_each("AvgPool AvgPoolV2 MaxPool MaxPoolV3 MaxPoolWithArgmax MaxPoolWithArgmaxV1", _pool),
    **_each("ReluGrad", partial(_pointwise, lambda dy, x: select(binary(">", x, 0), dy, 0), 2)),
    **_each("RmsNorm", partial(_normalize, "rms_norm", ("x", "gamma"))),
    **_each("SelectV2", partial(_as_in_graphs, "Select")),
    **_each("Silu Swish", partial(_pointwise, _silu, 1)),
    **_each("Softmax SoftmaxV2", _softmax),
    **_each("SwiGlu", lambda call: ProfiledWorkload(_formula(call, 1, _swiglu), "the last axis")),
    **_each("TensorMove", partial(_pointwise, same, 1)),
    **_each("Transpose TransposeD", _transpose),
}


def read_call(call: ProfiledCall) -> ProfiledWorkload:
    if not (read := _OPERATORS.get(call.op.lower())):
        raise InputError("this operator is not supported")
    if not call.inputs:
        raise InputError("the row gives no input shapes and types")
    return read(call)
