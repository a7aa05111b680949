"""Derive events (set_flag, wait_flag) and barriers from what each step reads and writes.

The hardware tracks no dependences. Within an iteration, a step that conflicts with unfinished work
gets a flag from that work's pipe, or a barrier if the pipe is its own. Between iterations, buffer
events do the same for double buffers, but let pipes run as many iterations apart as there are
copies.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

from autotile.base.integers import Int
from autotile.compiler.emission.double_buffering import BufferEvent, assign_buffer_events, touches
from autotile.compiler.emission.steps import (
    Block,
    Items,
    Iteration,
    Step,
    Use,
    barrier,
    filled,
    iterations_in,
    uses_of,
)
from autotile.machine.isa.program import Body, Call, For, Pipe, Statement
from autotile.machine.targets import Target

_NOTHING = (0, 0)
_FIRST_RESERVED_EVENT = 6
"""Ascend C keeps ids 6 and 7 for its library."""


def synchronise(items: Items, streamed: Mapping[int, int], target: Target) -> Body:
    event_ids = min(target.event_ids, _FIRST_RESERVED_EVENT)
    events = assign_buffer_events(items, streamed, event_ids)
    pipes = sorted({use.pipe for use in uses_of(items)})
    body: list[Statement] = []
    _Orderer(pipes, events, streamed, event_ids).order(items, body, Iteration(0, 1, 0, items))
    flags = [(event.last, event.first, event_id) for event in events for event_id in event.ids]
    return (
        *(Call("set_flag", flag) for flag in flags),
        *body,
        *(Call("wait_flag", flag) for flag in flags),
    )


class _Orderer:
    def __init__(
        self,
        pipes: list[Pipe],
        events: list[BufferEvent],
        streamed: Mapping[int, int],
        event_ids: int,
    ) -> None:
        self.events, self.streamed = events, streamed
        self.pending = {pipe: dict.fromkeys(pipes, _NOTHING) for pipe in pipes}
        """`pending[a][b]` is what `b` has read and written, as far as `a` has not waited for it."""
        self.free_ids: dict[tuple[Pipe, Pipe], int] = defaultdict(lambda: event_ids)
        for event in events:
            self.free_ids[event.last, event.first] -= len(event.ids)
        self.flags_used = Counter[tuple[Pipe, Pipe]]()

    def order(self, items: Items, out: list[Statement], within: Iteration) -> None:
        for item in items:
            if isinstance(item, Step):
                for use in item.uses:
                    self._await(use, out, within)
                for use in item.uses:
                    self._record(use)
                out += item.body
            elif isinstance(item, Block):
                self._block(item, out, within)
            else:
                self._iteration(item, out)

    def _block(self, block: Block, out: list[Statement], within: Iteration) -> None:
        if isinstance(block.header, For):  # a trip finds the last one's work unfinished
            levels = {one.level for one in iterations_in(block.items)}
            kept = ~sum(self.streamed.get(level, 0) for level in levels)
            for pipe, (reads, writes) in _by_pipe(block.items).items():
                self._record(Use(pipe, reads & kept, writes & kept))
        skipped = {pipe: dict(work) for pipe, work in self.pending.items()}
        body: list[Statement] = []
        self.order(block.items, body, within)
        out.append(filled(block.header, body))
        for pipe, work in skipped.items():
            for other, (reads, writes) in work.items():
                now = self.pending[pipe][other]
                self.pending[pipe][other] = now[0] | reads, now[1] | writes

    def _iteration(self, one: Iteration, out: list[Statement]) -> None:
        before: dict[int, list[Statement]] = defaultdict(list)
        after: dict[int, list[Statement]] = defaultdict(list)
        for event in (event for event in self.events if event.level == one.level):
            fills, drains = (
                [n for n, item in enumerate(one.items) if touches(item, pipe, event.slots)]
                for pipe in (event.first, event.last)
            )
            if fills and not event.ids:
                before[fills[0]].append(
                    barrier(event.first if event.last is event.first else Pipe.ALL)
                )
            elif event.ids and (fills or drains):
                start = min(fills[:1] + drains[-1:])
                flag = event.last, event.first, event.ids[0] + _share(one, len(event.ids))
                before[start].append(Call("wait_flag", flag))
                after[max([start, *drains])].append(Call("set_flag", flag))
        for n, item in enumerate(one.items):
            out += before.get(n, ())
            self.order([item], out, one)
            out += after.get(n, ())
        kept = ~self.streamed.get(one.level, 0)
        for work in self.pending.values():
            work.update(
                {pipe: (reads & kept, writes & kept) for pipe, (reads, writes) in work.items()}
            )

    def _record(self, use: Use) -> None:
        for work in self.pending.values():
            reads, writes = work[use.pipe]
            work[use.pipe] = reads | use.reads, writes | use.writes

    def _await(self, use: Use, out: list[Statement], within: Iteration) -> None:
        pipe, work = use.pipe, self.pending[use.pipe]
        touched = use.reads | use.writes
        for other, (reads, writes) in work.items():
            if other is not pipe and (writes & touched or reads & use.writes):
                out += self._flag(other, pipe, within)
                # What the other pipe had waited for is done too.
                for third, theirs in self.pending[other].items():
                    work[third] = work[third][0] & theirs[0], work[third][1] & theirs[1]
                work[other] = _NOTHING
        reads, writes = work[pipe]
        if pipe is not Pipe.S and (writes & touched or reads & use.writes):
            out.append(barrier(pipe))
            work[pipe] = _NOTHING

    def _flag(self, source: Pipe, waiting: Pipe, within: Iteration) -> Body:
        """Successive flags, and successive iterations, take different ids as far as there are any,
        so that a pipe that runs ahead does not set a flag that is still up."""
        free = self.free_ids[source, waiting]
        if not free:
            return (barrier(Pipe.ALL),)
        width = min(within.copies, free)
        first = self.flags_used[source, waiting] % (free // width) * width
        self.flags_used[source, waiting] += 1
        flag = source, waiting, first + _share(within, width)
        return Call("set_flag", flag), Call("wait_flag", flag)


def _share(one: Iteration, ids: int) -> Int:
    return one.copy if ids == one.copies else one.copy % ids


def _by_pipe(items: Items) -> dict[Pipe, tuple[int, int]]:
    total: dict[Pipe, tuple[int, int]] = defaultdict(lambda: _NOTHING)
    for pipe, reads, writes in uses_of(items):
        total[pipe] = total[pipe][0] | reads, total[pipe][1] | writes
    return total
