"""The AKG backend's winners, as the `repository.json` that AKG reads."""

import json
from collections.abc import Sequence
from pathlib import Path

from autotile.akg.graphs import fused_graph
from autotile.akg.repository import GraphKey, Repository, as_repository, graph_key, repository
from autotile.base.documents import read_json_values
from autotile.base.fields import at
from autotile.errors import InputError
from autotile.exports.entries import Entry
from autotile.exports.handover import Export


def as_akg(entries: Sequence[Entry], merge: Path | None) -> Export:
    """`merge` is a repository whose other entries are kept."""
    export, chosen = Export(""), dict[GraphKey, Entry]()
    for entry in entries:
        first = chosen.setdefault(graph_key(fused_graph(entry.workload)), entry)
        if first is not entry:
            export.notes.append(
                f"warning: {_label(first)} and {_label(entry)} differ, but have one key in AKG, "
                "which will give both the dims of the first; export each to a file of its own"
            )
    tilings = [(fused_graph(entry.workload), entry.dims) for entry in chosen.values()]
    export.text = json.dumps(repository(tilings, _read(merge) if merge else None), indent=2) + "\n"
    if entries and not merge:
        export.notes.append(
            "$MS_GRAPH_KERNEL_TILING replaces AKG's own repository.json; "
            "to keep the entries of that or another file, name it with --merge"
        )
    return export


def _read(path: Path) -> Repository:
    values = read_json_values(path)
    with at(str(path)):
        if len(values) > 1:
            raise InputError(f"line {values[1][0]}: expected one JSON value, and here is another")
        return as_repository(values[0][1] if values else {})


def _label(entry: Entry) -> str:
    return f"{entry.workload.name} on {entry.workload.target.name}"
