"""Everything about a kernel that can be settled before its tile sizes are known."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, reduce
from typing import Any

from autotile.integers import Bindings, Var, evaluate, maximum, minimum
from autotile.lowering.graph.axes import Graph, merge_axes, name_axes, share_axes, split_axes
from autotile.lowering.graph.conditions import flatten_reads, inline_padding, simplify
from autotile.lowering.graph.inline import inline_stages
from autotile.lowering.graph.legalize import legalize
from autotile.lowering.graph.nests import Nest, Split, form_nests
from autotile.lowering.graph.nodes import Writes
from autotile.lowering.tiles.builder import BUFFERS
from autotile.lowering.tiles.memory import Slot, plan_memory
from autotile.lowering.tiles.ops import Dim
from autotile.lowering.tiles.schedule import Schedule, schedule_nest
from autotile.lowering.tiles.stores import Cover
from autotile.targets import Target
from autotile.tensors.index import Axis
from autotile.tensors.nodes import Computation
from autotile.workloads import Switches, Workload

TYPICAL_TILE = 256


def _on_writes(rewrite: Callable[[Writes], Writes]) -> Callable[[Graph], Graph]:
    return lambda graph: replace(graph, writes=rewrite(graph.writes))


GRAPH_PASSES: Mapping[str, tuple[Callable[[Graph], Graph], ...]] = {
    "inline": (_on_writes(simplify), name_axes, share_axes),
    "split": (split_axes, _on_writes(simplify), _on_writes(flatten_reads)),
    "merge": (merge_axes, _on_writes(simplify)),
    "pad": (_on_writes(inline_padding),),
    "legalize": (_on_writes(legalize),),
}


@dataclass(frozen=True)
class LaunchPlan:
    nest: Nest
    schedule: Schedule
    slots: tuple[Slot, ...]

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
        tiles = {axis: min(axis.extent, TYPICAL_TILE) for axis in self.dims}
        typical = self.sizes(tiles, dict.fromkeys(knobs, TYPICAL_TILE))
        launch = LaunchPlan(nest, schedule, plan_memory(schedule.ops, typical))
        return replace(self, launches=(*self.launches, launch))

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


class Lowering:
    """Some of a computation's writes, rewritten for the vector unit, and their plans so far."""

    def __init__(
        self, writes: Writes, computation: Computation, target: Target, switches: Switches
    ) -> None:
        self.computation, self.target, self.switches = computation, target, switches
        self.graphs = dict(_rewritten(writes))
        self.graph = self.graphs["legalize"]
        self.plan = cache(self._plan)
        self.nests = cache(self._nests)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return self.graph.axes

    @cached_property
    def main(self) -> Nest:
        """The launch that moves most, when no reduction is split."""
        return max(self.nests(None), key=lambda nest: nest.traffic)

    @cached_property
    def splittable(self) -> Axis | None:
        """The reduced axis that `split_k` splits."""
        nests = (self.main, *self.nests(None))
        serial = next((nest.serial for nest in nests if nest.serial), ())
        return max(serial, key=lambda axis: axis.extent, default=None)

    def plan_for(self, tiles: Mapping[Axis, int], parts: int) -> Plan:
        tiled = frozenset(axis for axis, tile in tiles.items() if tile < axis.extent)
        return self.plan(tiled, parts)

    def _nests(self, split: Split | None) -> tuple[Nest, ...]:
        results = self.computation.results
        overwritten = {result.tensor: result.overwrites for result in results if result.overwrites}
        return form_nests(self.graph.writes, split, overwritten)

    def _plan(self, tiled: frozenset[Axis], parts: int) -> Plan:
        split = Split.of(self.splittable, parts) if self.splittable and parts > 1 else None
        plan = Plan.over(self.axes, tiled, split)
        for nest in self.nests(split):
            schedule = schedule_nest(nest, plan.dims, self.target, self.switches)
            plan = plan.with_launch(nest, schedule, [BUFFERS])
        return plan


def lower(workload: Workload) -> Lowering:
    """The whole workload, on the vector unit."""
    return _lower(workload.computation, workload.target, workload.switches)


@lru_cache(maxsize=16)
def _lower(computation: Computation, target: Target, switches: Switches) -> Lowering:
    return Lowering(inline_stages(computation), computation, target, switches)


def _rewritten(writes: Writes) -> Iterator[tuple[str, Graph]]:
    graph = Graph(writes)
    for name, steps in GRAPH_PASSES.items():
        for step in steps:
            graph = step(graph)
        yield name, graph


def whole_dim(axis: Axis) -> Dim:
    return Dim(axis.name, axis.extent, axis.extent, tile=axis.extent)


def variable_dim(axis: Axis) -> Dim:
    size, *others = (Var(f"{axis}.{name}") for name in ("size", "at", "first", "tile", "borrows"))
    return Dim(axis.name, size, axis.extent, *others)
