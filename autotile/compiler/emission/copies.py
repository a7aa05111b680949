"""Instructions that move a box between global memory and the chip."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from autotile.base.aliases import Numeric
from autotile.base.dtypes import BLOCK, DType
from autotile.base.integers import Int, ceil_div, minimum, round_up, unequal
from autotile.base.ranges import Bounded
from autotile.compiler.emission.steps import Span, Step, Tile, batches, call, looped, spans_of, step
from autotile.machine.isa.folding import folded, least, most
from autotile.machine.isa.instructions import limit
from autotile.machine.isa.program import GM, L1, UB, Body, For, Pipe, Statement
from autotile.machine.targets import Target

ALONE = Span(1, (0, 0))

_NAMES = {GM: "gm", UB: "ubuf", L1: "cbuf"}


def copy(target: Target, dst: Tile, src: Tile, sizes: tuple[int, ...]) -> Step:
    route = src.pointer.buffer.memory, dst.pointer.buffer.memory
    is_fixed = all(type(number) is int for number in (*sizes, *dst.strides, *src.strides))
    choose = _choose_once if is_fixed else _choose
    body: list[Statement] = []
    for way, start, along, loops in choose(
        target, route, dst.dtype, (dst.strides, src.strides), sizes
    ):
        body += way.statements(dst, src, start, along, loops)
    return step(Pipe.MTE2 if route[0] == GM else Pipe.MTE3, body, dst, src)


def copy_instruction(source: str, destination: str) -> str:
    return f"copy_{_NAMES[source]}_to_{_NAMES[destination]}"


def _choose(
    target: Target,
    route: tuple[str, str],
    dtype: DType,
    strides: tuple[tuple[int, ...], tuple[int, ...]],
    sizes: tuple[int, ...],
) -> list[tuple["_Bursts", int, Span, list[Span]]]:
    """For each stretch of the rows: the way, its start, the span of its bursts, and its loops."""
    is_load = route[0] == GM
    *rows, length = sizes
    spans = spans_of(rows, [side[:-1] for side in strides])
    if spans and spans[0].strides == (length, length):
        length = folded(length * spans.pop(0).times)
    name = copy_instruction(*route)
    lanes = dtype.lanes
    exact_name = f"{name}_align_b{8 * dtype.size}"
    numbers = (*sizes, *strides[0], *strides[1])
    kind = _Bursts if all(isinstance(number, int) for number in numbers) else _DynamicBursts
    bursts, chosen = partial(kind, target, dtype, is_load), []
    for start, parts, count in batches(Span(length, (1, 1)), limit(name, "length", target) * lanes):
        ways = [bursts(name, round_up(count, lanes), (lanes, lanes))]
        if target.has(exact_name):
            exact = bursts(exact_name, count, (lanes, 0) if is_load else (0, lanes))
            ways = [exact] if folded(count % lanes) else [*ways, exact]
        way, along = min(
            ((way, span) for way in ways for span in (*spans, ALONE) if way.can_step(span)),
            key=lambda choice: choice[0].calls(choice[1]) / most(choice[1].times),
        )
        chosen.append((way, start[0], along, [parts, *(s for s in spans if s is not along)]))
    return chosen


_choose_once = lru_cache(maxsize=4096)(_choose)


@dataclass
class _Bursts:
    """One instruction's way to move rows of `length` elements."""

    target: Target
    dtype: DType
    is_load: bool
    name: str
    length: int
    units: tuple[int, int]
    """Elements in one unit of each gap; 0 where it counts bytes."""

    @property
    def most_bursts(self) -> int:
        return limit(self.name, "bursts", self.target)

    def phases(self, span: Span) -> int:
        """Rows at a ragged pitch are this many interleaved sets, at a pitch of whole units."""
        pairs = zip(span.strides, self.units, strict=True)
        phases = math.lcm(*(unit // math.gcd(unit, stride) for stride, unit in pairs if unit))
        return min(
            round_up(ceil_div(self.length, max(min(span.strides), 1)), phases), most(span.times)
        )

    def gaps(self, span: Span) -> tuple[int, ...]:
        size, phases = self.dtype.size, self.phases(span)
        return tuple(
            stride * phases // unit - ceil_div(self.length, unit)
            if unit
            else (stride * phases - self.length) * size
            for stride, unit in zip(span.strides, self.units, strict=True)
        )

    def can_step(self, span: Span) -> bool:
        widest = limit(self.name, "src_gap", self.target)
        return self.phases(span) == span.times or all(0 <= gap <= widest for gap in self.gaps(span))

    def calls(self, span: Span) -> int:
        phases, times = most(self.phases(span)), most(span.times)
        return int(min(phases * ceil_div(ceil_div(times, phases), self.most_bursts), times))

    def statements(
        self, dst: Tile, src: Tile, start: int, along: Span, loops: Sequence[Span]
    ) -> Iterator[Statement]:
        phases, gaps = self.phases(along), self.gaps(along)
        rows, longer = divmod(most(along.times), phases)
        for first, count, bursts in (0, longer, rows + 1), (longer, phases - longer, rows):
            every = along.scaled(bursts if count else 0, phases)
            for offsets, loop, now in batches(every, self.most_bursts):
                make = partial(self.move, dst, src, now, gaps if now > 1 else (0, 0))
                pairs = zip(offsets, along.strides, strict=True)
                at = [start + offset + first * stride for offset, stride in pairs]
                yield from looped([loop, along.scaled(count, 1), *loops], at, make)

    def move(
        self, dst: Tile, src: Tile, bursts: Int, gaps: Sequence[Int], at: Sequence[Int]
    ) -> Body:
        length = self.length * self.dtype.size // (BLOCK if all(self.units) else 1)
        fields = {"bursts": bursts, "length": length, "dst_gap": gaps[0], "src_gap": gaps[1]}
        return (call(self.name, self.target, dst=dst.at(at[0]), src=src.at(at[1]), **fields),)


class _DynamicBursts(_Bursts):
    """Rows whose number, length or pitch in global memory is known only at run time.

    Which phases have a row more than the others is not known, so one loop takes them all, and works
    out the bursts of each. Fixed rows spare the scalar unit that, with a loop for either kind.
    """

    def phases(self, span: Span) -> Numeric:
        side = int(self.is_load)
        pitch, unit = span.strides[side], self.units[side] or 1
        if isinstance(pitch, int):
            shortest = max(min(span.strides), 1)
            return round_up(ceil_div(most(self.length), shortest), unit // math.gcd(unit, pitch))
        # The least power of two that makes the pitch whole units.
        powers = (1 << n for n in range(unit.bit_length() - 1))
        return folded(1 + sum(unequal(pitch * power % unit, 0) * power for power in powers))

    def can_step(self, span: Span) -> bool:
        """A pitch that varies holds a whole row, but beside it the rows in UB may overlap."""
        widest = limit(self.name, "src_gap", self.target)
        fits = all(most(folded(gap)) <= widest for gap in self.gaps(span))
        pitch, local = span.strides[::-1] if self.is_load else span.strides
        overlaps = not isinstance(pitch, int) and most(local) < most(self.length)
        return span is ALONE or (fits and not overlaps and min(map(least, span.strides)) > 0)

    def statements(
        self, dst: Tile, src: Tile, start: int, along: Span, loops: Sequence[Span]
    ) -> Iterator[Statement]:
        phases, gaps = (1, (0, 0)) if along is ALONE else (self.phases(along), self.gaps(along))
        phase = Bounded("phase", 0, most(phases) - 1) if phases != 1 else 0
        every = along.scaled(folded((along.times - 1 - phase) // phases + 1), phases)
        body: list[Statement] = []
        for offsets, loop, now in batches(every, self.most_bursts):
            make = partial(self.move, dst, src, now, gaps)
            pairs = zip(offsets, along.strides, strict=True)
            at = [start + offset + phase * stride for offset, stride in pairs]
            body += looped([loop, *loops], at, make)
        if isinstance(phase, Bounded):
            body = [For(phase, 0, minimum(phases, along.times), tuple(body))]
        yield from body
