"""A result's way out of L0C, and the bias that joins it."""

from dataclasses import replace
from functools import partial

from autotile.base.dtypes import BLOCK, F16, FRACTAL, DType
from autotile.base.integers import Int, Var, ceil_div, maximum, minimum, round_up
from autotile.compiler.lowering.cube.tiles import RESULTS, CubeTiles
from autotile.compiler.lowering.graph.nodes import GlobalAccess
from autotile.compiler.lowering.tiles.builder import Builder, sizes
from autotile.compiler.lowering.tiles.layout import UNIT, Region, TileValue, region_of
from autotile.compiler.lowering.tiles.operands import Dim, Local, View
from autotile.compiler.lowering.tiles.ops import Copy, Drain, Map, Slices
from autotile.compiler.lowering.tiles.relayout import along
from autotile.compiler.lowering.tiles.stores import lay_out, store_region
from autotile.language.tensors.index import Axis, Index
from autotile.machine.isa.program import BT, L1, UB

SCRATCH = 12
"""Bytes of UB that a result needs while the vector unit works on it, roughly."""


class Outlet:
    """Straight to global memory, through fixpipe. The bias enters the sum from the bias table."""

    slices: tuple[Dim, ...] = ()

    def __init__(self, builder: Builder, tiles: CubeTiles, part_offset: Int) -> None:
        self.builder, self.tiles = builder, tiles
        self.contraction, self.result = tiles.contraction, tiles.contraction.result
        self.start = tiles.start(self.result.tensor, self.result.base, is_store=True) + part_offset
        self.bias: View | None = None

    def load_bias(self, bias: GlobalAccess) -> None:
        """The L1 tile's share of it."""
        # The table is filled two blocks at a time, and the last slice may start on an odd one.
        tiles, overrun = self.tiles, self.tiles.l0["n"].tile % (2 * bias.tensor.dtype.lanes)
        self.bias = self._load(bias, L1, tiles.corner(bias.tensor, "n"), tiles.size("n"), overrun)

    def _load(
        self, bias: GlobalAccess, memory: str, origin: Int, size: Int, overrun: Int = 0
    ) -> View:
        dtype, room = bias.tensor.dtype, round_up(size + overrun, 2 * BLOCK)
        buffer = self.builder.buffer(bias.tensor.name, dtype, room, memory)
        buffer.role = "bias"
        dst = View(buffer, dtype, 0, (1,))
        src = View(bias.tensor, dtype, self.tiles.start(bias.tensor, bias.address) + origin, (1,))
        self.builder.emit(Copy(dst, src, (size,)))
        return dst

    def bias_table(self) -> Local | None:
        if not self.bias:
            return None
        elements = round_up(self.tiles.l0["n"].tile, 2 * FRACTAL)
        return self.builder.buffer("bias", self.contraction.accumulator, elements, BT)

    def fill(self, table: Local, origin: Int, size: Int) -> None:
        assert self.bias
        dst = View(table, table.dtype, 0, (1,))
        self.builder.emit(Copy(dst, replace(self.bias, offset=origin), (size,)))

    def drain(self, sums: View) -> None:
        m, n = self.tiles.l0["m"], self.tiles.l0["n"]
        finish = self.contraction.relu, self.contraction.scale
        self.builder.emit(Drain(self._destination(m.origin), sums, (m.size, n.size), *finish))

    def _destination(self, row: Int) -> View:
        """From this row of the L1 tile on, in the columns of the L0 tile."""
        tiles, matrix = self.tiles, self.result
        column = tiles.corner(matrix.tensor, "n") + tiles.l0["n"].origin
        across = column if matrix.strip == FRACTAL else column // FRACTAL * matrix.strip
        start = self.start + (tiles.corner(matrix.tensor, "m") + row) * matrix.pitch + across
        return View(matrix.tensor, matrix.tensor.dtype, start, (matrix.pitch, matrix.strip))


class OutletThroughUB(Outlet):
    """Some rows at a time go to UB, where the vector unit finishes them and joins the strips."""

    axes: frozenset[Axis] = frozenset()
    """Those along which what `finish` computes differs from one slice to the next."""

    def __init__(self, builder: Builder, tiles: CubeTiles, part_offset: Int) -> None:
        super().__init__(builder, tiles, part_offset)
        m, n = tiles.l0["m"], tiles.l0["n"]
        # The more results pass through UB together, the sooner L0C is free.
        room = builder.target.memories[UB] // self.bytes_for_a_result()
        at_a_time = 1 << max(room, 1).bit_length() - 1
        tile = minimum(maximum(at_a_time // n.tile // FRACTAL, 1) * FRACTAL, m.tile)
        size = tiles.size_within("m", "row", tile)
        self.rows = Dim("row", size, m.most, Var("row.at"), Var("row.first"), tile)
        self.slices = (self.rows,)

        # Tiles are not sorted into classes by how they end, so any store may need protection.
        row, column = tiles.origin("m") + m.origin + self.rows.origin, tiles.origin("n") + n.origin
        self.down = replace(self.rows, origin=row, anchor=0, tile=FRACTAL, borrows=1)
        self.across = replace(n, origin=column, anchor=0, tile=FRACTAL)

    def bytes_for_a_result(self) -> int:
        is_worked_on = bool(self.contraction.bias or self.result.strip == FRACTAL)
        return 4 * self.result.tensor.dtype.size + SCRATCH * is_worked_on

    def load_bias(self, bias: GlobalAccess) -> None:
        size, accumulator = self.tiles.size("n"), self.contraction.accumulator
        self.bias = self._load(bias, UB, self.tiles.origin("n"), size)
        if self.bias.dtype is not accumulator:
            buffer = self.builder.buffer("bias", accumulator, round_up(size, FRACTAL))
            narrow, self.bias = self.bias, View(buffer, accumulator, 0, (1,))
            self.builder.emit(Map("cast", self.bias, (narrow,), (size,)))

    def bias_table(self) -> None:
        return None

    def drain(self, sums: View) -> None:
        builder, rows = self.builder, self.rows
        with (
            builder.inside(partial(Slices, rows, self.tiles.l0["m"].size)),
            builder.double_buffered(RESULTS, self.axes),
        ):
            self.finish(replace(sums, offset=sums.offset + rows.origin * FRACTAL))

    def finish(self, sums: View) -> None:
        """Store one slice of rows."""
        strips = self.strips(sums, self.result.tensor.dtype)
        destination = self._destination(self.tiles.l0["m"].origin + self.rows.origin)
        if self.result.strip == FRACTAL:
            self._store_rows(self.joined(strips), destination)
        else:
            self.builder.stream(strips, "out")
            dims = [*strips.rows, *strips.run]
            dst = replace(destination, strides=(self.result.strip, self.result.pitch, 1))
            self.builder.emit(Copy(dst, strips.view(dims), sizes(dims)))

    def strips(self, sums: View, dtype: DType) -> TileValue:
        """The sums in UB, with their bias, and still in strips."""
        builder, n = self.builder, self.tiles.l0["n"]
        dims = [
            Dim("strip", ceil_div(n.size, FRACTAL), 0),
            self.rows,
            Dim("lane", FRACTAL, FRACTAL),
        ]
        region, room = Region.over(dims), {self.rows: round_up(self.rows.size, FRACTAL)}
        narrows = dtype is F16 and not self.bias
        value = builder.allocate("sums", dtype if narrows else sums.dtype, region, room)
        builder.emit(Drain(value.view([self.rows, dims[0]]), sums, (self.rows.size, n.size)))
        if self.bias:
            assert isinstance(self.bias.base, Local)
            bias = TileValue(self.bias.base, {dims[0]: FRACTAL}, {dims[2]: 1}, n.origin)
            builder.map("add", value, [value, bias], dims)
        if value.dtype is dtype:
            return value
        return builder.map("cast", builder.allocate("cast", dtype, region, room), [value], dims)

    def joined(self, strips: TileValue) -> TileValue:
        """The same values, row by row."""
        (strip, rows), (lane,) = strips.rows, strips.run
        joined = self.builder.regular("rows", strips.dtype, [self.down, self.across])
        target = replace(joined, rows={strip: FRACTAL, rows: joined.rows[self.down]}, run={lane: 1})
        self.builder.map("copy", target, [strips], [strip, rows, lane])
        return joined

    def _store_rows(self, joined: TileValue, destination: View) -> None:
        builder, tensor, n = self.builder, self.result.tensor, self.tiles.l0["n"]
        down, across = self.down, self.across
        m_axis, n_axis = Axis("m", down.most), Axis("n", n.most)
        pitch = (
            self.result.pitch if down.most > 1 else round_up(n.most, FRACTAL)
        )  # one row has none
        address = Index.sum([(m_axis, pitch), (n_axis, 1)])
        region = region_of(
            GlobalAccess.of(tensor, address), {m_axis: down, n_axis: across}, whole_runs=True
        )
        assert region
        if n.size == 1:
            joined = replace(joined, run={UNIT: 1})
        value = (
            joined if not region.is_regular else along(builder, joined, list(region.run[0].steps))
        )
        region = replace(region, start=destination.offset)
        store_region(
            builder, lay_out(builder, value, region), region, tensor, only_where_needed=False
        )
