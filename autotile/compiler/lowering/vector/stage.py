"""A stage on vector cores."""

from collections.abc import Mapping

from autotile.compiler.lowering.graph.nodes import Writes
from autotile.compiler.lowering.stage import Kind, Staging
from autotile.compiler.lowering.vector import heuristic
from autotile.compiler.lowering.vector.knobs import Knobs


class VectorStage(Knobs):
    space_file, products = None, 0

    @property
    def kind(self) -> Kind:
        is_one = len(self.lowering.nests(None)) == 1
        return "vector operator" if is_one else "chain of vector kernels"

    @property
    def inner_tiles(self) -> Mapping[str, str]:
        return {}

    def complete(self, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
        return heuristic.complete(self, given, may_split=may_split)

    def staging(self, dims: Mapping[str, int]) -> Staging:
        """The launches of its own split are all in its plan."""
        return Staging()

    def writes(self, dims: Mapping[str, int], after: str) -> Writes:
        return self.lowering.graphs[after].writes
