"""An ONNX file as a model: its layers merged, and an account of the rest."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from autotile.base import fields
from autotile.language.workloads import Workload
from autotile.loading.model import Coverage, Model, ModelOptions, Skipped
from autotile.loading.onnx.file import read_model, symbols
from autotile.loading.onnx.graph import NO_SHAPE, Graph, Node
from autotile.loading.onnx.inference import infer_graph
from autotile.loading.onnx.layers import Layer, Layers
from autotile.loading.onnx.rewrites import rewrite
from autotile.machine.targets import Target


def onnx_model(path: Path, target: Target, options: ModelOptions) -> Model:
    precision = options.precision(target)
    proto = read_model(path)
    with fields.at(str(path)):
        graph = rewrite(infer_graph(proto, options.sizes, path.parent))
    layers = Layers(graph, target, precision, str(path))
    caveats = [*_layout_changes(layers.found), *(layer.caveat for layer in layers.found)]
    return Model(
        path.name,
        _merged(layer.workload for layer in layers.found),
        _skipped(layers.refused),
        tuple(_coverage(graph, layers.refused)),
        tuple(dict.fromkeys(filter(None, caveats))),
        symbols(proto.graph),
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


def _layout_changes(layers: Sequence[Layer]) -> list[str]:
    """Weights are packed once, before the model runs, so they do not count."""
    written = {port.value: port.layout for layer in layers for port in layer.results}
    changes = {
        (port.value, port.layout)
        for layer in layers
        for port in layer.inputs
        if not port.value.is_constant and port.layout != written.get(port.value, "ND")
    }
    counted = f" ({len(changes)} to or from the chip's blocked layouts)" if changes else ""
    return [
        f"the total leaves out layout changes between layers{counted} and gaps between launches"
    ]
