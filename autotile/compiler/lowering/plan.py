"""Everything about a kernel that can be settled before its tile sizes are known."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

from autotile.base.integers import Bindings, Var, evaluate, maximum, minimum
from autotile.compiler.lowering.graph.nests import Nest, Split
from autotile.compiler.lowering.tiles.memory import Slot, plan_memory
from autotile.compiler.lowering.tiles.operands import Dim, variable_dim, whole_dim
from autotile.compiler.lowering.tiles.ops import OnUnit, views
from autotile.compiler.lowering.tiles.rings import Ring
from autotile.compiler.lowering.tiles.schedule import Schedule
from autotile.compiler.lowering.tiles.stores import Cover
from autotile.language.tensors.index import Axis
from autotile.machine.targets import Target

TYPICAL_TILE = 256


@dataclass(frozen=True)
class LaunchPlan:
    nest: Nest
    schedule: Schedule
    slots: tuple[Slot, ...]

    @property
    def units(self) -> tuple[OnUnit, ...]:
        """The cube's part and the vector cores', if it is a mixed launch."""
        return tuple(op for op in self.schedule.ops if isinstance(op, OnUnit))

    @cached_property
    def rings(self) -> tuple[Ring, ...]:
        bases = (view.base for unit in self.units for view in views(unit))
        return tuple(dict.fromkeys(base for base in bases if isinstance(base, Ring)))

    def footprint(self, memory: str, sizes: Bindings) -> Any:
        slots = (slot for slot in self.slots if slot.memory == memory)
        return sum(evaluate(slot.size * slot.copies, sizes) for slot in slots)


@dataclass(frozen=True)
class Plan:
    """The kernel for one choice of which axes are tiled, and how many ways a reduction splits."""

    launches: tuple[LaunchPlan, ...]
    dims: Mapping[Axis, Dim]
    split: Split | None
    slices: tuple[Dim, ...] = ()
    """The dims that cut a tile further."""

    @staticmethod
    def over(axes: Iterable[Axis], tiled: Collection[Axis], split: Split | None) -> Plan:
        """A plan with its dims, but no launches yet."""
        dims = {axis: variable_dim(axis) if axis in tiled else whole_dim(axis) for axis in axes}
        if split:
            dims[split.part] = replace(variable_dim(split.part), size=1)
            dims[split.combine] = variable_dim(split.combine)
        return Plan((), dims, split)

    def with_launch(self, nest: Nest, schedule: Schedule, knobs: Iterable[Var]) -> Plan:
        tiles = {axis: min(axis.most, TYPICAL_TILE) for axis in self.dims}
        typical = self.sizes(tiles, dict.fromkeys(knobs, TYPICAL_TILE))
        launch = LaunchPlan(nest, schedule, plan_memory(schedule.ops, typical))
        return replace(self, launches=(*self.launches, launch))

    @property
    def main(self) -> LaunchPlan:
        """The launch that has the `blocks` knob's blocks; the others have only busy ones."""
        return max(self.launches, key=lambda launch: launch.nest.traffic)

    @property
    def covers(self) -> list[Cover]:
        return [cover for launch in self.launches for cover in launch.schedule.covers]

    def tiles(self, chosen: Mapping[Axis, Any]) -> dict[Axis, Any]:
        """The tile of every axis, those that a split adds included."""
        tiles = dict(chosen)
        if split := self.split:
            tiles[split.part] = 1
            tiles[split.combine] = minimum(chosen[split.axis], split.combine.extent)
        return tiles

    def sizes(self, chosen: Mapping[Axis, Any], knobs: Bindings) -> dict[Var, Any]:
        """Bindings for a full tile, from the axes' tiles and the other knobs, or arrays of them."""
        sizes = dict(knobs)
        for axis, tile in self.tiles(chosen).items():
            dim = self.dims[axis]
            sizes |= {var: tile for var in (dim.size, dim.tile) if isinstance(var, Var)}
            if isinstance(dim.borrows, Var):
                sizes[dim.borrows] = sum(c.borrows(tile) for c in self.covers if c.dim is dim)
        for dim in self.slices:
            if isinstance(dim.size, Var):
                sizes[dim.size] = evaluate(dim.tile, sizes)
        return sizes

    def footprint(self, memory: str, sizes: Bindings) -> Any:
        """Bytes in the launch that needs most."""
        return reduce(maximum, (launch.footprint(memory, sizes) for launch in self.launches))

    def fullness(self, sizes: Bindings, target: Target) -> Any:
        """The share that is taken of the fullest memory. Above 1, the dims do not fit."""
        used = {slot.memory for launch in self.launches for slot in launch.slots}
        return reduce(maximum, (self.footprint(m, sizes) / target.memories[m] for m in used))


class TilingBatch(NamedTuple):
    """Tilings that share a plan. Each number is an array, with an element for each tiling."""

    plan: Plan
    tiles: Mapping[Axis, Any]
    knobs: Bindings
    blocks: Any

    @property
    def sizes(self) -> dict[Var, Any]:
        return self.plan.sizes(self.tiles, self.knobs)

    def only(self, rows: Any) -> TilingBatch:
        tiles = {axis: tile[rows] for axis, tile in self.tiles.items()}
        knobs = {var: knob[rows] for var, knob in self.knobs.items()}
        return TilingBatch(self.plan, tiles, knobs, self.blocks[rows])
