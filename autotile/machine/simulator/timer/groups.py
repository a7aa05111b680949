"""Weaves the trees of a group's cores into one tree, in which loops are still loops.

The cores take turns, each until it has to wait. That pairs every wait with its signals, whatever
the rates and latencies are, and each signal in flight gets a clock. When all cores stand where they
once stood, with the same signals in flight, the turns since then repeat for as long as their loops
have trips left. So the loops need not match: one may run ahead, or hold several of another's trips.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count, groupby
from typing import NamedTuple, TypeAlias

from autotile.errors import InputError
from autotile.machine.isa.cores import CoreId
from autotile.machine.isa.cross_core import MOST_SIGNALS, Mode
from autotile.machine.simulator.counters import Counters, hang, overflow
from autotile.machine.simulator.timer.tree import (
    SIGNAL,
    Chain,
    Either,
    Meeting,
    Node,
    Receive,
    Repeat,
    SetFlag,
    Signal,
    Turn,
    Wait,
)

Nodes: TypeAlias = tuple[Node, ...]


class _Loop(NamedTuple):
    """One with cross-core flags in it."""

    body: Chain
    times: int


_Step: TypeAlias = Chain | Signal | Wait | _Loop


class Weaver:
    """For all groups of one launch, so that they share subtrees."""

    def __init__(self, chain: Callable[[Nodes], Chain]) -> None:
        self.chain, self.repeat, self.turn = chain, cache(Repeat), cache(Turn)
        self.send, self.receive = cache(SetFlag), cache(Receive)
        self.steps, self._has_flags = cache(self._steps), cache(self._find_flags)
        self._woven: dict[tuple[Chain, ...], Chain] = {}

    def weave(self, trees: Mapping[CoreId, Chain]) -> Chain:
        if (key := tuple(trees.values())) not in self._woven:
            self._woven[key] = Chain(_Group(self, trees).woven())
        return self._woven[key]

    def _steps(self, tree: Chain) -> tuple[_Step, ...]:
        """All between two flags, or loops with flags, is one chain."""
        steps: list[_Step] = []
        for has_flags, nodes in groupby(tree.parts, self._has_flags):
            if not has_flags:
                steps.append(self.chain(tuple(nodes)))
                continue
            for node in nodes:
                if isinstance(node, Chain):
                    steps += self.steps(node)
                elif isinstance(node, Repeat):
                    steps.append(_Loop(node.body, node.times))
                elif isinstance(node, Signal | Wait):
                    steps.append(node)
                else:
                    raise InputError("cannot time a cross-core flag under a branch on data")
        return tuple(steps)

    def _find_flags(self, node: Node) -> bool:
        if isinstance(node, Chain):
            return any(map(self._has_flags, node.parts))
        if isinstance(node, Repeat):
            return self._has_flags(node.body)
        if isinstance(node, Either):
            return self._has_flags(node.then) or self._has_flags(node.otherwise)
        return isinstance(node, Signal | Wait)


@dataclass(slots=True, eq=False)
class _Frame:
    """One run of a loop, or of a core's whole tree."""

    steps: tuple[_Step, ...]
    trips_left: int
    """After this one."""
    position: int = 0


class _Runner:
    """A place in the tree that these cores share."""

    def __init__(self, cores: Sequence[CoreId], steps: tuple[_Step, ...]) -> None:
        self.cores, self.names = cores, tuple(core.label for core in cores)
        self.frames = [_Frame(steps, 0)]

    def next_step(self) -> _Step:
        return self.frames[-1].steps[self.frames[-1].position]


class _Visit(NamedTuple):
    woven: int
    """How many nodes there were."""
    frames: list[tuple[_Frame, int]]
    """With the trips that each had left."""


class _Group:
    def __init__(self, weaver: Weaver, trees: Mapping[CoreId, Chain]) -> None:
        self._weaver, self._counters = weaver, Counters[str]([*trees])
        alike = groupby(trees, lambda core: (core.kind, trees[core]))
        self._runners = [_Runner([*cores], weaver.steps(tree)) for (_, tree), cores in alike]
        self._readers = Counter[str]()
        """For each signal's clock, the waits that have yet to read it."""
        self._for_chip: list[tuple[_Runner, int, str]] = []
        """Signals in mode 0, which raise nothing until the group can go no further."""
        self._visits = defaultdict[Hashable, list[_Visit]](list)
        self._nodes: list[Node] = []

    def woven(self) -> Nodes:
        while any(runner.frames for runner in self._runners):
            self._skip_repeats()
            if turns := tuple(self._round()):
                self._nodes.append(self._weaver.chain(turns))
            elif stuck := [runner for runner in self._runners if runner.frames]:
                self._meet(stuck)
        return tuple(self._nodes)

    def _round(self) -> Iterator[Turn]:
        for runner in self._runners:
            if nodes := tuple(self._until_stopped(runner)):
                yield self._weaver.turn(runner.names, self._weaver.chain(nodes))

    def _until_stopped(self, runner: _Runner) -> Iterator[Node]:
        frames = runner.frames
        while frames:
            frame = frames[-1]
            if frame.position == len(frame.steps):
                frame.position, frame.trips_left = 0, frame.trips_left - 1
                if frame.trips_left < 0:
                    frames.pop()
                continue
            step = frame.steps[frame.position]
            if isinstance(step, _Loop):
                frames.append(_Frame(self._weaver.steps(step.body), step.times - 1))
            elif isinstance(step, Chain):
                yield step
            elif node := self._flag(runner, step):
                yield node
            else:
                return
            frame.position += 1

    def _flag(self, runner: _Runner, step: Signal | Wait) -> Node | None:
        """None if it has to wait: a signal does for room, so that the cores keep in step."""
        counters, flag, first = self._counters, step.flag, runner.cores[0]
        if isinstance(step, Wait):
            taken = [clock for core in runner.cores for clock in counters.take(core, flag)]
            self._readers.subtract(taken)
            return self._weaver.receive(tuple(dict.fromkeys(taken))) if taken else None
        receivers = counters.parties(first, step.mode).receivers
        unpaired = len(counters.sent[first, step.mode, flag])
        if unpaired + max([len(counters.raised[one, flag]) for one in receivers]) >= MOST_SIGNALS:
            return None
        clocks = (f"{SIGNAL} {flag} from {runner.names[0]}, {slot}" for slot in count())
        clock = next(one for one in clocks if not self._readers[one])
        self._readers[clock] = len(receivers) * len(runner.cores)
        if step.mode is Mode.CHIP:
            self._for_chip.append((runner, flag, clock))
        else:
            for core in runner.cores:
                counters.signal(core, step.mode, flag, clock)
        return self._weaver.send(step.pipe, clock)

    def _meet(self, stuck: Sequence[_Runner]) -> None:
        """Only the other groups can help a group in which every core waits."""
        waits = {}
        for runner in stuck:
            step, kind = runner.next_step(), runner.cores[0].kind
            assert isinstance(step, Signal | Wait)
            waits.update(dict.fromkeys(runner.cores, step.flag))
            alike = [one for one in self._runners if one.cores[0].kind == kind]
            sent = [one for one in reversed(self._for_chip) if one[1] == step.flag]
            oldest = {one[0]: one for one in sent if one[0] in alike}
            if isinstance(step, Wait) and len(oldest) == len(alike):
                for sender, flag, clock in oldest.values():
                    self._for_chip.remove((sender, flag, clock))
                    for core in sender.cores:
                        self._counters.signal(core, Mode.CHIP, flag, clock)
                self._nodes.append(Meeting(step.flag, tuple(one[2] for one in oldest.values())))
                self._visits.clear()
                return
        full = [step for runner in stuck if isinstance(step := runner.next_step(), Signal)]
        raise overflow(full[0].flag) if full else hang(waits)

    def _skip_repeats(self) -> None:
        frames = [frame for runner in self._runners for frame in runner.frames]
        if not any(frame.trips_left for frame in frames):
            return
        queues: list[tuple[Hashable, Sequence[Hashable]]] = [*self._counters.sent.items()]
        queues += self._counters.raised.items()
        state = (
            *[(id(frame.steps), frame.position) for frame in frames],
            *[len(runner.frames) for runner in self._runners],
            *[(name, *queue) for name, queue in queues if queue],
            *self._for_chip,
        )
        visits = self._visits[state]
        for visit in reversed(visits):
            trips = _trips_since(visit, frames)
            if times := min((frame.trips_left // n for frame, n in trips.items()), default=0):
                period = self._weaver.chain(tuple(self._nodes[visit.woven :]))
                self._nodes.append(self._weaver.repeat(period, times))
                for frame, each in trips.items():
                    frame.trips_left -= times * each
                break
        visits.append(_Visit(len(self._nodes), [(frame, frame.trips_left) for frame in frames]))


def _trips_since(visit: _Visit, frames: Sequence[_Frame]) -> dict[_Frame, int]:
    """Those of each loop that has gone on since. Empty, unless every loop that has been started
    anew has as many left as it had then."""
    trips = {}
    for (then, left), now in zip(visit.frames, frames, strict=True):
        if left != now.trips_left:
            if then is not now:
                return {}
            trips[now] = left - now.trips_left
    return trips
