"""Workloads from files."""

import importlib.util
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from autotile.akg.info import graph_document, is_graph
from autotile.base import fields, limits
from autotile.base.documents import read_documents
from autotile.base.dtypes import parse_dtype
from autotile.errors import AutotileError, InputError, suggest
from autotile.language.workloads.workload import TargetSpec, Workload
from autotile.loading.model import Model
from autotile.loading.profiler.profile import profiled_model
from autotile.machine.targets import Target, resolve_target
from autotile.machine.targets.tools import default_target

_ONNX, _PROFILE = ".onnx", ".csv"


@dataclass(frozen=True)
class Loaded:
    workloads: list[Workload]
    models: list[Model]
    """Of the files that are whole models. Their workloads are among the others."""


def load(
    path: str | Path,
    target: TargetSpec | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    dtype: str | None = None,
) -> list[Workload]:
    """The workloads of a YAML or JSON file, AKG's `.info`, an ONNX model or a profiler's CSV.

    `target` overrides the file's. For ONNX, `sizes` fixes the symbolic dimensions, and `dtype` is
    that of every float tensor.
    """
    return load_files([path], target, sizes=sizes, dtype=dtype).workloads


def load_files(
    paths: Iterable[str | Path],
    target: TargetSpec | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    dtype: str | None = None,
    consumer: str | None = None,
) -> Loaded:
    """As `load`, and with each model's account of what its workloads leave out. A workload that
    names no target gets one that the `consumer` serves."""
    with fields.at("target"):
        chip = None if target is None else resolve_target(target)
    with fields.at("dimension"):
        sizes = fields.each(sizes, lambda _, size: fields.integer(size, least=0))
    files, loaded = list(map(Path, paths)), Loaded([], [])
    if (sizes or dtype) and all(path.suffix.lower() != _ONNX for path in files):
        raise InputError(f"only an ONNX model takes {'--dim' if sizes else '--dtype'}")
    for path in files:
        if path.suffix.lower() in (_ONNX, _PROFILE):
            own = chip or resolve_target(default_target(consumer))
            loaded.models.append(_model(path, own, sizes, dtype))
            loaded.workloads.extend(loaded.models[-1].workloads)
        elif path.suffix.lower() == ".py":
            raise InputError(
                f"{path}: only `autotile tune` runs a script; its --save writes a workload file"
            )
        else:
            loaded.workloads.extend(_listed(path, chip, consumer))
    symbols = [symbol for model in loaded.models for symbol in model.symbols]
    for name in sizes:
        if name not in symbols:
            raise InputError(f"no symbolic dimension is named {name!r}; {suggest(name, symbols)}")
    return loaded


def _model(path: Path, target: Target, sizes: Mapping[str, int], dtype: str | None) -> Model:
    if path.suffix.lower() == _PROFILE:
        model = profiled_model(path, target)
    elif importlib.util.find_spec("onnx"):
        from autotile.loading.onnx.model import onnx_model

        model = onnx_model(path, target, sizes, parse_dtype(dtype or "float16"))
    else:
        raise AutotileError(f"{path}: reading ONNX needs `pip install 'autotile[onnx]'`")
    if not model.workloads:
        causes = "".join(f"; {row.op}: {row.reason}" for row in model.skipped[:3])
        raise InputError(f"{path}: holds no workload that can be tuned{causes}")
    return model


def _listed(path: Path, target: Target | None, consumer: str | None) -> list[Workload]:
    """JSON has no `---`, so a list stands for several documents."""
    documents = [
        entry
        for document in read_documents(path)
        for entry in (document if isinstance(document, list) else [document])
    ]
    if not documents:
        raise InputError(f"{path}: holds no workload")
    with fields.at(str(path)):
        limits.check("workloads", len(documents), limits.WORKLOADS)
    workloads = []
    for number, document in enumerate(documents, start=1):
        origin = f"{path}, document {number}" if len(documents) > 1 else str(path)
        if path.suffix.lower() == ".info" or is_graph(document):
            with fields.at(origin):
                document = graph_document(document)
        if consumer and isinstance(document, Mapping) and "triton" not in document:
            document = {**document, "for": consumer}
        workloads.append(
            Workload.from_dict(document, target=target, base=path.parent, origin=origin)
        )
    return workloads
