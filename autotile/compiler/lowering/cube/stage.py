"""A stage on cube cores: one matrix product."""

from collections.abc import Mapping

from autotile.compiler.lowering.cube import heuristic
from autotile.compiler.lowering.cube.knobs import CubeKnobs
from autotile.compiler.lowering.graph.nodes import Writes
from autotile.compiler.lowering.stage import Staging


class CubeStage(CubeKnobs):
    usual_space = "cube"

    @property
    def space_file(self) -> str:
        return "grouped" if self.contraction.groups else self.usual_space

    @property
    def products(self) -> int:
        return self.part_for(Staging()).work

    def complete(self, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
        return heuristic.complete(self, given, may_split=may_split)

    def writes(self, dims: Mapping[str, int], after: str) -> Writes:
        return self.part_for(self.staging(dims)).writes
