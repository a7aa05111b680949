"""Dynamic shapes: instructions for tiles whose number and size are known only at run time.

Buffers are laid out for a full tile whatever the size, so on chip only counts vary: repeats, masks,
bursts and trips. Full tiles get the same code as in a kernel of fixed size, and the tail gets one
body for all its sizes:

- Repeats are a loop of 255-repeat instructions, then one for the rest.
- A row's end is a whole repeat if the lanes beyond it hold nothing, else a mask made by shifts.
- Each level of a bisection is under a test of what is left.
- Rows at a varying pitch take byte-exact copies, or without those 1 to 32 interleaved ones.
- Without byte-exact copies, an unaligned store branches: whole blocks, an overlapping last block,
  or packing by the scalar unit. Only at sizes where none is safe does one block take all tiles.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from autotile.base.aliases import Numeric
from autotile.base.integers import Int, Op, Var, both, either, equal, evaluate, leaves, less
from autotile.base.ranges import Bounded, Varying
from autotile.compiler.emission.frames import Frame, Origins, Trip
from autotile.compiler.emission.selection import Selector
from autotile.compiler.emission.steps import Item, Items, Step
from autotile.compiler.emission.tile_loops import (
    ALL,
    Share,
    distribute_tiles,
    only_if,
    step_through_dynamic,
)
from autotile.compiler.lowering.dynamic_tails import DynamicPiece, cut, dynamic_pieces, limits
from autotile.compiler.lowering.tiles import ops
from autotile.compiler.lowering.tiling import Piece
from autotile.language.tensors.index import Axis
from autotile.machine.isa.folding import fold, folded, most
from autotile.machine.isa.program import Let


@dataclass(frozen=True)
class DynamicFrame(Frame):
    def at(self, origins: Origins, trip: Trip) -> Frame:
        lasts: dict[Var, Int] = {
            dim.size.is_last: int(isinstance(run, DynamicPiece) and run.is_last)
            for dim, (run, _) in origins.items()
            if isinstance(dim.size, ops.Count)
        }
        return super().at(origins, trip).binding(lasts)

    def value(self, expression: Int | float) -> Numeric:
        if isinstance(expression, Varying):
            return folded(expression.expression)
        if type(expression) is not Op:
            return super().value(expression)
        if id(expression) not in self._known:
            left, right = self.value(expression.left), self.value(expression.right)
            self._known[id(expression)] = fold(expression.op, left, right)
        return self._known[id(expression)]


@dataclass
class DynamicSelector(Selector):
    _names: dict[Var, Int] = field(default_factory=dict, init=False)
    """What each named size stands for, in the kernel's argument alone."""
    _path: list[Int] = field(default_factory=list, init=False)
    """The conditions under which the operation at hand runs."""

    def select(self, body: ops.Ops) -> Items:
        items = self.items(body, self._outermost())
        if self.alone == 0 or most(self.tiles) == 1:
            return items
        # Only those sizes that need it are left to one block.
        blocks = folded(1 + equal(self.alone, 0) * (self.blocks - 1))
        names, self.blocks = self._named("blocks", blocks, 1, self.blocks)
        return [names, *self.items(body, self._outermost())]

    @property
    def busy(self) -> Int:
        return fold("min", evaluate(self.blocks, self._names), self.tiles)  # type: ignore[no-any-return]

    def _outermost(self) -> Frame:
        frame = DynamicFrame({var: int(size) for var, size in self.tiling.sizes.items()})
        whole = {
            dim: (dynamic_pieces(self.tiling, axis)[0], 0)
            for axis, dim in self.tiling.plan.dims.items()
            if isinstance(axis.extent, Varying) and dim.origin == 0
        }
        return frame.at(whole, Trip())

    def _control(self, op: ops.Op, frame: Frame) -> Iterator[Item]:
        if isinstance(op, ops.SingleBlock):
            self.alone = folded(either(self.alone, evaluate(_all(self._path), self._names)))
            yield from self.items(op.body, frame)
        else:
            yield from super()._control(op, frame)

    def _operation(self, op: ops.Work, sizes: tuple[int, ...], frame: Frame) -> Items:
        has_work = _all([less(0, size) for size in sizes])
        return only_if(has_work, self._commented(op, sizes, frame)) if has_work != 0 else []

    def _when(self, condition: Int, body: ops.Ops, frame: Frame) -> Items:
        if isinstance(condition, int) or not all(isinstance(v, Bounded) for v in leaves(condition)):
            return super()._when(condition, body, frame)
        with self._under(condition):
            return only_if(condition, self.items(body, frame))

    def _loop(self, op: ops.Loop, frame: Frame) -> Iterator[Item]:
        dims, split, names = self.tiling.plan.dims, self.tiling.plan.split, list[Item]()

        def work(origins: Origins, trip: Trip) -> Items:
            with self._under(_all([less(0, run.count) for run, _ in origins.values()])):
                return self.items(op.body, frame.at(origins, trip))

        def runs(axis: Axis) -> Sequence[Piece | DynamicPiece]:
            if isinstance(axis.extent, Varying):
                tile = int(self.tiling.tiles[axis])
                return self._sized(dynamic_pieces(self.tiling, axis), axis.name, tile, names)
            if split and axis is split.part and isinstance(split.axis.extent, Varying):
                return [Piece(0, axis.extent, 1)]
            return self.tiling.pieces(axis)

        match op:
            case ops.Tiles(axes, _, band):
                cuts = {dims[axis]: runs(axis) for axis in axes}
                counts = (sum(run.count for run in along) for along in cuts.values())
                self.tiles = folded(math.prod(counts))
                items = distribute_tiles(cuts, self.blocks, frame.value(band), work)
            case ops.Chunks(axis, part) if isinstance(axis.extent, Varying):
                share = Share(part.extent, *frame.origins[dims[part]]) if part else ALL
                items = step_through_dynamic(dims[axis], runs(axis), share, frame.trip, work)
            case ops.Slices(dim, extent) if not isinstance(frame.value(extent), int):
                tile = frame.value(dim.tile)
                slices = self._sized(_slices(frame.value(extent), tile), dim.name, tile, names)
                items = step_through_dynamic(dim, slices, ALL, frame.trip, work)
            case _:
                items = super()._loop(op, frame)
        yield from names
        yield from items

    def _sized(
        self, runs: Sequence[DynamicPiece], name: str, tile: int, names: list[Item]
    ) -> list[DynamicPiece]:
        """The runs that can have tiles, with a variable for the size of a tail."""
        sized = []
        for run in (run for run in runs if run.count != 0):
            if run.count != 1 and not isinstance(run.size, int):
                step, largest = limits(run, tile)
                steps = folded(run.size // step)
                let, steps = self._named(f"{name}_tail", steps, 1, largest // step)
                names.append(let)
                run = run._replace(size=steps * step)
            sized.append(run)
        return sized

    def _named(self, name: str, value: Int, least: int, largest: int) -> tuple[Step, Any]:
        if isinstance(value, int) or least == largest:
            return Step([]), value if isinstance(value, int) else least
        var = Bounded(name, least, largest)
        self._names[var] = evaluate(value, self._names)
        return Step([Let(var, value)]), var

    @contextmanager
    def _under(self, condition: Int) -> Iterator[None]:
        self._path.append(condition)
        yield
        self._path.pop()


def _slices(extent: Int, tile: int) -> list[DynamicPiece]:
    return [DynamicPiece(0, 1, extent)] if most(extent) <= tile else cut(extent, tile)


def _all(tests: Sequence[Int]) -> Int:
    return folded(reduce(both, tests, 1))  # type: ignore[no-any-return]
