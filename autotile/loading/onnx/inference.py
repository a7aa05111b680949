"""Every tensor's shape, node by node.

Exporters compute shapes inside the graph, with Shape, Gather and Concat. So small constants are
worked out on the way, and nodes that read only constants leave the graph.
"""

import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.defs import SchemaError
from onnx.shape_inference import InferenceError, infer_node_outputs

from autotile.base import limits
from autotile.errors import InputError
from autotile.loading.graphs.graph import UNSUPPORTED, Graph, GraphValue, Node, shortest
from autotile.loading.onnx.file import SMALL, declared_shape, elements, input_shapes

_SHAPE_ARITHMETIC = re.compile(
    "Abs|Add|And|Cast|Ceil|Clip|Concat|ConstantOfShape|Div|Equal|Expand|Flatten|Floor"
    "|Gather|(Greater|Less)(OrEqual)?|Identity|Max|Min|Mod|Mul|Neg|Not|Or|Pow|Range|Reciprocal"
    "|Reduce(Max|Min|Prod|Sum)|Reshape|Round|Slice|Split|Sqrt|Squeeze|Sub|Tile|Transpose"
    "|Unsqueeze|Where"
)
_TYPES = {name.lower(): number for name, number in onnx.TensorProto.DataType.items()}
_TYPE_NAMES: dict[int, str] = {number: name for name, number in _TYPES.items()}


def infer_graph(model: onnx.ModelProto, sizes: Mapping[str, int], folder: Path) -> Graph:
    inference = _Inference(model, sizes, folder)
    nodes = tuple(inference.run(model.graph.node, model.opset_import))
    return Graph(nodes, tuple(inference.value(info.name) for info in model.graph.output))


class _Inference:
    def __init__(self, model: onnx.ModelProto, sizes: Mapping[str, int], folder: Path) -> None:
        graph, self.sizes, self.folder = model.graph, sizes, folder
        self.declared = {
            info.name: info for info in (*graph.value_info, *graph.output, *graph.input)
        }
        self.values = {
            name: GraphValue(name, shape, self._declared_type(name))
            for name, shape in input_shapes(graph, sizes).items()
        }
        self.values |= {
            tensor.name: self._weight(tensor.name, tensor) for tensor in graph.initializer
        }

    def value(self, name: str) -> GraphValue:
        if name not in self.values:
            raise InputError(f"the tensor {name!r} is read before any node writes it")
        return self.values[name]

    def run(
        self, protos: Sequence[onnx.NodeProto], imports: Sequence[onnx.OperatorSetIdProto]
    ) -> Iterator[Node]:
        limits.check("nodes", len(protos), limits.GRAPH_NODES)
        opsets = {_domain(entry.domain): entry.version for entry in imports}
        for proto in protos:
            if not proto.output:
                continue
            if proto.op_type == "CastLike" and len(proto.input) == 2:  # it reads only a type
                to = _TYPES[self.value(proto.input[1]).type]
                proto = helper.make_node("Cast", proto.input[:1], proto.output, proto.name, to=to)
            domain = _domain(proto.domain)
            opset = opsets.get(domain, onnx.defs.onnx_opset_version())
            inputs = [self.value(name) if name else None for name in proto.input]
            inputs += [self.values[name] for name in _captured(proto) if name in self.values]
            present, fault = [value for value in inputs if value], None
            try:
                outputs = self._outputs(proto, present, opset)
            except InputError as error:
                outputs, fault = self._typed(proto, present, {}), str(error)
            self.values |= {value.name: value for value in outputs}
            if not outputs[0].is_constant:
                op = f"{domain}.{proto.op_type}".lstrip(".")
                name, attrs = proto.name or f"{proto.op_type}_{outputs[0].name}", _attributes(proto)
                yield Node(name, op, tuple(inputs), tuple(outputs), attrs, opset, fault)

    def _outputs(
        self, proto: onnx.NodeProto, inputs: list[GraphValue], opset: int
    ) -> list[GraphValue]:
        inferred = _infer(proto, inputs, opset)
        op, name = "" if _domain(proto.domain) else proto.op_type, proto.output[0]
        if op == "Constant":
            return [self._literal(name, helper.get_attribute_value(proto.attribute[0]))]
        if op in ("Shape", "Size"):
            attrs, shape = _attributes(proto), inputs[0].shape
            extents = shape[attrs.get("start") : attrs.get("end")]
            return [self._literal(name, extents if op == "Shape" else math.prod(shape))]
        outputs = self._typed(proto, inputs, inferred)
        if op == "Reshape" and outputs[0].size != inputs[0].size:
            raise InputError(f"cannot reshape {list(inputs[0].shape)} to {list(outputs[0].shape)}")
        is_small = all(v.known_shape is not None and v.size <= SMALL for v in outputs)
        is_known = all(v.array is not None for v in inputs)
        if is_small and is_known and _SHAPE_ARITHMETIC.fullmatch(op):
            pairs = zip(outputs, _evaluate(proto, inputs, opset), strict=False)
            return [replace(value, array=array) for value, array in pairs] or outputs
        return outputs

    def _typed(
        self, proto: onnx.NodeProto, inputs: list[GraphValue], types: Mapping[str, onnx.TypeProto]
    ) -> list[GraphValue]:
        is_constant = all(v.is_constant for v in inputs) and not proto.op_type.startswith("Random")
        return [self._output(name, types.get(name), is_constant) for name in proto.output]

    def _output(self, name: str, inferred: onnx.TypeProto | None, is_constant: bool) -> GraphValue:
        """What the file declares fills in where inference fails, as for a custom operator."""
        info = onnx.ValueInfoProto(type=inferred)
        shape, number = declared_shape(info, {}), info.type.tensor_type.elem_type
        if shape is None and name in self.declared:
            shape = declared_shape(self.declared[name], self.sizes)
        return GraphValue(
            name, shape, _TYPE_NAMES[number] if number else self._declared_type(name), is_constant
        )

    def _declared_type(self, name: str) -> str:
        info = self.declared.get(name, onnx.ValueInfoProto())
        return _TYPE_NAMES.get(info.type.tensor_type.elem_type, "undefined")

    def _weight(self, name: str, tensor: onnx.TensorProto) -> GraphValue:
        type_name = _TYPE_NAMES.get(tensor.data_type, "undefined")
        return GraphValue(name, tuple(tensor.dims), type_name, True, elements(tensor, self.folder))

    def _literal(self, name: str, content: Any) -> GraphValue:
        if isinstance(content, onnx.TensorProto):
            return self._weight(name, content)
        array = np.array(content if content != () else np.zeros(0, np.int64))
        if array.dtype.kind not in "if":
            return GraphValue(name, None, "undefined", True)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        return self._weight(name, numpy_helper.from_array(array))


def _infer(
    proto: onnx.NodeProto, inputs: list[GraphValue], opset: int
) -> dict[str, onnx.TypeProto]:
    try:
        schema = onnx.defs.get_schema(proto.op_type, opset, _domain(proto.domain))
    except (SchemaError, TypeError):
        raise InputError(UNSUPPORTED) from None
    types = {v.name: helper.make_tensor_type_proto(_TYPES[v.type], v.shape) for v in inputs}
    data = {v.name: numpy_helper.from_array(v.array, v.name) for v in inputs if v.array is not None}
    try:
        imports = [helper.make_opsetid(schema.domain, opset)]
        return infer_node_outputs(schema, proto, types, data, opset_imports=imports)
    except (InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError) as error:
        raise InputError(f"ONNX rejects it: {str(error).strip().splitlines()[0]}") from None


def _evaluate(proto: onnx.NodeProto, inputs: list[GraphValue], opset: int) -> list[np.ndarray]:
    from onnx.reference import ReferenceEvaluator

    feeds = {value.name: value.array for value in inputs}
    reads, writes = (map(helper.make_empty_tensor_value_info, x) for x in (feeds, proto.output))
    graph = helper.make_graph([proto], "constants", list(reads), list(writes))
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(
                map(np.asarray, ReferenceEvaluator(graph, opsets={"": opset}).run(None, feeds))
            )
    except Exception:  # it raises whatever NumPy does; the constant then just stays unknown
        return []


def _attributes(proto: onnx.NodeProto) -> dict[str, Any]:
    values = {attr.name: helper.get_attribute_value(attr) for attr in proto.attribute}
    return {
        name: value.decode(errors="replace") if isinstance(value, bytes) else shortest(value)
        for name, value in values.items()
    }


def _captured(proto: onnx.NodeProto) -> Iterator[str]:
    """The names that the node's subgraphs read."""
    for attr in proto.attribute:
        for graph in (attr.g, *attr.graphs):
            yield from (info.name for info in graph.output)
            for inner in graph.node:
                yield from (*inner.input, *_captured(inner))


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name
