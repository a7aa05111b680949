"""A graph as kernels, each with the tensors that it reads and writes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autotile.base.dtypes import DType
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.loading.graphs import arithmetic, library, movement, ordered, quantisation, windows
from autotile.loading.graphs.attention import draft_attention, with_attention
from autotile.loading.graphs.chains import draft_chain, draft_movement
from autotile.loading.graphs.fusion import fuse
from autotile.loading.graphs.graph import UNSUPPORTED, Graph, GraphValue, Node
from autotile.loading.graphs.layouts import layout_changes
from autotile.loading.graphs.ports import Draft, Port, plain
from autotile.machine.targets import Target

_KERNELS = {
    "AveragePool": windows.pool,
    "Conv": windows.convolution,
    "CumSum": ordered.running_sum,
    "GroupedMatMul": library.grouped_matmul,
    "MatMulInteger": quantisation.integer_product,
    "Ranking": ordered.ranking,
    **dict.fromkeys(("ScatterAlong", "ScatterElements", "ScatterND"), ordered.scatter),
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
        self.graph, self.target, self._precision, self._origin = graph, target, precision, origin
        self._readers = graph.readers()
        self._images: set[GraphValue] = set()
        """The tensors that were written in NC1HWC0."""
        groups = fuse(graph.nodes, set(filter(self._is_fusable, graph.nodes)))
        for group in with_attention(groups, self._readers) if target.cube_is_separate else groups:
            self._add(group)
        self.changes = list(self._layout_changes())

    @property
    def kernels(self) -> list[Layer]:
        return [*self.found, *self.changes]

    def _layout_changes(self) -> Iterator[Layer]:
        """The model's caller, and the nodes that are skipped, take plain tensors."""
        others = [*self.graph.outputs, *(value for node in self.refused for value in node.operands)]
        read = [port for layer in self.found for port in layer.inputs]
        read += [plain(value) for value in others if value.root.known_shape is not None]
        written = (port for layer in self.found for port in layer.results)
        for draft in layout_changes(read, written, self._precision):
            (port,) = draft.results
            name, groups = (
                f"{port.value.name}/{draft.document['op']}",
                port.value.size // math.prod(port.shape),
            )
            yield self._layer(draft, f"{self._origin}, tensor {name}", name=name, count=groups)

    def _layer(self, draft: Draft, origin: str, **keys: object) -> Layer:
        workload = Workload.from_dict(keys | draft.document, target=self.target, origin=origin)
        return Layer(workload, draft.inputs, draft.results, draft.caveat)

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
        name = next((node for node in nodes if node.op == "MatMul"), nodes[0]).name
        origin = f"{self._origin}, node {name}"
        try:
            draft = self._draft(nodes)
            if unwritten := self._wanted(nodes) - {port.value for port in draft.results}:
                raise InputError(f"its output {min(y.name for y in unwritten)!r} is not supported")
            layer = self._layer(draft, origin, name=name)
        except InputError as error:
            if len(nodes) == 1:
                self.refused[nodes[0]] = str(error).removeprefix(f"{origin}: ")
            else:
                for node in nodes:
                    self._add([node])
            return
        self.found.append(layer)
        self._images.update(port.value for port in draft.results if port.layout == "NC1HWC0")

    def _draft(self, nodes: Sequence[Node]) -> Draft:
        node, precision = nodes[0], self._precision
        self._check(node)
        if nodes[1:] and any(one.op == "MatMul" for one in nodes):
            return draft_attention(nodes, self._wanted(nodes), precision)
        if node.op == "MatMul":
            return library.matmul(node, precision, self.target)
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
