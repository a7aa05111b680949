"""The pipes of one core, or of a group's cores, as a max-plus recurrence.

The state is a set of clocks: when the scalar unit issues next, when each pipe is free for more
work, when its work so far is done, and when each flag goes up. A node moves them by maxima and
sums alone, so it is a matrix in the max-plus algebra, and a loop is a power of that matrix.
Times are whole ticks, held in floats for the sake of minus infinity, so that the powers equal
stepping exactly.
"""

import math
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import takewhile
from typing import NamedTuple, TypeAlias

import numpy as np

from autotile.base.aliases import Array
from autotile.errors import ExecutionError
from autotile.machine.isa.description import Cost
from autotile.machine.isa.program import Pipe
from autotile.machine.simulator.timer.tree import (
    BarrierNode,
    Chain,
    Either,
    Meeting,
    Node,
    Receive,
    Repeat,
    ScalarWork,
    SetFlag,
    Signal,
    Stream,
    Subtree,
    Turn,
    UnitFlagWork,
    Wait,
    WaitFlag,
    Work,
)
from autotile.machine.targets import Target

TICKS_PER_CYCLE = 64

ISSUE = "issue"
FREE_CLOCK = {pipe: f"{pipe} free" for pipe in Pipe} | {Pipe.S: ISSUE, Pipe.ALL: ISSUE}
_DONE = {pipe: f"{pipe} done" for pipe in Pipe} | {Pipe.S: ISSUE, Pipe.ALL: ISSUE}
_PIPE_CLOCKS = tuple({*FREE_CLOCK.values(), *_DONE.values()})

Rows: TypeAlias = dict[str, Array]
"""Each clock as a function of the clocks at the start: its delay after each one of them."""


class ClockUpdate(NamedTuple):
    """What a subtree does to the clocks that it touches."""

    clocks: tuple[str, ...]
    matrix: Array


def ticks(cycles: float) -> float:
    return float(math.ceil(cycles * TICKS_PER_CYCLE))


class Pipeline:
    def __init__(
        self, target: Target, cycles_per_byte: Mapping[Stream, float], blocks: Iterable[Chain]
    ) -> None:
        """`blocks` has each kind of block in the launch, since those may wait for each other."""
        self._target, self._cycles_per_byte = target, cycles_per_byte
        self._issue, self._flag = ticks(target["issue_cycles"]), ticks(target["flag_cycles"])
        self.cost, self._touched = cache(self._cost), cache(self._find_touched)
        self._transfers: dict[Node, ClockUpdate] = {}
        self._powers: dict[tuple[Chain, int], Array] = {}
        self._meetings: dict[Meeting, float] = {}
        self._hold_meetings(list(blocks))

    def cycles(self, block: Chain) -> float:
        """From an idle core until every pipe is done."""
        rows = self.idle(block)
        self.advance(block.parts, rows)
        return float(np.max(list(rows.values()))) / TICKS_PER_CYCLE

    def idle(self, block: Chain) -> Rows:
        return dict.fromkeys(self._clocks(block), np.zeros(1))

    def _hold_meetings(self, blocks: list[Chain]) -> None:
        """Finds the time of each: all groups start together, and go from one to the next."""
        stops = [[one for one in block.parts if isinstance(one, Meeting)] for block in blocks]
        if len({tuple(one.flag for one in meetings) for meetings in stops}) > 1:
            raise ExecutionError("it hangs: its blocks do not all come to the same barriers")
        groups = [(iter(block.parts), self.idle(block)) for block in blocks if any(stops)]
        for meetings in zip(*stops, strict=True):
            time = 0.0
            for meeting, (parts, rows) in zip(meetings, groups, strict=True):
                self.advance(takewhile(lambda part: not isinstance(part, Meeting), parts), rows)
                time = max(time, *(float(rows[signal][0]) for signal in meeting.signals))
            for meeting, (_, rows) in zip(meetings, groups, strict=True):
                self._meetings[meeting] = time
                self.advance([meeting], rows)

    def _cost(self, work: Work) -> Cost:
        """In ticks."""
        busy, latency = work.operation.cost(work.arguments, self._target)
        for stream, flow in work.traffic.items():
            busy = max(busy, flow.room * self._cycles_per_byte[stream])
        return Cost(ticks(busy), ticks(latency))

    def advance(self, nodes: Iterable[Node], rows: Rows) -> None:
        for node in nodes:
            if isinstance(node, Subtree):
                is_moment = len(rows[ISSUE]) == 1
                for clocks, matrix in self._factors(node) if is_moment else [self._transfer(node)]:
                    moved = _product(matrix, np.array([rows[clock] for clock in clocks]))
                    rows.update(zip(clocks, moved, strict=True))
            elif isinstance(node, ScalarWork):
                rows[ISSUE] = rows[ISSUE] + ticks(self._target[node.constant])
            elif isinstance(node, Meeting):  # a group's own ISSUE stays at its start
                rows.update(dict.fromkeys(node.signals, rows[ISSUE] + self._meetings[node]))
            elif isinstance(node, Receive):
                sent = np.max([rows[signal] for signal in node.signals], axis=0)
                arrived = sent + ticks(self._target["cross_core_flag_cycles"])
                rows[ISSUE] = np.maximum(rows[ISSUE] + self._issue, arrived)
            else:
                assert not isinstance(node, Signal | Wait), "a group's trees are woven first"
                rows[ISSUE] = rows[ISSUE] + self._issue
                self._issued(node, rows)

    def _issued(self, node: Work | SetFlag | WaitFlag | BarrierNode, rows: Rows) -> None:
        free, done = FREE_CLOCK[node.pipe], _DONE[node.pipe]
        if isinstance(node, Work):
            busy, latency = self.cost(node)
            start = np.maximum(rows[free], rows[ISSUE])
            if isinstance(node, UnitFlagWork):
                rows[free] = self._following(node, start, rows)
            else:
                rows[free] = start + busy
            rows[done] = np.maximum(rows[done], rows[free] + latency)
        elif isinstance(node, SetFlag):
            rows[node.flag] = np.maximum(np.maximum(rows[free], rows[done]), rows[ISSUE])
        elif isinstance(node, WaitFlag):
            rows[free] = np.maximum(rows[free], rows[node.flag] + self._flag)
        elif node.pipe is Pipe.ALL:
            rows[ISSUE] = np.max([rows[clock] for clock in _PIPE_CLOCKS], axis=0) + self._flag
        else:
            rows[free] = np.maximum(rows[free], rows[done])

    def _following(self, work: UnitFlagWork, ready: Array, rows: Rows) -> Array:
        """When its pipe is free again."""
        (begun, ended), (busy, latency) = work.clocks, self.cost(work)
        start = np.maximum(ready, rows[begun])
        stop: Array = np.maximum(start + busy, rows[ended])
        if work.flips:  # a store is done with L0C before its bytes arrive
            rows[begun], rows[ended] = start, stop + latency * (work.pipe is Pipe.M)
        return stop

    def _clocks(self, *chains: Chain) -> tuple[str, ...]:
        clocks = {ISSUE}
        for node in {node for chain in chains for node in chain.parts}:
            if isinstance(node, Subtree):
                clocks.update(self._touched(node))
            elif isinstance(node, (SetFlag, WaitFlag)):
                clocks.update((FREE_CLOCK[node.pipe], _DONE[node.pipe], node.flag))
            elif isinstance(node, BarrierNode) and node.pipe is Pipe.ALL:
                clocks.update(_PIPE_CLOCKS)
            elif isinstance(node, Receive | Meeting):
                clocks.update(node.signals)
            elif isinstance(node, UnitFlagWork):
                clocks.update((FREE_CLOCK[node.pipe], _DONE[node.pipe], *node.clocks))
            elif isinstance(node, Work | BarrierNode):
                clocks.update((FREE_CLOCK[node.pipe], _DONE[node.pipe]))
        return tuple(clocks)

    def _find_touched(self, node: Subtree) -> tuple[str, ...]:
        if isinstance(node, Repeat):
            return self._touched(node.body)
        if isinstance(node, Turn):
            return tuple(map(node.clock, self._touched(node.body)))
        if isinstance(node, Either):
            return self._clocks(node.then, node.otherwise)
        return self._clocks(node)

    def _factors(self, node: Subtree) -> list[ClockUpdate]:
        """Matrices that many subtrees share. To apply each to the clocks of one moment is far
        cheaper than to multiply them."""
        if isinstance(node, Repeat):
            bits = (1 << n for n in range(node.times.bit_length()) if node.times >> n & 1)
            return [ClockUpdate(self._touched(node), self._power(node.body, bit)) for bit in bits]
        if isinstance(node, Chain):
            turns = [part for part in node.parts if isinstance(part, Turn)]
            if len(turns) == len(node.parts):
                return list(map(self._transfer, turns))
        return [self._transfer(node)]

    def _transfer(self, node: Subtree) -> ClockUpdate:
        if node not in self._transfers:
            clocks = self._touched(node)
            if isinstance(node, Repeat):
                matrix = self._power(node.body, node.times)
            elif isinstance(node, Turn):
                matrix = self._transfer(node.body).matrix
            elif isinstance(node, Either):
                sides = self._matrix(node.then, clocks), self._matrix(node.otherwise, clocks)
                matrix = np.maximum(*sides)
            else:
                matrix = self._matrix(node, clocks)
            self._transfers[node] = ClockUpdate(clocks, matrix)
        return self._transfers[node]

    def _matrix(self, chain: Chain, clocks: tuple[str, ...]) -> Array:
        rows = dict(zip(clocks, _identity(len(clocks)), strict=True))
        self.advance(chain.parts, rows)
        return np.array(list(rows.values()))

    def _power(self, body: Chain, times: int) -> Array:
        """From the top bit down, so that trip counts that differ by little share most steps."""
        if times == 1:
            return self._transfer(body).matrix
        if (body, times) not in self._powers:
            first = times - 1 if times % 2 else times // 2
            halves = self._power(body, first), self._power(body, times - first)
            self._powers[body, times] = _product(*halves)
        return self._powers[body, times]


@cache
def _identity(size: int) -> tuple[Array, ...]:
    return tuple(np.where(np.eye(size, dtype=bool), 0.0, -np.inf))


def _product(left: Array, right: Array) -> Array:
    product: Array = np.maximum.reduce(left.T[:, :, None] + right[:, None, :])
    return product
