"""Nodes as one `compute`: a chain of arithmetic, or one node that moves data."""

from collections.abc import Collection, Sequence

from autotile.base.dtypes import DType
from autotile.language.formulas.terms import Term
from autotile.loading.graphs import arithmetic, movement
from autotile.loading.graphs.drafter import Drafter
from autotile.loading.graphs.graph import GraphValue, Node
from autotile.loading.graphs.labels import label
from autotile.loading.graphs.ports import Draft, element_type


def draft_chain(
    nodes: Sequence[Node],
    wanted: Collection[GraphValue],
    images: Collection[GraphValue],
    precision: DType,
) -> Draft:
    """`wanted` are read after the chain. It works in NC1HWC0 if it can, and reads `images`."""
    inner = {value for node in nodes for value in node.outputs}
    reads_an_image = any(value in images for node in nodes for value in node.operands)
    drafter = Drafter(precision, reads_an_image and all(_suits_blocks(n, inner) for n in nodes))
    computed: dict[GraphValue, Term] = {}
    for node in nodes:
        values = arithmetic.operands(node)
        rank = max(len(value.shape) for value in values)
        arguments = [computed.get(value) or drafter.operand(value, rank) for value in values]
        results = arithmetic.define(node, arguments, element_type(node.y, precision))
        computed |= zip(node.outputs, results, strict=False)
    return drafter.draft(label(nodes), {y: term for y, term in computed.items() if y in wanted})


def draft_movement(node: Node, images: Collection[GraphValue], precision: DType) -> Draft:
    values = movement.operands(node)
    is_blocked = any(value in images for value in values) and movement.keeps_channel_blocks(node)
    drafter = Drafter(precision, is_blocked)
    results = movement.RULES[node.op](
        node, *(drafter.input(value, value.shape) for value in values)
    )
    parts = {y: term for y, term in zip(node.outputs, results, strict=True) if term.size}
    return drafter.draft(label([node]), parts)


def _suits_blocks(node: Node, inner: Collection[GraphValue]) -> bool:
    """Whether axis 1 is the channels all through the node, and they never mix."""
    axes, values = arithmetic.RULES[node.op].axes(node), arithmetic.operands(node)
    rank = max(len(value.shape) for value in values)
    return (
        not {0, 1} & set(axes)
        and all(len(v.shape) == rank for v in values if v in inner)
        and rank > 1
    )
