"""Choose the blocks and trips of one launch that store given bytes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from autotile.base.integers import Bindings, Var, evaluate, leaves
from autotile.compiler.emission.pipelines import RoundIndex, StepIndex
from autotile.compiler.verification.sampling.groups import outer_loops, pair_loops
from autotile.compiler.verification.sampling.instances import Accesses, Instances, Walk
from autotile.compiler.verification.sampling.outline import (
    BLOCK_START,
    OPERATION,
    Outline,
    OutlinedLoop,
    outline_of,
)
from autotile.compiler.verification.sampling.regions import ByteRanges
from autotile.machine.isa.cores import members_of
from autotile.machine.isa.cross_core import may_signal_chip
from autotile.machine.isa.program import (
    BLOCK_IDX,
    ON_CUBE,
    SUB_BLOCK_IDX,
    Buffer,
    For,
    Invoke,
    Launch,
    walk,
)
from autotile.machine.simulator.executor import Selection
from autotile.machine.targets import Target

Regions = Mapping[Buffer, ByteRanges]

LEAST_ENDS = 8
"""Of a loop with too many trips to list, at least so many are listed at each end."""
_MOST_LISTED = 2**21
_MOST_ROWS = 2**22
_MOST_RELOADS = 8


class TooLarge(Exception):
    """A sample would take too much work to find, or to run."""


class SampledTrips(Selection):
    """The blocks and trips that a sample executes. Tile loops run their chosen trips only. So do
    loops that accumulate one of the tensors in `shortened`, but with their ends. `keeps_parity`
    adds the ends of every loop, and leaves trips out in pairs."""

    def __init__(self, keeps_parity: bool = False) -> None:
        self.shortened: set[Buffer] = set()
        self._keeps_parity = keeps_parity
        self.chosen_blocks: set[int] = set()
        self._outer: dict[For, tuple[Var, ...]] = {}
        self._trips: defaultdict[tuple[For, tuple[int, ...]], set[int]] = defaultdict(set)
        self._with_ends: set[For] = set()
        self._periods: dict[For, int] = {}

    def blocks(self, every: range) -> Iterable[int]:
        return sorted(self.chosen_blocks)

    def trips(self, loop: For, every: range, variables: Bindings) -> Iterable[int]:
        if loop not in self._outer:
            return every
        place = tuple(int(variables[var]) for var in self._outer[loop])
        chosen = {trip for trip in self._trips.get((loop, place), ()) if trip in every}
        if loop in self._with_ends:
            chosen.update(every[:1], every[-1:])
        if self._keeps_parity:
            chosen.update(every[-2:])
        period = self._periods[loop]
        rounds = {(trip - every.start) // period * period for trip in chosen}
        return sorted(trip for first in rounds for trip in every[first : first + period])

    def add(self, instances: Instances) -> None:
        self.chosen_blocks.update(instances.indices[BLOCK_IDX].tolist())
        for depth, loop in enumerate(instances.loops):
            if self._thins(loop):
                names = (*self._note(loop, instances.loops[:depth]), loop.source.var)
                for *place, trip in zip(
                    *(instances.indices[x].tolist() for x in names), strict=True
                ):
                    for one in filter(None, (loop, loop.twin)):
                        self._trips[one.source, tuple(place)].add(trip)

    def add_live(self, loads: Accesses) -> None:
        self.add(loads.instances)

    def enter(self, loop: OutlinedLoop, instances: Instances) -> Instances | None:
        """None for a loop that runs whole."""
        if not self._thins(loop):
            return None
        names, owners, trips = self._note(loop, instances.loops), [], list[int]()
        for n, (start, count) in enumerate(zip(*instances.trips(loop), strict=True)):
            place = {var: instances.indices[var][n] for var in names}
            chosen = list(self.trips(loop.source, range(start, start + count), place))
            owners += [n] * len(chosen)
            trips += chosen
        return instances.entering(loop, np.array(owners, int), np.array(trips, np.int64))

    def _thins(self, loop: OutlinedLoop) -> bool:
        if loop.accumulates:
            return any(site.pointer.buffer in self.shortened for site in loop.body.sites)
        return loop.is_tile_loop

    def _note(self, loop: OutlinedLoop, around: tuple[OutlinedLoop, ...]) -> tuple[Var, ...]:
        self._periods[loop.source] = math.lcm(loop.period, 1 + self._keeps_parity)
        if loop.accumulates or self._keeps_parity:
            self._with_ends.add(loop.source)
        outer = (BLOCK_IDX, *(one.source.var for one in around if self._thins(one)))
        self._outer.setdefault(loop.source, outer)
        if loop.twin and loop.twin.source not in self._outer:
            self._note(loop.twin, around)
        return self._outer[loop.source]


class PipelinedTrips(SampledTrips):
    """In a software pipeline, the rounds of the chosen tiles run whole. So that the lagging stages
    finish those, and keep in step, the first steps run of the rounds after them, and of the launch.

    Once `shortened`, a chosen round runs only its ends, and its live steps: each until the lagging
    stages have been there too. Elsewhere those pair one step's scores with another's values, and
    neither counts.
    """

    def __init__(self, launch: Outline) -> None:
        super().__init__()
        self._rounds = rounds = next(_loops_over(RoundIndex, launch), None)
        steps = next(_loops_over(StepIndex, rounds.body), None) if rounds else None
        self._steps = steps.stop if steps else 1
        indices = (one.source.var for one in (steps, *_loops_over(StepIndex, launch)) if one)
        self._lookahead = next((x.lookahead for x in indices if isinstance(x, StepIndex)), 1)
        self._whole: defaultdict[int, set[int]] = defaultdict(set)
        self._live: defaultdict[tuple[int, int], set[int]] = defaultdict(set)

    def trips(self, loop: For, every: range, variables: Bindings) -> Iterable[int]:
        whole = self._whole[block := int(variables[BLOCK_IDX])]
        if isinstance(loop.var, RoundIndex):
            later = {first + n for first in (-1, *whole) for n in range(self._lookahead + 1)}
            return sorted(number for number in later if number in every)
        if not isinstance(loop.var, StepIndex):
            return every
        number, lag = int(variables[loop.var.round]) if loop.var.round else 0, self._lookahead
        if number not in whole:
            return every[:lag]
        if not self.shortened:
            return every
        live = (step for step in self._live[block, number] if step in every)
        loading = sorted({*every[: lag + 1], *live, *every[-lag:]})
        between = (range(a, b) for a, b in pairwise(loading) if b - a <= lag)
        return sorted({*loading}.union(*between))

    def add_live(self, loads: Accesses) -> None:
        """Only a load that moves along the keys tells one step from another."""
        moves = set(leaves(loads.site.pointer.offset))
        indices, zeros = loads.instances.indices, np.zeros(len(loads.instances), int)
        for var in (var for var in indices if isinstance(var, StepIndex) and var in moves):
            numbers = indices[var.round] if var.round else zeros
            for block, number, step in np.array([indices[BLOCK_IDX], numbers, indices[var]]).T:
                self._live[int(block), int(number)].add(int(step))

    def add(self, instances: Instances) -> None:
        for n in range(len(instances)):
            indices = {var: int(values[n]) for var, values in instances.indices.items()}
            self.chosen_blocks.add(indices[BLOCK_IDX])
            self._whole[indices[BLOCK_IDX]].add(self._round_of_last_stage(indices))

    def _round_of_last_stage(self, indices: dict[Var, int]) -> int:
        if not (rounds := self._rounds):
            return 0
        numbers = (x for var, x in indices.items() if isinstance(var, RoundIndex))
        number = next(numbers, None)
        number = int(evaluate(rounds.stop, indices)) if number is None else number
        step = sum(x for var, x in indices.items() if isinstance(var, StepIndex))
        while step < self._lookahead and number > 0:
            number -= 1
            step += evaluate(self._steps, indices | {rounds.source.var: number})
        return number

    def _thins(self, loop: OutlinedLoop) -> bool:
        return isinstance(loop.source.var, RoundIndex | StepIndex)

    def _note(self, loop: OutlinedLoop, around: tuple[OutlinedLoop, ...]) -> tuple[Var, ...]:
        return BLOCK_IDX, *(one.source.var for one in around)


def _loops_over(kind: type[Var], outline: Outline) -> Iterator[OutlinedLoop]:
    return (loop for loop in outer_loops(outline) if isinstance(loop.source.var, kind))


class LaunchSample(NamedTuple):
    selection: SampledTrips
    work: float
    loaded: Regions
    """Of the tensors that earlier launches store."""


class LaunchSampler:
    def __init__(self, launch: Launch, target: Target, keeps_parity: bool) -> None:
        self.outline, self._keeps_parity = outline_of(launch.body, target), keeps_parity
        self._blocks = _cores(launch, target)
        self.stored = {site.pointer.buffer for site in self.outline.sites if site.is_store}
        self.lists_all_stores = True
        passed = pair_loops(self.outline) if launch.mix else set()
        self.is_pipelined = any(any(_loops_over(x, self.outline)) for x in (RoundIndex, StepIndex))
        has_routines = any(isinstance(one, Invoke) for one in walk(launch.body))
        self._reloaded = self.stored - passed if has_routines else set()
        """What a block may load from other trips and blocks."""
        if may_signal_chip(launch.body):
            self._reloaded = self.stored

    @cached_property
    def work(self) -> float:
        walk = Walk(lambda loop, instances: instances.counting(loop))
        return walk.through(self.outline, self._blocks).work + BLOCK_START * len(self._blocks)

    @cached_property
    def stores(self) -> list[Accesses]:
        """Those at the ends of each loop, unless `lists_all_stores`."""
        allowance = _MOST_LISTED

        def enter(loop: OutlinedLoop, instances: Instances) -> Instances:
            nonlocal allowance
            if not loop.stores:
                return instances[:0]
            counts = instances.trips(loop)[1]
            if counts.sum() <= allowance or counts.max() <= 2 * LEAST_ENDS:
                allowance -= counts.sum()
                return instances.listing(loop)
            self.lists_all_stores = False
            return instances.listing(loop, LEAST_ENDS)

        return Walk(enter).through(self.outline, self._blocks).accesses(lambda site: site.is_store)

    def sample(
        self, wanted: Regions, earlier: set[Buffer], live: Regions | None, limit: float
    ) -> LaunchSample:
        """`earlier` are the tensors that earlier launches store."""
        choice = (
            PipelinedTrips(self.outline) if self.is_pipelined else SampledTrips(self._keeps_parity)
        )
        _choose(choice, self.stores, wanted, limit)
        if self._reloaded:
            self._add_what_it_reloads(choice, limit)
        if live is not None:
            loads = self._accesses(choice, set(live), is_store=False)
            choice.shortened = set(live)
            for found in _meeting(loads, live, limit):
                choice.add_live(found)
            _choose(choice, self.stores, wanted, limit)  # a scan stores in a shortened loop
        work = self._walk(choice, set()).work + BLOCK_START * len(choice.chosen_blocks)
        if work > limit:
            raise TooLarge
        return LaunchSample(choice, work, _regions(self._accesses(choice, earlier, is_store=False)))

    def _add_what_it_reloads(self, choice: SampledTrips, limit: float) -> None:
        """A user's kernel may pass values from trip to trip through global memory, and any kernel
        from block to block across a barrier."""
        size = -1
        for _ in range(_MOST_RELOADS):
            reloaded = _regions(self._accesses(choice, self._reloaded, is_store=False))
            if size == (size := sum(region.size for region in reloaded.values())):
                return
            _choose(choice, self.stores, reloaded, limit)
        raise TooLarge

    def stored_from(self, live: Regions) -> Regions:
        """What the tiles that load any of `live` store."""
        try:
            walk = Walk(lambda loop, at: _listed(loop, at) if loop.body.loaded else at[:0])
            loads = walk.through(self.outline, self._blocks).accesses(lambda s: not s.is_store)
            choice = SampledTrips()
            _choose(choice, loads, live, _MOST_LISTED * OPERATION / 8)
            return _regions(self._accesses(choice, self.stored, is_store=True))
        except TooLarge:
            return {buffer: ByteRanges.of(0, buffer.size) for buffer in self.stored}

    def _accesses(
        self, choice: SampledTrips, buffers: set[Buffer], is_store: bool
    ) -> list[Accesses]:
        if not any(site.pointer.buffer in buffers for site in self.outline.sites):
            return []
        walk = self._walk(choice, buffers)
        return walk.accesses(lambda s: s.is_store == is_store and s.pointer.buffer in buffers)

    def _walk(self, choice: SampledTrips, listed: set[Buffer]) -> Walk:
        """Every access to one of `listed` gets an instance of its own."""

        def enter(loop: OutlinedLoop, instances: Instances) -> Instances:
            if (chosen := choice.enter(loop, instances)) is not None:
                return chosen
            is_listed = any(site.pointer.buffer in listed for site in loop.body.sites)
            return _listed(loop, instances) if is_listed else instances.counting(loop)

        blocks = self._blocks[np.isin(self._blocks.indices[BLOCK_IDX], [*choice.chosen_blocks])]
        return Walk(enter).through(self.outline, blocks)


def _cores(launch: Launch, target: Target) -> Instances:
    """Each core of each block."""
    members = members_of(launch, target)
    return Instances(
        {
            BLOCK_IDX: np.arange(launch.blocks).repeat(len(members)),
            SUB_BLOCK_IDX: np.tile([one.sub_block for one in members], launch.blocks),
            ON_CUBE: np.tile([int(one.kind == "cube") for one in members], launch.blocks),
        }
    )


def _listed(loop: OutlinedLoop, instances: Instances) -> Instances:
    if instances.trips(loop)[1].sum() > _MOST_LISTED:
        raise TooLarge
    return instances.listing(loop)


def _choose(choice: SampledTrips, every: list[Accesses], regions: Regions, limit: float) -> None:
    for found in _meeting(every, regions, limit):
        choice.add(found.instances)


def _meeting(every: list[Accesses], regions: Regions, limit: float) -> Iterator[Accesses]:
    for accesses in every:
        if region := regions.get(accesses.site.pointer.buffer):
            found = accesses.instances[accesses.meet(region)]
            if len(found) * OPERATION > limit:
                raise TooLarge
            yield Accesses(accesses.site, found, [])


def _regions(every: list[Accesses]) -> Regions:
    if sum(accesses.rows for accesses in every) > _MOST_ROWS:
        raise TooLarge
    buffers = {accesses.site.pointer.buffer for accesses in every}
    return {
        buffer: ByteRanges.union(one.region() for one in every if one.site.pointer.buffer is buffer)
        for buffer in buffers
    }
