"""Instructions before they are ordered, grouped by what depends on what."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from autotile.base.aliases import Numeric
from autotile.base.dtypes import DType
from autotile.base.integers import Int, Var, ceil_div, less, minimum
from autotile.machine.isa.folding import folded, most, multiple_of
from autotile.machine.isa.instructions import signature
from autotile.machine.isa.program import Body, Call, For, If, Operand, Pipe, Pointer, Statement
from autotile.machine.targets import Target


class Use(NamedTuple):
    """The buffers that a pipe reads and writes. Each bit stands for one slot of the memory plan."""

    pipe: Pipe
    reads: int
    writes: int


class Step(NamedTuple):
    """Statements that need no ordering among themselves."""

    body: Sequence[Statement]
    uses: tuple[Use, ...] = ()


class Block(NamedTuple):
    """A loop or a branch around items; the body of `header` is still empty."""

    header: For | If
    items: Items


class Iteration(NamedTuple):
    """The work on one tile, in one `copy` of the double buffers at `level`."""

    level: int
    copies: int
    copy: Int
    items: Items


Item: TypeAlias = Step | Block | Iteration
Items: TypeAlias = Sequence[Item]


@dataclass(slots=True)
class Tile:
    """A view with its numbers. `pointer` is on a block; `offset` and `strides` count elements."""

    pointer: Pointer
    offset: Int
    strides: tuple[int, ...]
    slot: int

    @property
    def dtype(self) -> DType:
        return self.pointer.dtype

    def at(self, elements: Int) -> Pointer:
        return self.pointer + (self.offset + elements)

    def moved(self, elements: Int, strides: tuple[int, ...] | None = None) -> Tile:
        return Tile(self.pointer, self.offset + elements, strides or self.strides, self.slot)

    def as_type(self, dtype: DType) -> Tile:
        """The same bytes as elements that are as wide, or narrower."""
        scale = self.dtype.size // dtype.size
        pointer = Pointer(self.pointer.buffer, dtype, self.pointer.offset * scale)
        strides = (*(stride * scale for stride in self.strides[:-1]), self.strides[-1])
        return Tile(pointer, self.offset * scale, strides, self.slot)


class Span(NamedTuple):
    """One direction of a tile's work: `times` repetitions, each moving every operand by its
    stride."""

    times: Int
    strides: tuple[int, ...]

    def scaled(self, times: Int, factor: Numeric) -> Span:
        return Span(times, tuple([stride * factor for stride in self.strides]))


def step(pipe: Pipe, body: Sequence[Statement], dst: Tile, *sources: Tile) -> Step:
    reads = 0
    for source in sources:
        reads |= source.slot
    return Step(body, (Use(pipe, reads, dst.slot),))


def call(name: str, target: Target, **operands: Operand) -> Call:
    """Operands that this chip lacks are dropped, and those not given are 0."""
    return Call(name, tuple([operands.get(operand, 0) for operand in signature(name, target)]))


def barrier(pipe: Pipe) -> Call:
    return Call("pipe_barrier", (pipe,))


def spans_of(sizes: Sequence[Int], strides: Sequence[Sequence[int]]) -> list[Span]:
    """The directions in which there is anything to repeat, innermost first, and joined where every
    operand runs on without a break. `strides` has a row for each operand."""
    spans: list[Span] = []
    every = map(Span, sizes, zip(*strides, strict=True))
    repeated = (span for span in every if most(span.times) > 1)
    for span in sorted(repeated, key=lambda span: abs(most(span.strides[0]))):
        if spans and span.strides == spans[-1].scaled(1, spans[-1].times).strides:
            spans[-1] = Span(spans[-1].times * span.times, spans[-1].strides)
        else:
            spans.append(span)
    return spans


def longest(spans: Iterable[Span], default: Span) -> Span:
    return max(spans, key=lambda span: most(span.times), default=default)


def batches(
    span: Span, limit: int, *, padded: bool = False
) -> Iterator[tuple[tuple[int, ...], Span, Any]]:
    """Cover `span` with instructions that repeat at most `limit` times: where they start, the loop
    around them, and how often each repeats.

    If the span's length is known only at run time, so are the loops' trips, which may be none. If
    it is also `padded`, work may go on as far as its greatest length, and no repeat count varies.
    """
    times: Numeric = span.times
    if isinstance(times, int):
        whole, rest = divmod(times, limit)
        full, last = whole, int(rest > 0)
    elif padded:
        whole, rest = divmod(most(times), limit)
        full = folded(minimum(ceil_div(times, limit), whole))
        last = rest and folded(less(whole * limit, times))
    else:
        times = folded(times)
        fits = most(times) <= limit and multiple_of(times) % limit
        whole, rest = (0, times) if fits else map(folded, (times // limit, times % limit))
        full, last = whole, folded(less(0, rest))
    if full:
        yield span.scaled(1, 0).strides, span.scaled(full, limit), limit
    if last:
        yield span.scaled(1, whole * limit).strides, span.scaled(last, 0), rest


def looped(
    spans: Iterable[Span], offsets: Sequence[Int], make: Callable[[Sequence[Int]], Body]
) -> Body:
    """`make(offsets)` inside a loop for each span, innermost first. One trip needs no loop."""
    loops = [(Var("r"), span) for span in spans if span.times not in (0, 1)]
    for var, span in reversed(loops):
        if most(span.times) > 1:
            offsets = [at + var * step for at, step in zip(offsets, span.strides, strict=True)]
    body = make(offsets)
    for var, span in loops:
        body = (For(var, 0, span.times, body) if most(span.times) > 1 else If(span.times, body),)
    return body


def filled(header: For | If, body: Sequence[Statement]) -> For | If:
    if isinstance(header, For):
        return For(header.var, header.start, header.stop, tuple(body))
    return If(header.condition, tuple(body))


def unordered(items: Items) -> Body:
    """The statements of `items`, with no flag or barrier between them."""
    body: list[Statement] = []
    for item in items:
        if isinstance(item, Step):
            body += item.body
        elif isinstance(item, Block):
            body.append(filled(item.header, unordered(item.items)))
        else:
            body += unordered(item.items)
    return tuple(body)


def iterations_in(items: Items) -> Iterator[Iteration]:
    for item in items:
        if isinstance(item, Iteration):
            yield item
        if not isinstance(item, Step):
            yield from iterations_in(item.items)


def uses_of(items: Items) -> Iterator[Use]:
    for item in items:
        yield from item.uses if isinstance(item, Step) else uses_of(item.items)
