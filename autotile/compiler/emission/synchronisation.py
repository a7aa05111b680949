"""Derive flags and barriers from what each step reads and writes.

The hardware tracks no dependences. Within a round, a step that conflicts with unfinished work gets
a flag from that work's pipe, or a barrier if the pipe is its own. Between rounds, rings do the same
for the streamed buffers, but let the pipes run as many rounds apart as there are copies.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

from autotile.base.integers import Int
from autotile.compiler.emission.rings import Ring, find_rings, touches
from autotile.compiler.emission.steps import (
    Block,
    Items,
    Round,
    Step,
    Use,
    barrier,
    filled,
    rounds_in,
    uses_of,
)
from autotile.machine.isa.program import Body, Call, For, Pipe, Statement
from autotile.machine.targets import Target

_NOTHING = (0, 0)
_FIRST_RESERVED_EVENT = 6
"""Ascend C keeps ids 6 and 7 for its library."""


def synchronise(items: Items, streamed: Mapping[int, int], target: Target) -> Body:
    event_ids = min(target.event_ids, _FIRST_RESERVED_EVENT)
    rings = find_rings(items, streamed, event_ids)
    pipes = sorted({use.pipe for use in uses_of(items)})
    body: list[Statement] = []
    _Orderer(pipes, rings, streamed, event_ids).order(items, body, Round(0, 1, 0, items))
    flags = [(ring.last, ring.first, event) for ring in rings for event in ring.ids]
    return (
        *(Call("set_flag", flag) for flag in flags),
        *body,
        *(Call("wait_flag", flag) for flag in flags),
    )


class _Orderer:
    def __init__(
        self,
        pipes: list[Pipe],
        rings: list[Ring],
        streamed: Mapping[int, int],
        event_ids: int,
    ) -> None:
        self.rings, self.streamed = rings, streamed
        self.pending = {pipe: dict.fromkeys(pipes, _NOTHING) for pipe in pipes}
        """`pending[a][b]` is what `b` has read and written, as far as `a` has not waited for it."""
        self.free_ids: dict[tuple[Pipe, Pipe], int] = defaultdict(lambda: event_ids)
        for ring in rings:
            self.free_ids[ring.last, ring.first] -= len(ring.ids)
        self.flags_used = Counter[tuple[Pipe, Pipe]]()

    def order(self, items: Items, out: list[Statement], within: Round) -> None:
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
                self._round(item, out)

    def _block(self, block: Block, out: list[Statement], within: Round) -> None:
        if isinstance(block.header, For):  # a trip finds the last one's work unfinished
            levels = {one.level for one in rounds_in(block.items)}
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

    def _round(self, one: Round, out: list[Statement]) -> None:
        before: dict[int, list[Statement]] = defaultdict(list)
        after: dict[int, list[Statement]] = defaultdict(list)
        for ring in (ring for ring in self.rings if ring.level == one.level):
            fills, drains = (
                [n for n, item in enumerate(one.items) if touches(item, pipe, ring.slots)]
                for pipe in (ring.first, ring.last)
            )
            if fills and not ring.ids:
                before[fills[0]].append(
                    barrier(ring.first if ring.last is ring.first else Pipe.ALL)
                )
            elif ring.ids and (fills or drains):
                start = min(fills[:1] + drains[-1:])
                flag = ring.last, ring.first, ring.ids[0] + _share(one, len(ring.ids))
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

    def _await(self, use: Use, out: list[Statement], within: Round) -> None:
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

    def _flag(self, source: Pipe, waiting: Pipe, within: Round) -> Body:
        """Successive flags, and successive rounds, take different ids as far as there are any, so
        that a pipe that runs ahead does not set a flag that is still up."""
        free = self.free_ids[source, waiting]
        if not free:
            return (barrier(Pipe.ALL),)
        width = min(within.copies, free)
        first = self.flags_used[source, waiting] % (free // width) * width
        self.flags_used[source, waiting] += 1
        flag = source, waiting, first + _share(within, width)
        return Call("set_flag", flag), Call("wait_flag", flag)


def _share(one: Round, ids: int) -> Int:
    return one.turn if ids == one.copies else one.turn % ids


def _by_pipe(items: Items) -> dict[Pipe, tuple[int, int]]:
    total: dict[Pipe, tuple[int, int]] = defaultdict(lambda: _NOTHING)
    for pipe, reads, writes in uses_of(items):
        total[pipe] = total[pipe][0] | reads, total[pipe][1] | writes
    return total
