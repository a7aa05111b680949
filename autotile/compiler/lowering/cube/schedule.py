"""Turn one contraction into tile operations.

    for each tile of m1 x n1 results:           dealt to the blocks
      for each k1:                              load both operands into L1
        for each m0, n0, k0:                    feed L0A and L0B, and multiply
      for each m0, n0:                          drain L0C

L0C then holds all m1 x n1 sums. If k1 is all of k, each m0 x n0 is drained as soon as it is
finished, and L0C holds only those.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

from autotile.base.dtypes import FRACTAL
from autotile.base.integers import Int, both, equal, less, round_up
from autotile.compiler.lowering.cube.contraction import Contraction
from autotile.compiler.lowering.cube.feeds import StagedImage, StagedMatrix, StagedZeros
from autotile.compiler.lowering.cube.operands import Image, Letter
from autotile.compiler.lowering.cube.partition import CubePart
from autotile.compiler.lowering.cube.results import Outlet, OutletThroughUB
from autotile.compiler.lowering.cube.tiles import BIASES, FRACTALS, KNOBS, SUMS, TILES, CubeTiles
from autotile.compiler.lowering.graph.nests import Nest
from autotile.compiler.lowering.plan import Plan
from autotile.compiler.lowering.tiles.builder import Builder
from autotile.compiler.lowering.tiles.layout import Region
from autotile.compiler.lowering.tiles.operands import Count, Dim, Local, View, variable_dim
from autotile.compiler.lowering.tiles.ops import IS_SPARE, Chunks, Mad, Op, Ops, Slices, Tiles
from autotile.compiler.lowering.tiles.rings import Channel
from autotile.compiler.lowering.tiles.schedule import Schedule
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa.program import GM, L0C, UB
from autotile.machine.targets import Target

FREE: tuple[Letter, Letter] = "m", "n"

OutletKind: TypeAlias = Callable[[Builder, CubeTiles, Int], Outlet]


class Chunking(NamedTuple):
    """A loop over L1 tiles whose products are summed."""

    loop: Callable[[Ops], Op]
    is_first: Int


def plan_cube(
    part: CubePart,
    tiled: Collection[Letter],
    resident: Collection[Letter],
    target: Target,
    outlet: OutletKind | None = None,
) -> Plan:
    """The operands that have a `resident` side are loaded once, whole."""
    plan, builder = empty_plan(part, tiled), Builder(target, FRACTAL)
    scheduler = ProductScheduler.of(builder, part.contraction, plan, outlet=outlet)
    scheduler.load_resident(resident)
    with builder.inside(dealing(part)):
        scheduler.one_tile()
    plan = replace(plan, slices=scheduler.cuts)
    schedule = Schedule(builder.scopes[0].ops, (), tuple(scheduler.regions))
    return plan.with_launch(Nest(part.stored), schedule, KNOBS.values())


def empty_plan(part: CubePart, tiled: Collection[Letter]) -> Plan:
    contraction = part.contraction
    loops = (*contraction.batch, *contraction.serial)
    cut = (*loops, *(contraction.axes[letter] for letter in tiled))
    plan = Plan.over((*loops, *contraction.axes.values()), cut, part.split)
    if not contraction.groups:
        return plan
    rows = variable_dim(contraction.axes["m"])
    rows = replace(rows, size=Count(f"{rows.name}.size", rows.tile))
    return replace(plan, dims={**plan.dims, contraction.axes["m"]: rows})


def dealing(part: CubePart) -> Callable[[Ops], Op]:
    contraction, parts = part.contraction, [part.split.part] if part.split else []
    groups, sides = contraction.groups, (contraction.axes[letter] for letter in FREE)
    dealt = (*([groups.axis] if groups else []), *parts, *contraction.stacked, *sides)
    return lambda body: Tiles(dealt, body, KNOBS["swizzle"], groups)


def unless_spare(builder: Builder, contraction: Contraction) -> AbstractContextManager[None]:
    return builder.when(equal(IS_SPARE, 0)) if contraction.groups else nullcontext()


def chunkings(contraction: Contraction, plan: Plan) -> Iterator[Chunking]:
    k, split = contraction.axes["k"], plan.split
    for axis in (*contraction.serial, *[k] * (plan.dims[k].origin != 0)):
        dim = plan.dims[axis]
        if split and axis is split.axis:
            is_first = less(dim.origin, dim.tile * split.part.extent)
            yield Chunking(partial(Chunks, axis, split.part), is_first)
        else:
            yield Chunking(partial(Chunks, axis, None), equal(dim.origin, 0))


class ProductScheduler:
    """`channels` bring those tensors that vector cores compute."""

    def __init__(
        self,
        builder: Builder,
        tiles: CubeTiles,
        chunked: Sequence[Chunking] = (),
        offset: Int = 0,
        channels: Sequence[Channel] = (),
        outlet: OutletKind | None = None,
    ) -> None:
        self.builder, self.contraction, self.tiles = builder, tiles.contraction, tiles
        self.chunked, self.channels = chunked, channels
        self.regions: list[Region] = []
        self.staged: dict[Letter, StagedMatrix | StagedImage] = {}
        usual = OutletThroughUB if UB in builder.target.route(L0C, GM) else Outlet
        self.outlet = (outlet or usual)(builder, tiles, offset)

    @staticmethod
    def of(
        builder: Builder,
        contraction: Contraction,
        plan: Plan,
        channels: Sequence[Channel] = (),
        outlet: OutletKind | None = None,
    ) -> ProductScheduler:
        offset: Int = 0
        if split := plan.split:
            size = contraction.result.tensor.size // split.part.extent
            offset = plan.dims[split.part].origin * size
        tiles, chunked = CubeTiles(contraction, plan.dims), [*chunkings(contraction, plan)]
        return ProductScheduler(builder, tiles, chunked, offset, channels, outlet)

    @property
    def cuts(self) -> tuple[Dim, ...]:
        """The dims that cut an L1 tile further."""
        return (*self.tiles.l0.values(), *self.outlet.slices)

    def load_resident(self, resident: Collection[Letter]) -> None:
        for letter in FREE:
            if letter in resident:
                self.stage(letter, whole=True)

    def one_tile(self) -> None:
        with unless_spare(self.builder, self.contraction):
            self.product()
        if self.contraction.groups:
            with self.builder.when(IS_SPARE):
                self.zeros()

    def zeros(self) -> None:
        """As a product of zeros, since the cube has no other way to store them."""
        builder, l0, lanes = self.builder, self.tiles.l0, self.contraction.dtype.lanes
        self.outlet.bias = None
        with builder.double_buffered(TILES):
            operands = [StagedZeros(builder, self.tiles, letter) for letter in FREE]
            with self.slices("m", "n"), builder.double_buffered(SUMS):
                sums = self.sums(self.l0c(l0["m"].tile * l0["n"].tile), 0)
                with builder.double_buffered(FRACTALS):
                    a, b = (operand.feed() for operand in operands)
                    sizes = l0["m"].size, lanes, l0["n"].size
                    builder.emit(Mad(sums, a, b, sizes, 1, None, False))
                self.outlet.drain(sums)

    def product(self) -> None:
        builder, bias = self.builder, self.contraction.bias
        with ExitStack() as stack:
            if bias:
                stack.enter_context(builder.double_buffered(BIASES))
                with self.receiving(bias.tensor):
                    self.outlet.load_bias(bias)
            table = self.outlet.bias_table()
            if table:
                with builder.when(self.has_one_slice("n")):
                    self.outlet.fill(table, 0, self.tiles.size("n"))
            (self.accumulate_whole_tile if self.chunked else self.finish_each_slice)(table)

    def receiving(self, tensor: Tensor) -> AbstractContextManager[None]:
        channel = next((one for one in self.channels if tensor in one.rings), None)
        return channel.consuming(self.builder) if channel else nullcontext()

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
                for chunking in self.chunked:
                    stack.enter_context(builder.inside(chunking.loop))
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
        tests = [equal(self.tiles.l0["k"].origin, 0), *(one.is_first for one in self.chunked)]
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
                    with self.receiving(self.contraction.operand(letter).tensor):
                        self.stage(letter, whole=False)
            yield

    @contextmanager
    def slices(self, *letters: Letter) -> Iterator[None]:
        with ExitStack() as stack:
            for letter in letters:
                loop = partial(Slices, self.tiles.l0[letter], self.tiles.size(letter))
                stack.enter_context(self.builder.inside(loop))
            yield
