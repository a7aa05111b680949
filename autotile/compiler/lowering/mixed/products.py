"""Plan matrix products with their prologues and their epilogue.

    cube core                               each vector core
    for each tile:                          for each tile:
      for each k1:                            for each k1:
        load the operands  <---- ring ------    compute its half of an operand
        multiply
      store the sums  ---------- ring ----->  finish its half of the results

Each ring has several slots, so one unit works on a tile while the other works on the next. Where
the chip has a route from L0C straight to UB, there is one core and no ring.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from autotile.base.dtypes import FRACTAL
from autotile.base.integers import Int
from autotile.compiler.lowering.cube.contraction import Contraction
from autotile.compiler.lowering.cube.operands import Letter, Matrix
from autotile.compiler.lowering.cube.results import SCRATCH, OutletThroughUB
from autotile.compiler.lowering.cube.schedule import (
    ProductScheduler,
    chunkings,
    dealing,
    empty_plan,
    plan_cube,
    unless_spare,
)
from autotile.compiler.lowering.cube.tiles import KNOBS, CubeTiles
from autotile.compiler.lowering.graph.nests import Nest
from autotile.compiler.lowering.graph.nodes import GlobalAccess, nodes_of
from autotile.compiler.lowering.mixed.epilogues import MixedPart, TileWork
from autotile.compiler.lowering.mixed.slices import SliceBuilder, SlicedWork, Slicing, TileScheduler
from autotile.compiler.lowering.plan import Plan
from autotile.compiler.lowering.tiles.builder import Builder
from autotile.compiler.lowering.tiles.operands import Dim, View, whole_dim
from autotile.compiler.lowering.tiles.ops import OnUnit
from autotile.compiler.lowering.tiles.rings import Channel, Ring
from autotile.compiler.lowering.tiles.schedule import Schedule
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Tensor
from autotile.language.workloads import Switches
from autotile.machine.isa.program import GM, L0C, UB, Pipe
from autotile.machine.targets import Target

RESULT_SLOTS = 2
OPERAND_SLOTS = 3
"""An operand's tile is small beside the latency of its way through the vector cores."""


def plan_products(
    part: MixedPart,
    tiled: Collection[Letter],
    resident: Collection[Letter],
    target: Target,
    switches: Switches,
) -> Plan:
    if GM not in target.route(L0C, UB):
        assert part.epilogue
        outlet = partial(_EpilogueOutlet, part.epilogue, part.write.access.tensor, switches)
        return plan_cube(part, tiled, resident, target, outlet)
    plan = empty_plan(part, tiled)
    tiles = CubeTiles(part.contraction, plan.dims)
    before = [
        _Handover(work, [work.writes[0].access.tensor], tiles, 2 * n + 2)
        for n, work in enumerate(part.prologues)
    ]
    sums = [product.write.access.tensor for product in part.products]
    after = [_Handover(part.epilogue, sums, tiles, 0)] if part.epilogue else []

    cube = Builder(target, FRACTAL)
    channels = [one.channel for one in before]
    schedulers = [
        ProductScheduler.of(cube, _through_rings(one.contraction, before + after), plan, channels)
        for one in part.products
    ]
    _open(cube, consumes=before, produces=after)
    for scheduler in schedulers:
        scheduler.load_resident(resident)
    with cube.inside(dealing(part)), ExitStack() as stack:
        for one in after:
            stack.enter_context(one.channel.producing(cube))
        for scheduler in schedulers:
            scheduler.one_tile()
    for one in after:
        one.channel.close_producer(cube)

    vector = _vector_side(part, plan, before, after, target, switches)
    cuts = [dim for scheduler in schedulers for dim in scheduler.cuts]
    cuts += [dim for one in before + after for dim in one.slicing.cuts]
    ops = OnUnit("cube", cube.scopes[0].ops), OnUnit("vector", vector.scopes[0].ops)
    regions = tuple(region for scheduler in schedulers for region in scheduler.regions)
    plan = replace(plan, slices=tuple(cuts))
    return plan.with_launch(Nest(part.stored), Schedule(ops, (), regions), KNOBS.values())


class _EpilogueOutlet(OutletThroughUB):
    """The vector unit does `work` on each slice of the `sums` as it passes through UB."""

    def __init__(
        self,
        work: TileWork,
        sums: Tensor,
        switches: Switches,
        builder: Builder,
        tiles: CubeTiles,
        part_offset: Int,
    ) -> None:
        self.work, self.sums, self.switches = work, sums, replace(switches, cover_protect=False)
        super().__init__(builder, tiles, part_offset)
        self.axes = frozenset().union(*(node.axes for node in nodes_of(work.writes)))

    def bytes_for_a_result(self) -> int:
        loaded = (one.tensor for one in self.work.matrices if one.tensor is not self.sums)
        streamed = self.result.tensor, self.result.tensor, *loaded
        return 2 * sum(tensor.dtype.size for tensor in streamed) + SCRATCH

    def finish(self, sums: View) -> None:
        work, value = self.work, self.strips(sums, sums.dtype)
        m, n = work.sides.values()
        if work.lanes:
            (strip, rows), (lane,) = value.rows, value.run
            across = replace(strip, most=int(n.extent), origin=self.across.origin // FRACTAL)
            own = {n: across, m: self.down, work.lanes: lane}
            value = replace(value, rows={across: value.rows[strip], self.down: value.rows[rows]})
        else:
            own, value = {m: self.down, n: self.across}, self.joined(value)
        outer = {axis: replace(self.tiles.dims[axis], size=1) for axis in self.contraction.batch}
        held = {self.sums: value}
        TileScheduler(work.writes, own, held, self.builder, outer, self.switches).run()


class _Handover:
    """Vector work, and the rings through which its `tensors` pass to or from the cube."""

    def __init__(self, work: TileWork, tensors: list[Tensor], tiles: CubeTiles, flag: int) -> None:
        self.work, is_epilogue = work, flag == 0
        tile = {axis: _side(tiles, letter, axis) for letter, axis in work.sides.items()}
        rows, *others = tile
        if work.lanes:
            tile = {others[0]: tile[others[0]], rows: tile[rows], work.lanes: whole_dim(work.lanes)}
        columns = others[0] if others and not work.reduces else None
        self.slicing = Slicing("epilogue" if is_epilogue else "prologue", tile, rows, columns)
        shape = {axis: dim.tile for axis, dim in tile.items()}
        slots, pipe = (RESULT_SLOTS, Pipe.FIX) if is_epilogue else (OPERAND_SLOTS, Pipe.MTE3)
        self.rings = {tensor: Ring.of(tensor, shape, slots) for tensor in tensors}
        self.channel = Channel([*self.rings.values()], pipe, flag, flag + 1)

    def matrix(self, tensor: Tensor, width: int) -> Matrix:
        ring, (rows, columns) = self.rings[tensor], self.work.sides
        pitch, across = (ring.pitches[axis] for axis in self.work.sides.values())
        return Matrix(ring, Index.of(0), rows, columns, pitch, across if self.work.lanes else width)

    def schedule(self, builder: Builder, dims: Mapping[Axis, Dim], switches: Switches) -> None:
        SlicedWork(self.work.writes, self.slicing, self.rings).schedule(builder, dims, switches)


def _side(tiles: CubeTiles, letter: Letter, axis: Axis) -> Dim:
    """An L1 tile along one side, in steps of `axis`."""
    side, dim = tiles.contraction.sides[letter], tiles.l1(letter)
    step = side.extent // axis.extent
    size, origin, tile = (count * side.unit // step for count in (dim.size, dim.origin, dim.tile))
    return Dim(axis.name, size, axis.most, origin, tile=tile)


def _through_rings(contraction: Contraction, handovers: list[_Handover]) -> Contraction:
    homes = {tensor: one for one in handovers for tensor in one.rings}
    a, b, result, bias = contraction.a, contraction.b, contraction.result, contraction.bias
    a, b = (
        homes[x.tensor].matrix(x.tensor, x.tensor.dtype.lanes) if x.tensor in homes else x
        for x in (a, b)
    )
    if result.tensor in homes:
        result = homes[result.tensor].matrix(result.tensor, FRACTAL)
    if bias and bias.tensor in homes:
        bias = GlobalAccess.of(homes[bias.tensor].rings[bias.tensor], Index.of(0))
    return replace(contraction, a=a, b=b, result=result, bias=bias)


def _open(builder: Builder, *, consumes: list[_Handover], produces: list[_Handover]) -> None:
    for one in consumes:
        one.channel.open_consumer(builder)
    for one in produces:
        one.channel.open_producer(builder)


def _vector_side(
    part: MixedPart,
    plan: Plan,
    before: list[_Handover],
    after: list[_Handover],
    target: Target,
    switches: Switches,
) -> Builder:
    contraction = part.contraction
    builder = SliceBuilder.for_writes(
        target, (w for one in before + after for w in one.work.writes)
    )
    loops = (*contraction.batch, *contraction.serial)
    outer = {axis: replace(plan.dims[axis], size=1) for axis in loops}

    def produce(handovers: list[_Handover]) -> None:
        for one in handovers:
            with one.channel.producing(builder):
                one.schedule(builder, outer, switches)

    _open(builder, consumes=after, produces=before)
    whole_rows = [one.work.sides["n"] for one in after if one.work.reduces]
    with builder.loop(frozenset((*contraction.batch, *whole_rows)), dealing(part)):
        with unless_spare(builder, contraction), ExitStack() as stack:
            produce([one for one in before if "k" not in one.work.sides])
            if operands := [one for one in before if "k" in one.work.sides]:
                for chunking in chunkings(contraction, plan):
                    stack.enter_context(builder.loop(frozenset(contraction.serial), chunking.loop))
                produce(sorted(operands, key=lambda one: "n" in one.work.sides))
        for one in after:
            with one.channel.consuming(builder):
                one.schedule(builder, outer, switches)
    for one in before:
        one.channel.close_producer(builder)
    return builder
