"""Plan an online softmax between two products, as a software pipeline of four stages.

    cube core                           each vector core
    scores = queries @ keys   ------->  top, weights, total = softmax(scores)
    products = weights @ values  <----'
        '---------------------------->  running = combined(running, (top, total, products))

The lower two run `lookahead` steps behind the upper two, across the ends of tiles, so neither unit
waits for the other. Every ring has one slot more than that, and needs no flag for its free slots:
a unit has by then waited for something that the other began after it had read the slot.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from autotile.base.dtypes import F32, FRACTAL
from autotile.base.integers import Int, Var, both, equal, less, minimum, round_up
from autotile.compiler.lowering.cube.contraction import Contraction
from autotile.compiler.lowering.cube.operands import Letter, Matrix
from autotile.compiler.lowering.cube.schedule import Chunking, ProductScheduler
from autotile.compiler.lowering.cube.tiles import KNOBS as CUBE_KNOBS
from autotile.compiler.lowering.cube.tiles import CubeTiles, PipelineSteps
from autotile.compiler.lowering.graph.nests import Nest
from autotile.compiler.lowering.graph.nodes import Writes
from autotile.compiler.lowering.mixed.online import AttentionPart
from autotile.compiler.lowering.mixed.slices import (
    SliceBuilder,
    SlicedWork,
    Slicing,
    slice_of,
    within,
)
from autotile.compiler.lowering.plan import Plan
from autotile.compiler.lowering.tiles.builder import VECTOR_TILE, Builder
from autotile.compiler.lowering.tiles.layout import TileValue
from autotile.compiler.lowering.tiles.operands import BufferStream, Dim, whole_dim
from autotile.compiler.lowering.tiles.ops import (
    IS_CUT,
    IS_FIRST,
    IS_LAST,
    Barrier,
    Lagged,
    OnUnit,
    Ops,
    Slices,
    SoftwarePipeline,
    When,
)
from autotile.compiler.lowering.tiles.rings import Channel, Ring
from autotile.compiler.lowering.tiles.schedule import Schedule
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Tensor
from autotile.language.workloads import Switches
from autotile.machine.isa.program import SUB_BLOCK_IDX, Pipe
from autotile.machine.isa.transfers import LINE
from autotile.machine.targets import Target

L1_KEYS, LOOKAHEAD = Var("l1_keys"), Var("lookahead")
KNOBS = {**CUBE_KNOBS, "l1_keys": L1_KEYS, "lookahead": LOOKAHEAD}

QUERIES = BufferStream(1, 1)
"""The queries are loaded for each step, between the loads of the other product."""

SCORES_FULL, WEIGHTS_FULL, PRODUCTS_FULL = range(3)


def plan_attention(part: AttentionPart, target: Target, switches: Switches) -> Plan:
    axes = (*part.batch, *part.rows, part.keys, part.width)
    plan = Plan.over(axes, (*part.batch, part.rows[0], part.keys), part.split)
    dims = {**plan.dims, **{axis: replace(plan.dims[axis], size=1) for axis in part.batch}}
    planner = _Planner(part, dims, target, switches)
    ops = OnUnit("cube", planner.cube()), OnUnit("vector", planner.vector())
    plan = replace(plan, dims=dims, slices=tuple(planner.cuts))
    return plan.with_launch(Nest(part.finish), Schedule(ops, (), ()), KNOBS.values())


class _Planner:
    def __init__(
        self, part: AttentionPart, dims: Mapping[Axis, Dim], target: Target, switches: Switches
    ) -> None:
        self.part, self.dims, self.target, self.switches = part, dims, target, switches
        self.cuts: list[Dim] = []
        top, weights, total = (write.access.tensor for write in part.softmax)
        # The fixpipe stores a row far faster if it starts on a cache line.
        room = {axis: dim.tile for axis, dim in dims.items()}
        room[part.keys] = round_up(room[part.keys], LINE // F32.size)
        self.rings = {
            tensor: Ring.of(tensor, {a: room[a] for a in (*part.rows, *last)}, LOOKAHEAD + 1)
            for tensor, last in (
                (part.first.result.tensor, [part.keys]),
                (weights, [part.keys]),
                (part.second.result.tensor, [part.width]),
                (top, []),
                (total, []),
            )
        }
        scores, weighted, products, *self.statistics = self.rings.values()
        self.scores = Channel([scores], Pipe.FIX, SCORES_FULL)
        self.weights = Channel([weighted], Pipe.MTE3, WEIGHTS_FULL)
        self.products = Channel([products], Pipe.FIX, PRODUCTS_FULL)

    def cube(self) -> Ops:
        builder = Builder(self.target, FRACTAL)
        self.scores.open_producer(builder)
        self.weights.open_consumer(builder)
        self.products.open_producer(builder)
        with builder.inside(partial(Lagged, 0)), self.scores.producing(builder):
            self._first_product(builder)
        with (
            builder.inside(partial(Lagged, LOOKAHEAD)),
            self.weights.consuming(builder),
            self.products.producing(builder),
        ):
            self._second_product(builder)
        return self._pipelined(builder)

    def vector(self) -> Ops:
        part = self.part
        builder = SliceBuilder.for_writes(
            self.target, (*part.softmax, *part.masked_softmax, *part.finish)
        )
        # Tops and totals go from one stage to the other on the core that has their rows.
        weights, products = (
            replace(one, rings=[*one.rings, *self.statistics])
            for one in (self.weights, self.products)
        )
        self.scores.open_consumer(builder)
        weights.open_producer(builder)
        products.open_consumer(builder)
        with self._stage(builder, 0), self.scores.consuming(builder), weights.producing(builder):
            self._softmax(builder)
        with self._stage(builder, LOOKAHEAD):
            # The running products share UB with the scores, so their slices are smaller.
            slicing = self._slicing("products", part.width, VECTOR_TILE // 2)
            running = {
                write.access.tensor: slicing.carried(builder, write.access.tensor, axes)
                for write, axes in zip(
                    part.start, (part.rows, part.rows, [*slicing.dims]), strict=True
                )
            }
            with products.consuming(builder):
                self._when(builder, IS_FIRST, part.start, slicing, running)
                self._when(builder, equal(IS_FIRST, 0), part.update, slicing, running)
            finishes: Int = IS_LAST
            if part.split and part.finish_empty:
                first_key = self.dims[part.split.part].origin * self.dims[part.keys].tile
                is_empty = less(part.keys.extent, first_key + 1)
                self._when(builder, both(IS_LAST, is_empty), part.finish_empty, slicing, running)
                finishes = both(IS_LAST, equal(is_empty, 0))
            self._when(builder, finishes, part.finish, slicing, running)
        return self._pipelined(builder)

    def _first_product(self, builder: Builder) -> None:
        contraction, step = self._on_rings(self.part.first), self.dims[self.part.keys]
        keys = self._slice("scored keys", step, L1_KEYS)
        depth = whole_dim(contraction.axes["k"])
        tiles = self._tiles(contraction, within(step, keys), depth, {"n": keys.origin})
        scheduler = ProductScheduler(builder, tiles)
        with builder.double_buffered(QUERIES):
            scheduler.stage("m", whole=False)
            with builder.inside(partial(Slices, keys, step.size)):
                scheduler.one_tile()
        self.cuts += scheduler.cuts

    def _second_product(self, builder: Builder) -> None:
        contraction, step = self._on_rings(self.part.second), self.dims[self.part.keys]
        keys, width = self._slice("weighted keys", step, L1_KEYS), self.dims[self.part.width]
        columns = self._slice("columns", width, KNOBS["n0"])
        in_ring: dict[Letter, Int] = {"n": columns.origin, "k": keys.origin}
        tiles = self._tiles(contraction, columns, within(step, keys), in_ring)
        chunking = Chunking(partial(Slices, keys, step.size), equal(keys.origin, 0))
        scheduler = ProductScheduler(builder, tiles, [chunking])
        with builder.inside(partial(Slices, columns, width.size)):
            scheduler.one_tile()
        self.cuts += scheduler.cuts

    def _softmax(self, builder: Builder) -> None:
        part = self.part
        slicing = self._slicing("scores", part.keys, VECTOR_TILE)
        if part.bands:
            self._when(builder, IS_CUT, part.masked_softmax, slicing, {})
        self._when(builder, equal(IS_CUT, 0), part.softmax, slicing, {})
        # A core without rows stores nothing, so its signal alone would not follow its last loads.
        is_idle = both(less(self.dims[part.rows[0]].size, slicing.half.tile + 1), SUB_BLOCK_IDX)
        builder.emit(When(is_idle, (Barrier(Pipe.ALL),), on_indices=True))

    def _when(
        self,
        builder: Builder,
        condition: Int,
        writes: Writes,
        slicing: Slicing,
        running: Mapping[Tensor, TileValue],
    ) -> None:
        moving = (axis for axis, dim in self.dims.items() if dim.origin != 0)
        with builder.loop(frozenset(moving), lambda body: When(condition, body, on_indices=True)):
            stage = SlicedWork(writes, slicing, self.rings, running)
            stage.schedule(builder, self.dims, self.switches)

    def _slicing(self, name: str, columns: Axis, elements: Int) -> Slicing:
        tile = {axis: self.dims[axis] for axis in (*self.part.rows, columns)}
        slicing = Slicing(name, tile, self.part.rows[0], None, elements)
        self.cuts += slicing.cuts
        return slicing

    def _slice(self, name: str, outer: Dim, tile: Int) -> Dim:
        self.cuts.append(slice_of(name, outer, minimum(tile, round_up(outer.tile, FRACTAL))))
        return self.cuts[-1]

    def _tiles(
        self, contraction: Contraction, n: Dim, k: Dim, in_ring: Mapping[Letter, Int]
    ) -> CubeTiles:
        own = zip(contraction.axes.values(), (self.dims[self.part.rows[0]], n, k), strict=True)
        steps = PipelineSteps(self.dims[self.part.keys].tile, bool(self.part.length))
        return CubeTiles(contraction, {**self.dims, **dict(own)}, in_ring, steps)

    def _on_rings(self, contraction: Contraction) -> Contraction:
        def moved(matrix: Matrix) -> Matrix:
            if not (ring := self.rings.get(matrix.tensor)):
                return matrix
            return replace(matrix, tensor=ring, pitch=ring.pitches[self.part.rows[-1]])

        assert isinstance(contraction.a, Matrix)
        return replace(contraction, a=moved(contraction.a), result=moved(contraction.result))

    def _stage(self, builder: Builder, lag: Int) -> AbstractContextManager[None]:
        """A scope of its own keeps what is computed once for the block out of it."""
        return builder.loop(frozenset(), partial(Lagged, lag))

    def _pipelined(self, builder: Builder) -> Ops:
        part, ops = self.part, builder.scopes[0].ops
        share = part.split.part if part.split else None
        dealt = (*part.batch, *filter(None, [share]), part.rows[0])
        stages = tuple(op for op in ops if isinstance(op, Lagged))
        setup = (op for op in ops if not isinstance(op, Lagged))
        return (*setup, SoftwarePipeline(dealt, part.keys, share, part.bands, stages, part.length))
