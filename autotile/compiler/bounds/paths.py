"""The longest chains of waiting through a launch's steps: the timer's clocks, over arrays.

A loop is not stepped through. Its chain enters on the first trip, stays on one clock for all the
trips between, and leaves on the last; any such chain is a lower bound, and the best one is taken.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autotile.compiler.bounds.cases import Cases, Ints
from autotile.compiler.bounds.merging import MergedLoop, merged
from autotile.compiler.bounds.steps import (
    BufferedBody,
    CostedStep,
    Node,
    PipeBarrier,
    steps_in,
)
from autotile.compiler.lowering.tiles.memory import Slot
from autotile.machine.isa.program import Pipe
from autotile.machine.simulator.timer.tree import Stream
from autotile.machine.targets import Target


class Clock(NamedTuple):
    """When a pipe is `free` or `done`; when its last `write` or `read` of a slot is done; when a
    slot is `released`, and when its `turn` starts."""

    event: str
    pipe: Pipe | None = None
    slot: Slot | None = None


Row: TypeAlias = dict[Hashable, Any]
"""A time, as its delay after each of the clocks at the start."""

Matrix: TypeAlias = dict[Clock, Row]

_NEVER = -np.inf
_ISSUE = Clock("free", Pipe.S)


class Paths:
    def __init__(
        self, body: Sequence[Node], target: Target, cycles_per_byte: Mapping[Stream, Any]
    ) -> None:
        """`cycles_per_byte` is for each tiling."""
        self._issue, self._flag = target["issue_cycles"], target["flag_cycles"]
        self._cycles_per_byte = cycles_per_byte
        steps = list(steps_in(body))
        self._uses = _uses(body)
        self._pipes = list({step.least.pipe: None for step in steps})
        self._writers = Counter((step.least.pipe, slot) for step in steps for slot in step.writes)

    def through(self, body: Sequence[Node], cases: Cases) -> Matrix:
        """It keeps the clocks of those slots that are also used outside `body`."""
        distinct = merged(body, cases, self._cycles_per_byte)
        return taken(self._through(distinct.body, distinct.size), distinct.numbers)

    def _through(self, body: Sequence[Any], size: int, *, is_ordered: bool = True) -> Matrix:
        shared = {slot for slot, uses in _uses(body).items() if uses < self._uses[slot]}
        clocks: Matrix = {
            clock: {clock: 0.0}
            for clock in (Clock("write", *pair) for pair in self._writers if pair[1] in shared)
        }
        self._advance(body, size, clocks, is_ordered)
        return {c: row for c, row in clocks.items() if not c.slot or _outlives(c, shared)}

    def _advance(self, body: Sequence[Any], size: int, clocks: Matrix, ordered: bool) -> None:
        for is_load, nodes in groupby(body, self._is_sole_load):
            for node in (run := list(nodes)):
                self._node(node, size, clocks, ordered)
            if is_load:
                _share_flag(run, clocks)

    def _is_sole_load(self, node: Any) -> bool:
        is_load = isinstance(node, CostedStep) and node.least.pipe is Pipe.MTE2
        return is_load and all(self._writers[Pipe.MTE2, slot] == 1 for slot in node.writes)

    def _node(self, node: Any, size: int, clocks: Matrix, ordered: bool) -> None:
        match node:
            case CostedStep():
                self._step(node, clocks, ordered)
            case PipeBarrier(pipe, present):
                waited = self._pipes if pipe is Pipe.ALL else [pipe]
                done = _latest(*(_row(clocks, Clock("done", one)) for one in waited))
                clock = _ISSUE if pipe is Pipe.ALL else Clock("free", pipe)
                clocks[clock] = _latest(_row(clocks, clock), _later(done, _only(present)))
            case BufferedBody():
                self._turn(node, size, clocks)
            case MergedLoop(cases, parents, counts, inner, distinct, is_ordered):
                trip = self._through(inner, distinct, is_ordered=ordered and is_ordered)
                apply(repeat(trip, Trips(cases, parents, counts, size)), clocks)

    def _step(self, step: CostedStep, clocks: Matrix, is_ordered: bool) -> None:
        (pipe, busy, latency, statements, _), only = step.least, _only(step.present)
        free, issue = Clock("free", pipe), _row(clocks, _ISSUE)
        waits = [_later(issue, self._issue * (statements > 0))]
        if is_ordered:
            hazards = [("write", slot) for slot in (*step.reads, *step.writes)]
            for event, slot in (*hazards, *(("read", slot) for slot in step.writes)):
                for other in self._pipes:
                    if row := clocks.get(Clock(event, other, slot)):
                        waits.append(_later(row, self._flag * (other is not pipe)))
            waits += (_row(clocks, Clock("turn", slot=slot)) for slot in step.writes if slot.stream)
        start = _latest(_row(clocks, free), _later(_latest(*waits), only))
        clocks[_ISSUE] = _later(issue, statements * self._issue * step.present)
        clocks[free] = _later(start, busy * step.present)
        done = _later(clocks[free], latency + only)
        ends = [Clock("done", pipe), *(Clock("write", pipe, slot) for slot in step.writes)]
        ends += (Clock("read", pipe, slot) for slot in step.reads)
        ends += (Clock("released", slot=s) for s in {*step.reads, *step.writes} if s.stream)
        for clock in ends:
            clocks[clock] = done if np.ndim(only) == 0 else _latest(clocks.get(clock, {}), done)

    def _turn(self, turn: BufferedBody, size: int, clocks: Matrix) -> None:
        """With one copy, a turn waits for the one before. With more, the copies share the time for
        which all turns hold one."""
        matrix, is_single = self._through(turn.body, size), _only(np.asarray(turn.copies == 1))
        slots = {clock.slot for clock in matrix if clock.slot and clock.slot.stream == turn.stream}
        for slot in slots:
            start, released = Clock("turn", slot=slot), matrix.get(Clock("released", slot=slot), {})
            held = np.maximum(released.get(start, 0), 0) / turn.copies
            for row in matrix.values():
                if start in row:
                    row[start] = row[start] + is_single
            matrix[start] = _latest(_later(released, is_single), {start: held})
        kept = (c for c in matrix if c.slot not in slots or c.event == "turn")
        apply({clock: _reachable(matrix[clock]) for clock in kept}, clocks)


def _share_flag(loads: Sequence[CostedStep], clocks: Matrix) -> None:
    """The emitter sets a flag just before its wait, so to wait for one load is to wait for those
    right behind it."""
    done = clocks[Clock("done", Pipe.MTE2)]
    for load in loads[:-1]:
        for clock in (Clock("write", Pipe.MTE2, slot) for slot in load.writes):
            clocks[clock] = _latest(clocks[clock], _later(done, _only(load.present)))


def apply(matrix: Matrix, clocks: Matrix) -> None:
    """Move `clocks` on by what follows them."""
    moved = {
        clock: _latest(*(_later(_known(clocks, start), delay) for start, delay in row.items()))
        for clock, row in matrix.items()
    }
    for clock, row in moved.items():
        clocks[clock] = row if clock in matrix[clock] else _latest(clocks.get(clock, {}), row)


class Trips:
    """For each of `size` parents, `counts` trips of each of its `cases`, in order."""

    def __init__(self, cases: Ints, parents: Ints, counts: Ints, size: int) -> None:
        self._cases, self._parents, self._counts = cases, parents, counts
        ends = np.cumsum(lengths := np.bincount(parents, minlength=size))
        self.first, self.last = cases[np.minimum(ends - lengths, len(cases) - 1)], cases[ends - 1]
        self.total = np.bincount(parents, counts, size)

    def between(self, trip: Matrix, clock: Clock) -> Any:
        """What a chain that stays on `clock` gains from the trips between the first and last."""
        cycle = np.maximum(trip[clock].get(clock, 0), 0)
        whole = np.bincount(self._parents, self._counts * _at(cycle, self._cases), len(self.total))
        return whole - _at(cycle, self.first) - _at(cycle, self.last)


def repeat(trip: Matrix, trips: Trips) -> Matrix:
    if (trips.total == 1).all():
        return taken(trip, trips.first)
    entered, is_entered = taken(trip, trips.first), _only(trips.total > 0)
    whole = {clock: _later(row, is_entered) for clock, row in entered.items()}
    if (trips.total > 1).any():
        is_long, read = _only(trips.total > 1), {start for row in trip.values() for start in row}
        through = {
            c: _later(entered[c], trips.between(trip, c) + is_long) for c in trip if c in read
        }
        for clock, row in taken(trip, trips.last).items():
            chains = (_later(through[c], delay) for c, delay in row.items() if c in through)
            whole[clock] = _latest(whole[clock], *chains)
    if not trips.total.all():
        whole = {c: _latest(row, {c: 0.0}) if c in row else row for c, row in whole.items()}
    return whole


class LastLoop:
    """A loop after which only the finish matters. Its matrix then shrinks to two vectors, once,
    however many ways its trips are dealt out."""

    def __init__(self, started: Matrix, trip: Matrix) -> None:
        """Both are for each case of the loop."""
        clocks: Matrix = {clock: {_ISSUE: finish({clock: row})} for clock, row in started.items()}
        apply(trip, clocks)
        self._trip, self._left = trip, _latest(*trip.values())
        self._entered = {clock: finish({clock: clocks[clock]}) for clock in trip}
        self._once = finish(clocks)

    def finish(self, trips: Trips) -> Any:
        longest = _NEVER
        for clock in self._entered.keys() & self._left.keys():
            ends = _at(self._entered[clock], trips.first) + _at(self._left[clock], trips.last)
            longest = np.maximum(longest, ends + trips.between(self._trip, clock))
        once = _at(self._once, trips.first) + _only(trips.total > 0)
        return np.maximum(once, longest + _only(trips.total > 1))


def taken(matrix: Matrix, cases: Ints) -> Matrix:
    return {
        clock: {start: _at(delay, cases) for start, delay in row.items()}
        for clock, row in matrix.items()
    }


def finish(clocks: Matrix) -> Any:
    """When everything is done, from an idle core."""
    return reduce(np.maximum, (delay for row in clocks.values() for delay in row.values()), 0.0)


def _at(delay: Any, cases: Ints) -> Any:
    return delay.take(cases) if isinstance(delay, np.ndarray) and delay.ndim else delay


def _uses(body: Sequence[Node]) -> Counter[Slot]:
    return Counter(slot for step in steps_in(body) for slot in (*step.reads, *step.writes))


def _outlives(clock: Clock, shared: set[Slot]) -> bool:
    return clock.event in ("turn", "released") or (clock.event == "write" and clock.slot in shared)


def _row(clocks: Matrix, clock: Clock) -> Row:
    return clocks.get(clock) or {clock: 0.0}


def _known(clocks: Matrix, clock: Any) -> Row:
    """A slot that nothing has written yet holds nobody up."""
    return clocks.get(clock, {}) if clock.event == "write" else _row(clocks, clock)


def _only(where: Any) -> Any:
    """Added to a time, it leaves the time only there."""
    return 0.0 if where.all() else np.where(where, 0.0, _NEVER) if where.any() else _NEVER


def _reachable(row: Row) -> Row:
    return {start: delay for start, delay in row.items() if np.max(delay) > _NEVER}


def _later(row: Row, delay: Any) -> Row:
    if isinstance(delay, int | float) and delay == 0:
        return row
    return {start: time + delay for start, time in row.items()}


def _latest(*rows: Row) -> Row:
    latest: Row = {}
    for row in rows:
        for start, time in row.items():
            other: Any = latest.get(start, time)
            latest[start] = time if other is time else np.maximum(other, time)
    return latest
