"""Which accesses of one core are ordered by its flags and barriers, and which race.

Each pipe's accesses are gathered in numbered epochs, which end wherever something may come to
depend on them. Each pipe also knows, for every pipe, the last epoch that is certainly complete
before its own next instruction starts: a vector clock, which flags carry from pipe to pipe. Sets
of bytes are big integers, laid out by `LocalMemory`. Cross-core flags carry the same clocks from
core to core.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from autotile.errors import ExecutionError
from autotile.machine.isa.cores import CoreId
from autotile.machine.isa.cross_core import MOST_SIGNALS
from autotile.machine.isa.program import Pipe

Clock: TypeAlias = dict[Pipe, int]
News: TypeAlias = dict[tuple[CoreId, Pipe | int], int]
"""The last complete epoch of some cores' pipes, and how often they have waited for each flag."""

_PIPES = tuple(pipe for pipe in Pipe if pipe is not Pipe.ALL)
_UNITS = tuple(pipe for pipe in _PIPES if pipe is not Pipe.S)
_EPOCHS_BEFORE_MERGING = 32


class Flag(NamedTuple):
    source: Pipe
    destination: Pipe
    event: int

    def __str__(self) -> str:
        return f"flag ({self.source}, {self.destination}, {self.event})"


class Hazard(NamedTuple):
    kind: str
    earlier_pipe: Pipe
    position: int


@dataclass(slots=True)
class _Epoch:
    number: int
    reads: int = 0
    writes: int = 0
    is_open: bool = True


class Ordering:
    def __init__(self, core: CoreId, numbers: Iterator[int]) -> None:
        """`numbers` are positive, and ascend through all the blocks of a program."""
        self.core, self._numbers = core, numbers
        self._epochs: dict[Pipe, list[_Epoch]] = {}
        self._complete: defaultdict[Pipe, Clock] = defaultdict(dict)
        self._marks: Clock = {}
        self.raised: dict[Flag, Clock] = {}
        self.handovers: dict[int, Clock] = {}
        """For sets of L0C's fractals, what was complete when their unit flag last flipped."""
        self._heard: News = {}
        self._told = deque[Clock](maxlen=MOST_SIGNALS + 1)

    def access(
        self, pipe: Pipe, reads: int, writes: int, reads_in_order: bool = False
    ) -> Hazard | None:
        """Record an instruction's bytes, unless it races with an earlier one. With
        `reads_in_order`, it may overwrite what its own pipe has read."""
        complete = self._complete[pipe]
        for other, epochs in self._epochs.items():
            if other is pipe is Pipe.S:
                continue
            last_complete = complete.get(other, 0)
            for epoch in reversed(epochs):
                if epoch.number <= last_complete:
                    break
                if shared := reads & epoch.writes:
                    return Hazard("RAW", other, _lowest_bit(shared))
                if shared := writes & epoch.writes:
                    return Hazard("WAW", other, _lowest_bit(shared))
                if not (reads_in_order and other is pipe) and (shared := writes & epoch.reads):
                    return Hazard("WAR", other, _lowest_bit(shared))
        epoch = self._open_epoch(pipe)
        epoch.reads = _union(epoch.reads, reads)
        epoch.writes = _union(epoch.writes, writes)
        return None

    def current(self, pipe: Pipe) -> int:
        """The epoch of the latest access on `pipe`."""
        return self._epochs[pipe][-1].number

    def last_complete(self, pipe: Pipe, before: Pipe) -> int:
        """The last epoch of `pipe` that is ordered before the next instruction on `before`."""
        return self._complete[before].get(pipe, 0)

    def follows(self, core: CoreId, pipe: Pipe, epoch: int, before: Pipe) -> bool:
        """Whether the next instruction on `before` is ordered after this epoch of any core."""
        if core == self.core:
            return epoch <= self.last_complete(pipe, before)
        return epoch <= self._heard.get((core, pipe), 0)

    def moment(self, pipe: Pipe) -> int:
        """As `current`, but also for the scalar unit's loads, which are complete at once."""
        return next(self._numbers) if pipe is Pipe.S else self.current(pipe)

    def clock(self, pipe: Pipe) -> Clock:
        """All that is complete once the work so far on `pipe` is."""
        return {**self._complete[pipe], pipe: self._close(pipe)}

    def learn(self, waiting: Pipe, clock: Clock) -> None:
        # While the scalar unit waits, nothing is issued to any pipe.
        for pipe in _PIPES if waiting is Pipe.S else (waiting,):
            complete = self._complete[pipe]
            for other, number in clock.items():
                if number > complete.get(other, 0):
                    complete[other] = number

    def news(self, pipe: Pipe) -> News:
        """What a signal on `pipe` tells other cores."""
        self._told.append(clock := self.clock(pipe))
        own: News = {(self.core, other): number for other, number in clock.items()}
        return self._heard | own | {(self.core, Pipe.S): self.moment(Pipe.S)}

    def hear(self, news: News) -> None:
        heard = self._heard
        heard.update({name: n for name, n in news.items() if n > heard.get(name, 0)})
        self.learn(Pipe.S, {pipe: heard.get((self.core, pipe), 0) for pipe in _UNITS})

    def set_flag(self, flag: Flag) -> None:
        if flag in self.raised:
            raise ExecutionError(f"{flag} is set twice, with no wait in between")
        self.raised[flag] = self.clock(flag.source)

    def wait_flag(self, flag: Flag) -> None:
        if flag not in self.raised:
            raise ExecutionError(f"{flag} is not set, so the wait would hang")
        self.learn(flag.destination, self.raised.pop(flag))

    def barrier(self, pipe: Pipe) -> None:
        if pipe is not Pipe.ALL:
            self._complete[pipe][pipe] = self._close(pipe)
        elif self._epochs:
            drained = {other: self._close(other) for other in self._epochs}
            self._complete.update((other, dict(drained)) for other in _PIPES)

    def drain(self, pipe: Pipe) -> None:
        """Everything that follows, on any pipe, is ordered after this one's accesses."""
        last = self._close(pipe)
        for other in _PIPES:
            self._complete[other][pipe] = last

    def mark(self, pipe: Pipe) -> None:
        """Note a point that `barrier_at_mark` can turn into a barrier afterwards."""
        self._marks[pipe] = self._close(pipe)

    def barrier_at_mark(self, pipe: Pipe) -> bool:
        """Whether that orders anything more."""
        marked, complete = self._marks.get(pipe, 0), self._complete[pipe].get(pipe, 0)
        self._complete[pipe][pipe] = max(marked, complete)
        return marked > complete

    def _close(self, pipe: Pipe) -> int:
        if pipe not in self._epochs:
            return 0
        latest = self._epochs[pipe][-1]
        latest.is_open = False
        return latest.number

    def _open_epoch(self, pipe: Pipe) -> _Epoch:
        epochs = self._epochs.setdefault(pipe, [])
        if not epochs or not epochs[-1].is_open:
            if len(epochs) >= _EPOCHS_BEFORE_MERGING:
                epochs[:] = self._merged(pipe)
            epochs.append(_Epoch(next(self._numbers)))
        return epochs[-1]

    def _merged(self, pipe: Pipe) -> Iterator[_Epoch]:
        """Join the epochs that no clock tells apart, so that a long block needs no more memory."""
        in_flight = (*self.raised.values(), *self.handovers.values(), *self._told)
        clocks = (*self._complete.values(), *in_flight, self._marks)
        ends = {self.current(pipe), *(clock.get(pipe) for clock in clocks)}
        reads = writes = 0
        for epoch in self._epochs[pipe]:
            reads, writes = _union(reads, epoch.reads), _union(writes, epoch.writes)
            if epoch.number in ends:
                yield _Epoch(epoch.number, reads, writes, is_open=False)
                reads = writes = 0


def _union(left: int, right: int) -> int:
    """As `|`, which copies 32 KiB even when one side is empty."""
    return left | right if left and right else left or right


def _lowest_bit(bits: int) -> int:
    return (bits & -bits).bit_length() - 1
