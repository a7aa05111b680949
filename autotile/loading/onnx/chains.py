"""Nodes as one `compute`: a chain of arithmetic, or one node that moves data."""

from collections.abc import Collection, Sequence

from autotile.base.dtypes import DType
from autotile.language.formulas import terms
from autotile.language.formulas.naming import identifier
from autotile.language.formulas.terms import Shape, Term
from autotile.language.formulas.writing import describe
from autotile.loading.onnx import arithmetic, movement
from autotile.loading.onnx.graph import GraphValue, Node, shortest
from autotile.loading.onnx.labels import label
from autotile.loading.onnx.ports import C0, Draft, Port, element_type, plain


def draft_chain(
    nodes: Sequence[Node],
    wanted: Collection[GraphValue],
    images: Collection[GraphValue],
    precision: DType,
) -> Draft:
    """`wanted` are read after the chain. It works in NC1HWC0 if it can, and reads `images`."""
    inner = {value for node in nodes for value in node.outputs}
    reads_an_image = any(value in images for node in nodes for value in node.operands)
    kernel = _Kernel(precision, reads_an_image and all(_suits_blocks(n, inner) for n in nodes))
    computed: dict[GraphValue, Term] = {}
    for node in nodes:
        values = arithmetic.operands(node)
        rank = max(len(value.shape) for value in values)
        arguments = [computed.get(value) or kernel.operand(value, rank) for value in values]
        results = arithmetic.define(node, arguments, element_type(node.y, precision))
        computed |= zip(node.outputs, results, strict=False)
    return kernel.draft(label(nodes), {y: term for y, term in computed.items() if y in wanted})


def draft_movement(node: Node, images: Collection[GraphValue], precision: DType) -> Draft:
    values = movement.operands(node)
    is_blocked = any(value in images for value in values) and movement.keeps_channel_blocks(node)
    kernel = _Kernel(precision, is_blocked)
    results = movement.RULES[node.op](node, *(kernel.input(value, value.shape) for value in values))
    parts = {y: term for y, term in zip(node.outputs, results, strict=True) if term.size}
    return kernel.draft(label([node]), parts)


def _suits_blocks(node: Node, inner: Collection[GraphValue]) -> bool:
    """Whether axis 1 is the channels all through the node, and they never mix."""
    axes, values = arithmetic.RULES[node.op].axes(node), arithmetic.operands(node)
    rank = max(len(value.shape) for value in values)
    return (
        not {0, 1} & set(axes)
        and all(len(v.shape) == rank for v in values if v in inner)
        and rank > 1
    )


class _Kernel:
    def __init__(self, precision: DType, is_blocked: bool) -> None:
        self.precision, self.is_blocked = precision, is_blocked
        self.inputs: dict[Port, Term] = {}
        self.names: set[str] = set()

    def operand(self, value: GraphValue, rank: int) -> Term:
        """A constant of one element is written into the formula."""
        shape = (1,) * (rank - len(value.shape)) * self.is_blocked + value.shape
        if value.array is not None and value.size == 1:
            number = shortest(float(value.array.item())) if value.is_float else value.array.item()
            dtype = element_type(value, self.precision)
            return terms.constant(number, dtype, self._port(value, shape).packed_shape)
        return self.input(value, shape)

    def input(self, value: GraphValue, shape: Shape) -> Term:
        if (port := self._port(value, shape)) not in self.inputs:
            self.inputs[port] = port.term(
                self._name("w" if value.is_constant else "x"), self.precision
            )
        return self.inputs[port]

    def draft(self, op: str, results: dict[GraphValue, Term]) -> Draft:
        ports = tuple(self._port(value, value.shape) for value in results)
        named = {self._name("y"): term for term in results.values()}
        document = describe({term.name: term for term in self.inputs.values()}, named)
        for port, output in zip(ports, document["outputs"].values(), strict=True):
            output["dtype"] = port.term("y", self.precision).dtype.value
        return Draft({"op": op, **document}, tuple(self.inputs), ports)

    def _port(self, value: GraphValue, shape: Shape) -> Port:
        if not self.is_blocked:
            return plain(value)
        return Port(value.root, shape, "NC1HWC0", C0 if shape[1] > 1 else 1)

    def _name(self, wish: str) -> str:
        self.names.add(name := identifier(wish if wish != "w" else "weight", self.names))
        return name
