"""An exported program as a graph, at given sizes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autotile.base import limits
from autotile.base.aliases import Document
from autotile.errors import InputError
from autotile.loading.graphs.graph import NO_SHAPE, UNSUPPORTED, Graph, GraphValue, Node
from autotile.loading.graphs.spelling import OPSET, Spelling
from autotile.loading.pt2.archive import evaluate, user_inputs
from autotile.loading.pt2.aten import FILLS, SPELLINGS, AtenCall

TYPES = {1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: "int64", 6: "float16", 7: "float"}
TYPES |= {8: "double", 12: "bool", 13: "bfloat16"}
_WRAPPERS = ("wrap_with_autocast", "wrap_with_set_grad_enabled")


def read_graph(program: Document, sizes: Mapping[str, int]) -> Graph:
    scope = _Scope(program["graph_module"]["graph"], sizes)
    given = set(user_inputs(program))
    inputs = [scope.declared(name, name not in given) for name in _names(scope.graph["inputs"])]
    nodes = tuple(scope.run(inputs))
    return Graph(nodes, (*scope.outputs, *scope.updated))


def _names(arguments: Sequence[Document]) -> list[str]:
    listed = (one.get("as_tensors") or [one.get("as_tensor")] for one in arguments)
    return [tensor["name"] for tensors in listed for tensor in tensors if tensor]


class _Scope:
    """The program's graph, or one that a node wraps."""

    def __init__(self, graph: Document, sizes: Mapping[str, int]) -> None:
        self.graph, self._sizes, self._values = graph, sizes, dict[str, GraphValue]()
        self.updated: list[GraphValue] = []
        """What is written in place counts even if nothing reads it, as a cache's new rows do."""

    @property
    def outputs(self) -> list[GraphValue]:
        return [self._values[name] for name in _names(self.graph["outputs"])]

    def declared(self, name: str, is_constant: bool) -> GraphValue:
        tensor = self.graph["tensor_values"][name]
        shape = tuple(n for n in map(self._integer, tensor["sizes"]) if n is not None)
        known = shape if len(shape) == len(tensor["sizes"]) else None
        return GraphValue(name, known, TYPES.get(tensor["dtype"], "undefined"), is_constant)

    def run(self, inputs: Sequence[GraphValue]) -> Iterator[Node]:
        limits.check("nodes", len(self.graph["nodes"]), limits.GRAPH_NODES)
        self._values |= zip(_names(self.graph["inputs"]), inputs, strict=True)
        for node in self.graph["nodes"]:
            if names := _names(node["outputs"]):
                yield from self._nodes(node, names)

    def _nodes(self, node: Document, names: Sequence[str]) -> Iterator[Node]:
        library, op, *_ = node["target"].removeprefix("torch.ops.").split(".")
        arguments = {one["name"]: self._argument(one["arg"]) for one in node["inputs"]}
        listed = (one if isinstance(one, list) else [one] for one in arguments.values())
        tensors = [one for some in listed for one in some if isinstance(one, GraphValue)]
        if op in _WRAPPERS:
            (body,) = (one["arg"]["as_graph"] for one in node["inputs"] if "as_graph" in one["arg"])
            yield from (inner := _Scope(body["graph"], self._sizes)).run(tensors)
            self._values |= zip(names, inner.outputs, strict=True)
            self.updated += inner.updated
            return
        is_constant = op in FILLS or (all(x.is_constant for x in tensors) and "rand" not in op)
        outputs = [self.declared(name, is_constant) for name in names]
        if FILLS.get(op) and isinstance(fill := arguments.get(FILLS[op]), int | float):
            outputs[0] = replace(
                outputs[0], array=np.array(fill) if outputs[0].known_shape == () else None
            )
        self._values |= zip(names, outputs, strict=True)
        if is_constant:
            return
        if op.endswith("_") and not op.endswith("__"):
            op, self.updated = op[:-1], [*self.updated, outputs[0]]
        name = _module_of(node) + names[0]
        try:
            if library != "aten" or op not in SPELLINGS:
                raise InputError(UNSUPPORTED)
            if any(value.known_shape is None for value in (*tensors, *outputs)):
                raise InputError(NO_SHAPE)
            SPELLINGS[op](spelling := Spelling(name), AtenCall(op, arguments, outputs))
            yield from spelling.nodes
        except InputError as error:
            yield Node(name, f"{library}.{op}", (*tensors,), (*outputs,), {}, OPSET, str(error))

    def _argument(self, argument: Document) -> Any:
        ((kind, content),) = argument.items()
        match kind:
            case "as_tensor":
                return self._values[content["name"]]
            case "as_tensors":
                return [self._values[one["name"]] for one in content]
            case "as_sym_ints" | "as_optional_tensors":
                return list(map(self._argument, content))
            case "as_sym_int":
                return self._argument(content)
            case "as_name":
                return self._integer(self.graph["sym_int_values"][content])
            case "as_float":
                return float(content)
        return None if kind in ("as_none", "as_sym_float", "as_sym_bool") else content

    def _integer(self, size: Document) -> int | None:
        if "as_int" in size:
            return int(size["as_int"])
        return evaluate(size["as_expr"]["expr_str"], self._sizes)


def _module_of(node: Document) -> str:
    """The path of the innermost module that was running, as a prefix."""
    innermost = node["metadata"].get("nn_module_stack", "").rpartition(";")[2].split(",")
    return f"{innermost[1]}/" if innermost[1:] and innermost[1] else ""
