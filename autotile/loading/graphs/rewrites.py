"""Bring a graph into the form that the chip's kernels take."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from autotile.errors import InputError
from autotile.loading.graphs.composites import spelt_out
from autotile.loading.graphs.graph import Graph, GraphValue, Node
from autotile.loading.graphs.ports import element_type

_RESHAPES = ("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
_COPIES_IF_SAME_SIZE = ("Concat", "Expand", "Tile")


def rewrite(graph: Graph) -> Graph:
    graph = replace(graph, nodes=tuple(part for node in graph.nodes for part in spelt_out(node)))
    graph = _without_views(_without_dead_nodes(graph))
    graph = replace(graph, nodes=tuple(part for node in graph.nodes for part in _parts(node)))
    return _without_dead_nodes(_with_whole_products(graph))


def _without_dead_nodes(graph: Graph) -> Graph:
    needed, live = {value.root for value in graph.outputs}, []
    for node in reversed(graph.nodes):
        if needed.intersection(node.outputs):
            needed.update(value.root for value in node.operands)
            live.append(node)
    return replace(graph, nodes=tuple(reversed(live)))


def _without_views(graph: Graph) -> Graph:
    """A node that leaves every element where it is costs nothing."""
    views: dict[GraphValue, GraphValue] = {}
    nodes = []
    for node in graph.nodes:
        inputs = [value and views.get(value, value) for value in node.inputs]
        if node.op == "Concat":
            inputs = [v for v in inputs if v and 0 not in (v.known_shape or ())] or inputs
        node = replace(node, inputs=tuple(inputs))
        if node.operands and not node.fault and _is_view(node):
            views[node.y] = node.x.viewed(node.y.shape)
            # A Dropout that drops nothing has a mask that is true everywhere.
            views |= {y: GraphValue(y.name, node.y.shape, y.type, True) for y in node.outputs[1:]}
        else:
            nodes.append(node)
    return Graph(tuple(nodes), tuple(views.get(value, value) for value in graph.outputs))


def _is_view(node: Node) -> bool:
    with suppress(InputError):
        if node.x.size != node.y.size:
            return False
        if node.op == "Cast":
            return element_type(node.x) is element_type(node.y)
        if node.op == "Dropout":
            is_training = any(node.argument("training_mode", 2, ()))
            return not is_training or node.argument("ratio", 1) == [0]
        if node.op == "Transpose":
            moved = [axis for axis in permutation(node) if node.x.shape[axis] > 1]
            return moved == sorted(moved)
        return node.op in (*_RESHAPES, *_COPIES_IF_SAME_SIZE)
    return False


def permutation(node: Node) -> list[int]:
    return list(node.attrs.get("perm") or range(len(node.x.shape))[::-1])


def _parts(node: Node) -> list[Node]:
    """A node whose shapes are unknown stays as it is, to be listed as skipped."""
    with suppress(InputError):
        if not node.fault and (split := _SPLITS.get(node.op)):
            return list(split(node))
    return [node]


def _per_channel(value: GraphValue, node: Node) -> GraphValue:
    """A view that NumPy's rule broadcasts along axis 1."""
    return value.viewed((*value.shape, *[1] * (len(node.y.shape) - 1 - len(value.shape))))


def _normalization(node: Node) -> Iterator[Node]:
    yield replace(node, inputs=(node.x, *(_per_channel(v, node) for v in node.operands[1:])))


def _quantisation(node: Node) -> Iterator[Node]:
    """Its scale and zero point are for the whole tensor, or for each place along one axis."""
    if node.attrs.get("block_size"):
        yield replace(node, fault="quantisation in blocks is not supported")
        return
    after = [1] * (len(node.x.shape) - node.axis(1) - 1)
    spread = (one.viewed((one.size, *after) if one.size > 1 else ()) for one in node.operands[1:])
    yield replace(node, inputs=(node.x, *spread))


def _convolution(node: Node) -> Iterator[Node]:
    """The bias joins the vector work that follows."""
    if not (bias := node.optional(2)):
        yield node
        return
    sums = replace(node.y, name=f"{node.y.name} before its bias")
    yield replace(node, inputs=node.inputs[:2], outputs=(sums,))
    inputs = (sums, _per_channel(bias, node))
    yield Node(f"{node.name}/bias", "Bias", inputs, node.outputs, {}, node.opset, stands_for=0)


def _gemm(node: Node) -> Iterator[Node]:
    addend, scales = node.optional(2), {node.attrs.get(name, 1) for name in ("alpha", "beta")}
    if scales == {1} and (not addend or _is_bias(addend, node.y)):
        yield replace(node, op="MatMul")
        return
    product = replace(node.y, name=f"{node.y.name} before its scaling")
    yield replace(node, op="MatMul", inputs=node.inputs[:2], outputs=(product,))
    yield replace(
        node, name=f"{node.name}/scale", op="Scale", inputs=(product, addend), stands_for=0
    )


def _max_pool(node: Node) -> Iterator[Node]:
    yield replace(node, outputs=(node.y,))
    if found := node.outputs[1:]:
        search = replace(node, name=f"{node.name}/indices", op="MaxPoolIndices", stands_for=0)
        yield replace(search, inputs=(node.x, node.y), outputs=found)


_SPLITS: Mapping[str, Callable[[Node], Iterator[Node]]] = {
    "BatchNormalization": _normalization,
    "Conv": _convolution,
    "DequantizeLinear": _quantisation,
    "Gemm": _gemm,
    "QuantizeLinear": _quantisation,
    "InstanceNormalization": _normalization,
    "MaxPool": _max_pool,
}


def _is_bias(value: GraphValue, result: GraphValue) -> bool:
    return len(value.shape) <= len(result.shape) and value.shape[-1:] == result.shape[-1:] == (
        value.size,
    )


def _with_whole_products(graph: Graph) -> Graph:
    """The cube transposes its operands and adds a bias at no cost."""
    readers, nodes = graph.readers(), dict[GraphValue, Node]()

    def only_for(reader: Node, value: GraphValue | None, op: str) -> Node | None:
        writer = nodes.get(value) if value else None
        is_sound = writer and writer.op == op and not writer.fault
        return writer if is_sound and value and readers[value] == [reader] else None

    def with_transposes(node: Node) -> Node:
        inputs, attrs, count = list(node.inputs), dict(node.attrs), node.stands_for
        for n, flag in enumerate(("transA", "transB")):
            if swap := only_for(node, node.optional(n), "Transpose"):
                *batch, rows, columns = range(max(2, len(swap.x.shape)))
                if permutation(swap) == [*batch, columns, rows]:
                    inputs[n], attrs[flag], count = swap.x, not attrs.get(flag), count + 1
        return replace(node, inputs=tuple(inputs), attrs=attrs, stands_for=count)

    def with_bias(node: Node) -> Node:
        for sums, bias in zip(node.operands, node.operands[::-1], strict=True):
            product = only_for(node, sums, "MatMul")
            if not product or product.optional(2) or not _is_bias(bias, sums):
                continue
            if len(product.operands[1].shape) > 1:  # times a vector, the last axis is the rows
                inputs, count = (*product.operands, bias), product.stands_for + 1
                return replace(product, inputs=inputs, outputs=node.outputs, stands_for=count)
        return node

    joins = {"MatMul": with_transposes, "Add": with_bias}
    for node in graph.nodes:
        nodes[node.y] = node
        if node.op in joins and not node.fault:
            with suppress(InputError):
                nodes[node.y] = joins[node.op](node)
    return replace(graph, nodes=tuple(nodes.values()))
