"""Scan one tile in UB, on from the total of the tiles before it.

Only whole rows can be added to their neighbours, so a scan along lanes is transposed first. A long
row is cut into segments, which then lie side by side and are scanned together; a second, short scan
of their totals gives each its start.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from autotile.base.dtypes import BLOCK
from autotile.base.integers import Int, ceil_div, less, maximum
from autotile.compiler.lowering.graph.nodes import Scan
from autotile.compiler.lowering.tiles.builder import Builder, sizes
from autotile.compiler.lowering.tiles.layout import UNIT, TileValue
from autotile.compiler.lowering.tiles.operands import Dim, Scalar, View
from autotile.compiler.lowering.tiles.ops import Map
from autotile.compiler.lowering.tiles.relayout import along
from autotile.language.tensors.nodes import COMBINING, identity
from autotile.machine.isa.program import UB

SEGMENT = 32
LONGEST_UNSEGMENTED = 512
"""Up to this length, enough rows fit in a tile to fill the lanes themselves."""


@dataclass(frozen=True)
class Scanner:
    """Emits the prefix scan of `node`, a tile at a time."""

    builder: Builder
    node: Scan
    carry: TileValue | Scalar
    """The total so far, over every dim but the scanned one. A buffer is brought up to date."""

    def tile(self, value: TileValue, dims: Sequence[Dim], dim: Dim) -> TileValue:
        """`value` is a splat, or its lanes are the last of `dims`."""
        if not value.run:
            value = self.builder.map(
                "copy", self.builder.regular("terms", value.dtype, dims), [value], dims
            )
        kept = [other for other in dims if other is not dim]
        if dim is dims[-1] and dim.most > LONGEST_UNSEGMENTED:
            return self._in_segments(value, kept, dim)
        return self._across(value, kept, dim, is_exclusive=self.node.is_exclusive)

    def _across(
        self, value: TileValue, kept: Sequence[Dim], dim: Dim, *, is_exclusive: bool
    ) -> TileValue:
        """The scan along `dim`, with the lanes along another dim."""
        kept = kept or [UNIT]
        transposed = along(self.builder, value, [dim, *kept])
        running, total = self._rows(transposed, self.carry, kept, dim, is_exclusive=is_exclusive)
        if isinstance(self.carry, TileValue):
            self.builder.map("copy", self.carry, [total], kept)
        return running

    def _in_segments(self, value: TileValue, kept: Sequence[Dim], dim: Dim) -> TileValue:
        builder, node, neutral = self.builder, self.node, self._identity
        segments = Dim("segment", ceil_div(dim.size, SEGMENT), ceil_div(dim.most, SEGMENT))
        within = Dim("within", SEGMENT, SEGMENT)

        def as_rows(matrix: TileValue) -> TileValue:
            return replace(matrix, rows={d: matrix.rows[d] for d in kept}, run={dim: 1})

        padded = builder.regular("segments", value.dtype, [*kept, segments, within])
        last = padded.view([*kept, within], (segments.size - 1) * SEGMENT)
        builder.emit(Map("fill", last, (neutral,), sizes([*kept, within])))
        row = [*kept, dim]
        builder.emit(Map("copy", as_rows(padded).view(row), (value.view(row),), sizes(row), True))

        side_by_side = [within, *kept, segments]
        transposed = along(builder, padded, side_by_side)
        if node.is_exclusive:
            running, totals = self._rows(
                transposed, neutral, [*kept, segments], within, is_exclusive=True
            )
        else:
            running = transposed
            self._accumulate(running, within, kept)
            end = 0 if node.is_backward else (SEGMENT - 1) * transposed.rows[within]
            totals = replace(transposed, rows={d: transposed.rows[d] for d in kept}, offset=end)
        starts = along(builder, self._across(totals, kept, segments, is_exclusive=True), [segments])
        whole = builder.regular(node.op, value.dtype, [*kept, within, segments])
        builder.map(COMBINING[node.op], whole, [running, starts], side_by_side)
        return as_rows(along(builder, whole, [within]))

    def _rows(
        self,
        value: TileValue,
        first: TileValue | Scalar,
        kept: Sequence[Dim],
        dim: Dim,
        *,
        is_exclusive: bool,
    ) -> tuple[TileValue, TileValue]:
        """The scan of the rows along `dim`, with `first` as a row ahead of them, and its total."""
        builder, is_backward = self.builder, self.node.is_backward
        longer = Dim(dim.name, dim.size + 1, dim.most + 1)
        every = builder.regular(f"{self.node.op}_scan", value.dtype, [longer, *kept])
        pitch, inner = every.rows[longer], {d: every.rows[d] for d in kept[:-1]}

        def row(number: Int) -> TileValue:
            place = dim.size - number if is_backward else number
            return replace(every, rows=inner, offset=place * pitch)

        def rows_from(number: int) -> TileValue:
            place = 1 - number if is_backward else number
            return replace(every, rows={dim: pitch, **inner}, offset=place * pitch)

        # In this order, since a copy of a dynamic size may run on to its greatest.
        builder.map("copy", rows_from(1), [value], [dim, *kept])
        builder.map("fill" if isinstance(first, Scalar) else "copy", row(0), [first], kept)
        self._accumulate(every, longer)
        return rows_from(int(not is_exclusive)), row(dim.size)

    def _accumulate(self, value: TileValue, dim: Dim, outer: Sequence[Dim] = ()) -> None:
        """Brent and Kung's scan, in place: twice the work of a chain, in few steps."""
        most, pitch = min(dim.most, self.builder.target.memories[UB] // BLOCK), value.rows[dim]
        gaps = [1 << level for level in range(most.bit_length() - 1)]
        up = [(gap, 2 * gap - 1) for gap in gaps]
        down = [(gap, 3 * gap - 1) for gap in reversed(gaps) if 3 * gap <= most]
        for gap, first in up + down:
            pairs = maximum(dim.size - first + 2 * gap - 1, 0) // (2 * gap)
            place, back = first, -gap
            if self.node.is_backward:
                place, back = dim.size - 1 - first - (pairs - 1) * 2 * gap, gap
            strides = (*map(value.stride, outer), 2 * gap * pitch, 1)
            later, earlier = (
                View(value.buffer, value.dtype, row * pitch, strides)
                for row in (place, place + back)
            )
            op = COMBINING[self.node.op]
            with self.builder.when(less(0, pairs)):
                self.builder.emit(
                    Map(op, later, (later, earlier), (*sizes(outer), pairs, pitch), exact=True)
                )

    @property
    def _identity(self) -> Scalar:
        return Scalar(identity(self.node.op, self.node.dtype).value)
