"""The knobs of a vector kernel: their names, their meanings, and their legal values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from autotile.base.aliases import Numeric
from autotile.base.dtypes import BLOCK
from autotile.base.integers import ceil_div, minimum
from autotile.compiler.lowering.columns import Columns, groups_of
from autotile.compiler.lowering.dims import Role, TileKnob, checked_dims
from autotile.compiler.lowering.graph.nests import Nest, axes_by_contiguity
from autotile.compiler.lowering.graph.nodes import GlobalAccess
from autotile.compiler.lowering.plan import TilingBatch
from autotile.compiler.lowering.tiles.builder import BUFFERS
from autotile.compiler.lowering.tiling import Tiling
from autotile.compiler.lowering.vector.lowering import Lowering
from autotile.errors import DimsError, suggest
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Ranked
from autotile.machine.isa.transfers import LINE


class Knobs:
    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self.target = lowering, lowering.target
        self.cores = lowering.target.vector_cores
        nests = lowering.nests(None)
        accesses = [access for nest in nests for access in nest.accesses]
        stores = [write.access for write in lowering.graph.writes]
        pinned, windows = _window_axes(stores) | lowering.stacked, _window_axes(accesses)
        ranked = (node for nest in nests for node in nest.nodes if isinstance(node, Ranked))
        pinned.update(axis for node in ranked for axis in node.rank.axes)
        if lowering.computation.on_chip:
            pinned = set(lowering.axes)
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
        others = ("blocks", "buffers", *([] if lowering.splittable is None else ["split_k"]))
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
        if any(name == axis.name for axis in self.lowering.axes):
            raise DimsError(f"{name!r} is no knob: every tile holds that axis whole")
        raise DimsError(f"unknown knob {name!r}; {suggest(name, self.names)}")

    def check(self, dims: object) -> dict[str, int]:
        """Given dims under their knobs' names, each no more than its axis."""
        checked = checked_dims(dims, self.resolve)
        extents = {knob.name: knob.extent for knob in self.tiles}
        return {name: min(value, extents.get(name, value)) for name, value in checked.items()}

    def tile_sizes(self, dims: Mapping[str, Numeric]) -> dict[Axis, Numeric]:
        """The tile of each axis. The dims may be arrays."""
        tiles = {axis: axis.most for axis in self.lowering.axes}
        return tiles | {knob.axis: ceil_div(dims[knob.name], knob.step) for knob in self.tiles}

    def parts(self, dims: Mapping[str, Numeric]) -> Numeric:
        """A reduction splits no more ways than it has tiles."""
        axis = self.lowering.splittable
        if axis is None:
            return 1
        return minimum(dims["split_k"], ceil_div(axis.most, self.tile_sizes(dims)[axis]))

    def settled(self, dims: Mapping[str, Numeric]) -> dict[str, Numeric]:
        return {**dims, "split_k": self.parts(dims)} if "split_k" in self.names else dict(dims)

    def fits(self, dims: Mapping[str, int]) -> bool:
        return self.fullness(dims) <= 1

    def fullness(self, dims: Mapping[str, int]) -> float:
        tiles = self.tile_sizes(dims)
        plan = self.lowering.plan_for(tiles, self.parts(dims))
        return float(plan.fullness(plan.sizes(tiles, {BUFFERS: dims["buffers"]}), self.target))

    def tiling(self, dims: Mapping[str, int]) -> Tiling:
        tiles = self.tile_sizes(dims)
        plan = self.lowering.plan_for(tiles, self.parts(dims))
        return Tiling.of(plan, tiles, dims["blocks"], {BUFFERS: dims["buffers"]})

    def batches(self, dims: Columns) -> Iterator[tuple[Any, TilingBatch]]:
        """The rows of each, among those that split no more ways than they can."""
        rows = len(dims["buffers"])
        parts = np.broadcast_to(self.parts(dims), rows)
        tiles = {axis: np.broadcast_to(tile, rows) for axis, tile in self.tile_sizes(dims).items()}
        cut = (tile < axis.most for axis, tile in tiles.items())
        for members in groups_of([parts, *cut], parts == dims.get("split_k", 1)):
            first = {axis: int(tile[members[0]]) for axis, tile in tiles.items()}
            plan = self.lowering.plan_for(first, int(parts[members[0]]))
            batch = TilingBatch(plan, tiles, {BUFFERS: dims["buffers"]}, dims.get("blocks", parts))
            yield members, batch.only(members)

    def facts(self, dims: Columns) -> Columns:
        """For each row of dims, what constraints ask about."""
        rows, nest = len(dims["buffers"]), self.lowering.main
        parts = np.broadcast_to(self.parts(dims), rows)
        tiles = {axis: np.broadcast_to(tile, rows) for axis, tile in self.tile_sizes(dims).items()}
        fullness, short = np.full(rows, np.inf), np.zeros(rows, bool)
        for members, (plan, *_) in self.batches(dims):
            # In floats, since the footprint of a tile that is far too large can pass int64.
            chosen = {axis: tile[members].astype(np.float64) for axis, tile in tiles.items()}
            sizes = plan.sizes(chosen, {BUFFERS: dims["buffers"][members]})
            fullness[members] = plan.fullness(sizes, self.target)
            for axis, tile in chosen.items():
                for cover in (cover for cover in plan.covers if cover.dim is plan.dims[axis]):
                    short[members] |= cover.is_short(tile)

        def count(axes: Iterable[Axis]) -> Numeric:
            return math.prod((ceil_div(a.most, tiles[a]) for a in axes), start=np.ones(rows))

        return {
            "fullness": fullness,
            "tiles": count(nest.parallel) * parts,
            "chunks": np.ceil(count(nest.serial) / parts),
            "short_stores": short,
        }

    def constants(self) -> dict[str, int]:
        shares = math.prod(
            ceil_div(knob.axis.most, knob.grain * (LINE // BLOCK) ** (knob.role == "contiguous"))
            for knob in self.tiles
            if knob.axis in self.lowering.main.parallel
        )
        return {"shares": shares} | ({} if "split_k" in self.names else {"split_k": 1})


def _window_axes(accesses: list[GlobalAccess]) -> set[Axis]:
    """Of the axes under one guard, all but the one that reaches furthest."""
    indices = (guard.index for access in accesses for guard in access.guards)
    return {
        axis
        for index in indices
        if index.is_affine
        for axis in sorted(index.axes, key=lambda a: _reach(index.factor(a), a))[:-1]
    }


def _reach(factor: int, axis: Axis) -> tuple[int, str]:
    return abs(factor) * axis.most, axis.name


def _contiguous_axes(nest: Nest) -> set[Axis]:
    largest = max(access.volume for access in nest.accesses)
    large = (access.address for access in nest.accesses if access.volume * 8 > largest)
    unit = {axis for address in large for axis in address.axes if abs(address.factor(axis)) == 1}
    return unit.union(axes_by_contiguity(nest)[:1])
