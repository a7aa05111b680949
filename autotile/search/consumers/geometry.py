"""A workload as the author of another kernel sees it: axes to tile, or matrices to multiply."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from autotile.base.aliases import Numeric
from autotile.base.integers import Int, Var, ceil_div, evaluate
from autotile.base.ranges import Ranges, Varying
from autotile.compiler.lowering.design import design_for
from autotile.compiler.lowering.stage import Kind
from autotile.compiler.lowering.vector.knobs import Knobs
from autotile.language.workloads import Workload

Quantities = Mapping[str, Numeric]
"""Knobs, constants and terms by name: numbers for one tiling, or arrays for many."""

SIZES = Var("size"), Var("size2")
"""A workload's run-time sizes, as generated code names them."""


@dataclass(frozen=True)
class KernelAxis:
    """An axis of a vector kernel."""

    name: str
    extent: Int
    declared: int
    """The extent as the workload has it, which with `ranges` may be Varying."""
    is_reduced: bool
    is_contiguous: bool
    grain: int = 1
    """A multiple of this many positions is whole 32-byte blocks in every tensor."""
    step: int | None = None
    """What its knob counts for one position; None if every tile holds the axis whole."""

    @property
    def key(self) -> str:
        """Its knob's name among quantities, where the user's own could be taken for a term."""
        return f"tile of {self.name}"

    def tile(self, dims: Quantities) -> Numeric:
        return int(self.declared) if self.step is None else ceil_div(dims[self.key], self.step)

    def tiles(self, dims: Quantities) -> Numeric:
        return ceil_div(self.extent, self.tile(dims))

    def __str__(self) -> str:
        extent = self.declared if isinstance(self.declared, Varying) else f"{self.declared:,}"
        return f"{self.name} ({extent}{', reduced' * self.is_reduced})"


@dataclass(frozen=True)
class Geometry:
    """A kernel's shape as consumers see it. With `ranges`, that of the largest size."""

    kind: Kind
    declared: Mapping[str, int]
    """`cores` and each memory's bytes; on the cube also `m`, `n`, `k`, `batch` and `bytes`."""
    constants: Mapping[str, Int]
    """The same, with nothing Varying."""
    shape: tuple[int, ...]
    """Of the first result."""
    loops: tuple[KernelAxis, ...] = ()
    """Outermost first. Axes that every tensor treats as one are one loop."""
    ranges: Ranges = ()

    @property
    def parallel(self) -> tuple[KernelAxis, ...]:
        return tuple(loop for loop in self.loops if not loop.is_reduced)

    @property
    def varies(self) -> bool:
        extents = (*self.declared.values(), *(loop.declared for loop in self.loops))
        return any(isinstance(extent, Varying) for extent in extents)

    def run_time(self, extent: int) -> Numeric:
        return evaluate(extent, dict(zip(self.ranges, SIZES, strict=False)))

    def at_run_time(self) -> Geometry:
        """With expressions in SIZES for whatever varies."""
        constants = {name: self.run_time(value) for name, value in self.declared.items()}
        loops = tuple(replace(loop, extent=self.run_time(loop.declared)) for loop in self.loops)
        return replace(self, constants=constants, loops=loops)

    def tiles(self, dims: Quantities) -> Numeric:
        """How many are dealt to the blocks, when no reduction is split."""
        if self.kind == "fused attention":
            return ceil_div(self.constants["m"], dims["queries"]) * self.constants["batch"]
        if "m" not in self.constants:
            return math.prod(loop.tiles(dims) for loop in self.parallel)
        counts = (ceil_div(self.constants[side], dims[f"{side}1"]) for side in "mn")
        return math.prod(counts, start=self.constants["batch"])

    def volume(self, dims: Quantities) -> Numeric:
        """Elements in one core's tile; on the cube, in both L1 tiles and their product; in
        attention, in a step's scores and its products."""
        if self.kind == "fused attention":
            return dims["queries"] * (dims["keys"] + self.constants["width"])
        if self.loops:
            return math.prod(loop.tile(dims) for loop in self.loops)
        return (dims["m1"] + dims["n1"]) * dims["k1"] + dims["m1"] * dims["n1"]

    def rounds(self, dims: Quantities) -> Numeric:
        return ceil_div(self.tiles(dims), dims["blocks"])


def geometry_of(workload: Workload) -> Geometry:
    knobs, shape = design_for(workload).knobs, workload.computation.results[0].tensor.shape
    constants = {"cores": knobs.cores, **workload.target.memories, **knobs.constants()}
    largest = {name: int(value) for name, value in constants.items()}
    return Geometry(
        knobs.kind,
        constants,
        largest,
        shape,
        _loops(knobs) if isinstance(knobs, Knobs) else (),
        workload.ranges,
    )


def _loops(knobs: Knobs) -> tuple[KernelAxis, ...]:
    nest, by_axis = knobs.lowering.main, {knob.axis: knob for knob in knobs.tiles}
    loops = []
    for axis in (axis for axis in knobs.lowering.axes if axis.extent > 1):
        knob = by_axis.get(axis)
        tiling = (knob.role == "contiguous", knob.grain, knob.step) if knob else (False, 1, None)
        loops.append(KernelAxis(axis.name, axis.most, axis.extent, axis in nest.serial, *tiling))
    lanes = max(access.tensor.dtype.lanes for access in nest.accesses)
    return tuple(loops) or (
        KernelAxis("i", 1, 1, is_reduced=False, is_contiguous=True, grain=lanes),
    )


def sizes_legend(ranges: Ranges) -> str:
    """Which of `SIZES` stands for which run-time size."""
    pairs = zip(SIZES, ranges, strict=False)
    return ", and ".join(f"`{var}` is {size.name!r}" for var, size in pairs)
