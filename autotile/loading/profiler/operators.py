"""The workload that a task stands for.

The profiler records no attributes, so they are worked out from the shapes. Where several values
fit, the customary one is taken and the reading says so.
"""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from autotile.akg import operators as akg
from autotile.akg.operators import NZ
from autotile.base.aliases import Document
from autotile.base.dtypes import F32
from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.syntax import Formula, Syntax, binary, select, unary
from autotile.language.formulas.terms import Shape, Term, same
from autotile.loading.profiler import attention, decoding, moves, products
from autotile.loading.profiler.calls import (
    ProfiledCall,
    ProfiledWorkload,
    Reader,
    computed,
    each,
    formula,
    library,
    likeliest,
    require_plain,
    together,
    wide,
)
from autotile.loading.profiler.tensors import ProfiledTensor

_TAG = re.compile(
    r"(v\d+|kernel|operation|forward|aicore|output\d|input\d|n?d|(bf|fp?|i)?(8|16|32|64))$"
)
"""What CANN and ATB append to a name: a version, a layout, a type."""


def _elementwise(op: str, names: str, call: ProfiledCall) -> ProfiledWorkload:
    return ProfiledWorkload(library(op, dict(zip(names, call.take(len(names)), strict=True))))


def _cast(call: ProfiledCall) -> ProfiledWorkload:
    return ProfiledWorkload(library("cast", {"x": call.take(1)[0]}, to=call.result.dtype))


def _reduce(kind: str, call: ProfiledCall) -> ProfiledWorkload:
    (x,), shape = call.take(1), call.result.shape
    long = [n for n, extent in enumerate(x.shape) if extent > 1] or [0]
    keepdims = len(shape) == len(x.shape) and len(shape) > 1

    def fits(axes: Sequence[int]) -> bool:
        left = tuple(1 if n in axes else extent for n, extent in enumerate(x.shape))
        return left == shape if keepdims else wide(left) == wide(shape)

    choices = itertools.combinations(long[::-1], max(1, len(long) - len(wide(shape))))
    axis, assumed = likeliest((sorted(axes) for axes in choices if fits(axes)), "axis")
    return ProfiledWorkload(
        library(f"reduce_{kind}", {"x": x}, axis=axis, keepdims=keepdims), assumed
    )


def _transpose(call: ProfiledCall) -> ProfiledWorkload:
    (x,), shape = call.take(1), call.result.shape
    perms = itertools.islice(itertools.permutations(range(len(x.shape))), 1, None)
    perm, assumed = likeliest(
        (list(p) for p in perms if tuple(x.shape[n] for n in p) == shape), "perm"
    )
    return ProfiledWorkload(library("transpose", {"x": x}, perm=perm), assumed)


def _softmax(call: ProfiledCall) -> ProfiledWorkload:
    (x,) = call.take(1)
    require_plain(x)
    return ProfiledWorkload(
        library("softmax", {"x": x}), "the last axis" if len(x.shape) > 1 else None
    )


def _normalize(op: str, names: Sequence[str], call: ProfiledCall) -> ProfiledWorkload:
    """The weights tell how many axes at the end are normalised together."""
    floats = [operand for operand in call.inputs if not operand.type_name.startswith("int")]
    x, *weights = ProfiledCall(call.op, floats, ()).take(len(names))
    require_plain(x)
    rank = len(x.shape) - max(1, len(wide(weights[0].shape)))
    rows = ProfiledTensor((*x.shape[:rank], math.prod(x.shape[rank:])), x.type_name, x.format)
    flat = [ProfiledTensor((math.prod(w.shape),), w.type_name, w.format) for w in weights]
    return ProfiledWorkload(library(op, dict(zip(names, [rows, *flat], strict=True))))


def _matmul(call: ProfiledCall) -> ProfiledWorkload:
    if any(x.format == NZ and len(x.shape) < 4 for x in call.take(2)):  # shapes before the cut
        operands, results = (
            [replace(x, format="ND") if len(x.shape) < 4 else x for x in side]
            for side in (call.inputs, call.outputs)
        )
        plain = _matmul(replace(call, inputs=operands, outputs=results))
        return replace(plain, assumed=together(plain.assumed, "ND, not FRACTAL_NZ"))
    a, b = call.take(2)

    def matrix(x: ProfiledTensor, is_transposed: bool = False) -> Shape:
        shape = movement.from_fractals(x.term("x")).shape if x.format == NZ else x.shape
        return (1, 1, *shape)[-2:][:: -1 if is_transposed else 1]

    def fits(transpose_a: bool, transpose_b: bool) -> bool:
        (rows, depth), (b_depth, columns) = matrix(a, transpose_a), matrix(b, transpose_b)
        return depth == b_depth and (not call.outputs or (rows, columns) == matrix(call.result))

    pairs = itertools.product((False, True), repeat=2)
    pair, assumed = likeliest((list(pair) for pair in pairs if fits(*pair)), "transposes")
    attrs: Document = {"transpose_a": pair[0], "transpose_b": pair[1]}
    if len({x.format == NZ for x in (a, b, *call.outputs[:1])}) > 1:
        return ProfiledWorkload(_as_in_graphs("MatMul", call, attrs).document, assumed)
    if call.outputs:
        attrs["out_dtype"] = call.result.dtype
    inputs = dict(zip(("a", "b", "bias"), call.inputs, strict=False))
    layout = NZ if a.format == NZ else "ND"
    if layout == NZ and "bias" in inputs:  # the row gives its length before padding
        inputs["bias"] = replace(inputs["bias"], shape=matrix(b, pair[1])[1:])
    return ProfiledWorkload(library("matmul", inputs, layout=layout, **attrs), assumed)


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
    (stride, padding), _ = likeliest(choices, "stride and padding")
    document = library("conv2d", {"x": x, "w": w}, kernel=side, stride=stride, padding=padding)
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
    return ProfiledWorkload(formula(call, call.take(count), define))


def _pointwise(function: Formula, count: int, call: ProfiledCall) -> ProfiledWorkload:
    return ProfiledWorkload(formula(call, call.take(count), partial(terms.apply, "y", function)))


def _silu(x: Syntax) -> Syntax:
    return x * unary("sigmoid", x)


def _swiglu(x: Term) -> Term:
    if not x.shape or x.shape[-1] % 2:
        raise InputError(f"the last axis of {list(x.shape)} has no two halves")
    *rows, last = map(range, x.shape)
    half = len(last) // 2
    gate, value = (movement.crop(x, [*rows, last[n * half : (n + 1) * half]]) for n in (0, 1))
    return terms.apply("y", lambda g, v: _silu(g) * v, terms.cast(gate, F32), value, dtype=x.dtype)


def _pool(_: ProfiledCall) -> ProfiledWorkload:
    raise InputError("the profiler does not record the window, and the shapes do not tell it")


def _extremum(kind: str, call: ProfiledCall) -> ProfiledWorkload:
    x, shape = call.inputs[0], call.result.shape
    axes = range(len(x.shape))[::-1]
    fitting = [n for n in axes if wide((*x.shape[:n], *x.shape[n + 1 :])) == wide(shape)]
    axis, assumed = likeliest(fitting, "axis")
    if kind == "max" and len(call.outputs) == 1:
        return ProfiledWorkload(library("argmax", {"x": x}, axis=axis), assumed)
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    along = f"(x[i, k, j] for k in range({x.shape[axis]}))"
    lines = [f"at[i, j] = arg{kind}{along}", f"best[i, j] = {kind}{along}"]
    outputs = {"at": ProfiledTensor((outer, inner), "int32", "ND"), "best": x.shaped(outer, inner)}
    if len(call.outputs) == 1:
        del lines[1], outputs["best"]
    inputs = {"x": x.shaped(outer, x.shape[axis], inner)}
    return ProfiledWorkload(computed(call, inputs, lines, outputs), assumed)


def _top_k(call: ProfiledCall) -> ProfiledWorkload:
    x, y = call.inputs[0], call.result
    if x.shape[:-1] != y.shape[:-1]:
        raise InputError("only the last axis is supported")
    return ProfiledWorkload(library("top_k", {"x": x.rows}, k=y.rows.shape[1]))


def _cumsum(call: ProfiledCall) -> ProfiledWorkload:
    x = call.inputs[0]
    axis, assumed = likeliest(
        [n for n in range(len(x.shape)) if x.shape[n] > 1][::-1] or [0], "axis"
    )
    return ProfiledWorkload(library("cumsum", {"x": x}, axis=axis), assumed)


def _masked_fill(call: ProfiledCall) -> ProfiledWorkload:
    x, mask = call.take(2)
    fill = partial(terms.apply, "y", lambda old, is_set, value: select(is_set, value, old))
    return ProfiledWorkload(formula(call, [x, mask, x.shaped()], fill))


def _power(call: ProfiledCall) -> ProfiledWorkload:
    return replace(_pointwise(lambda x: x * x, 1, call), assumed="the exponent 2")


def _with_number(op: str, call: ProfiledCall) -> ProfiledWorkload:
    x = call.inputs[0]
    return ProfiledWorkload(library(op, {"x": x, "y": x.shaped()}))


_BINARY = {"add": "Add TensorAdd", "sub": "Sub", "mul": "Mul", "div": "Div RealDiv"}
_BINARY |= {"maximum": "Maximum", "minimum": "Minimum"}
_UNARY = ("exp", "log", "sqrt", "rsqrt", "abs", "neg", "relu", "sigmoid", "tanh")
_AS_IN_GRAPHS = (
    "AddN BroadcastTo Equal Erf Greater GreaterEqual IsFinite Less LessEqual LogicalAnd LogicalNot "
    "LogicalOr NotEqual Reciprocal Select Square Tile TransData"
)

_OPERATORS: Mapping[str, Reader] = {
    **attention.READERS,
    **decoding.READERS,
    **moves.READERS,
    **products.READERS,
    **{n.lower(): partial(_elementwise, op, "xy") for op in _BINARY for n in _BINARY[op].split()},
    **{op: partial(_elementwise, op, "x") for op in _UNARY},
    **{name.lower(): partial(_as_in_graphs, name) for name in _AS_IN_GRAPHS.split()},
    **{f"reduce{kind}": partial(_reduce, kind) for kind in ("sum", "max", "min", "mean")},
    **{f"{op}s": partial(_with_number, op) for op in ("add", "sub", "mul")},
    **{op: partial(_pointwise, partial(unary, op), 1) for op in ("sin", "cos", "floor", "ceil")},
    **each("ArgMax ArgMaxWithValue", partial(_extremum, "max")),
    **each("ArgMin ArgMinWithValue", partial(_extremum, "min")),
    **each("Cumsum", _cumsum),
    **each("Expand", partial(_as_in_graphs, "BroadcastTo")),
    **each("MaskedFill", _masked_fill),
    **each("Pow Pows", _power),
    **each("TopK Sort", _top_k),
    **each("BiasAddGrad", partial(_reduce, "sum")),
    **each("Cast", _cast),
    **each("Conv2D", _convolution),
    **each("Gelu", partial(_elementwise, "gelu", "x")),
    **each("LayerNorm", partial(_normalize, "layer_norm", ("x", "gamma", "beta"))),
    **each("MatMul BatchMatMul PpMatMul", _matmul),
    **each("AvgPool MaxPool MaxPoolWithArgmax", _pool),
    **each("ReluGrad", partial(_pointwise, lambda dy, x: select(binary(">", x, 0), dy, 0), 2)),
    **each("RmsNorm GemmaRmsNorm", partial(_normalize, "rms_norm", ("x", "gamma"))),
    **each("Silu Swish", partial(_pointwise, _silu, 1)),
    **each("Softmax", _softmax),
    **each(
        "SwiGlu",
        lambda call: ProfiledWorkload(formula(call, call.take(1), _swiglu), "the last axis"),
    ),
    **each("TensorMove", partial(_pointwise, same, 1)),
    **each("Transpose", _transpose),
}


def reader_of(op: str) -> Reader:
    name = re.sub("^(aclnn|atb)", "", op.lower())
    while name not in _OPERATORS:
        name, found = _TAG.subn("", name)
        if not found:
            raise InputError("this operator is not supported")
    return _OPERATORS[name]
