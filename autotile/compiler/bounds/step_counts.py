"""The steps of a software pipeline, sorted into kinds that take equally long."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from autotile.base.integers import Var, ceil_div
from autotile.compiler.bounds.cases import Cases, Ints
from autotile.compiler.lowering.plan import Plan
from autotile.compiler.lowering.tiles.ops import IS_CUT, IS_FIRST, IS_LAST, SoftwarePipeline
from autotile.compiler.lowering.visibility import (
    LONGEST,
    clamped,
    is_cut,
    length_address,
    place_in_round,
    tile_numbers,
    visible_steps,
)
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Tensor

KINDS = 32
"""Of steps: whether their rows are a tail, their keys are, and they are cut, first, or last."""


class StepCounts:
    """How many steps of each kind the tilings of a batch have."""

    def __init__(
        self,
        op: SoftwarePipeline,
        plan: Plan,
        tiles: Mapping[Axis, Ints],
        size: int,
        contents: Mapping[Tensor, Ints],
    ) -> None:
        self._op, self._plan = op, plan
        self._contents = contents
        self._tiles = {axis: np.broadcast_to(tile, size) for axis, tile in tiles.items()}
        counts = [ceil_div(axis.extent, self._tiles[axis]) for axis in op.axes]
        self.tiles: Ints = np.prod(counts, axis=0)
        self.table = np.array([self._of_all(tiling) for tiling in range(size)])
        """By tiling and kind."""

    def cases(self, outer: Cases) -> tuple[Cases, Ints]:
        """One for each kind that a tiling has, and the number of its steps."""
        op, (tilings, kinds) = self._op, np.nonzero(self.table)
        bindings: dict[Var, Any] = {
            var: kinds >> bit & 1 for bit, var in enumerate((IS_CUT, IS_FIRST, IS_LAST), 2)
        }
        steps = []
        for axis in (*op.axes, op.axis):
            dim, tile = self._plan.dims[axis], self._tiles[axis][tilings]
            if isinstance(dim.size, Var):
                is_tail = kinds >> (axis is op.axis) & 1
                bindings[dim.size] = np.where(is_tail, axis.extent % tile, tile)
            if isinstance(dim.origin, Var):
                bindings[dim.origin] = 0 * tile
                steps.append((dim.origin, tile * (tile < axis.extent)))
        return outer.inside(tilings, bindings, steps), self.table[tilings, kinds]

    def of_first_block(self, tiling: int, blocks: int) -> Ints:
        rounds = np.arange(ceil_div(self.tiles[tiling], blocks))
        numbers = rounds * blocks + place_in_round(self._op, rounds, 0, blocks)
        return self._counted(tiling, numbers[numbers < self.tiles[tiling]])

    def _of_all(self, tiling: int) -> Ints:
        """Tiles differ only along the rows, the parts, and whatever a mask depends on."""
        op = self._op
        telling = {op.axes[-1], op.part, *(axis for band in op.conditions for axis in band.axes)}
        telling |= op.length.address.axes if op.length else set()
        outermost = min(n for n, axis in enumerate(op.axes) if axis in telling)
        counts = (ceil_div(axis.extent, self._tiles[axis][tiling]) for axis in op.axes[outermost:])
        period = math.prod(counts)
        return self._counted(tiling, np.arange(period)) * (self.tiles[tiling] // period)  # type: ignore[no-any-return]

    def _counted(self, tiling: int, numbered: Ints) -> Ints:
        """A step between a tile's first and its last counts as not cut, which takes no longer."""
        op, rows = self._op, self._op.axes[-1]
        tiles = {axis: int(tile[tiling]) for axis, tile in self._tiles.items()}
        numbers = tile_numbers(op, tiles, numbered)
        if length := op.length:
            held = self._contents.get(length.tensor)
            read = LONGEST if held is None else held[length_address(length, numbers)].astype(int)
            numbers[length.axis] = clamped(length, read)
        first, count = (
            np.broadcast_to(n, len(numbered)) for n in visible_steps(op, tiles, numbers)
        )

        def is_tail(axis: Axis, number: Any) -> Any:
            return (number + 1) * tiles[axis] > axis.extent

        def kind(step: Ints) -> Any:
            step = step * op.part.extent + numbers[op.part] if op.part else step
            cut = is_cut(op, tiles, {**numbers, op.axis: step})
            return 2 * is_tail(op.axis, step) + 4 * cut

        ends = (
            (kind(first) + 8 + 16 * (count == 1), np.ones_like(count)),
            (kind(first + count - 1) + 16, np.minimum(count - 1, 1)),
            (0 * count, np.maximum(count - 2, 0)),
        )
        tails = is_tail(rows, numbers[rows])
        total = sum(np.bincount(kinds + tails, steps, KINDS) for kinds, steps in ends)
        return np.asarray(total, np.int64)
