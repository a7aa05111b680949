"""The AKG backend's winners, as the `repository.json` that AKG reads."""

import json
from pathlib import Path

from autotile.akg.graphs import fused_graph
from autotile.akg.repository import GraphKey, Repository, as_repository, graph_key, repository
from autotile.base.documents import read_json_values
from autotile.base.fields import at
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.search.toolchains import Tilings


def as_akg(tilings: Tilings, merge: Path | None) -> tuple[str, list[str]]:
    """The text and its notes. `merge` is a repository whose other entries are kept."""
    notes, firsts, chosen = [], dict[GraphKey, Workload](), []
    for workload, dims in tilings:
        graph = fused_graph(workload)
        if (first := firsts.setdefault(graph_key(graph), workload)) is workload:
            chosen.append((graph, dims))
        else:
            notes.append(
                f"warning: {_label(first)} and {_label(workload)} differ, but have one key in AKG, "
                "which will give both the dims of the first; export each to a file of its own"
            )
    if tilings and not merge:
        notes.append(
            "$MS_GRAPH_KERNEL_TILING replaces AKG's own repository.json; "
            "to keep the entries of that or another file, name it with --merge"
        )
    return json.dumps(repository(chosen, _read(merge) if merge else None), indent=2) + "\n", notes


def _read(path: Path) -> Repository:
    values = read_json_values(path)
    with at(str(path)):
        if len(values) > 1:
            raise InputError(f"line {values[1][0]}: expected one JSON value, and here is another")
        return as_repository(values[0][1] if values else {})


def _label(workload: Workload) -> str:
    return f"{workload.name} on {workload.target.name}"
