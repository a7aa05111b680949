"""Turn a tile program's loops and branches into a launch's, with a body for each class of tile.

Where a size is known only at run time, buffers are still laid out for a full tile, so on chip only
counts vary: repeats, masks, bursts and trips. The tail gets one body for all its sizes.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

from autotile.base.aliases import Numeric
from autotile.base.integers import Int, Var, either, equal, evaluate, leaves, less
from autotile.base.ranges import Bounded
from autotile.compiler.emission.frames import Frame, Origins, Trip
from autotile.compiler.emission.groups import each_group, most_tiles
from autotile.compiler.emission.operations import OperationSelector
from autotile.compiler.emission.pipelines import PipelineLoops
from autotile.compiler.emission.steps import (
    Block,
    Item,
    Items,
    Iteration,
    Step,
    Use,
    barrier,
    unordered,
    uses_of,
)
from autotile.compiler.emission.tile_loops import (
    ALL,
    Order,
    Share,
    all_of,
    distribute_tiles,
    named,
    only_if,
    step_through,
)
from autotile.compiler.lowering.tiles import ops
from autotile.compiler.lowering.tiles.operands import Count, Dim
from autotile.compiler.lowering.tiling import Piece, Tiling, cut_evenly, tail_limits
from autotile.language.tensors.groups import RowGroups
from autotile.language.tensors.index import Axis
from autotile.machine.isa import cross_core
from autotile.machine.isa.folding import fold, folded, least, most
from autotile.machine.isa.program import (
    SUB_BLOCK_IDX,
    Assign,
    For,
    If,
    Let,
)


@dataclass
class Selector:
    operations: OperationSelector
    tiling: Tiling
    blocks: Numeric
    folds: bool = False
    """See `Frame`."""
    tiles: Int = 1
    """How many tiles were dealt."""
    alone: Int = 0
    """Whether one block must take them all."""
    _names: dict[Var, Int] = field(default_factory=dict, init=False)
    """What each named size stands for, in the kernel's arguments alone."""
    _path: list[Int] = field(default_factory=list, init=False)
    """The conditions under which the operation at hand runs."""

    def select(self, body: ops.Ops) -> Items:
        """The items of a whole launch."""
        items = self.items(body, self._outermost())
        if self.alone == 0 or self.busy == 1:
            return items
        # Only those sizes that need it are left to one block.
        blocks = folded(1 + equal(self.alone, 0) * (self.blocks - 1))
        names, self.blocks = self._named("blocks", blocks, 1, self.blocks)
        return [names, *self.items(body, self._outermost())]

    @property
    def busy(self) -> Numeric:
        """The blocks that have a tile."""
        return fold("min", evaluate(self.blocks, self._names), self.tiles)

    def _outermost(self) -> Frame:
        whole = {
            dim: (self.tiling.cuts[axis][0], 0)
            for axis, dim in self.tiling.plan.dims.items()
            if isinstance(dim.size, Count) and dim.origin == 0
        }
        return Frame(self.tiling.sizes, folds=self.folds).at(whole, Trip())

    def items(self, body: ops.Ops, frame: Frame) -> list[Item]:
        return [item for op in body for item in self._control(op, frame)]

    def _control(self, op: ops.Op, frame: Frame) -> Iterator[Item]:
        match op:
            case ops.Tiles(groups=RowGroups() as groups):
                yield from self._grouped(op, groups, replace(frame.binding({}), folds=True))
            case ops.Tiles() | ops.Chunks() | ops.Slices():
                yield from self._loop(op, frame)
            case ops.DoubleBuffered(stream, body):
                copies = frame.value(stream.copies)
                names, copy = named("turn", frame.trip.modulo(copies))
                inner = replace(frame, current_copies={**frame.current_copies, stream: copy})
                yield Step(names)
                yield Iteration(stream.level, copies, copy, self.items(body, inner))
            case ops.When(condition, body, on_indices=True):
                if (holds := folded(frame.value(condition))) != 0:
                    yield from only_if(holds, self.items(body, frame))
            case ops.When(condition, body):
                yield from self._when(frame.value(condition), body, frame)
            case ops.Each():
                yield from self._each(op, frame)
            case ops.SingleBlock(body):
                self.alone = folded(either(self.alone, evaluate(all_of(self._path), self._names)))
                yield from self.items(body, frame)
            case ops.Barrier(pipe):
                yield Step([barrier(pipe)])
            case ops.Halves():
                yield from self._halves(op, frame)
            case ops.SoftwarePipeline():
                tails, dims = list[Item](), self.tiling.plan.dims
                cuts = {
                    axis: tuple(self._sized(self.tiling.cuts[axis], dims[axis], frame, tails))
                    for axis in (*op.axes, op.axis)
                }
                tiling = replace(self.tiling, cuts=cuts)
                loops = PipelineLoops(
                    op, tiling, self.blocks, frame, self.items, self.operations.tensors
                )
                self.tiles = loops.tiles
                yield from tails
                yield from loops.items()
            case ops.SignalPeer(flag, pipe):
                yield Step([cross_core.signal(pipe, flag)])
            case ops.AwaitPeer(flag):
                yield Step([cross_core.wait(flag)])
            case ops.SetRegister(register, value):
                yield Step([Assign(register, frame.value(value))])
            case ops.OnUnit() | ops.Lagged():
                raise AssertionError("it is part of a launch, or of a pipeline")
            case _:
                yield from self.operations.items(op, frame)

    def _loop(self, op: ops.Loop, frame: Frame) -> Iterator[Item]:
        dims, names = self.tiling.plan.dims, list[Item]()

        def work(origins: Origins, trip: Trip) -> Items:
            with self._under(all_of([less(0, piece.count) for piece, _ in origins.values()])):
                return self.items(op.body, frame.at(origins, trip))

        def along(axis: Axis) -> list[Piece]:
            return self._sized(self.tiling.pieces(axis), dims[axis], frame, names)

        match op:
            case ops.Tiles(axes, _, band):
                cuts = {dims[axis]: along(axis) for axis in axes}
                counts = (sum(piece.count for piece in pieces) for pieces in cuts.values())
                self.tiles = folded(math.prod(counts))
                items = distribute_tiles(cuts, self.blocks, frame.value(band), work)
            case ops.Chunks(axis, part):
                share = Share(part.extent, *frame.origins[dims[part]]) if part else ALL
                order = Order(op.carries, op.is_backward)
                pieces = along(axis)
                items = step_through(dims[axis], pieces, share, frame.trip, work, order)
                if part and least(folded(sum(piece.count for piece in pieces))) < most(share.parts):
                    chunks = list(items)  # at the least sizes, some parts have none
                    items = iter([_awaiting_sources(chunks), *chunks])
            case ops.Slices(dim, extent):
                slices = cut_evenly(frame.value(extent), frame.value(dim.tile))
                pieces = self._sized(slices, dim, frame, names)
                items = step_through(dim, pieces, ALL, frame.trip, work)
        yield from names
        yield from items

    def _grouped(self, op: ops.Tiles, groups: RowGroups, frame: Frame) -> Iterator[Item]:
        group, *outer, rows, columns = (self.tiling.plan.dims[axis] for axis in op.axes)
        names, tile = list[Item](), frame.value(rows.tile)
        others = {
            dim: self._sized(self.tiling.pieces(axis), dim, frame, names)
            for dim, axis in zip((*outer, columns), (*op.axes[1:-2], op.axes[-1]), strict=True)
        }
        beside = folded(math.prod(sum(x.count for x in pieces) for pieces in others.values()))

        def deal(number: Int | None, pieces: Sequence[Piece], first: Int) -> Items:
            place = {group: (Piece(0, 1, 1), 0 if number is None else number)}
            inner = frame.at(place, frame.trip).binding({ops.IS_SPARE: int(number is None)})
            tails = list[Item]()
            cuts = {dim: others[dim] for dim in outer}
            cuts |= {rows: self._sized(pieces, rows, frame, tails), columns: others[columns]}

            def work(origins: Origins, trip: Trip) -> Items:
                return self.items(op.body, inner.at(origins, trip))

            band = frame.value(op.band)
            return [*tails, *distribute_tiles(cuts, self.blocks, band, work, first)]

        self.tiles = folded(most_tiles(groups, tile, beside))
        yield from names
        yield from each_group(groups, self.operations.tensors[groups.ends], tile, beside, deal)
        self.alone = int(self.alone != 0)  # which tiles there are is not known before they run

    def _sized(
        self, pieces: Sequence[Piece], dim: Dim, frame: Frame, names: list[Item]
    ) -> list[Piece]:
        """With a variable for the size of a tail, which is bounded where the tail exists."""
        sized = []
        for piece in pieces:
            if piece.count != 1 and not isinstance(piece.size, int):
                step, largest = tail_limits(piece.size, frame.value(dim.tile))
                steps = folded(piece.size // step)
                let, steps = self._named(f"{dim.name}_tail", steps, 1, largest // step)
                names.append(let)
                piece = replace(piece, size=steps * step)
            sized.append(piece)
        return sized

    def _named(self, name: str, value: Int, low: int, high: int) -> tuple[Step, Numeric]:
        if isinstance(value, int) or low == high:
            return Step([]), value if isinstance(value, int) else low
        var = Bounded(name, low, high)
        self._names[var] = evaluate(value, self._names)
        return Step([Let(var, value)]), var

    @contextmanager
    def _under(self, condition: Int) -> Iterator[None]:
        self._path.append(condition)
        yield
        self._path.pop()

    def _halves(self, op: ops.Halves, frame: Frame) -> Iterator[Item]:
        extent, half = frame.value(op.extent), frame.value(op.dim.tile)
        sizes = fold("min", extent, half), folded(extent - half)
        is_shared = sizes[0] == sizes[1]
        for core, size in enumerate(sizes[: 2 - is_shared]):
            if (exists := fold("<", 0, size)) != 0:
                names, size = self._named(op.dim.name, size, max(least(size), 1), most(size))
                origin = SUB_BLOCK_IDX * half if is_shared else core * half
                piece = Piece(core * half, 1 + is_shared, size)
                items = self.items(op.body, frame.at({op.dim: (piece, origin)}, frame.trip))
                if not core and least(sizes[1]) < 1:
                    yield _awaiting_sources(items)
                is_own = 1 if is_shared else equal(SUB_BLOCK_IDX, core)
                yield from only_if(is_own, only_if(exists, [names, *items]))

    def _when(self, condition: Int, body: ops.Ops, frame: Frame) -> Items:
        if isinstance(condition, int):
            return self.items(body, frame) if condition else []
        if all(isinstance(leaf, Bounded) for leaf in leaves(condition)):
            with self._under(condition):
                return only_if(condition, self.items(body, frame))
        # Through a register: the loads are then statements that flags can order, and the timer
        # charges the branch as taken, where it would otherwise have to follow every element.
        register = Var("reg")
        return [
            Step([Assign(register, condition)]),
            Block(If(register, ()), self.items(body, frame)),
        ]

    def _each(self, op: ops.Each, frame: Frame) -> Items:
        count = frame.value(op.count)
        var = Var(op.var.name) if most(count) > 1 or not isinstance(count, int) else 0
        inner = frame.binding({op.var: var})
        items = self.items(op.body, inner) if most(count) > 0 else []
        if isinstance(var, Var):
            items = [Block(For(var, 0, count, ()), items)]
        return [Step(unordered(items), tuple(uses_of(items)))] if op.independent else items


def _awaiting_sources(items: Items) -> Step:
    """For work that a core may skip. Its pipes still release the buffers that were loaded for it,
    so they must wait for those loads in any case."""
    uses = list(uses_of(items))
    written = reduce(or_, (use.writes for use in uses), 0)
    return Step([], tuple(Use(u.pipe, u.reads & ~written, 0) for u in uses if u.reads & ~written))
