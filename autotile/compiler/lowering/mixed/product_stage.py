"""The knobs of matrix products that share their launch with vector work."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from autotile.compiler.lowering.cube.operands import Letter
from autotile.compiler.lowering.cube.partition import CubePart
from autotile.compiler.lowering.cube.schedule import plan_cube
from autotile.compiler.lowering.cube.stage import CubeStage
from autotile.compiler.lowering.mixed.epilogues import MixedPart
from autotile.compiler.lowering.mixed.products import plan_products
from autotile.compiler.lowering.plan import Plan
from autotile.compiler.lowering.stage import KernelStage, Staging
from autotile.language.workloads import Switches
from autotile.machine.targets import Target

VECTOR_TILES = (8192, 4096, 2048, 1024, 256, 64)
"""Without a search, the first of these that fits."""


class MixedProductStage(CubeStage):
    """The cube's, and two for UB. Under some dims, such as a split, the vector work takes a launch
    of its own, and those two mean nothing."""

    space_file = "mixed"

    def __init__(
        self, part_for: Callable[[Staging], CubePart], target: Target, switches: Switches
    ) -> None:
        super().__init__(part_for, target)
        part, self.switches = self.part_for(Staging()), switches
        assert isinstance(part, MixedPart)
        self._computed = {work.writes[0].access.tensor for work in part.prologues}
        self._is_alone = not part.siblings
        self._reduces = bool(part.epilogue and part.epilogue.reduces)
        self.names = (*self.names[:-3], "buffers", "vector_tile", *self.names[-3:])

    def staging(self, dims: Mapping[str, int]) -> Staging:
        return self._staging(dims["split_k"], self._tiled(dims))

    def complete(self, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
        if given.keys() == set(self.names):
            return super().complete(given, may_split=may_split)
        smallest = {"buffers": 2, "vector_tile": VECTOR_TILES[-1]}
        whole_rows = {"n1": self.tiles[1].extent} if self._reduces else {}
        for defaults in (smallest | whole_rows, smallest, smallest | {"buffers": 1}):
            dims = super().complete({**defaults, **given}, may_split=may_split)
            options = [given["vector_tile"]] if "vector_tile" in given else VECTOR_TILES
            if fitting := first_that_fits(self, [dims | {"vector_tile": n} for n in options]):
                return fitting
        return dims

    def _staging(self, parts: int, tiled: frozenset[Letter]) -> Staging:
        return Staging(parts, not (self._reduces and "n" in tiled))

    def _can_stay(self, letter: Letter) -> bool:
        is_loaded = self.contraction.operand(letter).tensor not in self._computed
        return is_loaded and self._is_alone and super()._can_stay(letter)

    def _plan(self, parts: int, tiled: frozenset[Letter], resident: frozenset[Letter]) -> Plan:
        part = self.part_for(self._staging(parts, tiled))
        if isinstance(part, MixedPart):
            return plan_products(part, tiled, resident, self.target, self.switches)
        return plan_cube(part, tiled, resident, self.target)


def first_that_fits(stage: KernelStage, options: list[dict[str, int]]) -> dict[str, int] | None:
    columns: dict[str, Any] = {name: np.array([d[name] for d in options]) for name in stage.names}
    fits = stage.facts(columns)["fullness"] <= 1
    return options[int(fits.argmax())] if fits.any() else None
