"""Events that hand a double buffer from its last user back to the pipe that refills it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from autotile.compiler.emission.steps import Item, Items, Step, Use, iterations_in, uses_of
from autotile.machine.isa.program import Pipe


@dataclass(frozen=True)
class BufferEvent:
    """An event that guards double buffers. Every iteration at `level` waits for it before `first`
    touches one of `slots`, and sets it again once `last` is done with them. The kernel's prologue
    sets it, and the epilogue waits for it."""

    level: int
    last: Pipe
    first: Pipe
    slots: int
    ids: range
    """One for each copy of the buffers if there are enough; copies that share an id wait for each
    other. Without any, it is a barrier."""


def assign_buffer_events(
    items: Items, streamed: Mapping[int, int], event_ids: int
) -> list[BufferEvent]:
    copies: dict[int, int] = {}
    firsts: dict[tuple[int, Pipe], int] = defaultdict(int)
    lasts: dict[tuple[int, Pipe], int] = defaultdict(int)
    for one in iterations_in(items):
        copies[one.level] = one.copies
        uses, slots = list(uses_of(one.items)), streamed.get(one.level, 0)
        untouched = slots
        for use in uses:
            firsts[one.level, use.pipe] |= (use.reads | use.writes) & untouched
            untouched &= ~(use.reads | use.writes)
        for pipe, bits in _last_uses(uses):
            lasts[one.level, pipe] |= bits & slots

    wanted: dict[tuple[Pipe, Pipe], list[tuple[int, int]]] = defaultdict(list)
    for (level, last), released in sorted(lasts.items(), reverse=True):
        for (other, first), taken in firsts.items():
            if other == level and released & taken:
                wanted[last, first].append((level, released & taken))

    events = []
    for (last, first), levels in wanted.items():
        free = event_ids if last is not first else 0
        for n, (level, slots) in enumerate(levels):  # innermost first: it gains most by overlap
            count = min(copies[level], max(free - (len(levels) - n - 1), 1), free)
            events.append(BufferEvent(level, last, first, slots, range(free - count, free)))
            free -= count
    return events


def _last_uses(uses: list[Use]) -> Iterator[tuple[Pipe, int]]:
    """The uses that no later one is ordered after: a slot's last reads, or else its last write."""
    read = written = 0
    for use in reversed(uses):
        yield use.pipe, use.writes & ~(read | written) | use.reads & ~written
        read, written = read | use.reads, written | use.writes


def touches(item: Item, pipe: Pipe, slots: int) -> bool:
    uses = item.uses if isinstance(item, Step) else uses_of(item.items)
    return any(use.pipe is pipe and (use.reads | use.writes) & slots for use in uses)
