"""An ONNX file as a model."""

from dataclasses import replace
from pathlib import Path

from autotile.base import fields
from autotile.loading.graphs.layers import Layers
from autotile.loading.graphs.model import graph_model
from autotile.loading.graphs.rewrites import rewrite
from autotile.loading.model import Model, ModelOptions
from autotile.loading.onnx.file import read_model, symbols
from autotile.loading.onnx.inference import infer_graph
from autotile.machine.targets import Target


def onnx_model(path: Path, target: Target, options: ModelOptions) -> Model:
    precision, proto = options.precision(target), read_model(path)
    with fields.at(str(path)):
        graph = rewrite(infer_graph(proto, options.sizes, path.parent))
    model = graph_model(path.name, Layers(graph, target, precision, str(path)))
    return replace(model, symbols=symbols(proto.graph))
