"""An ONNX file, and the sizes that its symbolic dimensions are given."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from autotile.base import limits
from autotile.base.documents import note_read, read_bytes
from autotile.errors import InputError
from autotile.language.formulas.terms import Shape

SMALL = 4096
"""The elements of a constant up to this size are kept, in case a shape depends on them."""


def read_model(path: Path) -> onnx.ModelProto:
    """Weights in other files are not opened."""
    data = read_bytes(path, limits.ONNX_BYTES)
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: a Git LFS pointer, not the model; run `git lfs pull`")
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        raise InputError(f"{path}: not an ONNX model, or cut short") from None
    if not model.graph.node:
        raise InputError(f"{path}: holds no ONNX graph with nodes")
    try:
        return onnx.inliner.inline_local_functions(model) if model.functions else model
    except (RuntimeError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path}: its functions cannot be expanded: {error}") from None


def elements(tensor: onnx.TensorProto, folder: Path) -> np.ndarray | None:
    """Those of a small constant, if they are present."""
    for entry in tensor.external_data:
        if entry.key == "location":
            note_read(folder / entry.value)
    if np.prod(tensor.dims, dtype=float) <= SMALL:
        with suppress(OSError, ValueError, TypeError, KeyError, onnx.checker.ValidationError):
            return onnx.numpy_helper.to_array(tensor, str(folder))
    return None


def symbols(graph: onnx.GraphProto) -> tuple[str, ...]:
    extents = (extent for info in _inputs(graph) for extent in _extents(info))
    return tuple(dict.fromkeys(extent for extent in extents if isinstance(extent, str)))


def input_shapes(graph: onnx.GraphProto, sizes: Mapping[str, int]) -> dict[str, Shape | None]:
    if unsized := [name for name in symbols(graph) if name not in sizes]:
        flags = " ".join(f"--dim {shlex.quote(f'{name}=SIZE')}" for name in unsized)
        raise InputError(f"the inputs have symbolic dimensions; fix them with {flags}")
    return {info.name: declared_shape(info, sizes) for info in _inputs(graph)}


def declared_shape(info: onnx.ValueInfoProto, sizes: Mapping[str, int]) -> Shape | None:
    extents = [sizes.get(n) if isinstance(n, str) else n for n in _extents(info)]
    shape = tuple(n for n in extents if n is not None)
    return shape if info.type.tensor_type.HasField("shape") and len(shape) == len(extents) else None


def _extents(info: onnx.ValueInfoProto) -> list[int | str]:
    """An open dimension without a name is called after its tensor and axis."""
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param.strip("?") or f"{info.name}:{axis}"
        for axis, dim in enumerate(info.type.tensor_type.shape.dim)
    ]


def _inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Old files list their weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [info for info in graph.input if info.name not in weights]
