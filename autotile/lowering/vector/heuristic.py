"""Dims without a search: the largest tiles that fit, cut further until every core has one."""

import math
from bisect import bisect_left
from collections.abc import Mapping

from autotile.integers import ceil_div, round_up
from autotile.lowering.dims import TileKnob
from autotile.lowering.tiles.schedule import axes_by_contiguity
from autotile.lowering.tiles.stores import copies_bytes
from autotile.lowering.vector.knobs import Knobs

BYTES_FOR_A_CORE = 16 * 1024
"""Less than this is not worth starting a core for."""

BYTES_FOR_A_SPLIT = 256 * 1024
"""With less than this for each busy core, a further launch costs more than a split saves."""

LONG_BURST = 64
"""Elements that a contiguous axis keeps for as long as any other axis can give way."""


def complete(knobs: Knobs, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
    """`given`, with a value for every other knob. If nothing fits, the smallest that was tried."""
    if given.keys() == set(knobs.names):
        return _settled(knobs, dict(given))
    for buffers in [given["buffers"]] if "buffers" in given else [2, 1]:
        choice = _Choice(knobs, given, buffers)
        choice.fit()
        choice.spread()
        if may_split and "split_k" not in given:
            choice.split()
        choice.fit()
        if choice.fits():
            break
    return _settled(knobs, {"blocks": min(choice.cores, choice.dealt()), **choice.dims})


def _settled(knobs: Knobs, dims: dict[str, int]) -> dict[str, int]:
    if "split_k" in knobs.names:
        dims["split_k"] = knobs.parts(dims)
    return {name: dims[name] for name in knobs.names}


class _Choice:
    def __init__(self, knobs: Knobs, given: Mapping[str, int], buffers: int) -> None:
        self.knobs = knobs
        self.nest, target = knobs.lowering.main, knobs.lowering.target
        worthwhile = min(target.vector_cores, ceil_div(self.nest.traffic, BYTES_FOR_A_CORE))
        self.cores = given.get("blocks", worthwhile)
        self.dims = {knob.name: knob.extent for knob in knobs.tiles}
        self.dims |= {"buffers": buffers, "split_k": 1, **given}
        order = axes_by_contiguity(self.nest)[::-1]
        self.free = sorted(
            (knob for knob in knobs.tiles if knob.name not in given),
            key=lambda k: (k.role == "window", order.index(k.axis) if k.axis in order else -1),
        )
        self._make_room_for_parts()

    def fits(self) -> bool:
        return self.knobs.fits(self.dims)

    def dealt(self) -> int:
        tiles = self.knobs.tile_sizes(self.dims)
        counts = (ceil_div(axis.extent, tiles[axis]) for axis in self.nest.parallel)
        return int(math.prod(counts) * self.knobs.parts(self.dims))

    def fit(self) -> None:
        """Shrink the outermost axes first, and at first no further than keeps copies efficient."""
        for cautious in (True, False):
            for knob in self.free:
                if self.fits():
                    return
                self._shrink(knob, self._floor(knob) if cautious else 1)

    def _shrink(self, knob: TileKnob, floor: int) -> None:
        grain = min(knob.grain, floor) * knob.step
        sizes = range(floor * knob.step, self.dims[knob.name], grain)

        def overflows(size: int) -> bool:
            self.dims[knob.name] = size
            return not self.fits()

        if sizes:
            size = sizes[max(bisect_left(sizes, True, key=overflows) - 1, 0)]
            even = round_up(ceil_div(knob.extent, ceil_div(knob.extent, size)), grain)
            if overflows(min(max(even, sizes[0]), size)):
                self.dims[knob.name] = size

    def spread(self) -> None:
        for knob in self.free:
            if knob.axis in self.nest.parallel and knob.role != "window":
                count = ceil_div(knob.extent, self.dims[knob.name])
                wanted = self.cores // (self.dealt() // count)
                if count < wanted:
                    size = ceil_div(knob.axis.extent, wanted)
                    floor = self._floor(knob)
                    size = max(round_up(size, min(knob.grain, floor)), floor) * knob.step
                    self.dims[knob.name] = min(size, self.dims[knob.name])

    def split(self) -> None:
        idle = self.cores // self.dealt()
        if idle > 1 and self.nest.traffic > BYTES_FOR_A_SPLIT * self.dealt():
            self.dims["split_k"] = idle
            self._make_room_for_parts()

    def _make_room_for_parts(self) -> None:
        for knob in self.free:
            if knob.axis is self.knobs.lowering.splittable and self.dims["split_k"] > 1:
                share, grain = max(knob.axis.extent // self.dims["split_k"], 1), knob.grain
                size = (share // grain * grain or share) * knob.step
                self.dims[knob.name] = min(size, self.dims[knob.name])

    def _floor(self, knob: TileKnob) -> int:
        if knob.role == "window":
            return knob.axis.extent
        if knob.role == "contiguous":
            return LONG_BURST
        return 1 if copies_bytes(self.knobs.lowering.target) else knob.grain
