"""A graph as kernels, each with the tensors that it reads and writes."""

from collections.abc import Sequence
from dataclasses import dataclass

from autotile.base.dtypes import DType
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.loading.onnx import arithmetic, library, movement, windows
from autotile.loading.onnx.chains import draft_chain, draft_movement
from autotile.loading.onnx.fusion import fuse
from autotile.loading.onnx.graph import UNSUPPORTED, Graph, GraphValue, Node
from autotile.loading.onnx.ports import Draft, Port
from autotile.machine.targets import Target

_KERNELS = {
    "AveragePool": windows.pool,
    "Conv": windows.convolution,
    "MaxPool": windows.pool,
    "MaxPoolIndices": windows.positions_of_maxima,
    "Transpose": library.transpose,
}


@dataclass(frozen=True)
class Layer:
    workload: Workload
    inputs: tuple[Port, ...]
    results: tuple[Port, ...]
    caveat: str | None


class Layers:
    """The layers in an order in which they can run, and why each other node has none."""

    def __init__(self, graph: Graph, target: Target, precision: DType, origin: str) -> None:
        self.found: list[Layer] = []
        self.refused: dict[Node, str] = {}
        self._target, self._precision, self._origin = target, precision, origin
        self._readers = graph.readers()
        self._images: set[GraphValue] = set()
        """The tensors that were written in NC1HWC0."""
        for group in fuse(graph.nodes, set(filter(self._is_fusable, graph.nodes))):
            self._add(group)

    def _is_fusable(self, node: Node) -> bool:
        if node.op not in arithmetic.RULES:
            return False
        try:
            self._draft([node])
        except InputError:
            return False
        return True

    def _add(self, nodes: Sequence[Node]) -> None:
        """If a chain is refused, its nodes are tried one by one."""
        origin = f"{self._origin}, node {nodes[0].name}"
        try:
            draft = self._draft(nodes)
            if unwritten := self._wanted(nodes) - {port.value for port in draft.results}:
                raise InputError(f"its output {min(y.name for y in unwritten)!r} is not supported")
            document = {"name": nodes[0].name, **draft.document}
            workload = Workload.from_dict(document, target=self._target, origin=origin)
        except InputError as error:
            if len(nodes) == 1:
                self.refused[nodes[0]] = str(error).removeprefix(f"{origin}: ")
            else:
                for node in nodes:
                    self._add([node])
            return
        self.found.append(Layer(workload, draft.inputs, draft.results, draft.caveat))
        self._images.update(port.value for port in draft.results if port.layout == "NC1HWC0")

    def _draft(self, nodes: Sequence[Node]) -> Draft:
        node, precision = nodes[0], self._precision
        self._check(node)
        if node.op == "MatMul":
            return library.matmul(node, precision, self._target)
        if node.op in _KERNELS:
            return _KERNELS[node.op](node, precision)
        if node.op in movement.RULES:
            return draft_movement(node, self._images, precision)
        draft = draft_chain(nodes, self._wanted(nodes), self._images, precision)
        return library.as_library_operator(node, draft, precision) if len(nodes) == 1 else draft

    def _wanted(self, nodes: Sequence[Node]) -> set[GraphValue]:
        """The outputs that hold something, and that another layer or the model's caller reads."""
        outputs = (y for node in nodes for y in node.outputs if y in self._readers and y.size)
        return {y for y in outputs if any(reader not in nodes for reader in self._readers[y])}

    def _check(self, node: Node) -> None:
        if node.fault or node.op not in ("MatMul", *_KERNELS, *movement.RULES, *arithmetic.RULES):
            raise InputError(node.fault or UNSUPPORTED)
        if node.op != "Split" and not node.y.size:
            raise InputError("a tensor is empty")
