"""A graph's layers as a model: equal ones merged, and an account of the rest."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from autotile.language.workloads import Workload
from autotile.loading.graphs.graph import NO_SHAPE, Graph, Node
from autotile.loading.graphs.layers import Layers
from autotile.loading.model import Coverage, Model, Skipped


def graph_model(name: str, layers: Layers) -> Model:
    caveats = ["the total leaves out gaps between launches", *(one.caveat for one in layers.found)]
    return Model(
        name,
        _merged(layer.workload for layer in layers.kernels),
        _skipped(layers.refused),
        tuple(_coverage(layers.graph, layers.refused)),
        tuple(dict.fromkeys(filter(None, caveats))),
    )


def _merged(workloads: Iterable[Workload]) -> tuple[Workload, ...]:
    """The first of each kind, with the counts of all."""
    merged: dict[str, Workload] = {}
    for workload in workloads:
        first = merged.get(key := json.dumps(workload.identity()))
        merged[key] = replace(first, count=first.count + workload.count) if first else workload
    return tuple(merged.values())


def _skipped(refused: Mapping[Node, str]) -> tuple[Skipped, ...]:
    """One unknown shape leaves all after it unknown, so those nodes make a single entry."""
    groups = defaultdict[tuple[str, str], list[Node]](list)
    for node, reason in refused.items():
        groups[reason, "" if reason == NO_SHAPE else node.op].append(node)
    return tuple(
        Skipped(nodes[0].name, ", ".join(sorted({node.op for node in nodes})), reason, len(nodes))
        for (reason, _), nodes in groups.items()
    )


def _coverage(graph: Graph, refused: Mapping[Node, str]) -> Iterator[Coverage]:
    def share(unit: str, measure: Callable[[Node], int]) -> Coverage:
        total = sum(map(measure, graph.nodes))
        return Coverage(unit, total - sum(map(measure, refused)), total)

    def traffic(node: Node) -> int:
        tensors = (*node.operands, *node.outputs)
        return sum(value.size for value in tensors if value.known_shape is not None)

    yield share("nodes", lambda node: node.stands_for)
    if NO_SHAPE not in refused.values():
        yield share("elements read and written", traffic)
