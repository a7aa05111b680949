"""Workloads from files."""

from pathlib import Path

from autotile.documents import read_documents
from autotile.errors import InputError
from autotile.fields import at
from autotile.loading.akg.graph import graph_document, is_graph
from autotile.targets import resolve_target
from autotile.workloads.workload import TargetSpec, Workload


def load(path: str | Path, target: TargetSpec | None = None) -> list[Workload]:
    """The workloads of a YAML or JSON file, or of AKG's `.info`. `target` overrides the file's."""
    with at("target"):
        override = None if target is None else resolve_target(target)
    documents = _documents(Path(path))
    if not documents:
        raise InputError(f"{path}: holds no workload")
    workloads = []
    for number, document in enumerate(documents, start=1):
        origin = f"{path}, document {number}" if len(documents) > 1 else str(path)
        if Path(path).suffix.lower() == ".info" or is_graph(document):
            with at(origin):
                document = graph_document(document)
        workloads.append(
            Workload.from_dict(document, target=override, base=Path(path).parent, origin=origin)
        )
    return workloads


def _documents(path: Path) -> list[object]:
    """One document for each workload. JSON has no `---`, so a list stands for several."""
    return [
        entry
        for document in read_documents(path)
        for entry in (document if isinstance(document, list) else [document])
    ]
