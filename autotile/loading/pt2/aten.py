"""PyTorch's operators, spelt in the graph's. The file gives every result's shape and type."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from autotile.errors import InputError
from autotile.loading.graphs.graph import GraphValue
from autotile.loading.graphs.spelling import Spelling, literal

FILLS = {
    **dict.fromkeys(
        ("empty_like", "zeros_like", "ones_like", "new_empty", "new_zeros", "new_ones"), ""
    ),
    **dict.fromkeys(("full", "full_like", "new_full"), "fill_value"),
    "scalar_tensor": "s",
}
"""These read no element of a tensor. Each has the argument that it fills its result with."""


class AtenCall(NamedTuple):
    op: str
    arguments: Mapping[str, Any]
    """In the order of the operator's schema. Those with their default are left out."""
    outputs: Sequence[GraphValue]

    @property
    def x(self) -> GraphValue:
        return self.operands(1)[0]

    @property
    def y(self) -> GraphValue:
        return self.outputs[0]

    @property
    def rank(self) -> int:
        return len(self.x.shape)

    def get(self, name: str, default: Any = None) -> Any:
        return default if self.arguments.get(name) in (None, []) else self.arguments[name]

    def dim(self, name: str = "dim", default: int = 0) -> int:
        return int(self.get(name, default)) % max(self.rank, 1)

    def operands(self, count: int) -> list[GraphValue]:
        return [self.tensor(one) for one in list(self.arguments.values())[:count]]

    def tensor(self, given: object) -> GraphValue:
        if isinstance(given, GraphValue):
            return given
        if not isinstance(given, int | float):
            raise InputError("an operand is not known before the model runs")
        return literal(given, "float" if isinstance(given, float) or self.y.is_float else "int64")


Spell: TypeAlias = Callable[[Spelling, AtenCall], None]


def _as(op: str, count: int = 1, /, **attrs: tuple[str, object]) -> Spell:
    """The same operands in the same order. An attribute is an argument and its default."""

    def spell(out: Spelling, call: AtenCall) -> None:
        operands = call.operands(count)
        if call.y.is_float and op not in ("Cast", "Where"):
            operands = [x if x.is_float else out.cast(x, call.y.type) for x in operands]
        out.write(op, operands, call.y, **{name: call.get(*one) for name, one in attrs.items()})

    return spell


def _sum_or_difference(op: str, out: Spelling, call: AtenCall) -> None:
    x, other = call.operands(2)[:: -1 if call.op == "rsub" else 1]
    if (alpha := call.get("alpha", 1)) != 1:
        other = out.new("Mul", other, call.tensor(alpha))
    out.write(op, [x, other], call.y)


def _quotient(out: Spelling, call: AtenCall) -> None:
    if mode := call.get("rounding_mode"):
        raise InputError(f"division that rounds by {mode!r} is not supported")
    _as("Div", 2)(out, call)


def _logical(op: str, count: int, out: Spelling, call: AtenCall) -> None:
    _as(op if call.y.type == "bool" else f"Bitwise{op}", count)(out, call)


def _clamp(out: Spelling, call: AtenCall) -> None:
    usual = {"hardtanh": (-1.0, 1.0), "relu6": (0.0, 6.0)}.get(call.op, (None, None))
    limits = (
        call.get(n, call.get(f"{n}_val", one)) for n, one in zip(("min", "max"), usual, strict=True)
    )
    out.write(
        "Clip", [call.x, *(None if one is None else call.tensor(one) for one in limits)], call.y
    )


def _masked_fill(out: Spelling, call: AtenCall) -> None:
    x, mask, value = call.operands(3)
    out.write("Where", [mask, value, x], call.y)


def _dropout(out: Spelling, call: AtenCall) -> None:
    if call.get("train") and call.get("p"):
        raise InputError("dropout in training is not supported; export the model after eval()")
    out.write("Reshape", [call.x], call.y)


def _reduction(op: str, out: Spelling, call: AtenCall) -> None:
    if "other" in call.arguments:
        return _as(op.removeprefix("Reduce"), 2)(out, call)
    x, axes = out.cast(call.x, call.y.type), call.get("dim", list(range(call.rank)))
    keep = call.get("keepdim", False)
    out.write(op, [x], call.y, axes=axes if isinstance(axes, list) else [axes], keepdims=keep)
    for places in call.outputs[1:]:
        out.write(op.replace("Reduce", "Arg"), [x], places, axis=axes, keepdims=keep)
    return None


def _any_or_all(op: str, out: Spelling, call: AtenCall) -> None:
    counted = out.value([call.x], call.y.shape, "float16")
    _reduction(op, out, AtenCall(call.op, call.arguments, [counted]))
    out.write("Cast", [counted], call.y)


def _position(op: str, out: Spelling, call: AtenCall) -> None:
    is_flat = call.get("dim") is None
    x = out.reshape(call.x, call.x.size) if is_flat else call.x
    shape = [n for axis, n in enumerate(x.shape) if axis != call.dim()]
    found = out.new(op, x, shape=shape, type=call.y.type, axis=call.dim(), keepdims=0)
    out.write("Reshape", [found], call.y)


def _cumsum(out: Spelling, call: AtenCall) -> None:
    out.write("CumSum", [out.cast(call.x, call.y.type), literal(call.dim())], call.y)


def _top_k(out: Spelling, call: AtenCall) -> None:
    out.write(
        "TopK", [call.x], *call.outputs, axis=call.dim(default=-1), largest=call.get("largest", 1)
    )


def _permute(out: Spelling, call: AtenCall) -> None:
    perm = [n % call.rank for n in call.get("dims", range(call.rank))]
    if call.op != "permute" and perm:
        first, second = call.dim("dim0", -2), call.dim("dim1", -1)
        perm[first], perm[second] = second, first
    out.write("Transpose", [call.x], call.y, perm=perm)


def _slice(out: Spelling, call: AtenCall) -> None:
    axis, shape = call.dim(), list(call.x.shape)
    shape[axis], step = 1 if call.op == "select" else call.y.shape[axis], call.get("step", 1)
    start, _, _ = slice(call.get("start", call.get("index")), None).indices(call.x.shape[axis])
    cut: dict[str, Any] = {
        "starts": [start],
        "ends": [start + shape[axis] * step],
        "axes": [axis],
        "steps": [step],
    }
    part = call.x if tuple(shape) == call.x.shape else out.new("Slice", call.x, shape=shape, **cut)
    out.write("Reshape", [part], call.y)


def _split(out: Spelling, call: AtenCall) -> None:
    axis = call.dim()
    kept = (*call.x.shape[:axis], 1, *call.x.shape[axis + 1 :])
    parts = [
        out.value([call.x], kept if call.op == "unbind" else y.shape, None) for y in call.outputs
    ]
    out.write("Split", [call.x], *parts, axis=axis)
    for part, y in zip(parts, call.outputs, strict=True):
        out.write("Reshape", [part], y)


def _concatenate(out: Spelling, call: AtenCall) -> None:
    axis, shape = call.get("dim", 0) % len(call.y.shape), call.y.shape
    parts = [out.cast(part, call.y.type) for part in call.get("tensors") if part.size]
    if call.op == "stack":
        parts = [out.reshape(part, *shape[:axis], 1, *shape[axis + 1 :]) for part in parts]
    out.write("Concat", parts, call.y, axis=axis)


def _pad(out: Spelling, call: AtenCall) -> None:
    margins = call.get("pad")
    axes = [-1 - n for n in range(len(margins) // 2)]
    attrs = {"pads": margins[::2], "axes": axes, "value": call.get("value", 0)}
    out.write("Pad", [call.x], call.y, mode=call.get("mode", "constant"), **attrs)


def _indexed(call: AtenCall) -> tuple[int, GraphValue]:
    """The one axis that a tensor subscripts, and that tensor."""
    places = call.get("indices", call.get("index"))
    if isinstance(places, GraphValue):
        return call.dim(), places
    match [(axis, one) for axis, one in enumerate(places) if one]:
        case [(axis, one)] if one.type != "bool":
            return axis, one
    raise InputError(
        "subscripting by a mask, or by several tensors after a slice, is not supported"
    )


def _gather(out: Spelling, call: AtenCall) -> None:
    several = call.get("indices") if call.op == "index" else []
    if several[1:] and all(one and one.type != "bool" for one in several):
        out.write("GatherAt", [call.x, *several], call.y)
        return
    axis, places = _indexed(call)
    op = "GatherElements" if call.op == "gather" else "Gather"
    out.write(op, [call.x, places], call.y, axis=axis, from_start=call.op != "index")


def _scatter(out: Spelling, call: AtenCall) -> None:
    (axis, places), rows = (
        _indexed(call),
        list(call.arguments.values())[2 + ("dim" in call.arguments)],
    )
    whole = (*call.x.shape[:axis], places.size, *call.x.shape[axis + 1 :])
    op, shape = (
        ("ScatterElements", places.shape) if call.op == "scatter" else ("ScatterAlong", whole)
    )
    if call.get("accumulate") or call.get("reduce") or call.tensor(rows).shape != shape:
        raise InputError("a scatter that adds or broadcasts is not supported")
    out.write(op, [call.x, places, rows], call.y, axis=axis)


def _linear(out: Spelling, call: AtenCall) -> None:
    out.write("MatMul", [*call.operands(2), call.get("bias")], call.y, transB=1)


def _grouped(out: Spelling, call: AtenCall) -> None:
    if not call.get("offs") or len(call.y.shape) != 2:
        raise InputError("only rows in groups, times a matrix for each group, are supported")
    out.write("GroupedMatMul", [*call.operands(2), call.get("offs"), call.get("bias")], call.y)


def _addmm(out: Spelling, call: AtenCall) -> None:
    addend, *factors = call.operands(3)
    out.write(
        "Gemm", [*factors, addend], call.y, alpha=call.get("alpha", 1), beta=call.get("beta", 1)
    )


def _attention(out: Spelling, call: AtenCall) -> None:
    if call.get("dropout_p"):
        raise InputError("attention with dropout is not supported; export the model after eval()")
    attrs = {"scale": call.get("scale"), "is_causal": call.get("is_causal")}
    out.write("Attention", [*call.operands(3), call.get("attn_mask")], call.y, **attrs)


def _each_pixel_axis(call: AtenCall, name: str, default: Sequence[int]) -> list[int]:
    given = list(call.get(name, default))
    return given if given[1:] else given * (call.rank - 2)


def _window(call: AtenCall, stride: Sequence[int]) -> dict[str, Any]:
    if call.get("transposed"):
        raise InputError("a transposed convolution is not supported")
    steps = {
        "strides": _each_pixel_axis(call, "stride", stride),
        "dilations": _each_pixel_axis(call, "dilation", [1]),
    }
    if isinstance(padding := call.get("padding"), str):
        return steps | {"auto_pad": "SAME_UPPER" if padding == "same" else "VALID"}
    return steps | {"pads": _each_pixel_axis(call, "padding", [0]) * 2}


def _convolution(out: Spelling, call: AtenCall) -> None:
    attrs = _window(call, [1]) | {"group": call.get("groups", 1)}
    out.write("Conv", [*call.operands(2), call.get("bias")], call.y, **attrs)


def _pool(op: str, out: Spelling, call: AtenCall) -> None:
    kernel = _each_pixel_axis(call, "kernel_size", [])
    counts_padding = op == "AveragePool" and call.get("count_include_pad", True)
    attrs = {
        "kernel_shape": kernel,
        "ceil_mode": call.get("ceil_mode"),
        "count_include_pad": counts_padding,
    }
    out.write(op, [call.x], call.y, **_window(call, kernel), **attrs)


def _adaptive_pool(out: Spelling, call: AtenCall) -> None:
    pixels = list(zip(call.x.shape[2:], call.y.shape[2:], strict=True))
    if any(before % after for before, after in pixels):
        raise InputError("a pool whose windows differ in size is not supported")
    kernel = [before // after for before, after in pixels]
    op = "GlobalAveragePool" if math.prod(call.y.shape[2:]) == 1 else "AveragePool"
    out.write(op, [call.x], call.y, kernel_shape=kernel, strides=kernel)


def _layer_norm(op: str, epsilon: float, out: Spelling, call: AtenCall) -> None:
    operands = [call.x, call.get("weight", literal(1.0, "float")), call.get("bias")]
    attrs = {"axis": -len(call.get("normalized_shape")), "epsilon": call.get("eps", epsilon)}
    out.write(op, operands, call.y, **attrs)


def _batch_norm(out: Spelling, call: AtenCall) -> None:
    if call.get("training"):
        raise InputError("batch norm in training is not supported; export the model after eval()")
    affine = call.get("weight", literal([1.0], "float")), call.get("bias", literal([0.0], "float"))
    operands = [call.x, *affine, call.get("running_mean"), call.get("running_var")]
    out.write("BatchNormalization", operands, call.y, epsilon=call.get("eps"))


def _each(names: str, spell: Spell) -> dict[str, Spell]:
    return dict.fromkeys(names.split(), spell)


_UNARY = "Abs Ceil Cos Erf Exp Floor Log Mish Neg Reciprocal Relu Round Rsqrt Sigmoid Sin Sqrt Tanh"
_BINARY = {
    "mul": "Mul",
    "pow": "Pow",
    "maximum": "Max",
    "minimum": "Min",
    "eq": "Equal",
    "ne": "Xor",
}
_BINARY |= {"lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"}

SPELLINGS: Mapping[str, Spell] = {
    **{op.lower(): _as(op) for op in f"{_UNARY} HardSwish IsNaN".split()},
    **{name: _as(op, 2) for name, op in _BINARY.items()},
    **_each("sub rsub", partial(_sum_or_difference, "Sub")),
    **_each("__and__ bitwise_and logical_and", partial(_logical, "And", 2)),
    **_each("__or__ bitwise_or logical_or", partial(_logical, "Or", 2)),
    **_each("__xor__ bitwise_xor logical_xor", partial(_logical, "Xor", 2)),
    **_each("bitwise_not logical_not", partial(_logical, "Not", 1)),
    **_each("clamp clamp_min clamp_max clip hardtanh relu6", _clamp),
    **_each("softmax _softmax _safe_softmax", _as("Softmax", axis=("dim", -1))),
    **_each("log_softmax _log_softmax", _as("LogSoftmax", axis=("dim", -1))),
    **_each("max amax", partial(_reduction, "ReduceMax")),
    **_each("min amin", partial(_reduction, "ReduceMin")),
    **_each("to _to_copy type_as", _as("Cast")),
    **_each("alias clone contiguous detach flatten unflatten squeeze unsqueeze", _as("Reshape")),
    **_each("reshape reshape_as view view_as _unsafe_view", _as("Reshape")),
    **_each("expand expand_as broadcast_to", _as("Expand")),
    **_each("permute transpose t", _permute),
    **_each("slice select narrow", _slice),
    **_each("chunk split split_with_sizes unbind", _split),
    **_each("cat concat stack", _concatenate),
    **_each("pad constant_pad_nd", _pad),
    **_each("embedding gather index index_select", _gather),
    **_each("index_copy index_put scatter", _scatter),
    **_each("matmul mm bmm", _as("MatMul", 2)),
    **_each("conv1d conv2d convolution", _convolution),
    **_each("max_pool1d max_pool2d max_pool2d_with_indices", partial(_pool, "MaxPool")),
    **_each("avg_pool1d avg_pool2d", partial(_pool, "AveragePool")),
    **_each("adaptive_avg_pool1d adaptive_avg_pool2d _adaptive_avg_pool2d", _adaptive_pool),
    **_each("layer_norm native_layer_norm", partial(_layer_norm, "LayerNormalization", 1e-5)),
    **_each("batch_norm _native_batch_norm_legit_no_training", _batch_norm),
    "_grouped_mm": _grouped,
    "_int_mm": _as("MatMulInteger", 2),
    "add": partial(_sum_or_difference, "Add"),
    "addmm": _addmm,
    "all": partial(_any_or_all, "ReduceMin"),
    "any": partial(_any_or_all, "ReduceMax"),
    "argmax": partial(_position, "ArgMax"),
    "argmin": partial(_position, "ArgMin"),
    "cumsum": _cumsum,
    "div": _quotient,
    "dropout": _dropout,
    "gelu": _as("Gelu", approximate=("approximate", "none")),
    "hardsigmoid": _as("HardSigmoid", alpha=("alpha", 1 / 6), beta=("beta", 0.5)),
    "leaky_relu": _as("LeakyRelu", alpha=("negative_slope", 0.01)),
    "linear": _linear,
    "masked_fill": _masked_fill,
    "mean": partial(_reduction, "ReduceMean"),
    "repeat": _as("Tile"),
    "rms_norm": partial(_layer_norm, "RMSNormalization", 2**-23),
    "scaled_dot_product_attention": _attention,
    "silu": _as("Swish"),
    "sum": partial(_reduction, "ReduceSum"),
    "topk": _top_k,
    "where": _as("Where", 3),
}
