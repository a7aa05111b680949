"""An ONNX file as a model: its layers merged, and an account of the rest."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from autotile import fields
from autotile.dtypes import DType
from autotile.errors import InputError
from autotile.loading.model import Coverage, Model, Skipped, merge_equal
from autotile.loading.onnx.file import read_model, symbols
from autotile.loading.onnx.graph import Node
from autotile.loading.onnx.inference import infer_graph
from autotile.loading.onnx.layers import Layer, Layers
from autotile.loading.onnx.rewrites import rewrite
from autotile.targets import Target


def onnx_model(path: Path, target: Target, sizes: Mapping[str, int], precision: DType) -> Model:
    if not precision.is_float or precision not in target.dtypes:
        floats = " or ".join(dtype for dtype in target.dtypes if dtype.is_float)
        raise InputError(f"dtype: on {target.name} a model runs in {floats}, not {precision}")
    proto = read_model(path)
    with fields.at(str(path)):
        graph = rewrite(infer_graph(proto, sizes, path.parent))
    layers = Layers(graph, target, precision, str(path))
    covered = [node for node in graph.nodes if node not in layers.refused]
    coverage = (
        Coverage("nodes", *(sum(n.stands_for for n in nodes) for nodes in (covered, graph.nodes))),
        Coverage("elements read and written", _traffic(covered), _traffic(graph.nodes)),
    )
    caveats = [*_layout_changes(layers.found), *(layer.caveat for layer in layers.found)]
    return Model(
        path.name,
        merge_equal(layer.workload for layer in layers.found),
        _skipped(layers.refused),
        coverage,
        tuple(dict.fromkeys(filter(None, caveats))),
        symbols(proto.graph),
    )


def _skipped(refused: Mapping[Node, str]) -> tuple[Skipped, ...]:
    counts = Counter((node.op, reason) for node, reason in refused.items())
    names = {(node.op, reason): node.name for node, reason in reversed(list(refused.items()))}
    return tuple(Skipped(names[cause], *cause, count) for cause, count in counts.items())


def _traffic(nodes: Iterable[Node]) -> int:
    values = (value for node in nodes for value in (*node.operands, *node.outputs))
    return sum(value.size for value in values if value.known_shape is not None)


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
