"""The knobs of a matrix product."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from autotile.base.dtypes import FRACTAL
from autotile.base.integers import ceil_div, minimum, round_up
from autotile.base.ranges import limits_of
from autotile.compiler.lowering.columns import Columns, groups_of
from autotile.compiler.lowering.cube.contraction import SIDES
from autotile.compiler.lowering.cube.operands import Letter, Matrix
from autotile.compiler.lowering.cube.partition import CubePart
from autotile.compiler.lowering.cube.schedule import FREE, plan_cube
from autotile.compiler.lowering.cube.tiles import KNOBS
from autotile.compiler.lowering.dims import TileKnob, checked_dims
from autotile.compiler.lowering.plan import Plan, TilingBatch
from autotile.compiler.lowering.stage import Staging
from autotile.compiler.lowering.tiling import Tiling
from autotile.errors import DimsError, suggest
from autotile.language.tensors.index import Axis
from autotile.machine.isa.program import GM, L0C, UB
from autotile.machine.targets import Target

LONGEST_MAD = 4095


class CubeKnobs:
    """Tiles are rounded up to what the loads can start at, so each has one spelling."""

    staged_by: tuple[str, ...] = ("split_k",)
    """Beside which sides are cut, `staging` reads only these knobs."""

    def __init__(self, part_for: Callable[[Staging], CubePart], target: Target) -> None:
        self.part_for, self.target = part_for, target
        self.contraction = contraction = part_for(Staging()).contraction
        self.cores = target.cores
        self.through_ub = UB in target.route(L0C, GM)
        self.plan = cache(self._plan)

        def knob(letter: Letter, level: int) -> TileKnob:
            side = contraction.sides[letter]
            grain = side.unit if level and side.unit > 1 else contraction.grain(letter)
            axis = Axis(f"{letter}{level}", round_up(side.most, grain))
            return TileKnob(axis, "contiguous", 1, grain)

        self.tiles = tuple(knob(letter, level) for level in (1, 0) for letter in SIDES)
        self.grains = {knob.name: knob.grain for knob in self.tiles}
        counts = ("l1_buffers", "l0_buffers", "l0c_buffers", *["buffers"] * self.through_ub)
        self.names = (*self.grains, *counts, "swizzle", "split_k", "blocks")

    def resolve(self, name: object) -> str | None:
        if name in self.names:
            return str(name)
        if name in ("buffers", "vector_tile", "units"):  # it has no vector work
            return None
        raise DimsError(f"unknown knob {name!r}; {suggest(name, self.names)}")

    def check(self, dims: object) -> dict[str, int]:
        checked, lanes = checked_dims(dims, self.resolve), self.contraction.dtype.lanes
        k = self.contraction.sides["k"]
        for name in ("k0", *["k1"] * (k.unit % lanes in (0, 1) and self.grains["k1"] % lanes == 0)):
            if checked.get(name, 0) % lanes and checked[name] < k.most:
                raise DimsError(f"{name} must be a multiple of 32 bytes: {lanes} elements")
        for knob in self.tiles:
            if knob.name in checked:
                checked[knob.name] = min(round_up(checked[knob.name], knob.grain), knob.extent)
        return checked

    def settled(self, dims: Mapping[str, Any]) -> dict[str, Any]:
        """No L0 tile beyond its L1 tile, and no more parts than there are tiles to share at the
        least size."""
        settled = dict(dims)
        for l0, l1 in ((f"{letter}0", f"{letter}1") for letter in SIDES):
            longest = LONGEST_MAD // self.grains[l0] * self.grains[l0]
            settled[l0] = minimum(dims[l0], minimum(round_up(dims[l1], self.grains[l0]), longest))
        axis = self.contraction.splittable
        settled["split_k"] = minimum(
            dims["split_k"], ceil_div(limits_of(axis.extent)[0], self._tiles(dims)[axis])
        )
        return settled

    def staging(self, dims: Mapping[str, int]) -> Staging:
        return Staging(dims["split_k"])

    def tiling(self, dims: Mapping[str, int]) -> Tiling:
        knobs, plan = {var: dims.get(name, 1) for name, var in KNOBS.items()}, self._plan_for(dims)
        return Tiling.of(plan, self._tiles(dims), dims["blocks"], knobs)

    def batches(self, dims: Columns) -> Iterator[tuple[Any, TilingBatch]]:
        """The rows of each. The swizzle is left out, since no plan depends on it."""
        rows = len(dims["m1"])
        tiles = {axis: np.broadcast_to(tile, rows) for axis, tile in self._tiles(dims).items()}
        knobs = {var: dims[x] for x, var in KNOBS.items() if x in dims and x != "swizzle"}
        for members, first in self._cut_alike(dims, np.ones(rows, bool)):
            some = {name: column[members] for name, column in dims.items()}
            stays = self._staying(some, self.staging(first), self._tiled(first)).values()
            for alike in groups_of([np.broadcast_to(x, len(members)) for x in stays], members >= 0):
                plan = self._plan_for(
                    {name: int(column[alike[0]]) for name, column in some.items()}
                )
                yield (
                    members[alike],
                    TilingBatch(plan, tiles, knobs, dims["blocks"]).only(members[alike]),
                )

    def count_tiles(self, dims: Mapping[str, Any]) -> Any:
        contraction, tiles = self.contraction, self._tiles(dims)
        m, n = (contraction.axes[letter] for letter in FREE)
        counts = [ceil_div(axis.most, tiles[axis]) for axis in (*contraction.stacked, n)]
        if groups := contraction.groups:  # as if they were even
            counts += min(groups.axis.most, m.most), ceil_div(contraction.usual_rows, tiles[m])
        else:
            counts.append(ceil_div(m.most, tiles[m]))
        return math.prod(counts, start=dims["split_k"] * 1.0)

    def facts(self, dims: Columns) -> Columns:
        """For each row of dims, what constraints and the heuristic ask about."""
        contraction, rows = self.contraction, len(dims["m1"])
        tiles = {axis: np.broadcast_to(t, rows) for axis, t in self._tiles(dims).items()}
        settled = self.settled(dims)
        is_settled = np.all([settled[name] == column for name, column in dims.items()], axis=0)
        fullness = np.full(rows, np.inf)
        for members, first in self._cut_alike(dims, is_settled):
            staging, tiled = self.staging(first), self._tiled(first)
            plan = self.plan(staging, tiled, self._invariant(staging, tiled))
            knobs = {var: dims[name][members] for name, var in KNOBS.items() if name in dims}
            sizes = plan.sizes({axis: tile[members] for axis, tile in tiles.items()}, knobs)
            fullness[members] = plan.fullness(sizes, self.target)
        steps = (ceil_div(a.most, tiles[a]) for a in (*contraction.serial, contraction.axes["k"]))
        return {
            "fullness": fullness,
            "tiles": self.count_tiles(dims),
            "chunks": np.ceil(math.prod(steps) / dims["split_k"]),
            "short_stores": self._stores_short_rows(dims),
        }

    def constants(self) -> dict[str, int]:
        sides = self.contraction.sides.items()
        units = {f"{x}_unit": side.unit for x, side in sides}
        usual = {"m": self.contraction.usual_rows} if self.contraction.groups else {}
        batch = math.prod(axis.extent for axis in self.contraction.batch)
        others = {"batch": batch, "bytes": self.contraction.dtype.size}
        return {x: side.extent for x, side in sides} | units | usual | others

    def _cut_alike(self, dims: Columns, among: Any) -> Iterator[tuple[Any, dict[str, int]]]:
        """The rows that have the same staging and cut the same sides, and the first of them."""
        tiles = self._tiles(dims)
        cut = [tiles[axis] < axis.most for axis in self.contraction.axes.values()]
        for members in groups_of([*(dims[name] for name in self.staged_by), *cut], among):
            yield members, {name: int(column[members[0]]) for name, column in dims.items()}

    def _plan_for(self, dims: Mapping[str, int]) -> Plan:
        staging, tiled = self.staging(dims), self._tiled(dims)
        staying = self._staying(dims, staging, tiled)
        return self.plan(staging, tiled, frozenset(x for x in FREE if staying[x]))

    def _staying(
        self, dims: Mapping[str, Any], staging: Staging, tiled: frozenset[Letter]
    ) -> dict[Letter, Any]:
        """Whether each operand stays in L1. That pays if a block would otherwise load all of it at
        least twice. The dims may be arrays."""
        tiles, invariant = self._tiles(dims), self._invariant(staging, tiled)
        knobs = {var: dims.get(name, 1) for name, var in KNOBS.items()}
        rounds = ceil_div(self.count_tiles(dims), dims["blocks"])

        def stays(letter: Letter, beside: frozenset[Letter]) -> Any:
            axis = self.contraction.axes[letter]
            pays = rounds >= 2 * ceil_div(axis.most, tiles[axis]) * staging.parts
            if letter in invariant or not (self._can_stay(letter, staging) and np.any(pays)):
                return letter in invariant
            plan = self.plan(staging, tiled, beside | {letter})
            return pays & (plan.fullness(plan.sizes(tiles, knobs), self.target) <= 1)

        n = stays("n", invariant)
        m = np.any(n) and n & stays("m", invariant | {"n"})
        return {"m": m | (not np.all(n) and np.logical_not(n) & stays("m", invariant)), "n": n}

    def _stores_short_rows(self, dims: Columns) -> Any:
        """Whether some row of results is cut to less than a block, where that takes one core."""
        contraction, n = self.contraction, self.contraction.sides["n"].most
        last = ((n - 1) % dims["n1"]) % dims["n0"] + 1
        partial_sums = dims["split_k"] > 1
        lanes = np.where(partial_sums, 8, contraction.result.tensor.dtype.lanes)
        in_rows = partial_sums | (contraction.result.strip == FRACTAL)
        return self.through_ub & in_rows & (last < lanes) & (last < n)

    def _tiles(self, dims: Mapping[str, Any]) -> dict[Axis, Any]:
        contraction = self.contraction
        tiles: dict[Axis, Any] = dict.fromkeys((*contraction.batch, *contraction.serial), 1)
        for letter, axis in contraction.axes.items():
            tiles[axis] = minimum(dims[f"{letter}1"] // contraction.sides[letter].unit, axis.most)
        return tiles

    def _tiled(self, dims: Mapping[str, int]) -> frozenset[Letter]:
        tiles = self._tiles(dims)
        return frozenset(x for x, axis in self.contraction.axes.items() if tiles[axis] < axis.most)

    def _can_stay(self, letter: Letter, staging: Staging) -> bool:
        operand, contraction = self.contraction.operand(letter), self.contraction
        on_fractals = all(self.grains[f"{x}1"] % contraction.grain(x) == 0 for x in (letter, "k"))
        on_fractals = on_fractals and not (contraction.groups and letter == "m")
        return isinstance(operand, Matrix) and not operand.base.axes and on_fractals

    def _invariant(self, staging: Staging, tiled: frozenset[Letter]) -> frozenset[Letter]:
        """The operands of which every tile is the whole."""
        whole = (x for x in FREE if tiled.isdisjoint((x, "k")))
        return frozenset(x for x in whole if self._can_stay(x, staging))

    def _plan(
        self, staging: Staging, tiled: frozenset[Letter], resident: frozenset[Letter]
    ) -> Plan:
        return plan_cube(self.part_for(staging), tiled, resident, self.target)
