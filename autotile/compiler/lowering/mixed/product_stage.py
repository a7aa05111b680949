"""The knobs of matrix products that share their launch with vector work."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np

from autotile.compiler.lowering.cube.heuristic import L0_TILES
from autotile.compiler.lowering.cube.operands import Letter
from autotile.compiler.lowering.cube.partition import CubePart
from autotile.compiler.lowering.cube.stage import CubeStage
from autotile.compiler.lowering.mixed.epilogues import MixedPart
from autotile.compiler.lowering.mixed.products import plan_products
from autotile.compiler.lowering.plan import Plan
from autotile.compiler.lowering.stage import KernelStage, Staging
from autotile.language.workloads import Switches
from autotile.machine.targets import Target

VECTOR_TILES = (8192, 4096, 2048, 1024, 256, 64)
"""Without a search, the first of these that fits."""


IDLE_VECTOR_TILE = 2048
"""The one spelling of a `vector_tile` that nothing uses."""


class FusedProductStage(CubeStage):
    """A product that may have vector work in its launch. On one core that needs no knobs."""

    def __init__(
        self, part_for: Callable[[Staging], CubePart], target: Target, switches: Switches
    ) -> None:
        super().__init__(part_for, target)
        self.switches = switches

    def _plan(
        self, staging: Staging, tiled: frozenset[Letter], resident: frozenset[Letter]
    ) -> Plan:
        part = self.part_for(staging)
        if isinstance(part, MixedPart):
            return plan_products(part, tiled, resident, self.target, self.switches)
        return super()._plan(staging, tiled, resident)


class MixedProductStage(FusedProductStage):
    """The cube's knobs, two for UB, and `units`: with 1, no launch of the kernel is mixed. A split,
    or a cut through rows that are reduced, also leaves an epilogue to a stage of its own."""

    usual_space, staged_by = "mixed", ("split_k", "units")

    def __init__(
        self,
        part_for: Callable[[Staging], CubePart],
        target: Target,
        switches: Switches,
        has_mixed_launch: Callable[[Staging], bool],
    ) -> None:
        """`has_mixed_launch` is about all stages of the kernel."""
        super().__init__(part_for, target, switches)
        part = self.part_for(Staging())
        self._has_mixed_launch, self._unmixed_names = has_mixed_launch, self.names
        self._reduces = isinstance(part, MixedPart) and part.reduces
        self.names = (*self.names[:-3], "buffers", "vector_tile", "units", *self.names[-3:])

    def check(self, dims: object) -> dict[str, int]:
        checked = super().check(dims)
        return checked | {"units": 2} if checked.get("units", 1) > 2 else checked

    def settled(self, dims: Mapping[str, Any]) -> dict[str, Any]:
        """One unit where nothing would be mixed, and one slice where this launch is not."""
        settled = super().settled(dims)
        is_split, is_whole = settled["split_k"] > 1, self._has_whole_rows(dims)
        mixes = is_mixed = np.zeros(np.shape(is_split), bool)
        for parts, has_whole_rows in product((1, 2), (True, False)):
            rows = (is_split == (parts > 1)) & (is_whole == has_whole_rows) & (dims["units"] > 1)
            if np.any(rows):
                staging = Staging(parts, has_whole_rows)
                mixes = mixes | rows & self._has_mixed_launch(staging)
                is_mixed = is_mixed | rows & isinstance(self.part_for(staging), MixedPart)
        vector_tile = np.where(is_mixed, dims["vector_tile"], IDLE_VECTOR_TILE)
        return settled | {"units": 1 + mixes, "vector_tile": vector_tile}

    def staging(self, dims: Mapping[str, int]) -> Staging:
        return Staging(dims["split_k"], self._has_whole_rows(dims), dims["units"] > 1)

    def complete(self, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
        """Dims with all of the cube's knobs and no other are those of an unmixed kernel: they were
        found for one."""
        if given.keys() == set(self.names):
            return super().complete(given, may_split=may_split)
        smallest = {"buffers": 2, "vector_tile": VECTOR_TILES[-1], "units": 2}
        columns = self.tiles[1].extent  # narrow L0 tiles would store such rows in many short parts
        whole_rows = {"n1": columns, "n0": min(columns, L0_TILES[-1])} if self._reduces else {}
        choices = [smallest | whole_rows, smallest, smallest | {"buffers": 1}]
        if given.keys() - {"buffers"} == set(self._unmixed_names):
            choices = []
        for defaults in (*choices, smallest | {"units": 1}):
            dims = super().complete({**defaults, **given}, may_split=may_split)
            sizes = [given["vector_tile"]] if "vector_tile" in given else VECTOR_TILES
            if fitting := first_that_fits(self, [dims | {"vector_tile": n} for n in sizes]):
                return fitting
            if first_that_fits(self, [dims]):  # it has no slices
                break
        return dims

    def _has_whole_rows(self, dims: Mapping[str, Any]) -> Any:
        return not self._reduces or dims["n1"] >= self.contraction.sides["n"].most

    def _can_stay(self, letter: Letter, staging: Staging) -> bool:
        part = self.part_for(staging)
        if isinstance(part, MixedPart):
            computed = [work.writes[0].access.tensor for work in part.prologues]
            if part.siblings or part.contraction.operand(letter).tensor in computed:
                return False
        return super()._can_stay(letter, staging)


def first_that_fits(stage: KernelStage, options: list[dict[str, int]]) -> dict[str, int] | None:
    columns: dict[str, Any] = {name: np.array([d[name] for d in options]) for name in stage.names}
    fits = stage.facts(columns)["fullness"] <= 1
    return options[int(fits.argmax())] if fits.any() else None
