"""The knobs of an online softmax between two products."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from itertools import product
from operator import getitem
from typing import Any

import numpy as np

from autotile.base.dtypes import FRACTAL
from autotile.base.integers import Var, ceil_div, minimum, round_up
from autotile.compiler.lowering.columns import Columns, groups_of
from autotile.compiler.lowering.cube.knobs import LONGEST_MAD
from autotile.compiler.lowering.dims import TileKnob, checked_dims
from autotile.compiler.lowering.graph.nodes import Writes
from autotile.compiler.lowering.mixed.attention import KNOBS, plan_attention
from autotile.compiler.lowering.mixed.online import FULL_TILE, AttentionPart
from autotile.compiler.lowering.mixed.product_stage import VECTOR_TILES, first_that_fits
from autotile.compiler.lowering.plan import Plan, TilingBatch
from autotile.compiler.lowering.stage import Kind, Staging
from autotile.compiler.lowering.tiling import Tiling
from autotile.errors import DimsError, suggest
from autotile.language.tensors.index import Axis, volume
from autotile.language.workloads import Switches
from autotile.machine.targets import Target

MOST_LOOKAHEAD = 4

VECTOR_CORES = 2
"""The cores that share a tile's rows. Stores go by the row, so a tile need not fill its last
fractal."""

SCORES_IN_A_STEP = 2**17
"""Enough for the flags and the rescaling of a step to cost little beside it."""

LEAST_KEYS_IN_A_PART = 512

_SHRINKS = {1: 1, 2: 1.3, 4: 2, 8: 4}
_IN_L1 = {(256, 3): 1, (128, 3): 1.01, (128, 2): 1.02, (32, 2): 2, (16, 1): 8}
"""Keys, and their copies. A third lets one product's loads start while the other still runs."""
_IN_L0C = {(128, 2): 1, (64, 2): 1.25, (16, 1): 8}
"""Columns, and their copies."""
_IN_UB = {tile: 1 + 1024 / tile for tile in VECTOR_TILES}
_COSTS: tuple[Mapping[Any, float], ...] = _SHRINKS, _IN_L1, _IN_L0C, _IN_UB
"""Ways to need less room, each with about how many times as long it makes a kernel."""
_FALLBACKS = sorted(product(*_COSTS), key=lambda ways: math.prod(map(getitem, _COSTS, ways)))


class AttentionStage:
    kind: Kind = "fused attention"
    space_file = "attention"

    def __init__(
        self, part_for: Callable[[Staging], AttentionPart], target: Target, switches: Switches
    ) -> None:
        self.part_for, self.target, self.switches = part_for, target, switches
        self.part = part = part_for(Staging())
        self.cores, self.products = target.cores, part.work
        self.plan = cache(self._plan)
        self._rows = rows = part.first.sides["m"]
        self._depth = part.first.sides["k"].most
        self._batch = volume(part.batch)

        def knob(name: str, extent: int, grain: int = FRACTAL) -> TileKnob:
            return TileKnob(Axis(name, round_up(extent, grain)), "contiguous", 1, grain)

        keys = part.keys.most
        self.tiles = (
            knob("queries", rows.most, rows.unit if rows.unit > 1 else VECTOR_CORES),
            knob("keys", keys),
            knob("l1_keys", keys),
            knob("n0", min(max(keys, part.width.most), LONGEST_MAD - FRACTAL)),
            knob("k0", min(max(keys, self._depth), LONGEST_MAD - FRACTAL)),
        )
        copies = ("l1_buffers", "l0_buffers", "l0c_buffers", "buffers")
        others = (*copies, "vector_tile", "lookahead", "split_k", "blocks")
        self.names = (*(one.name for one in self.tiles), *others)

    @property
    def inner_tiles(self) -> Mapping[str, str]:
        return {}

    def resolve(self, name: object) -> str | None:
        if name not in self.names:
            raise DimsError(f"unknown knob {name!r}; {suggest(name, self.names)}")
        return str(name)

    def check(self, dims: object) -> dict[str, int]:
        checked = checked_dims(dims, self.resolve)
        if checked.get("lookahead", 1) > MOST_LOOKAHEAD:
            raise DimsError(f"lookahead must be at most {MOST_LOOKAHEAD}")
        for knob in self.tiles:
            if knob.name in checked:
                checked[knob.name] = min(round_up(checked[knob.name], knob.grain), knob.extent)
        return checked

    def settled(self, dims: Mapping[str, Any]) -> dict[str, Any]:
        """No more keys in L1 than in a step, and no more parts than there are steps."""
        steps = ceil_div(self.part.keys.most, dims["keys"])
        l1_keys, parts = minimum(dims["l1_keys"], dims["keys"]), minimum(dims["split_k"], steps)
        return {**dims, "l1_keys": l1_keys, "split_k": parts}

    def staging(self, dims: Mapping[str, int]) -> Staging:
        return Staging(dims["split_k"])

    def writes(self, dims: Mapping[str, int], after: str) -> Writes:
        return self.part_for(self.staging(dims)).writes

    def tiling(self, dims: Mapping[str, int]) -> Tiling:
        plan = self.plan(dims["split_k"])
        return Tiling.of(plan, self._tiles(dims), dims["blocks"], self._knobs(dims))

    def batches(self, dims: Columns) -> Iterator[tuple[Any, TilingBatch]]:
        rows, settled = len(dims["keys"]), self.settled(dims)
        tiles = {axis: np.broadcast_to(tile, rows) for axis, tile in self._tiles(dims).items()}
        is_settled = np.all([settled[name] == column for name, column in dims.items()], axis=0)
        for members in groups_of([dims["split_k"]], is_settled):
            plan = self.plan(int(dims["split_k"][members[0]]))
            batch = TilingBatch(plan, tiles, self._knobs(dims), dims.get("blocks", dims["split_k"]))
            yield members, batch.only(members)

    def facts(self, dims: Columns) -> Columns:
        fullness = np.full(len(dims["keys"]), np.inf)
        for members, batch in self.batches(dims):
            fullness[members] = batch.plan.fullness(batch.sizes, self.target)
        return {
            "fullness": fullness,
            "tiles": self._count_tiles(dims) * 1.0,
            "chunks": np.ceil(ceil_div(self.part.keys.most, dims["keys"]) / dims["split_k"]),
            "short_stores": np.zeros(len(fullness), bool),
        }

    def constants(self) -> dict[str, int]:
        part, usual = self.part, self._usual
        return {
            "m": self._rows.extent,
            "m_unit": self._rows.unit,
            "n": part.keys.extent,
            "k": self._depth,
            "width": part.width.extent,
            "batch": math.prod(axis.extent for axis in part.batch),
            "bytes": part.first.dtype.size,
            "masked": int(bool(part.bands)),
            **{f"usual_{name}": value for name, value in usual.items()},
        }

    def complete(self, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
        """The heuristic's dims: the first candidate that fits or, if none does, the smallest."""
        options = [self.settled({**self.check(dims), **given}) for dims in self._candidates(given)]
        dims = first_that_fits(self, options) or options[-1]
        if may_split and "split_k" not in given:
            dims = self._split(dims, given)
        return dims | {"blocks": given.get("blocks", min(self._count_tiles(dims), self.cores))}

    @cached_property
    def _usual(self) -> dict[str, int]:
        return self.complete({}, may_split=False)

    def _candidates(self, given: Mapping[str, int]) -> Iterator[dict[str, int]]:
        if given.keys() == set(self.names):
            yield dict(given)
            return
        rows, keys, lanes = self._rows.most, self.part.keys.most, self.part.first.dtype.lanes
        tiles = ceil_div(rows, FULL_TILE)
        if tiles * self._batch < self.cores or not self.part.bands:  # fill the last round
            even = round_up(tiles * self._batch, self.cores) // self._batch
            tiles = max(tiles, min(even, rows // 64))
        queries = given.get("queries", ceil_div(rows, tiles))
        step = min(SCORES_IN_A_STEP // max(queries, 1), 1024)
        if self.part.bands:  # the last step of a tile is half hidden
            step = min(step, 1 << max(keys // 4, 256).bit_length() - 1)
        for shrink, (l1_keys, in_l1), (n0, sums), vector_tile in _FALLBACKS:
            yield {
                "queries": ceil_div(queries, shrink),
                "keys": max(min(step // shrink, vector_tile), FRACTAL),
                "l1_keys": l1_keys,
                "n0": n0,
                "k0": max(n0 * lanes // FRACTAL, FRACTAL),
                "l1_buffers": in_l1,
                "l0c_buffers": sums,
                **dict.fromkeys(("l0_buffers", "buffers"), min(in_l1, 2)),
                "vector_tile": vector_tile,
                "lookahead": 2,
                "split_k": 1,
                "blocks": 1,
            }

    def _split(self, dims: dict[str, int], given: Mapping[str, int]) -> dict[str, int]:
        """Split the keys (flash decoding), where few queries would leave cores idle."""
        keys = self.part.keys.most
        parts = min(self.cores // self._count_tiles(dims), keys // LEAST_KEYS_IN_A_PART)
        if parts < 2:
            return dims
        step = given.get("keys", min(dims["keys"], round_up(ceil_div(keys, parts), FULL_TILE)))
        split = self.settled(dims | {"keys": step, "split_k": parts})
        return first_that_fits(self, [split]) or dims

    def _count_tiles(self, dims: Mapping[str, Any]) -> Any:
        tiles = ceil_div(self._rows.most, dims["queries"])
        return tiles * dims["split_k"] * self._batch

    def _tiles(self, dims: Mapping[str, Any]) -> dict[Axis, Any]:
        part, (rows, *stacked) = self.part, self.part.rows
        return {
            **dict.fromkeys(part.batch, 1),
            **{axis: axis.most for axis in (*stacked, part.width)},
            rows: minimum(dims["queries"] // self._rows.unit, rows.most),
            part.keys: minimum(dims["keys"], part.keys.most),
        }

    def _knobs(self, dims: Mapping[str, Any]) -> dict[Var, Any]:
        queries = dims["queries"]
        m0 = round_up(ceil_div(queries, ceil_div(queries, FULL_TILE)), FRACTAL)
        return {var: dims[x] for x, var in KNOBS.items() if x in dims} | {KNOBS["m0"]: m0}

    def _plan(self, parts: int) -> Plan:
        return plan_attention(self.part_for(Staging(parts)), self.target, self.switches)
