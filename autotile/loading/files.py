"""Workloads from files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from autotile.base import fields, limits
from autotile.base.documents import read_documents
from autotile.base.dtypes import parse_dtype
from autotile.errors import InputError, suggest
from autotile.language.workloads.workload import TargetSpec, Workload
from autotile.loading.decoders.precision import read_quantization
from autotile.loading.formats import BY_SUFFIX, UNREAD, ModelFormat, check_options, config_format
from autotile.loading.model import Model, ModelOptions
from autotile.machine.targets import Target, resolve_target
from autotile.machine.targets.tools import default_target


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
    tp: int | None = None,
    quantization: str | None = None,
    merged: bool = False,
) -> list[Workload]:
    """The workloads of a YAML or JSON file, AKG's `.info`, a model or a profiler's CSV.

    `target` overrides the file's. For a model, `sizes` fixes the dimensions that it leaves open,
    and `dtype` is that of every float tensor. The rest are for a decoder's `config.json`.
    """
    return load_files(
        [path], target, sizes=sizes, dtype=dtype, tp=tp, quantization=quantization, merged=merged
    ).workloads


def load_files(
    paths: Iterable[str | Path],
    target: TargetSpec | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    dtype: str | None = None,
    consumer: str | None = None,
    tp: int | None = None,
    quantization: str | None = None,
    merged: bool = False,
) -> Loaded:
    """As `load`, and with each model's account of what its workloads leave out. A workload that
    names no target gets one that the `consumer` serves."""
    with fields.at("target"):
        chip = None if target is None else resolve_target(target)
    with fields.at("dimension"):
        sizes = fields.each(sizes, lambda _, size: fields.integer(size, least=0))
    given = {"dtype": dtype or None, "tp": tp, "quantization": quantization}
    options = ModelOptions(
        sizes,
        fields.optional(given, "dtype", lambda name: parse_dtype(fields.text(name)), None),
        fields.optional(given, "tp", fields.positive, None),
        fields.optional(given, "quantization", read_quantization, None),
        merged,
    )
    sources, loaded = [_source(Path(path)) for path in paths], Loaded([], [])
    check_options(options, [source.format for source in sources if source.format])
    for path, model_format, documents in sources:
        if model_format:
            own = chip or resolve_target(model_format.default_target or default_target(consumer))
            loaded.models.append(model_format.model(path, own, options))
            loaded.workloads.extend(loaded.models[-1].workloads)
        else:
            loaded.workloads.extend(_listed(path, documents, chip, consumer))
    symbols = [symbol for model in loaded.models for symbol in model.symbols]
    for name in sizes:
        if name not in symbols:
            raise InputError(f"no symbolic dimension is named {name!r}; {suggest(name, symbols)}")
    return loaded


class _OpenedFile(NamedTuple):
    path: Path
    format: ModelFormat | None
    documents: Sequence[object] = ()


def _source(path: Path) -> _OpenedFile:
    if (config := path / "config.json").is_file():
        path = config
    if model_format := BY_SUFFIX.get(path.suffix.lower()):
        return _OpenedFile(path, model_format)
    if path.is_dir():
        raise InputError(f"{path}: a folder without a config.json; name the files in it")
    if advice := UNREAD.get(path.suffix.lower()):
        raise InputError(f"{path}: {advice}")
    documents = read_documents(path)
    if not any(one != [] for one in documents):
        raise InputError(f"{path}: holds no workload")
    if len(documents) == 1 and _is_config(documents[0]):
        return _OpenedFile(path, config_format(fields.mapping(documents[0])))
    return _OpenedFile(path, None, documents)


def _is_config(document: object) -> bool:
    keys = document.keys() if isinstance(document, Mapping) else set()
    return bool(keys & {"model_type", "architectures"}) and not keys & {"op", "triton"}


def _is_graph(document: object) -> bool:
    return isinstance(document, Mapping) and "op_desc" in document


def _listed(
    path: Path, read: Sequence[object], target: Target | None, consumer: str | None
) -> list[Workload]:
    """JSON has no `---`, so a list stands for several documents."""
    documents = [entry for one in read for entry in (one if isinstance(one, list) else [one])]
    with fields.at(str(path)):
        limits.check("workloads", len(documents), limits.WORKLOADS)
    workloads = []
    for number, document in enumerate(documents, start=1):
        origin = f"{path}, document {number}" if len(documents) > 1 else str(path)
        if path.suffix.lower() == ".info" or _is_graph(document):
            from autotile.akg.info import graph_document

            with fields.at(origin):
                document = graph_document(document)
        if consumer and isinstance(document, Mapping) and "triton" not in document:
            document = {**document, "for": consumer}
        workloads.append(
            Workload.from_dict(document, target=target, base=path.parent, origin=origin)
        )
    return workloads
