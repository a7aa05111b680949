"""A stage on cube cores: one matrix product."""

from collections.abc import Mapping

from autotile.compiler.lowering.cube import heuristic
from autotile.compiler.lowering.cube.knobs import CubeKnobs
from autotile.compiler.lowering.cube.operands import Matrix
from autotile.compiler.lowering.graph.nodes import Writes
from autotile.compiler.lowering.stage import Kind, Staging


class CubeStage(CubeKnobs):
    usual_space = "cube"

    @property
    def kind(self) -> Kind:
        product = self.contraction
        if product.groups:
            return "grouped matmul"
        is_plain = isinstance(product.a, Matrix) and isinstance(product.b, Matrix)
        return "matmul" if is_plain and not product.serial else "convolution"

    @property
    def inner_tiles(self) -> Mapping[str, str]:
        return {"m1": "m0", "n1": "n0"}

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
