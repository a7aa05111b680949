"""Dims without a search: the largest tiles that fit, cut further until every core has one."""

import math
from bisect import bisect_left
from collections.abc import Mapping

from autotile.base.integers import ceil_div, round_up
from autotile.compiler.lowering.dims import TileKnob
from autotile.compiler.lowering.graph.nests import Nest, axes_by_contiguity
from autotile.compiler.lowering.graph.nodes import GlobalAccess
from autotile.compiler.lowering.tiles.relayout import COLUMNS
from autotile.compiler.lowering.tiles.stores import copies_bytes
from autotile.compiler.lowering.vector.knobs import Knobs
from autotile.compiler.lowering.vector.widening import with_room
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Reduce
from autotile.machine.isa.transfers import LINE

BYTES_FOR_A_CORE = 16 * 1024
"""Less than this is not worth starting a core for."""

BYTES_FOR_A_SPLIT = 256 * 1024
"""With less than this for each busy core, a further launch costs more than a split saves."""

ROUNDS = 4
"""Tiles for each core, so that copies overlap with work, before a tile may grow again."""

MOST_FULLNESS = 0.95
"""The rest of UB is for staggering the buffers over its banks."""

LONG_BURST = 64
"""Elements that a contiguous axis keeps for as long as any other axis can give way."""


def complete(knobs: Knobs, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
    """`given`, with a value for every other knob. If nothing fits, the smallest that was tried."""
    given = with_room(knobs, given)
    if given.keys() == set(knobs.names):
        return _settled(knobs, dict(given))
    for buffers in [given["buffers"]] if "buffers" in given else [2, 1]:
        choice = _Choice(knobs, given, buffers, {}).made(may_split)
        if floors := choice.floors_for_whole_blocks():
            wider = _Choice(knobs, given, buffers, floors).made(may_split)
            choice = wider if wider.fits() else choice
        if choice.fits():
            break
    return _settled(knobs, {"blocks": min(choice.cores, choice.dealt()), **choice.dims})


def _settled(knobs: Knobs, dims: dict[str, int]) -> dict[str, int]:
    if "split_k" in knobs.names:
        dims["split_k"] = knobs.parts(dims)
    return {name: dims[name] for name in knobs.names}


class _Choice:
    def __init__(
        self, knobs: Knobs, given: Mapping[str, int], buffers: int, floors: Mapping[Axis, int]
    ) -> None:
        self.knobs, self.given, self.floors = knobs, given, floors
        self.nest, target = knobs.lowering.main, knobs.lowering.target
        worthwhile = min(target.vector_cores, ceil_div(_effort(self.nest), BYTES_FOR_A_CORE))
        self.cores = given.get("blocks", worthwhile)
        self.dims = {knob.name: knob.extent for knob in knobs.tiles}
        self.dims |= {"buffers": buffers, "split_k": 1, **given}
        order = axes_by_contiguity(self.nest)[::-1]
        reread, self.line_fillers = _reread(self.nest), _line_fillers(self.nest)

        def reluctance(knob: TileKnob) -> tuple[bool, bool, int]:
            depth = order.index(knob.axis) if knob.axis in order else -1
            return knob.role == "window", knob.axis in reread, depth

        self.free = sorted((k for k in knobs.tiles if k.name not in given), key=reluctance)
        self._make_room_for_parts()

    def made(self, may_split: bool) -> "_Choice":
        self.fit()
        self.spread()
        if may_split and "split_k" not in self.given:
            self.split()
        self.fit()
        if self.fits():
            self.regrow()
            self.even_out_parts()
        return self

    def floors_for_whole_blocks(self) -> dict[Axis, int]:
        """For the axes along which a tile stores so little that one core must take all tiles."""
        tiles = self.knobs.tile_sizes(self.dims)
        plan = self.knobs.lowering.plan_for(tiles, self.knobs.parts(self.dims))
        return {
            axis: min(cover.least, axis.most)
            for axis, tile in tiles.items()
            for cover in plan.covers
            if cover.dim is plan.dims[axis] and tile < min(cover.least, axis.most)
        }

    def fits(self) -> bool:
        return self.knobs.fits(self.dims)

    def dealt(self) -> int:
        tiles = self.knobs.tile_sizes(self.dims)
        counts = (ceil_div(axis.most, tiles[axis]) for axis in self.nest.parallel)
        return int(math.prod(counts) * self.knobs.parts(self.dims))

    def fit(self) -> None:
        """Shrink the outermost axes first, and at first no further than keeps copies efficient."""
        outer = [knob for knob in self.free if knob.role == "outer"]
        others = [knob for knob in self.free if knob.role != "window"]
        for knobs, part in (
            (others, 1),
            *((outer, part) for part in (1 / 2, 1 / 4, 0)),
            *((others, part) for part in (1 / 2, 1 / 4)),
            (self.free, 0),
        ):
            for knob in knobs:
                if self.fits():
                    return
                wanted = math.ceil(self._floor(knob) * part) if part else 1
                self._shrink(knob, max(wanted, self.floors.get(knob.axis, 1)))

    def regrow(self) -> None:
        """Give back the room that was taken from one axis before another gave way."""
        for knob in reversed(self.free):
            size, most = self.dims[knob.name], self._share(knob)
            if knob.axis in self.nest.parallel:
                others = self.dealt() // ceil_div(knob.extent, size)
                most = knob.axis.most // ceil_div(ROUNDS * self.cores, others) * knob.step
            self.dims[knob.name] = 2 * size
            if 2 * size <= most and self.fits():
                self.dims[knob.name] = most
                if not self.fits():
                    self._shrink(knob, 2 * size // knob.step)
            else:
                self.dims[knob.name] = size

    def even_out_parts(self) -> None:
        """As many tiles for each part of a split."""
        for knob in self.free:
            if knob.axis is self.knobs.lowering.splittable and self.dims["split_k"] > 1:
                size = self.dims[knob.name]
                count = round_up(ceil_div(knob.extent, size), self.dims["split_k"])
                even = round_up(ceil_div(knob.extent, count), knob.grain * knob.step)
                self.dims[knob.name] = min(even, size)
                if not self.fits():
                    self.dims[knob.name] = size

    def _shrink(self, knob: TileKnob, floor: int) -> None:
        grain = min(knob.grain, floor) * knob.step
        sizes = range(floor * knob.step, self.dims[knob.name], grain)

        def overflows(size: int) -> bool:
            self.dims[knob.name] = size
            return self.knobs.fullness(self.dims) > MOST_FULLNESS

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
                    size = ceil_div(knob.axis.most, wanted)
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
            self.dims[knob.name] = min(self._share(knob), self.dims[knob.name])

    def _share(self, knob: TileKnob) -> int:
        """The largest tile that leaves one for each part of a split."""
        if knob.axis is not self.knobs.lowering.splittable or self.dims["split_k"] == 1:
            return knob.extent
        share, grain = max(knob.axis.most // self.dims["split_k"], 1), knob.grain
        return (share // grain * grain or share) * knob.step

    def _floor(self, knob: TileKnob) -> int:
        filler = self.line_fillers.get(knob.axis, 1)
        if knob.role == "contiguous":
            return max(filler, LONG_BURST)
        if self._is_padded(knob):
            return max(filler, COLUMNS)
        usual = 1 if copies_bytes(self.knobs.lowering.target) else knob.grain
        return max(filler, usual, self.floors.get(knob.axis, 1))

    def _is_padded(self, knob: TileKnob) -> bool:
        """Whether one step takes much of the room of sixteen, as under a transposition."""
        if knob.axis.most <= COLUMNS:
            return False
        one, sixteen = (
            self.knobs.fullness({**self.dims, knob.name: steps * knob.step})
            for steps in (1, COLUMNS)
        )
        return sixteen < 3 * one


def _line_fillers(nest: Nest) -> dict[Axis, int]:
    """Where a large tensor's innermost axes are short, the tiles of the next that fill a line."""
    largest = max(access.volume for access in nest.accesses)
    tiles: dict[Axis, int] = {}
    for access in (access for access in nest.accesses if access.volume * 8 > largest):
        # A window and its tap may share a stride. The longer counts, whatever the set's order.
        axes = sorted(access.address.axes, key=lambda axis: (axis.most, axis.name))
        by_stride = {abs(access.address.factor(axis)): axis for axis in axes if axis.most > 1}
        run, wanted = 1, LINE // access.tensor.dtype.size
        while run < wanted and (axis := by_stride.get(run)):
            tiles[axis] = max(tiles.get(axis, 1), min(ceil_div(wanted, int(run)), axis.most))
            run *= axis.extent
    return tiles


def _effort(nest: Nest) -> int:
    """In bytes. An element without a neighbour is a copy of its own, and costs a whole line."""

    def each(access: GlobalAccess) -> int:
        size = access.tensor.dtype.size
        steps = [abs(int(access.address.factor(axis))) * size for axis in access.address.axes]
        return min([LINE, *filter(None, steps)]) if steps else size

    return sum(access.volume * each(access) for access in nest.accesses)


def _reread(nest: Nest) -> set[Axis]:
    """The reduced axes that are scanned more than once: unless whole, they are loaded again."""
    loops = [node.over for node in nest.nodes if isinstance(node, Reduce)]
    stored = {axis for write in nest.writes for axis in write.axes}
    stored -= {scan.over[0] for scan in nest.scans}  # a scan stores as it goes
    return {a for a in nest.serial if a in stored or sum(a in loop for loop in loops) > 1}
