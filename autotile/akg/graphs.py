"""A workload as one of AKG's fused graphs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from autotile.akg.operators import NZ
from autotile.akg.repository import Graph
from autotile.base.aliases import Document
from autotile.base.dtypes import F16, DType
from autotile.errors import InputError
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import (
    LOCATING,
    Apply,
    Const,
    Expr,
    Ranked,
    Read,
    Reduce,
    Stage,
)
from autotile.language.workloads import Workload
from autotile.machine.targets import resolve_target

Shape = tuple[int, ...]
Frame = tuple[Axis, ...]

_IGNORED = Axis("", 1)
_OPERATORS = {
    **{op: op.title() for op in ("add", "sub", "mul", "neg", "abs", "exp", "log", "sqrt", "rsqrt")},
    **{"div": "RealDiv", "max": "Maximum", "min": "Minimum", "select": "Select"},
    **{"lt": "Less", "le": "LessEqual", "gt": "Greater", "ge": "GreaterEqual"},
    **{"eq": "Equal", "ne": "NotEqual", "and": "LogicalAnd", "or": "LogicalOr"},
    "not": "LogicalNot",
}
_ATTRIBUTE_TYPES = {bool: "bool", str: "str", list: "listInt"}


def fused_graph(workload: Workload) -> Graph:
    """The graph that it was read from, or else an equal one. What AKG cannot take is refused."""
    try:
        if (
            not resolve_target("ascend910").instructions.keys()
            <= workload.target.instructions.keys()
        ):
            raise InputError(f"it compiles for ascend910, not for {workload.target.name}")
        if workload.consumer:
            raise InputError("its dims are for AKG alone; leave out --for")
        if workload.range:
            raise InputError("it takes no sizes that are known only at run time")
        graph = workload.akg_graph or _GraphWriter(workload).graph
        if graph.get("process") != "aicore":
            raise InputError(f"its `process` is {graph.get('process')!r}, and Ascend's is 'aicore'")
        if "parallel_fusion" in graph:
            raise InputError("the parts of a `parallel_fusion` take their dims one by one")
    except InputError as error:
        raise InputError(
            f"{workload.origin}: the AKG backend cannot take {workload.op}: {error}"
        ) from None
    return graph


@dataclass(frozen=True)
class _Value:
    name: str
    shape: Shape
    dtype: DType
    constant: float | None = None
    layout: str = "DefaultFormat"

    def mention(self) -> Document:
        keys = {"tensor_name": self.name, "shape": list(self.shape or (1,)), "format": self.layout}
        constant = {} if self.constant is None else {"value": self.constant}
        return keys | {"data_type": self.dtype.value} | constant


class _GraphWriter:
    """An expression becomes a tensor over a frame of axes, of extent 1 along those it ignores."""

    def __init__(self, workload: Workload) -> None:
        self._operations: list[Document] = []
        self._known: dict[tuple[Expr, Frame], _Value] = {}
        layout = NZ if workload.attrs.get("layout") == NZ else "DefaultFormat"
        self._inputs = {
            tensor: _Value(f"input_{n}", tensor.shape, tensor.dtype, layout=layout)
            for n, tensor in enumerate(workload.inputs)
        }
        is_product = workload.op == "matmul" and not workload.compute
        outputs = [self._matmul(workload)] if is_product else self._results(workload)
        self.graph = {
            "op": "Fused_" + re.sub(r"\W", "_", workload.op, flags=re.ASCII),
            "platform": "AKG",
            "process": "aicore",
            "composite": True,
            "input_desc": [[value.mention()] for value in self._inputs.values()],
            "op_desc": self._operations,
            "output_desc": [value.mention() for value in outputs],
        }

    def _matmul(self, workload: Workload) -> _Value:
        a, b, *bias = self._inputs.values()
        if (
            a.layout != NZ
            or a.dtype is not F16
            or bias
            or len(a.shape) != len(b.shape)
            or a.shape[:-4] != b.shape[:-4]
        ):
            raise InputError(
                "it multiplies float16 matrices in FRACTAL_NZ, of one batch, with no bias"
            )
        result = workload.computation.results[0].tensor
        return self._emit(
            "BatchMatMul" if len(a.shape) > 4 else "MatMul",
            [a, b],
            result.shape,
            result.dtype,
            transpose_a=workload.attrs["transpose_a"],
            transpose_b=workload.attrs["transpose_b"],
            left_format=NZ,
            right_format=NZ,
            dst_type=result.dtype.value,
        )

    def _results(self, workload: Workload) -> list[_Value]:
        outputs: list[_Value] = []
        for result in workload.computation.results:
            if result.overwrites:
                raise InputError(f"{result.tensor.name} overwrites an input")
            value = self._reshape(self._whole(result.stage), result.tensor.shape)
            if value in (*self._inputs.values(), *outputs):
                raise InputError(f"{result.tensor.name} is only a copy")
            outputs.append(value)
        return outputs

    def _whole(self, stage: Stage) -> _Value:
        value = self._broadcastable(stage.body, stage.axes)
        if _shape(stage.body, stage.axes) == stage.shape and value.constant is None:
            return value
        return self._emit("BroadcastTo", [value], stage.shape, shape=list(stage.shape or (1,)))

    def _value(self, expr: Expr, frame: Frame) -> _Value:
        frame = tuple(axis if axis in expr.axes else _IGNORED for axis in frame)
        if (expr, frame) not in self._known:
            self._known[expr, frame] = self._translate(expr, frame)
        return self._known[expr, frame]

    def _translate(self, expr: Expr, frame: Frame) -> _Value:
        match expr:
            case Reduce() if isinstance(expr, Ranked) or expr.op in LOCATING:
                raise InputError(f"AKG's graphs have no operator for {expr}")
            case Const(number):
                return _Value(f"constant_{len(self._known)}", (), expr.dtype, number)
            case Read():
                return self._read(expr, frame)
            case Reduce("max" | "min" as op, over, Apply("cast", (x,), wide)) if x.dtype is F16:
                # AKG finds the extremum of a row in float16 only; widening changes no order.
                return self._value(Apply("cast", (Reduce(op, over, x),), wide), frame)
            case Reduce():
                return self._reduce(expr, frame)
            case Apply("sigmoid", (x,), dtype):
                one, small = Const(1.0, dtype), Apply("exp", (_times(x, -1.0),), dtype)
                return self._value(Apply("div", (one, _plus(small, 1.0)), dtype), frame)
            case Apply("tanh", (x,), dtype):
                half = Apply("sigmoid", (_times(x, 2.0),), dtype)
                return self._value(_plus(_times(half, 2.0), -1.0), frame)
            case Apply("cast", (x,), dtype) if x.dtype.is_float and not dtype.is_float:
                raise InputError(f"its cast to {dtype} rounds down, not toward zero")
            case Apply(op, args, dtype) if op in _OPERATORS or op == "cast":
                operands = [self._operand(arg, frame) for arg in args]
                attrs = {"dst_type": dtype.value} if op == "cast" else {}
                name = _OPERATORS.get(op, "Cast")
                return self._emit(name, operands, _shape(expr, frame), dtype, **attrs)
            case Apply(op):
                raise InputError(f"a fused graph has no {op}")
        raise InputError(f"a fused graph cannot use the index {expr} as a value")

    def _operand(self, expr: Expr, frame: Frame) -> _Value:
        """Weights are broadcast first and cast second. AKG would cast them in one tile only."""
        shape = tuple(axis.extent for axis in frame)
        match expr:
            case Apply("cast", (Read(tensor) as read,), dtype) if tensor in self._inputs:
                if read.axes and _shape(read, frame) != shape:
                    narrow = self._broadcastable(read, frame)
                    wide = self._emit("BroadcastTo", [narrow], shape, shape=list(shape))
                    return self._emit("Cast", [wide], shape, dtype, dst_type=dtype.value)
        return self._broadcastable(expr, frame)

    def _broadcastable(self, expr: Expr, frame: Frame) -> _Value:
        value, shape = self._value(expr, frame), _shape(expr, frame)
        fits = (
            value.constant is not None
            or (1,) * (len(shape) - len(value.shape)) + value.shape == shape
        )
        return value if fits else self._reshape(value, shape)

    def _read(self, read: Read, frame: Frame) -> _Value:
        axes, tensor = _axes_of(read), read.tensor
        if isinstance(tensor, Stage):
            # Computed in the reader's frame, which spares the graph a Reshape.
            own = dict(zip(axes, (axis for axis in tensor.axes if axis.extent > 1), strict=True))
            return self._value(tensor.body, tuple(own.get(axis, _IGNORED) for axis in frame))
        value = self._inputs[tensor]
        order = [axes.index(axis) for axis in frame if axis in axes]
        if order == sorted(order):
            return value
        value = self._reshape(value, tuple(axis.extent for axis in axes))
        return self._emit("Transpose", [value], tuple(value.shape[n] for n in order), perm=order)

    def _reduce(self, reduce: Reduce, frame: Frame) -> _Value:
        """The reduced axes take the places that they have in the largest tensor read."""
        inner = [axis for axis in frame if axis in reduce.axes]
        reads = (node for node in walk([reduce.body], False) if isinstance(node, Read))
        model = max(map(_axes_of, reads), key=len, default=[])
        for axis in reversed(reduce.over):
            later = model[model.index(axis) :] if axis in model else []
            places = [inner.index(other) for other in later if other in inner]
            inner.insert(min(places, default=len(inner)), axis)
        if any(axis.extent > 1 and axis not in reduce.body.axes for axis in reduce.over):
            raise InputError(f"{reduce} runs over an index that it does not use")
        body = self._reshape(self._value(reduce.body, (*inner,)), _shape(reduce.body, (*inner,)))
        axes = sorted(map(inner.index, reduce.over))
        keep = len(frame) > len(inner) - len(axes)
        shape = tuple(
            1 if n in axes else x for n, x in enumerate(body.shape) if keep or n not in axes
        )
        return self._emit(f"Reduce{reduce.op.title()}", [body], shape, axis=axes, keep_dims=keep)

    def _reshape(self, value: _Value, shape: Shape) -> _Value:
        if (value.shape or (1,)) == (shape or (1,)):
            return value
        return self._emit("Reshape", [value], shape, shape=list(shape or (1,)))

    def _emit(
        self,
        name: str,
        operands: Sequence[_Value],
        result_shape: Shape,
        dtype: DType | None = None,
        **attrs: object,
    ) -> _Value:
        first, label = operands[0], f"output_0_{len(self._operations)}"
        result = _Value(label, result_shape, dtype or first.dtype, layout=first.layout)
        listed = [
            {"name": key, "value": value, "data_type": _ATTRIBUTE_TYPES[type(value)]}
            for key, value in attrs.items()
        ]
        inputs = [[x.mention() | {"name": f"input_{n}"}] for n, x in enumerate(operands)]
        outputs = [result.mention() | {"name": "output_0"}]
        self._operations.append(
            {"name": name, "attr": listed or None, "input_desc": inputs, "output_desc": outputs}
        )
        return result


def _shape(expr: Expr, frame: Frame) -> Shape:
    return tuple(axis.extent if axis in expr.axes else 1 for axis in frame)


def _axes_of(read: Read) -> list[Axis]:
    """The axis that runs over the whole of each of the tensor's own, but for those of extent 1."""
    axes: list[Axis] = []
    for subscript, extent in zip(read.subscripts, read.tensor.shape, strict=True):
        axis = next((axis for axis in subscript.axes if subscript is Index.of(axis)), None)
        if axis and axis.extent == extent > 1 and axis not in axes:
            axes.append(axis)
        elif extent > 1 or subscript.is_indirect:
            raise InputError(
                f"a fused graph broadcasts, reduces and transposes whole tensors, unlike {read}"
            )
    return axes


def _plus(x: Expr, number: float) -> Expr:
    return Apply("add", (x, Const(number, x.dtype)), x.dtype)


def _times(x: Expr, number: float) -> Expr:
    return Apply("mul", (x, Const(number, x.dtype)), x.dtype)
