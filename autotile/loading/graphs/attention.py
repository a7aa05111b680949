"""Join a softmax between two products into one kernel, with the moves of heads around them."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from autotile.base.dtypes import DType
from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.terms import Term
from autotile.loading.graphs import arithmetic
from autotile.loading.graphs.drafter import Drafter
from autotile.loading.graphs.graph import GraphValue, Node, Readers
from autotile.loading.graphs.ports import Draft, element_type
from autotile.loading.graphs.rewrites import permutation


def with_attention(groups: Sequence[list[Node]], readers: Readers) -> list[list[Node]]:
    """The groups, still in an order in which they can run."""
    position = {node: n for n, group in enumerate(groups) for node in group}
    writers = {y: node for node in position for y in node.outputs}
    joined: dict[Node, list[Node]] = {}
    for chain in groups:
        members = _around(chain, writers, readers)
        if members and joined.keys().isdisjoint(members):
            joined |= dict.fromkeys(members, sorted(members, key=position.__getitem__))
    whole = (joined.get(group[-1], group) for group in groups)
    return [one for one, group in zip(whole, groups, strict=True) if one[-1] is group[-1]]


def _around(chain: list[Node], writers: Mapping[GraphValue, Node], readers: Readers) -> list[Node]:
    def feeding(nodes: Sequence[Node], values: Sequence[GraphValue]) -> Iterator[Node]:
        """The writers of those values that only these nodes read."""
        for value in values:
            writer = writers.get(value.root)
            if writer and not writer.fault and all(one in nodes for one in readers[value.root]):
                yield writer

    def moves_before(node: Node) -> Iterator[Node]:
        for writer in feeding([node], node.operands):
            if writer.op == "Expand" or _moves_heads(writer, last=2):
                yield from (writer, *moves_before(writer))

    if not any(_is_softmax_of_rows(node) for node in chain):
        return []
    outside = [one for node in chain for one in readers.get(node.y, ()) if one not in chain]
    sources = feeding(chain, [value for node in chain for value in node.operands])
    match [*{node for node in sources if _is_product(node)}], outside:
        case [first], [Node() as second] if _is_product(second) and second.x.root is chain[-1].y:
            after = readers[second.y]
            merging = [
                one for one in after if one and len(after) == 1 and _moves_heads(one, last=1)
            ]
            return [*moves_before(first), first, *chain, *moves_before(second), second, *merging]
    return []


def _is_softmax_of_rows(node: Node) -> bool:
    if node.op != "Softmax" or node.fault or node.x.known_shape is None:
        return False
    return arithmetic.RULES[node.op].axes(node) == (len(node.x.shape) - 1,)


def _is_product(node: Node) -> bool:
    return node.op == "MatMul" and not node.fault and len(node.operands) == 2 and node.y.is_float


def _moves_heads(node: Node, last: int) -> bool:
    """Whether it is a transposition that keeps its innermost axis among the `last`."""
    if node.op != "Transpose" or node.fault or node.x.known_shape is None:
        return False
    return len(node.x.shape) - 1 in permutation(node)[-last:]


def draft_attention(
    nodes: Sequence[Node], wanted: Collection[GraphValue], precision: DType
) -> Draft:
    drafter, computed = Drafter(precision), dict[GraphValue, Term]()

    def term(value: GraphValue) -> Term:
        if value.root in computed:
            return movement.reshape(computed[value.root], value.shape)
        return drafter.operand(value, len(value.shape))

    def factor(node: Node, n: int) -> Term:
        x = terms.cast(term(node.operands[n]), precision)
        if len(x.shape) < 2:
            raise InputError("a factor is a vector")
        return movement.swap_last(x) if node.attrs.get(("transA", "transB")[n]) else x

    for node in nodes:
        if node.op == "MatMul":
            result = terms.matmul(factor(node, 0), factor(node, 1))
        elif node.op == "Transpose":
            result = movement.transpose(term(node.x), permutation(node))
        elif node.op == "Expand":
            result = movement.broadcast(term(node.x), node.y.shape)
        else:
            arguments = list(map(term, arithmetic.operands(node)))
            result, *_ = arithmetic.define(node, arguments, element_type(node.y, precision))
        computed[node.y] = result
    return drafter.draft("attention", {y: x for y, x in computed.items() if y in wanted})
