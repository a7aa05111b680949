"""When each instruction holds its pipe, read off the timer's own clocks.

A launch with too many instructions is stepped through at its start and at its end. The clocks cross
the stretch between by the timer's matrices, so the end is drawn where it really is.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from autotile.base.aliases import Document
from autotile.explanation.pipes import PIPE_NAMES, Activity, Track, scalar_job
from autotile.machine.isa.program import Pipe
from autotile.machine.simulator.timer.clocks import FREE_CLOCK, ISSUE, TICKS_PER_CYCLE, Rows
from autotile.machine.simulator.timer.tree import (
    Chain,
    Either,
    Meeting,
    Node,
    Repeat,
    Subtree,
    Turn,
    Work,
)

BLOCKS_TRACK = "blocks"
NOT_DRAWN = "not drawn"


class BusyInterval(NamedTuple):
    """A stretch of the timeline, in cycles since the launch began to run."""

    track: str
    name: str
    start: float
    stop: float
    details: Document


def timeline(launch: Activity, most_steps: int) -> list[BusyInterval]:
    """The busiest core, or group. A step is an instruction, a flag or a turn of a loop."""
    return _Recorder(launch, most_steps).intervals()


class _Recorder:
    def __init__(self, launch: Activity, most_steps: int) -> None:
        self._launch, self._pipeline = launch, launch.pipeline
        self._cores: tuple[str, ...] = ("",)
        """Whose turn it is."""
        steps = sum(map(self._steps, launch.on_busiest_core))
        self._hidden = range(most_steps * 3 // 4, steps - most_steps // 4)
        self._step, self._origin = 0, 0.0
        self._rows: Rows = {}
        self._before: dict[str, list[BusyInterval]] = defaultdict(list)
        self._after: dict[str, list[BusyInterval]] = defaultdict(list)

    def intervals(self) -> list[BusyInterval]:
        launch, clock = self._launch, 0.0
        for wave, block in enumerate(launch.on_busiest_core):
            start, clock = clock, clock + launch.block_cycles(block)
            if self._skippable() >= max(self._steps(block), 1):
                self._step += self._steps(block)
                continue
            index = launch.timing.busiest_core + wave * launch.timing.unrolled.cores
            self._record(BusyInterval(BLOCKS_TRACK, f"block {index}", start, clock, {}))
            self._origin = start + launch.target["block_start_cycles"]
            self._rows = self._pipeline.idle(block)
            self._walk(block)
        drawn = [
            one for side in (self._before, self._after) for track in side.values() for one in track
        ]
        return [*drawn, *self._gaps(clock)]

    def _walk(self, node: Node) -> None:
        if self._skippable() >= self._steps(node):
            self._skip(node)
        elif isinstance(node, Chain):
            for part in node.parts:
                self._walk(part)
        elif isinstance(node, Repeat):
            self._loop(node)
        elif isinstance(node, Turn):
            self._turn(node)
        elif isinstance(node, Either):
            before = dict(self._rows)
            self._walk(self._launch.dearer(node))
            self._rows = before
            self._pipeline.advance([node], self._rows)
        else:
            self._leaf(node)

    def _turn(self, turn: Turn) -> None:
        group, cores = self._rows, self._cores
        self._rows = {own: group[turn.clock(own)] for own in self._pipeline.idle(turn.body)}
        self._cores = turn.cores
        self._walk(turn.body)
        group.update((turn.clock(own), row) for own, row in self._rows.items())
        self._rows, self._cores = group, cores

    def _loop(self, loop: Repeat) -> None:
        left = loop.times
        while left:
            if trips := min(left, self._skippable() // self._steps(loop.body)):
                self._skip(Repeat(loop.body, trips))
            else:
                self._walk(loop.body)
            left -= trips or 1

    def _leaf(self, leaf: Node) -> None:
        issued = self._now(ISSUE)
        self._pipeline.advance([leaf], self._rows)
        done = issued + self._launch.scalar_cycles(leaf)
        self._record_on(Pipe.S, scalar_job(leaf), issued, done, {})
        if isinstance(leaf, Work):
            busy, latency = (ticks / TICKS_PER_CYCLE for ticks in self._pipeline.cost(leaf))
            details = {**leaf.arguments, "latency_cycles": latency}
            for stream, flow in leaf.traffic.items():
                details |= {"tensor": stream.tensor.name, "bytes": int(flow.size)}
            stop = self._now(FREE_CLOCK[leaf.pipe])
            self._record_on(leaf.pipe, leaf.operation.name, stop - busy, stop, details)
        self._step += self._steps(leaf)

    def _record_on(
        self, pipe: Pipe, name: str, start: float, stop: float, details: Document
    ) -> None:
        for core in self._cores:
            self._record(BusyInterval(Track(core, pipe).name, name, start, stop, details))

    def _record(self, interval: BusyInterval) -> None:
        """The scalar unit's steps are a cycle or so each, and are joined while they run on."""
        track = (self._before if self._step < self._hidden.start else self._after)[interval.track]
        is_scalar = interval.track.endswith(PIPE_NAMES[Pipe.S])
        joins = track and is_scalar and track[-1].name == interval.name
        if joins and abs(track[-1].stop - interval.start) < 1e-6:
            interval = interval._replace(start=track.pop().start)
        track.append(interval)

    def _gaps(self, end: float) -> Iterator[BusyInterval]:
        """For each track, one interval in place of what was stepped over."""
        busy = self._launch.busy(self._launch.on_busiest_core)
        totals = {track.name: sum(held.values()) for track, held in busy.items()}
        for track, total in {BLOCKS_TRACK: end, **totals}.items():
            before, after = self._before[track], self._after[track]
            hidden = total - sum(one.stop - one.start for one in (*before, *after))
            if self._hidden and hidden > 0.01:
                start, stop = before[-1].stop if before else 0, after[0].start if after else end
                name = f"{NOT_DRAWN}: {hidden / (stop - start):.0%} busy"
                yield BusyInterval(track, name, start, stop, {"busy_cycles": hidden})

    def _skip(self, node: Node) -> None:
        self._pipeline.advance([node], self._rows)
        self._step += self._steps(node)

    def _skippable(self) -> int:
        return self._hidden.stop - self._step if self._step in self._hidden else 0

    def _steps(self, node: Node) -> int:
        if isinstance(node, Subtree):
            return self._launch.leaves(node).total() * len(self._cores)
        return 0 if isinstance(node, Meeting) else len(self._cores)

    def _now(self, clock: str) -> float:
        return self._origin + float(self._rows[clock][0]) / TICKS_PER_CYCLE
