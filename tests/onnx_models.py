"""Small ONNX models, and a way to run their layers against ONNX's reference evaluator."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import autotile
from autotile.base.dtypes import parse_dtype
from autotile.language.tensors.reference import evaluate
from autotile.loading.graphs.layers import Layers
from autotile.loading.graphs.rewrites import rewrite
from autotile.loading.onnx.inference import infer_graph
from autotile.machine.targets import resolve_target

RESNET50 = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
TOLERANCES = {"float32": 1e-3, "float16": 2e-2}


def model(signature, body, opset=17, **weights):
    """In ONNX's text syntax. A weight is an array, or a shape to fill with small positives."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "custom": 1]>'
    parsed = onnx.parser.parse_model(f"{header} test {signature} {{ {body} }}")
    rng = np.random.default_rng(1)
    for name, weight in weights.items():
        if isinstance(weight, tuple):
            scale = np.prod(weight[1:]) ** -0.5
            low = 0.25 if len(weight) < 2 else -1
            weight = (rng.uniform(low, 1, weight) * scale).astype(np.float32)
        parsed.graph.initializer.append(numpy_helper.from_array(np.asarray(weight), name))
    return parsed


def layers_of(proto, target="ascend910", dtype="float16", sizes=None):
    graph = rewrite(infer_graph(proto, sizes or {}, Path()))
    return graph, Layers(graph, resolve_target(target), parse_dtype(dtype), "test")


def execute(workload, arrays):
    return autotile.compile(workload, db=":memory:").run(**arrays).values()


def compare(proto, feeds=None, target="ascend910", dtype="float16", sizes=None, run=execute):
    """Each layer gets the reference's inputs, and must give its outputs. Returns the ops."""
    graph, layers = layers_of(proto, target, dtype, sizes)
    assert not layers.refused
    feeds = feeds or random_feeds(proto, sizes or {})
    expected = ReferenceEvaluator(proto).run(None, feeds, intermediate=True)
    tensors, written = dict(expected), set(feeds)
    for layer in layers.found:
        assert all(port.value.is_constant or port.value.name in written for port in layer.inputs)
        for name, result in run_layer(layer, tensors, run).items():
            written.add(name)
            tensors.setdefault(name, result)
            assert_close(result, tensors[name], TOLERANCES[dtype], name)
    assert all(value.root.name in written or value.is_constant for value in graph.outputs)
    return [layer.workload.op for layer in layers.found]


def random_feeds(proto, sizes):
    rng = np.random.default_rng(0)

    def feed(tensor):
        shape = [dim.dim_value or sizes[dim.dim_param] for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        return (
            rng.normal(size=shape) if dtype.kind == "f" else rng.integers(2, size=shape)
        ).astype(dtype)

    return {info.name: feed(info.type.tensor_type) for info in proto.graph.input}


def run_layer(layer, tensors, run):
    """A convolution in groups runs once for each."""
    workload, parts = layer.workload, []
    for group in range(workload.count):
        arrays = {}
        for tensor, port in zip(workload.inputs, layer.inputs, strict=True):
            array = np.asarray(tensors[port.value.name])
            if workload.count > 1:
                array = np.split(array, workload.count, axis=int(port.layout == "NC1HWC0"))[group]
            array = saturated(array) if tensor.dtype == "float16" else array
            arrays[tensor.name] = pack(array, port).astype(tensor.dtype.numpy)
        parts.append(list(map(unpack, run(workload, arrays), layer.results)))
    return {
        port.value.name: (np.concatenate(part, 1) if part[1:] else part[0]).reshape(
            port.value.shape
        )
        for port, *part in zip(layer.results, *parts, strict=True)
    }


def pack(array, port):
    array = array.reshape(port.shape)
    if port.layout == "ND":
        return array
    if port.layout == "FRACTAL_NZ":
        return in_fractals(array)
    blocks = in_blocks(array, port.lanes)
    if port.layout == "NC1HWC0":
        return blocks
    filters = np.pad(blocks, [(0, -len(blocks) % 16), *[(0, 0)] * 4])
    return filters.transpose(1, 2, 3, 0, 4).reshape(port.packed_shape)


def in_fractals(array):
    margins = [(0, -extent % 16) for extent in array.shape[-2:]]
    whole = np.pad(array, [(0, 0)] * (array.ndim - 2) + margins)
    if array.ndim == 1:
        return whole
    *batch, rows, columns = whole.shape
    return np.moveaxis(whole.reshape(*batch, rows // 16, 16, columns // 16, 16), -2, -4)


def in_blocks(array, lanes):
    images, channels, *pixels = array.shape
    whole = np.pad(array, [(0, 0), (0, -channels % lanes), *[(0, 0)] * len(pixels)])
    return np.moveaxis(whole.reshape(images, -1, lanes, *pixels), 2, -1)


def unpack(array, port):
    if port.layout == "ND":
        return array.reshape(port.shape)
    if port.layout == "FRACTAL_NZ":
        *batch, rows, columns = port.shape
        whole = np.moveaxis(array, -4, -2).reshape(*batch, -1, 16 * array.shape[-4])
        return whole[..., :rows, :columns]
    images, channels, *pixels = port.shape
    return np.moveaxis(array, -1, 2).reshape(images, -1, *pixels)[:, :channels]


def saturated(array):
    return np.where(np.isfinite(array), np.clip(array, -65504, 65504), array)


def assert_close(got, want, tolerance, name):
    want = np.asarray(want, np.float64)
    want = saturated(want) if got.dtype == np.float16 else want
    finite = want[np.isfinite(want)]
    spread = np.sqrt(np.mean(finite**2)) if finite.size else 0
    np.testing.assert_allclose(got.astype(float), want, tolerance, tolerance * spread, err_msg=name)


def by_reference(workload, arrays):
    """For the many small cases, where the mapping is on trial and not the compiler."""
    return evaluate(workload.computation, arrays).values()
