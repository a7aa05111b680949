"""The knobs of a workload: their names, what they mean, and which values the hardware allows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import Any, Literal

from autotile.errors import DimsError, suggest
from autotile.integers import ceil_div, minimum
from autotile.isa.program import UB
from autotile.lowering.graph.nests import Nest
from autotile.lowering.graph.nodes import Access
from autotile.lowering.plan import Lowering
from autotile.lowering.tiles.builder import BUFFERS
from autotile.lowering.tiles.schedule import axes_by_contiguity
from autotile.lowering.tiling import Tiling
from autotile.tensors.index import Axis

MOST_BLOCKS = 65_535

Role = Literal["contiguous", "outer", "window"]


@dataclass(frozen=True)
class TileKnob:
    axis: Axis
    role: Role
    """"contiguous" if a large tensor is contiguous along it, "window" if it is the shorter axis of
    a halo or a padding phase."""
    step: int
    """The user's elements in one step of the axis."""
    grain: int
    """Tiles that are a multiple of this many steps keep all runs along the axis to whole blocks."""

    @property
    def name(self) -> str:
        return self.axis.name

    @property
    def extent(self) -> int:
        return self.axis.extent * self.step


class Knobs:
    def __init__(self, lowering: Lowering) -> None:
        self.lowering = lowering
        nests = lowering.nests(None)
        accesses = [access for nest in nests for access in nest.accesses]
        stores = [write.access for write in lowering.graph.writes]
        pinned, windows = _window_axes(stores), _window_axes(accesses)
        contiguous = {axis for nest in nests for axis in _contiguous_axes(nest)}

        def role(axis: Axis) -> Role:
            return "window" if axis in windows else "contiguous" if axis in contiguous else "outer"

        def grain(axis: Axis) -> int:
            along = (a.tensor.dtype.lanes for a in accesses if abs(a.address.factor(axis)) == 1)
            return max(along, default=16 if axis in contiguous else 1)

        self.tiles = tuple(
            TileKnob(axis, role(axis), lowering.graph.steps.get(axis.name, 1), grain(axis))
            for axis in lowering.axes
            if axis not in pinned
        )
        others = ("blocks", "buffers", *["split_k"] * (lowering.splittable is not None))
        self.names = (*(knob.name for knob in self.tiles), *others)

    def resolve(self, name: object) -> str | None:
        """The knob that a user means; None for one that has nothing to choose here."""
        graph = self.lowering.graph
        meant: Any = name
        while meant in graph.aliases:
            meant = graph.aliases[meant]
        if meant in self.names or (meant is None and name is not None):
            return None if meant is None else str(meant)
        if meant in graph.merged:
            while meant in graph.merged:
                meant = graph.merged[meant]
            if graph.aliases.get(meant, meant) is None:
                return None
            raise DimsError(f"{name!r} is no knob: its axis is merged into {meant!r}")
        if name == "split_k":
            return None
        raise DimsError(f"unknown knob {name!r}; {suggest(name, self.names)}")

    def check(self, dims: object) -> dict[str, int]:
        """Given dims under their knobs' names, each no more than its axis."""
        if not isinstance(dims, Mapping):
            raise DimsError(f"dims must map knobs to numbers, not be {dims!r}")
        checked: dict[str, int] = {}
        for given, value in dims.items():
            name = self.resolve(given)
            if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
                raise DimsError(f"{given} must be a whole number from 1 up, not {value!r}")
            if name is None and given == "split_k" and value != 1:
                raise DimsError("split_k must be 1: nothing is reduced")
            if name == "blocks" and int(value) > MOST_BLOCKS:
                raise DimsError(f"blocks must be at most {MOST_BLOCKS:,}, not {value}")
            if name is not None and (name == given or name not in dims):
                checked[name] = int(value)
        extents = {knob.name: knob.extent for knob in self.tiles}
        return {name: min(value, extents.get(name, value)) for name, value in checked.items()}

    def tile_sizes(self, dims: Mapping[str, Any]) -> dict[Axis, Any]:
        """The tile of each axis. The dims may be arrays."""
        tiles = {axis: axis.extent for axis in self.lowering.axes}
        return tiles | {knob.axis: ceil_div(dims[knob.name], knob.step) for knob in self.tiles}

    def parts(self, dims: Mapping[str, Any]) -> Any:
        """A reduction splits no more ways than it has tiles."""
        axis = self.lowering.splittable
        if axis is None:
            return 1
        return minimum(dims["split_k"], ceil_div(axis.extent, self.tile_sizes(dims)[axis]))

    def footprint(self, dims: Mapping[str, int]) -> int:
        """Bytes of UB."""
        tiles = self.tile_sizes(dims)
        plan = self.lowering.plan_for(tiles, self.parts(dims))
        return int(plan.footprint(UB, plan.sizes(tiles, {BUFFERS: dims["buffers"]})))

    def tiling(self, dims: Mapping[str, int]) -> Tiling:
        tiles = self.tile_sizes(dims)
        plan = self.lowering.plan_for(tiles, self.parts(dims))
        return Tiling.of(plan, tiles, dims["blocks"], {BUFFERS: dims["buffers"]})


knobs_of = lru_cache(maxsize=16)(Knobs)


def _window_axes(accesses: list[Access]) -> set[Axis]:
    """Of the axes under one guard, all but the one that reaches furthest."""
    indices = (guard.index for access in accesses for guard in access.guards)
    return {
        axis
        for index in indices
        if index.is_affine
        for axis in sorted(index.axes, key=lambda a: _reach(index.factor(a), a))[:-1]
    }


def _reach(factor: int, axis: Axis) -> tuple[int, str]:
    return abs(factor) * axis.extent, axis.name


def _contiguous_axes(nest: Nest) -> set[Axis]:
    largest = max(access.volume for access in nest.accesses)
    large = (access.address for access in nest.accesses if access.volume * 8 > largest)
    unit = {axis for address in large for axis in address.axes if abs(address.factor(axis)) == 1}
    return unit.union(axes_by_contiguity(nest)[:1])
