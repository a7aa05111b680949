"""Instructions for reductions."""

from collections.abc import Iterator, Sequence

from autotile.base.aliases import Numeric
from autotile.base.dtypes import BLOCK, F32
from autotile.base.integers import Int, Var, ceil_div, less, maximum, round_up
from autotile.base.ranges import Bounded
from autotile.compiler.emission.elementwise import ALL_LANES, elementwise, set_leading
from autotile.compiler.emission.steps import (
    Block,
    Item,
    Span,
    Step,
    Tile,
    batches,
    call,
    longest,
    looped,
    spans_of,
    step,
)
from autotile.compiler.emission.tile_loops import only_if
from autotile.compiler.lowering.tiles.ops import ReduceLanes
from autotile.language.tensors.nodes import LOCATING
from autotile.machine.isa.folding import folded, least, most
from autotile.machine.isa.instructions import limit
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT
from autotile.machine.isa.program import Body, For, If, Let, Literal, Pipe, Statement
from autotile.machine.isa.reductions import ONLY_INDEX, ONLY_VALUE, VALUE_INDEX
from autotile.machine.targets import Target


class Folder:
    """Reduces direction `along` of `src` into the front of `dst`, until `width` is left of it."""

    def __init__(
        self, target: Target, op: str, dst: Tile, sizes: tuple[int, ...], along: int, width: int
    ) -> None:
        self.target, self.op, self.dst = target, op, dst
        self.sizes, self.along, self.width = sizes, along, width

    def bisect(self, src: Tile) -> Iterator[Item]:
        left = self.sizes[self.along]
        while left > self.width or src is not self.dst:
            half = min(round_up(ceil_div(left, 2), self.width), left)
            yield from self._first(src, half, left - half)
            src, left = self.dst, half

    def chain(self, src: Tile) -> Iterator[Item]:
        size, width = self.sizes[self.along], self.width
        yield from self._first(src, min(size, width), min(max(size - width, 0), width))
        full, rest = divmod(max(size - 2 * width, 0), width)
        if full > 1:
            link = Var("link")
            combined = self._combine(self.dst, src, (link + 2) * width, width)
            yield Block(For(link, 0, full, ()), [combined])
        elif full:
            yield self._combine(self.dst, src, 2 * width, width)
        if rest:
            yield self._combine(self.dst, src, size - rest, rest)

    def _first(self, src: Tile, front: int, pairs: int) -> Iterator[Step]:
        """Combine `pairs` from beyond `front` into it. In place, the rest of it stays as it is."""
        steps = [self._combine(src, src, front, pairs)] if pairs else []
        if src is not self.dst and pairs < front:
            dst, rest = (tile.moved(pairs * tile.strides[self.along]) for tile in (self.dst, src))
            sizes = self._sized(front - pairs)
            steps.append(elementwise(self.target, "copy", dst, [rest], sizes, exact=True))
        yield Step([statement for one in steps for statement in one.body], steps[0].uses)

    def _combine(self, front: Tile, src: Tile, start: Int, count: Int) -> Step:
        back = src.moved(start * src.strides[self.along])
        ragged = self.along == len(self.sizes) - 1 or not isinstance(count, int)
        return elementwise(
            self.target, self.op, self.dst, [front, back], self._sized(count), exact=ragged
        )

    def _sized(self, count: Numeric) -> tuple[int, ...]:
        return (*self.sizes[: self.along], count, *self.sizes[self.along + 1 :])


class DynamicFolder(Folder):
    """A folder for a dynamic length. It folds whole widths, so that every offset is on a block, and
    adds the ragged rest to the front."""

    def bisect(self, src: Tile) -> Iterator[Item]:
        left = self._widths
        if most(left) == 1:
            yield from self.chain(src)
            return
        while most(left) > 1:
            name = Bounded("left", least(left), most(left))
            half, pairs = (name + 1) // 2, name // 2 * self.width
            yield Step([Let(name, left)])
            combined = self._combine(src, src, half * self.width, pairs)
            if src is self.dst:
                yield from only_if(folded(less(1, name)), [combined])
            else:
                paired = If(less(1, name), tuple(combined.body))
                middle = If(name % 2, tuple(self._copy(src, pairs).body))
                yield Step([paired, middle], combined.uses)
                yield from self._rest(src)
            src, left = self.dst, folded(half)

    def chain(self, src: Tile) -> Iterator[Item]:
        yield self._copy(src, 0)
        if most(self._widths) > 1:
            link = Var("link")
            combined = self._combine(self.dst, src, link * self.width, self.width)
            yield Block(For(link, 1, self._widths, ()), [combined])
        yield from self._rest(src)

    @property
    def _widths(self) -> Numeric:
        """A length below one width counts as one: what lies beyond it is never used."""
        return folded(maximum(self.sizes[self.along] // self.width, 1))

    def _copy(self, src: Tile, start: Int) -> Step:
        dst, src = (tile.moved(start * tile.strides[self.along]) for tile in (self.dst, src))
        sizes = self._sized(min(self.width, most(self.sizes[self.along])))
        return elementwise(self.target, "copy", dst, [src], sizes)

    def _rest(self, src: Tile) -> Iterator[Item]:
        size, width = self.sizes[self.along], self.width
        rest = folded(size % width * less(width, size))
        if rest != 0:
            yield self._combine(self.dst, src, size // width * width, rest)


def reduce_lanes(
    target: Target, op: ReduceLanes, dst: Tile, src: Tile, sizes: tuple[int, ...]
) -> Step:
    name, lanes = f"vc{LOCATING.get(op.op, op.op)}", src.dtype.lanes
    order = VALUE_INDEX if op.with_value else ONLY_INDEX if op.op in LOCATING else ONLY_VALUE
    # What a repeat writes, counted through a pointer of the source's type.
    unit = dst.dtype.size // src.dtype.size * (1 + op.with_value)
    dst = dst.moved(0, (*dst.strides, 1)).as_type(src.dtype)
    spans = spans_of(sizes[:-1], [dst.strides[:-1], src.strides[:-1]])
    widest = limit(name, "src_repeat", target) * lanes
    usable = (span for span in spans if 0 <= span.strides[1] <= widest)
    rows = longest(usable, Span(1, (unit, 0)))
    body: list[Statement] = [*set_leading(sizes[-1])]
    for offsets, loop, repeat in batches(rows, limit(name, "repeat", target)):

        def make(at: Sequence[Int], repeat: int = repeat) -> Body:
            apart, pitch = rows.strides
            strides = {"dst_repeat": apart // unit, "src_block": 1, "src_repeat": pitch // lanes}
            pointers = {"dst": dst.at(at[0]), "src": src.at(at[1])}
            return (call(name, target, repeat=repeat, order=order, **pointers, **strides),)

        body += looped([loop, *(span for span in spans if span is not rows)], offsets, make)
    return step(Pipe.V, body, dst, src)


def ramp(target: Target, dst: Tile, size: int) -> Iterator[Step]:
    """Within the first repeat, each lane adds up the bits of its number. After it, doubling."""
    first = min(size, BLOCKS_PER_REPEAT * BLOCK // F32.size)
    yield elementwise(target, "fill", dst, [], (first,), Literal(0, F32))
    for weight in (1 << bit for bit in range((size - 1).bit_length())):
        lanes = sum(1 << lane for lane in range(first) if lane & weight)
        start, count = (0, first) if lanes else (weight, min(weight, size - weight))
        scalar, mask = Literal(weight, F32), lanes or ALL_LANES
        yield elementwise(target, "add", dst.moved(start), [dst], (count,), scalar, lanes=mask)
