"""Flags that the executor follows beside a core's events: cross-core flags and the unit flag."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from autotile.errors import ExecutionError
from autotile.machine.isa.cores import CoreId
from autotile.machine.isa.cross_core import MOST_SIGNALS, Mode
from autotile.machine.isa.program import Pipe
from autotile.machine.isa.unit_flag import UnitFlag
from autotile.machine.simulator.counters import Counters, crowded_barrier, overflow
from autotile.machine.simulator.leniency import Leniency, doubt
from autotile.machine.simulator.ordering import News, Ordering


class CrossCoreFlags:
    """Those of the cores that run together. `most_blocks` could, and `blocks` were launched."""

    def __init__(
        self, cores: Sequence[CoreId], blocks: int, most_blocks: int, leniency: Leniency | None
    ) -> None:
        self.counters, self._leniency = Counters[News](cores), leniency
        self._blocks, self._most_blocks = blocks, most_blocks
        self._taken = Counter[tuple[CoreId, int]]()
        self.signals = 0

    def signal(self, sender: Ordering, pipe: Pipe, mode: Mode, flag: int) -> None:
        """A counter is safe only if its senders know that enough has been taken from it."""
        if mode is Mode.CHIP and self._blocks > self._most_blocks:
            raise crowded_barrier(self._blocks, self._most_blocks)
        self.signals += 1
        for receiver in self.counters.signal(sender.core, mode, flag, sender.news(pipe)):
            name = receiver, flag
            counter = self.counters.raised[name]
            known = max(news.get(name, 0) for news in counter[-1])
            if self._taken[name] + len(counter) - known > MOST_SIGNALS:
                doubt(self._leniency, "a counter that may overflow", overflow(flag))

    def take(self, receiver: Ordering, flag: int) -> bool:
        """Whether the wait is over."""
        if signals := self.counters.take(receiver.core, flag):
            name = receiver.core, flag
            self._taken[name] += 1
            receiver.hear({name: self._taken[name]})
            for news in signals:
                receiver.hear(news)
        return bool(signals)


class UnitFlags:
    """The bits that say which pieces of L0C are full. They are followed for whole fractals."""

    def __init__(self, ordering: Ordering) -> None:
        self._ordering, self.full = ordering, 0

    def wait(self, pipe: Pipe, fractals: int) -> None:
        if pipe is Pipe.M and fractals & self.full:
            raise ExecutionError("its unit flag would hang: no store has emptied that part of L0C")
        if pipe is not Pipe.M and fractals & ~self.full:
            raise ExecutionError(
                f"its unit flag would hang: no mad with unit flag {UnitFlag.FLIP} has filled "
                "that part of L0C"
            )
        for flipped, clock in self._ordering.handovers.items():
            if flipped & fractals:
                self._ordering.learn(pipe, clock)

    def flip(self, pipe: Pipe, fractals: int) -> None:
        self.full ^= fractals
        earlier = self._ordering.handovers.items()
        rest = {flipped & ~fractals: clock for flipped, clock in earlier if flipped & ~fractals}
        self._ordering.handovers = {**rest, fractals: self._ordering.clock(pipe)}


@lru_cache(maxsize=256)
def fractals_of(blocks: int) -> int:
    """From a bit for each block of L0C to a bit for each fractal, which has 32 blocks."""
    words = np.frombuffer(blocks.to_bytes(4 * (blocks.bit_length() // 32 + 1), "little"), np.uint32)
    return int.from_bytes(np.packbits(words != 0, bitorder="little").tobytes(), "little")
