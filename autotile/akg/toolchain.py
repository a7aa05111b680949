"""AKG, as the store, the search and the exports see it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from autotile.akg.installation import AKG_RELEASE, Installation
from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.language.workloads import Workload
from autotile.search.toolchains import Tilings, Toolchain
from autotile.search.workers import usable_cores

if TYPE_CHECKING:
    from autotile.search.backends import Backend

_GRAPH_LABELS = ("op", "id", "composite_graph")
_READ_FROM_A_GRAPH = ("op", "inputs", "attrs", "compute", "outputs")


class AkgToolchain(Toolchain):
    title, baseline, candidates = "AKG", "AKG's own choice", "candidates for AKG"
    is_ours = is_measurable = False
    source_key = "akg_graph"

    def version(self) -> str:
        return AKG_RELEASE

    def identity(self, workload: Workload) -> Document:
        """Two graphs that compute the same can still get other loops from AKG."""
        identity = workload.identity()
        if not workload.is_triton and (graph := workload.akg_graph):
            identity["graph"] = {part: graph[part] for part in graph if part not in _GRAPH_LABELS}
        return identity

    def reloaded(self, document: ReadOnlyDocument) -> ReadOnlyDocument:
        from autotile.akg.info import graph_document

        settings = {key: value for key, value in document.items() if key not in _READ_FROM_A_GRAPH}
        return graph_document(document[self.source_key]) | settings

    def check(self, workload: Workload, options: Sequence[str]) -> None:
        from autotile.akg.graphs import fused_graph

        fused_graph(workload)
        if "--scheduler" not in options:
            Installation.of_user().require()

    @contextmanager
    def open(
        self, workload: Workload, trials: int, jobs: int | None, limit_s: float | None, verify: bool
    ) -> Iterator[Backend]:
        from autotile.akg.backend import LIMIT_S, ROUND, Akg
        from autotile.akg.compiler import AkgCompiler

        jobs = jobs or min(ROUND, usable_cores())
        with closing(AkgCompiler(Installation.of_user(), jobs, limit_s or LIMIT_S)) as compiler:
            yield Akg(workload, compiler, trials)

    def backends(self) -> Mapping[str, type[Backend]]:
        from autotile.akg.backend import Akg

        return {"modelled": Akg}

    def export(self, tilings: Tilings, merge: Path | None) -> tuple[str, list[str]]:
        from autotile.akg.export import as_akg

        return as_akg(tilings, merge)


TOOLCHAIN = AkgToolchain()
