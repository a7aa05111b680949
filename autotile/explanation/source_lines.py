"""The lines of a user's Triton kernel that take its time, and the known traps among them."""

from __future__ import annotations

import linecache
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from autotile.base.dtypes import BLOCK
from autotile.explanation.pipes import PIPE_NAMES, Activity, scalar_job
from autotile.machine.isa.copies import ExactCopy
from autotile.machine.isa.program import Pipe
from autotile.machine.simulator.timer import Timing
from autotile.machine.simulator.timer.clocks import TICKS_PER_CYCLE
from autotile.machine.simulator.timer.tree import (
    Chain,
    Either,
    Expansion,
    Node,
    Repeat,
    ScalarWork,
    Turn,
    Work,
)
from autotile.machine.targets import Target

if TYPE_CHECKING:
    from autotile.triton.recordings import RecordedLaunch

MOST_LINES, LEAST_SHARE = 5, 0.02
LOOP_ACCESSES, LOOP_SHARE = 32, 0.1
UNALIGNED_SHARE = 0.05
MANY_PROGRAMS, STARTING_SHARE = 1000, 0.2


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    code: str
    pipe: str
    """The one that it holds longest."""
    share: float
    """Of the running time, for which it holds that pipe of the busiest core."""

    @property
    def place(self) -> str:
        return f"{Path(self.file).name}:{self.line}"


@dataclass(frozen=True)
class Trap:
    kind: str
    """In a Triton kernel "scalar loop", "unaligned row" or "short programs"; else a cliff's."""
    sentence: str
    line: int | None = None
    """Of `compute`."""


@dataclass
class _Tally:
    """Of one line, on the busiest core."""

    cycles: dict[Pipe, float] = field(default_factory=lambda: defaultdict(float))
    accesses: float = 0
    """Of the scalar unit, in one program."""
    access_cycles: float = 0
    rows: Counter[int] = field(default_factory=Counter)
    """The transfers to and from global memory, by the bytes in a row."""


def lines_and_traps(
    launches: Sequence[RecordedLaunch], timing: Timing, target: Target
) -> tuple[list[SourceLine], list[Trap]]:
    tallies: dict[tuple[str, int], _Tally] = defaultdict(_Tally)
    crowds: list[Trap] = []
    for launch, timed in zip(launches, timing.launches, strict=True):
        activity = Activity(timed, target)
        crowds += _short_programs(launch.name, activity, timing.cycles)
        for (line, leaf), times in _leaves_by_line(activity).items():
            if line:
                _add(tallies[launch.file, line], leaf, times, activity)
    lines, traps = [], list(dict.fromkeys(crowds))
    for (file, number), tally in sorted(tallies.items(), key=lambda x: -max(x[1].cycles.values())):
        pipe, code = (
            max(tally.cycles, key=tally.cycles.__getitem__),
            linecache.getline(file, number),
        )
        share = tally.cycles[pipe] / timing.cycles
        lines.append(SourceLine(file, number, code.strip(), PIPE_NAMES[pipe], share))
        traps += _traps(lines[-1].place, tally, timing.cycles)
    return [one for one in lines[:MOST_LINES] if one.share >= LEAST_SHARE] or lines[:1], traps


def _leaves_by_line(activity: Activity) -> Counter[tuple[int, Node]]:
    """How often the busiest core runs each leaf. Line 0 is the compiler's own work."""

    @cache
    def under(node: Node, line: int) -> Counter[tuple[int, Node]]:
        match node:
            case Repeat(body, times):
                return _scaled(under(body, line), times)
            case Either():
                return under(activity.dearer(node), line)
            case Turn():  # of two vector cores that differ, the first stands for both
                return Counter() if node.cores == ("aiv1",) else under(node.body, line)
            case Chain(parts):
                own = node.invoke.line if isinstance(node, Expansion) else line
                total = Counter[tuple[int, Node]]()
                for part, times in Counter(parts).items():
                    total.update(_scaled(under(part, own), times))
                return total
        return Counter({((isinstance(node, ScalarWork) and node.line) or line, node): 1})

    return under(Chain(tuple(activity.on_busiest_core)), 0)


def _scaled(leaves: Counter[tuple[int, Node]], times: int) -> Counter[tuple[int, Node]]:
    return Counter({leaf: count * times for leaf, count in leaves.items()})


def _add(tally: _Tally, leaf: Node, times: int, activity: Activity) -> None:
    scalar_cycles = times * activity.scalar_cycles(leaf)
    tally.cycles[Pipe.S] += scalar_cycles
    if scalar_job(leaf).startswith("accesses"):
        tally.accesses += times / len(activity.on_busiest_core)
        tally.access_cycles += scalar_cycles
    if isinstance(leaf, Work):
        tally.cycles[leaf.pipe] += times * activity.pipeline.cost(leaf).busy / TICKS_PER_CYCLE
        if isinstance(leaf.operation, ExactCopy) and leaf.traffic:
            tally.rows[leaf.operation.burst_bytes(leaf.arguments)] += times


def _traps(place: str, tally: _Tally, cycles: float) -> Iterator[Trap]:
    if tally.accesses >= LOOP_ACCESSES and tally.access_cycles >= LOOP_SHARE * cycles:
        yield Trap(
            "scalar loop",
            f"{place} hides a scalar loop: {tally.accesses:,.0f} accesses in each program, "
            f"for {tally.access_cycles / cycles:.0%} of the run.",
        )
    unaligned = Counter({size: times for size, times in tally.rows.items() if size % BLOCK})
    moving = max(tally.cycles[Pipe.MTE2], tally.cycles[Pipe.MTE3]) / cycles
    if 2 * unaligned.total() > tally.rows.total() and moving >= UNALIGNED_SHARE:
        yield Trap(
            "unaligned row",
            f"{place} moves unaligned rows of {unaligned.most_common(1)[0][0]:,} bytes, no "
            f"multiple of {BLOCK}, for {moving:.0%} of the run.",
        )


def _short_programs(name: str, activity: Activity, cycles: float) -> Iterator[Trap]:
    target, programs, own = activity.target, len(activity.blocks), len(activity.on_busiest_core)
    waiting = max(activity.timing.dispatch_cycles - activity.timing.pipeline_cycles, 0)
    starting = (own * target["block_start_cycles"] + waiting) / cycles
    if programs >= MANY_PROGRAMS and starting >= STARTING_SHARE:
        each_us = activity.timing.cycles / own / target.clock_mhz
        yield Trap(
            "short programs",
            f"{name} runs {programs:,} short programs of {each_us:.2f} us, and starting them takes "
            f"{starting:.0%} of the run. Give each more work, or loop in one for each core.",
        )
