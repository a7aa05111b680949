"""Turn one contraction into tile operations.

    for each tile of m1 x n1 results:           dealt to the blocks
      for each k1:                              load both operands into L1
        for each m0, n0, k0:                    feed L0A and L0B, and multiply
      for each m0, n0:                          drain L0C

L0C then holds all m1 x n1 sums. If k1 is all of k, each m0 x n0 is drained as soon as it is
finished, and L0C holds only those.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial, reduce

from autotile.base.integers import Int, both, equal, less, round_up
from autotile.compiler.lowering.cube.feeds import StagedImage, StagedMatrix
from autotile.compiler.lowering.cube.operands import FRACTAL, Image, Letter
from autotile.compiler.lowering.cube.partition import CubePart
from autotile.compiler.lowering.cube.results import Outlet, OutletThroughUB
from autotile.compiler.lowering.cube.tiles import BIASES, FRACTALS, KNOBS, SUMS, TILES, CubeTiles
from autotile.compiler.lowering.graph.conditions import flatten_reads
from autotile.compiler.lowering.graph.nests import Nest
from autotile.compiler.lowering.plan import Plan
from autotile.compiler.lowering.tiles.builder import Builder
from autotile.compiler.lowering.tiles.layout import Region
from autotile.compiler.lowering.tiles.ops import Chunks, Local, Mad, Slices, Tiles, View
from autotile.compiler.lowering.tiles.schedule import Schedule
from autotile.machine.isa.program import L0C
from autotile.machine.targets import Target

FREE: tuple[Letter, Letter] = "m", "n"


def plan_cube(
    part: CubePart, tiled: Collection[Letter], resident: Collection[Letter], target: Target
) -> Plan:
    """The operands that have a `resident` side are loaded once, whole."""
    contraction = part.contraction
    loops = (*contraction.batch, *contraction.serial)
    cut = (*loops, *(contraction.axes[letter] for letter in tiled))
    plan = Plan.over((*loops, *contraction.axes.values()), cut, part.split)
    scheduler = _Scheduler(part, CubeTiles(contraction, plan.dims), target)
    scheduler.run(resident)
    plan = replace(plan, slices=(*scheduler.tiles.l0.values(), *scheduler.outlet.slices))
    schedule = Schedule(scheduler.builder.scopes[0].ops, (), tuple(scheduler.regions))
    return plan.with_launch(Nest(flatten_reads((part.write,))), schedule, KNOBS.values())


class _Scheduler:
    def __init__(self, part: CubePart, tiles: CubeTiles, target: Target) -> None:
        self.contraction, self.split, self.tiles = part.contraction, part.split, tiles
        self.builder = Builder(target, FRACTAL)
        self.regions: list[Region] = []
        self.staged: dict[Letter, StagedMatrix | StagedImage] = {}
        k = self.contraction.axes["k"]
        self.chunked = [*self.contraction.serial, *[k] * (tiles.dims[k].origin != 0)]
        offset: Int = 0
        if part.split:
            size = self.contraction.result.tensor.size // part.split.part.extent
            offset = tiles.dims[part.split.part].origin * size
        has_fixpipe = target.has("copy_matrix_cc_to_gm")
        self.outlet = (Outlet if has_fixpipe else OutletThroughUB)(self.builder, tiles, offset)

    def run(self, resident: Collection[Letter]) -> None:
        builder, contraction = self.builder, self.contraction
        for letter in FREE:
            if letter in resident:
                self.stage(letter, whole=True)
        parts = [self.split.part] if self.split else []
        dealt = (*parts, *contraction.batch, *(contraction.axes[letter] for letter in FREE))
        with ExitStack() as stack:
            stack.enter_context(builder.inside(lambda body: Tiles(dealt, body, KNOBS["swizzle"])))
            if contraction.bias:
                stack.enter_context(builder.double_buffered(BIASES))
                self.outlet.load_bias(contraction.bias)
            table = self.outlet.bias_table()
            if table:
                with builder.when(self.has_one_slice("n")):
                    self.outlet.fill(table, 0, self.tiles.size("n"))
            (self.accumulate_whole_tile if self.chunked else self.finish_each_slice)(table)

    def finish_each_slice(self, table: Local | None) -> None:
        l0 = self.tiles.l0
        with self.in_l1(), self.slices("m", "n"), self.builder.double_buffered(SUMS):
            sums = self.sums(self.l0c(l0["m"].tile * l0["n"].tile), 0)
            self.multiply(sums, table)
            self.outlet.drain(sums)

    def accumulate_whole_tile(self, table: Local | None) -> None:
        tiles, builder = self.tiles, self.builder
        height, width = round_up(tiles.size("m"), FRACTAL), tiles.padded("n", tiles.size("n"))
        m, n = tiles.l0["m"], tiles.l0["n"]
        with builder.double_buffered(SUMS):
            offset = m.origin * width + n.origin * round_up(m.size, FRACTAL)
            sums = self.sums(self.l0c(height * width), offset)
            with ExitStack() as stack:
                for axis in self.chunked:
                    part = self.split.part if self.split and axis is self.split.axis else None
                    stack.enter_context(builder.inside(partial(Chunks, axis, part)))
                with self.in_l1(), self.slices("m", "n"):
                    self.multiply(sums, table)
            with self.slices("m", "n"):
                self.outlet.drain(sums)

    def multiply(self, sums: View, table: Local | None) -> None:
        builder, contraction, l0 = self.builder, self.contraction, self.tiles.l0
        if table:
            with builder.when(equal(self.has_one_slice("n"), 0)):
                self.outlet.fill(table, l0["n"].origin, l0["n"].size)
        with self.slices("k"), builder.double_buffered(FRACTALS):
            a, b = (self.staged[letter].feed() for letter in FREE)
            lanes = contraction.dtype.lanes
            # Transposed bytes arrive two fractals wide, which the cube must be told.
            n = round_up(
                l0["n"].size, lanes if contraction.is_transposed("n") and lanes > FRACTAL else 1
            )
            bias = View(table, table.dtype, 0, ()) if table else None
            even_k = contraction.is_transposed("m") and lanes < FRACTAL
            builder.emit(
                Mad(sums, a, b, (l0["m"].size, l0["k"].size, n), self.is_first(), bias, even_k)
            )

    def is_first(self) -> Int:
        tests = [equal(self.tiles.l0["k"].origin, 0)]
        for axis in self.chunked:
            dim = self.tiles.dims[axis]
            if self.split and axis is self.split.axis:
                tests.append(less(dim.origin, dim.tile * self.split.part.extent))
            else:
                tests.append(equal(dim.origin, 0))
        first: Int = reduce(both, tests)
        return first

    def has_one_slice(self, letter: Letter) -> Int:
        fits: Int = less(self.tiles.size(letter), self.tiles.l0[letter].tile + 1)
        return fits

    def l0c(self, elements: Int) -> Local:
        buffer = self.builder.buffer("sums", self.contraction.accumulator, elements, L0C)
        buffer.role = "sums"
        return buffer

    def sums(self, buffer: Local, offset: Int) -> View:
        strip = round_up(self.tiles.l0["m"].size, FRACTAL) * FRACTAL
        return View(buffer, buffer.dtype, offset, (FRACTAL, strip))

    def stage(self, letter: Letter, *, whole: bool) -> None:
        operand = self.contraction.operand(letter)
        if isinstance(operand, Image):
            image = self.staged[letter] = StagedImage(self.builder, self.tiles, letter, operand)
            self.regions.append(image.region)
        else:
            self.staged[letter] = StagedMatrix(
                self.builder, self.tiles, letter, operand, whole=whole
            )

    @contextmanager
    def in_l1(self) -> Iterator[None]:
        with self.builder.double_buffered(TILES):
            for letter in FREE:
                if letter not in self.staged:
                    self.stage(letter, whole=False)
            yield

    @contextmanager
    def slices(self, *letters: Letter) -> Iterator[None]:
        with ExitStack() as stack:
            for letter in letters:
                loop = partial(Slices, self.tiles.l0[letter], self.tiles.size(letter))
                stack.enter_context(self.builder.inside(loop))
            yield
