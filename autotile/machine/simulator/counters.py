"""The counters behind cross-core flags: which signals each wait takes.

That depends only on the order of each core's own instructions, so the executor and the timer may
run the cores in any order. Each signal carries whatever its user wants the waiting core to know.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from autotile.errors import ExecutionError
from autotile.machine.isa.cores import CoreId
from autotile.machine.isa.cross_core import MOST_SIGNALS, Mode

T = TypeVar("T")


class Parties(NamedTuple):
    senders: Sequence[CoreId]
    receivers: Sequence[CoreId]


class Counters(Generic[T]):
    def __init__(self, cores: Sequence[CoreId]) -> None:
        self._cores, self.parties = cores, cache(self._parties)
        self.sent = defaultdict[tuple[CoreId, Mode, int], deque[T]](deque)
        """Signals that raise nothing until other cores have sent theirs."""
        self.raised = defaultdict[tuple[CoreId, int], deque[tuple[T, ...]]](deque)
        """For each unit in a counter, the signals that put it there."""
        self._modes: dict[tuple[CoreId, int], Mode] = {}

    def signal(self, sender: CoreId, mode: Mode, flag: int, carried: T) -> Sequence[CoreId]:
        """Returns the cores whose counters rise."""
        senders, receivers = self.parties(sender, mode)
        self.sent[sender, mode, flag].append(carried)
        queues = [self.sent[one, mode, flag] for one in senders]
        if not all(queues):
            return ()
        signals = tuple([queue.popleft() for queue in queues])
        for receiver in receivers:
            counter = self.raised[receiver, flag]
            if counter and self._modes[receiver, flag] is not mode:
                raise ExecutionError(f"cross-core flag {flag} changes its mode while it is up")
            self._modes[receiver, flag] = mode
            counter.append(signals)
        return receivers

    def take(self, core: CoreId, flag: int) -> tuple[T, ...]:
        """Nothing, if the core has to wait."""
        counter = self.raised[core, flag]
        return counter.popleft() if counter else ()

    def check_drained(self) -> None:
        for (core, flag), counter in self.raised.items():
            if counter:
                left = f"cross-core flag {flag} is left up, at {len(counter)}"
                raise ExecutionError(f"block {core.block}, {core}, at its end: {left}")
        for (core, mode, flag), signals in self.sent.items():
            if signals:
                raise ExecutionError(
                    f"block {core.block}, {core}, at its end: it has signalled cross-core flag "
                    f"{flag} in mode {mode} more often than the cores that must join it"
                )

    def _parties(self, sender: CoreId, mode: Mode) -> Parties:
        near = [one for one in self._cores if mode is Mode.CHIP or one.block == sender.block]
        alike = [one for one in near if one.kind == sender.kind]
        others = [one for one in near if one.kind != sender.kind]
        if mode is Mode.VECTORS and len(alike) < 2:
            raise ExecutionError("mode 1 is for the two vector cores of a group")
        if mode is Mode.GROUP and not others:
            raise ExecutionError("mode 2 needs a group with both cube and vector cores")
        return Parties(alike, others if mode is Mode.GROUP else alike)


def hang(waits: Mapping[CoreId, int]) -> ExecutionError:
    """Of the cores that wait, with their flags, it names those of the first block."""
    block = min(core.block for core in waits)
    stuck = (f"{core} for cross-core flag {n}" for core, n in waits.items() if core.block == block)
    return ExecutionError(f"block {block} hangs, as nothing ends these waits: {', '.join(stuck)}")


def unmixed() -> ExecutionError:
    return ExecutionError("only a launch that is declared __mix__ has cross-core flags")


def overflow(flag: int) -> ExecutionError:
    return ExecutionError(
        f"cross-core flag {flag} may overflow: its counter holds {MOST_SIGNALS}, "
        "and no flag in return holds this signal back"
    )


def crowded_barrier(blocks: int, cores: int) -> ExecutionError:
    return ExecutionError(
        f"a signal in mode 0 hangs: it needs all {blocks:,} blocks at once, and {cores} can run"
    )
