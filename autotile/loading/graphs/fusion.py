"""Gather elementwise and reducing nodes into chains, each of which becomes one kernel."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from autotile.language.formulas.terms import Shape, common_shape
from autotile.loading.graphs.arithmetic import RULES, Axes, operands
from autotile.loading.graphs.graph import GraphValue, Node

LONGEST_CHAIN = 24


@dataclass(eq=False)
class _Chain:
    domain: Shape
    """The shape that its kernel loops over."""
    reduced: set[Axes]
    nodes: list[Node] = field(default_factory=list)
    is_open: bool = True
    """Until a node outside it reads it. Growing after that could make a cycle."""


def fuse(nodes: Sequence[Node], fusable: Collection[Node]) -> list[list[Node]]:
    """Every node in one group, and the groups in an order in which they can run."""
    chains: dict[GraphValue, _Chain] = {}
    position = {node: n for n, node in enumerate(nodes)}
    for node in nodes:
        chain = _grown(node, chains) if node in fusable else _Chain((), set(), [node], False)
        chains |= {y: chain for member in chain.nodes for y in member.outputs}
        for value in node.operands:
            if (source := chains.get(value.root)) and source is not chain:
                source.is_open = False
    groups = (sorted(chain.nodes, key=position.__getitem__) for chain in set(chains.values()))
    return sorted(groups, key=lambda group: position[group[-1]])


def _grown(node: Node, chains: dict[GraphValue, _Chain]) -> _Chain:
    """The node, with the chains that it reads and that loop as it does.

    A chain of fewer elements stays apart: inside the larger loops it would be computed again and
    again. So does one that the node reads through a reshape.
    """
    values = operands(node)
    domain = common_shape(*(value.shape for value in values))
    grown = _Chain(domain, {axes} if (axes := RULES[node.op].axes(node)) else set())
    reshaped = {chains.get(value.root) for value in values if value.base}
    for value in values:
        chain = chains.get(value)
        if not chain or not chain.is_open or chain in reshaped or chain.nodes[0] in grown.nodes:
            continue
        continues_a_reduction = value.shape == domain and not grown.nodes and not axes
        if (
            (chain.domain == grown.domain or continues_a_reduction)
            and len(chain.reduced | grown.reduced) <= 1
            and len(chain.nodes + grown.nodes) < LONGEST_CHAIN
        ):
            grown = _Chain(chain.domain, chain.reduced | grown.reduced, chain.nodes + grown.nodes)
    grown.nodes.append(node)
    return grown
