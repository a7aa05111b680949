"""Each pipe's work in a block, counted over the tree from which the block was timed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias

from autotile.machine.isa.description import Cost
from autotile.machine.isa.program import Pipe
from autotile.machine.simulator.timer import LaunchTiming
from autotile.machine.simulator.timer.clocks import TICKS_PER_CYCLE, Pipeline, ticks
from autotile.machine.simulator.timer.runs import Run
from autotile.machine.simulator.timer.tree import (
    Chain,
    Either,
    Meeting,
    Node,
    Repeat,
    ScalarWork,
    Subtree,
    Turn,
    Work,
)
from autotile.machine.targets import Target

PIPE_NAMES = {
    Pipe.MTE2: "mte2",
    Pipe.MTE1: "mte1",
    Pipe.M: "mac",
    Pipe.V: "vec",
    Pipe.FIX: "fixpipe",
    Pipe.MTE3: "mte3",
    Pipe.S: "scalar",
}
"""The profiler's, in the order in which data passes."""

_SCALAR_JOBS = {
    "scalar_access_cycles": "accesses to UB",
    "scalar_global_cycles": "accesses to GM",
    "scalar_float_cycles": "float arithmetic",
}


class Track(NamedTuple):
    """A pipe, and in a mixed launch the core of the group that has it."""

    core: str
    pipe: Pipe

    @property
    def name(self) -> str:
        return f"{self.core}_{PIPE_NAMES[self.pipe]}".removeprefix("_")


TRACKS = tuple(Track(core, pipe) for core in ("", "aic", "aiv0", "aiv1") for pipe in PIPE_NAMES)

Leaves: TypeAlias = Counter[tuple[str, Node]]
"""How often each core runs each leaf."""

Busy: TypeAlias = Mapping[Track, Mapping[str, float]]
"""The cycles for which each pipe is held, by instruction."""


class Activity:
    """One launch, as the timer saw it."""

    def __init__(self, timing: LaunchTiming, target: Target) -> None:
        self.timing, self.target, self.pipeline = timing, target, timing.pipeline
        self.blocks = [timing.unrolled.tree(block) for block in _each(timing.unrolled.runs)]
        self.on_busiest_core = self.blocks[timing.busiest_core :: timing.unrolled.cores]
        self.leaves, self.block_cycles = cache(self._leaves), cache(self._block_cycles)

    def dearer(self, branch: Either) -> Chain:
        return max(branch.then, branch.otherwise, key=self.block_cycles)

    def executed(self, blocks: Iterable[Chain]) -> Leaves:
        """How often these blocks run each leaf."""
        return _total((self.leaves(kind), count) for kind, count in Counter(blocks).items())

    def scalar_cycles(self, leaf: Node) -> float:
        """The scalar unit issues every leaf, and does some itself."""
        constant = leaf.constant if isinstance(leaf, ScalarWork) else "issue_cycles"
        return ticks(self.target[constant]) / TICKS_PER_CYCLE

    def busy(self, blocks: Iterable[Chain]) -> Busy:
        held: dict[Track, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for (core, leaf), times in self.executed(blocks).items():
            held[Track(core, Pipe.S)][scalar_job(leaf)] += times * self.scalar_cycles(leaf)
            if isinstance(leaf, Work):
                cycles = self.pipeline.cost(leaf).busy / TICKS_PER_CYCLE
                held[Track(core, leaf.pipe)][leaf.operation.name] += times * cycles
        return {track: held[track] for track in TRACKS if track in held}

    def cycles_without_latency(self, *tracks: Track) -> float:
        """What the busiest core would take if these pipes' results were ready at once."""
        prompt = _Prompt(self, tracks)
        start, kinds = self.target["block_start_cycles"], Counter(self.on_busiest_core)
        return sum(count * (start + prompt.cycles(kind)) for kind, count in kinds.items())

    def _block_cycles(self, block: Chain) -> float:
        return self.target["block_start_cycles"] + self.pipeline.cycles(block)

    def _leaves(self, tree: Subtree) -> Leaves:
        if isinstance(tree, Turn):
            own = self.leaves(tree.body).items()
            return Counter({(core, leaf): n for (_, leaf), n in own for core in tree.cores})
        if isinstance(tree, Repeat):
            return _total([(self.leaves(tree.body), tree.times)])
        if isinstance(tree, Either):
            return self.leaves(self.dearer(tree))
        return _total(
            (self.leaves(part) if isinstance(part, Subtree) else {("", part): 1}, count)
            for part, count in Counter(tree.parts).items()
            if not isinstance(part, Meeting)
        )


class _Prompt(Pipeline):
    def __init__(self, launch: Activity, tracks: Iterable[Track]) -> None:
        self._real = launch.pipeline
        self._pipes = {track.pipe for track in tracks}
        super().__init__(launch.target, {}, launch.timing.unrolled.kinds)

    def _cost(self, work: Work) -> Cost:
        cost = self._real.cost(work)
        return cost._replace(latency=0) if work.pipe in self._pipes else cost


def scalar_job(leaf: Node) -> str:
    return _SCALAR_JOBS.get(leaf.constant, "issue") if isinstance(leaf, ScalarWork) else "issue"


def _total(parts: Iterable[tuple[Mapping[tuple[str, Node], int], int]]) -> Leaves:
    total: Leaves = Counter()
    for leaves, times in parts:
        for leaf, count in leaves.items():
            total[leaf] += count * times
    return total


def _each(runs: Iterable[Run]) -> Iterator[int]:
    """For each block in order, one that behaves like it."""
    for like, times in runs:
        yield from (list(_each(like)) if isinstance(like, tuple) else [like]) * times
