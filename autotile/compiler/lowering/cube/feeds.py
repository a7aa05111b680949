"""An operand's way from global memory, through L1, to L0A or L0B."""

from dataclasses import replace

from autotile.base.dtypes import F16, FRACTAL
from autotile.base.integers import Int, ceil_div, round_up
from autotile.compiler.lowering.cube.operands import Image, Letter, Matrix, PageTable
from autotile.compiler.lowering.cube.tiles import CubeTiles
from autotile.compiler.lowering.tiles.builder import Builder
from autotile.compiler.lowering.tiles.layout import Leg, Region
from autotile.compiler.lowering.tiles.operands import Dim, Local, Scalar, View, room_for
from autotile.compiler.lowering.tiles.ops import (
    IS_CUT,
    LENGTH,
    Copy,
    Feed,
    LoadPages,
    LoadWindows,
    Map,
    NdToNz,
)
from autotile.machine.isa.program import L0A, L0B, L1


class _Staged:
    """The operand that has the side `letter`, in L1."""

    buffer: Local

    def __init__(self, builder: Builder, tiles: CubeTiles, letter: Letter) -> None:
        self.builder, self.tiles, self.letter = builder, tiles, letter
        self.tensor = tiles.contraction.operand(letter).tensor
        self.dtype = self.tensor.dtype

    def _allocate(self, elements: Int, memory: str) -> Local:
        buffer = self.builder.buffer(self.tensor.name, self.dtype, elements, memory)
        buffer.role = self.letter
        return buffer

    def _in_l0(self) -> View:
        own, k = self.tiles.l0[self.letter], self.tiles.l0["k"]
        buffer = self._allocate(own.tile * k.tile, L0A if self.letter == "m" else L0B)
        return View(buffer, self.dtype, 0, ())


class StagedMatrix(_Staged):
    """Strips one fractal wide, each a run of rows. A transposed 32-bit matrix lies as rows of
    fractals instead, because its squares are two fractals side by side."""

    def __init__(
        self, builder: Builder, tiles: CubeTiles, letter: Letter, matrix: Matrix, *, whole: bool
    ) -> None:
        super().__init__(builder, tiles, letter)
        lanes, both = self.dtype.lanes, (matrix.rows, matrix.columns)
        self.transposed = matrix.rows == "k"
        self.shift = {x: tiles.origin(x) if whole else 0 for x in both}
        rows, columns = (
            tiles.contraction.sides[x].extent if whole else tiles.size(x) for x in both
        )
        height = round_up(room_for(rows), max(FRACTAL, lanes * self.transposed))
        width = round_up(room_for(columns), max(lanes, FRACTAL * self.transposed))
        self.buffer = self._allocate(height * width, L1)

        row, column = (0 if whole else tiles.corner(self.tensor, x) for x in both)
        across = column if matrix.strip == lanes else column // lanes * matrix.strip
        unit = tiles.contraction.sides[matrix.rows].unit
        down = row * matrix.pitch if matrix.stack is None else row // unit * matrix.stack
        start = tiles.start(self.tensor, matrix.base) + down + across
        if self.transposed and lanes < FRACTAL:
            self.row_stride, self.column_stride = width, FRACTAL
            groups = rows // FRACTAL
            self._load(matrix, start, 0, groups, FRACTAL, columns)
            self._load(matrix, start, groups * FRACTAL, 1, rows % FRACTAL, columns)
        else:
            self.row_stride, self.column_stride = lanes, height
            if matrix.pages:
                self._load_pages(matrix, matrix.pages, rows, columns)
            elif matrix.stack is None:
                self._load(matrix, start, 0, 1, rows, columns)
            else:
                self._load(matrix, start, 0, rows // unit, unit, columns)

    def _load_pages(self, matrix: Matrix, pages: PageTable, rows: Int, columns: Int) -> None:
        tiles, lanes, steps = self.tiles, self.dtype.lanes, self.tiles.steps
        assert steps, "only a pipeline takes pages"
        dst = View(self.buffer, self.dtype, 0, (lanes, lanes * self.column_stride))
        start = tiles.address(matrix.base) + tiles.origin(matrix.columns)
        src = View(self.tensor, self.dtype, start, (pages.stride, matrix.pitch))
        table = View(pages.tensor, pages.tensor.dtype, tiles.address(pages.start), (pages.step,))
        place = tiles.origin(matrix.rows), (steps.tile, tiles.l1(matrix.rows).tile)
        end = (LENGTH, IS_CUT) if steps.has_length else (0, 0)
        self.builder.emit(
            LoadPages(dst, src, (rows, columns), table, pages.rows, pages.count, *place, *end)
        )

    def _load(
        self, matrix: Matrix, start: Int, first: Int, groups: Int, rows: Int, columns: Int
    ) -> None:
        lanes, pitch = self.dtype.lanes, matrix.pitch
        height, step = (FRACTAL, FRACTAL * pitch) if matrix.stack is None else (rows, matrix.stack)
        strides = height * self.row_stride, lanes, lanes * self.column_stride
        dst = View(self.buffer, self.dtype, first * self.row_stride, strides)
        src = View(self.tensor, self.dtype, start + first * pitch, (step, pitch, 1))
        converts = self.builder.target.has("copy_gm_to_cbuf_multi_nd2nz_b16")
        if converts and matrix.strip == lanes != pitch:
            self.builder.emit(NdToNz(dst, src, (groups, rows, columns)))
        else:
            dst = replace(dst, strides=(*strides, 1))
            src = replace(src, strides=(step, pitch, matrix.strip, 1))
            self.builder.emit(Copy(dst, src, (groups, rows, ceil_div(columns, lanes), lanes)))

    def feed(self) -> View:
        lanes, own, k = self.dtype.lanes, self.tiles.l0[self.letter], self.tiles.l0["k"]
        strides = self.row_stride, self.column_stride
        own_stride, k_stride = strides[::-1] if self.transposed else strides
        start = (self.shift[self.letter] + own.origin) * own_stride
        start += (self.shift["k"] + k.origin) * k_stride
        # One load moves a fractal, or the square that it takes to transpose one.
        tall, wide = (max(FRACTAL, lanes),) * 2 if self.transposed else (FRACTAL, lanes)
        counts = ceil_div(own.size, tall), ceil_div(k.size, wide)
        down, along = tall // FRACTAL, wide // lanes
        fractal = FRACTAL * lanes
        if self.letter == "m":
            own_step, k_step = counts[1] * along * fractal, fractal
        else:
            own_step, k_step = fractal, counts[0] * down * fractal
        dst = replace(self._in_l0(), strides=(down * own_step, along * k_step))
        src = View(self.buffer, self.dtype, start, (tall * own_stride, wide * k_stride))
        apart = own_step if down > 1 else k_step if along > 1 else 0
        self.builder.emit(Feed(dst, src, counts, self.transposed, apart))
        return dst


class StagedZeros(_Staged):
    """One fractal of zeros, which stands for every fractal of an operand."""

    def __init__(self, builder: Builder, tiles: CubeTiles, letter: Letter) -> None:
        super().__init__(builder, tiles, letter)
        self.buffer = self._allocate(FRACTAL * self.dtype.lanes, L1)
        halves, size = View(self.buffer, F16, 0, (1,)), (FRACTAL * F16.lanes,)
        if builder.target.has("create_cbuf_matrix"):
            builder.emit(Map("fill", halves, (Scalar(0),), size))
        else:
            zeros = View(builder.buffer("zeros", F16, *size), F16, 0, (1,))
            builder.emit(Map("fill", zeros, (Scalar(0),), size), Copy(halves, zeros, size))

    def feed(self) -> View:
        """For one step of 32 bytes along k."""
        dst = replace(self._in_l0(), strides=(FRACTAL * self.dtype.lanes,) * 2)
        counts = ceil_div(self.tiles.l0[self.letter].size, FRACTAL), 1
        self.builder.emit(Feed(dst, View(self.buffer, self.dtype, 0, (0, 0)), counts))
        return dst


class StagedImage(_Staged):
    """The rows of the image that a tile's windows cover. Padding is made as they are unfolded."""

    def __init__(self, builder: Builder, tiles: CubeTiles, letter: Letter, image: Image) -> None:
        super().__init__(builder, tiles, letter)
        self.image = image
        self.sides: tuple[Letter, Letter] = ("m", "k") if letter == "m" else ("k", "n")
        windows, self.planes = tiles.l1(self.sides[0]), tiles.l1(self.sides[1])
        slide, tap = image.rows, Dim("tap", image.rows.kernel, image.rows.kernel)
        assert isinstance(slide.before, int)
        assert isinstance(slide.extent, int)
        line = image.columns.extent * self.dtype.lanes
        steps = {windows: slide.stride, tap: slide.dilation}
        self.leg = leg = Leg(steps, 1, slide.before, slide.before + slide.extent - 1)
        self.buffer = self._allocate(self.planes.size * leg.length() * line, L1)

        plane, run = slide.extent * line, (leg.stop - leg.skip) * line
        row = windows.origin * slide.stride - slide.before + leg.skip
        start = tiles.address(image.base) + self.planes.origin * plane + row * line
        dst, src = (
            View(self.buffer, self.dtype, 0, (run, 1)),
            View(self.tensor, self.dtype, start, (plane, 1)),
        )
        builder.emit(Copy(dst, src, (self.planes.size, run)))

    @property
    def region(self) -> Region:
        return Region((self.leg,), ())

    def feed(self) -> View:
        leg, dst = self.leg, self._in_l0()
        rows = replace(
            self.image.rows,
            extent=leg.stop - leg.skip,
            before=leg.skip,
            after=leg.length() - leg.stop,
        )
        slices = [self.tiles.l0[letter] for letter in self.sides]
        sizes, start = tuple(dim.size for dim in slices), tuple(dim.origin for dim in slices)
        src, channels = View(self.buffer, self.dtype, 0, ()), self.planes.size * self.dtype.lanes
        self.builder.emit(LoadWindows(dst, src, sizes, start, rows, self.image.columns, channels))
        return dst
