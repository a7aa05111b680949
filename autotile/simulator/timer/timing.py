"""From the time of each block to the time of a program."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from autotile.isa.cores import cores_of
from autotile.isa.patterns import Array
from autotile.isa.program import Launch, Program
from autotile.simulator.timer.bandwidth import MemorySystem
from autotile.simulator.timer.clocks import Pipeline
from autotile.simulator.timer.runs import Run
from autotile.simulator.timer.tree import Chain, Stream
from autotile.simulator.timer.unfolding import unfold
from autotile.targets import Target

COST_MODEL_VERSION = 1
"""Raise it with any change to the code that moves a modelled time."""


@dataclass(frozen=True)
class LaunchTiming:
    pipeline_cycles: float
    """The busiest core, if it had its own rates to memory all the time."""
    bandwidth_cycles: float
    """The traffic of all cores, at the bandwidth that they share."""
    cycles: float
    launch_us: float


@dataclass(frozen=True)
class Timing:
    cycles: float
    time_us: float
    """Unlike `cycles`, this includes the cost of launching."""
    launches: tuple[LaunchTiming, ...]


def time_program(program: Program, target: Target, cache: str) -> Timing:
    memory = MemorySystem(program, target, cache)
    launches = tuple(_time_launch(launch, target, memory) for launch in program.launches)
    cycles = sum(launch.cycles for launch in launches)
    time_us = cycles / target.clock_mhz + sum(launch.launch_us for launch in launches)
    return Timing(cycles, time_us, launches)


def _time_launch(launch: Launch, target: Target, memory: MemorySystem) -> LaunchTiming:
    cores = cores_of(launch, target).number
    runs, tree = unfold(launch, target)
    kinds: Counter[Chain] = Counter()
    for block, count in _counted(runs):
        kinds[tree(block)] += count
    traffic: Counter[Stream] = Counter()
    for kind, count in kinds.items():
        for stream, moved in kind.traffic.items():
            traffic[stream] += moved * count
    rates = memory.launch(traffic)

    pipeline = Pipeline(target["issue_cycles"], rates.cycles_per_byte)
    cycles = {kind: target["block_start_cycles"] + pipeline.cycles(kind) for kind in kinds}
    busiest = _busiest_core(_per_block(runs, lambda block: cycles[tree(block)]), cores)

    cores_used = min(launch.blocks, cores)
    return LaunchTiming(
        busiest,
        rates.chip_cycles,
        _soft_maximum(busiest, rates.chip_cycles, target["contention_exponent"]),
        target["launch_us"] + cores_used * target["launch_per_core_us"],
    )


def _counted(runs: Iterable[Run], rounds: int = 1) -> Iterator[tuple[int, int]]:
    for like, times in runs:
        if isinstance(like, tuple):
            yield from _counted(like, rounds * times)
        else:
            yield like, rounds * times


def _per_block(runs: Iterable[Run], cycles: Callable[[int], float]) -> Array:
    return np.concatenate(
        [
            np.tile(_per_block(like, cycles), times)
            if isinstance(like, tuple)
            else np.full(times, cycles(like))
            for like, times in runs
        ]
    )


def _busiest_core(block_cycles: Array, cores: int) -> float:
    """Blocks are dealt to the cores in turn."""
    in_full_waves = len(block_cycles) // cores * cores
    totals = block_cycles[:in_full_waves].reshape(-1, cores).sum(axis=0)
    totals[: len(block_cycles) - in_full_waves] += block_cycles[in_full_waves:]
    return float(totals.max())


def _soft_maximum(first: float, second: float, exponent: float) -> float:
    """Above both and rising with each, so that the lesser limit still tells tilings apart."""
    lesser, greater = sorted((first, second))
    return (
        greater * float((1 + (lesser / greater) ** exponent) ** (1 / exponent))
        if lesser
        else greater
    )
