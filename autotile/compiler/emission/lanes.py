"""Fit a box of elements to the vector unit: a mask over eight blocks, repeats, and loops."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from autotile.base.dtypes import BLOCK
from autotile.base.integers import Int, round_up
from autotile.compiler.emission.steps import Span, batches, longest, spans_of
from autotile.machine.isa.folding import folded, most
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT

REPEATS_PER_ISSUE = 4
"""What one more instruction costs, when two ways to cover a box are compared."""


class Leading(NamedTuple):
    """A mask that is made at run time, of the first `lanes` lanes. There may be none."""

    lanes: Int


Mask = int | Leading


class Limits(NamedTuple):
    repeat: int
    block_stride: int
    repeat_stride: int


@dataclass(frozen=True)
class Issue:
    """One instruction inside `loops`. Offsets count elements, and its own strides count blocks."""

    offsets: tuple[int, ...]
    loops: tuple[Span, ...]
    mask: Mask
    repeat: Int
    block_strides: tuple[int, ...]
    repeat_strides: tuple[int, ...]

    @property
    def calls(self) -> int:
        return math.prod(most(loop.times) for loop in self.loops)

    @property
    def cost(self) -> int:
        bank_conflicts = max(math.gcd(stride or 1, 16) // 2 for stride in self.block_strides)
        return self.calls * (REPEATS_PER_ISSUE + most(self.repeat) * max(bank_conflicts, 1))


@lru_cache(maxsize=4096)
def cover(
    sizes: tuple[int, ...],
    strides: tuple[tuple[int, ...], ...],
    widths: tuple[int, ...],
    skip: int,
    exact: bool,
    limits: Limits,
) -> tuple[Issue, ...]:
    """The cheapest instructions for operands with these `strides` and element `widths`, the first
    of which is written. Each row starts `skip` lanes into a block."""
    *rows, count = sizes
    spans = spans_of(rows, [operand[:-1] for operand in strides])
    lane = Span(1, tuple(operand[-1] for operand in strides))
    few = 0 if exact else BLOCKS_PER_REPEAT * BLOCK // max(widths)
    if most(count) <= few:  # one repeat takes as long for fewer lanes
        count = most(count)
    while spans and not skip and spans[0].strides == lane.scaled(1, spans[0].strides[0]).strides:
        times, (pitch, *_) = spans[0]
        if not isinstance(count, int) or not 0 <= pitch - count < (1 if exact else BLOCK):
            break
        count = folded(times * pitch - (pitch - count))  # one long row, the padding included
        del spans[0]
    box = _Box(lane, skip, count, widths, limits, exact)
    ways = [tuple(box.along_rows(spans))]
    if (
        len(set(widths)) == 1
        and isinstance(count, int)
        and (skip + count) * widths[0] < BLOCKS_PER_REPEAT * BLOCK
    ):
        usable = (span for span in spans if box.fits(span, limits.block_stride))
        usable = (span for span in usable if isinstance(span.times, int) or not exact)
        ways += [tuple(box.across_rows(span, spans)) for span in usable]
    return min(ways, key=lambda issues: sum(issue.cost for issue in issues))


@dataclass
class _Box:
    lane: Span
    skip: int
    count: int
    widths: tuple[int, ...]
    limits: Limits
    exact: bool

    def along_rows(self, spans: list[Span]) -> Iterator[Issue]:
        """The eight blocks of a repeat follow one another in a row."""
        cut = self._cut if isinstance(self.count, int) else self._cut_at_run_time
        for offsets, span, mask in cut(BLOCKS_PER_REPEAT * BLOCK // max(self.widths), self.count):
            yield from self._repeated(offsets, [span, *spans], mask, self.lane.strides)

    def across_rows(self, across: Span, spans: list[Span]) -> Iterator[Issue]:
        """The eight blocks come from eight short rows."""
        lanes = BLOCK // self.widths[0]
        others = [span for span in spans if span is not across]
        count = self.count if self.exact else round_up(self.count, lanes)
        for offsets, span, bits in self._cut(lanes, count):
            for more, groups, rows in batches(across, BLOCKS_PER_REPEAT, padded=True):
                mask = sum(bits << row * lanes for row in range(rows))
                moved = _added(offsets, more)
                yield from self._repeated(
                    moved, [span, groups, *others], mask, self._blocks(across)
                )

    def _cut(self, unit: int, count: int) -> Iterator[tuple[tuple[int, ...], Span, int]]:
        """A row as a ragged head, whole units and a ragged tail: offsets, repetition and mask."""
        start, stop = self.skip, self.skip + count
        while start < stop:
            first = start % unit
            times = 1 if first else max((stop - start) // unit, 1)
            lanes = min(unit - first, stop - start)
            offsets = self.lane.scaled(1, start - first).strides
            yield offsets, self.lane.scaled(times, unit), (1 << lanes) - 1 << first
            start += times * lanes

    def _cut_at_run_time(self, unit: int, count: Int) -> Iterator[tuple[Any, Span, Mask]]:
        row = self.lane.scaled(count, 1)
        for offsets, span, lanes in batches(row, unit, padded=not self.exact):
            if isinstance(lanes, int):
                yield offsets, span, (1 << lanes) - 1
            else:
                yield offsets, span.scaled(1, 0), Leading(lanes)

    def _repeated(
        self,
        offsets: tuple[int, ...],
        spans: list[Span],
        mask: Mask,
        block_strides: tuple[int, ...],
    ) -> Iterator[Issue]:
        usable = (span for span in spans if self.fits(span, self.limits.repeat_stride))
        along = longest(usable, self.lane.scaled(1, 0))
        loops = [span for span in spans if span is not along]
        for more, loop, repeat in batches(along, self.limits.repeat):
            strides = self._blocks(along)
            yield Issue(_added(offsets, more), (loop, *loops), mask, repeat, block_strides, strides)

    def fits(self, span: Span, limit: int) -> bool:
        return all(0 <= stride <= limit for stride in self._blocks(span))

    def _blocks(self, span: Span) -> tuple[int, ...]:
        pairs = zip(span.strides, self.widths, strict=True)
        return tuple(stride * width // BLOCK for stride, width in pairs)


def _added(left: tuple[int, ...], right: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(a + b for a, b in zip(left, right, strict=True))
