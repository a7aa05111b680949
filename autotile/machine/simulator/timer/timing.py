"""From the time of each block to the time of a program."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from autotile.base.aliases import Array
from autotile.base.caches import Cache
from autotile.machine.isa.program import Program
from autotile.machine.simulator.timer.bandwidth import MemorySystem
from autotile.machine.simulator.timer.clocks import Pipeline
from autotile.machine.simulator.timer.launching import Launching
from autotile.machine.simulator.timer.runs import Run
from autotile.machine.simulator.timer.tree import Chain
from autotile.machine.simulator.timer.unrolling import Unrolled, unroll
from autotile.machine.targets import Target


@dataclass(frozen=True)
class LaunchTiming:
    pipeline_cycles: float
    """The busiest core, if it had its own rates to memory all the time."""
    bandwidth_cycles: float
    """The traffic of all cores, at the bandwidth that they share."""
    port_cycles: float
    """The requests at the busiest port, which two vector cores share."""
    dispatch_cycles: float
    """Until the last block ends, were a core free as soon as the scheduler comes to it."""
    cycles: float
    launch_us: float
    unrolled: Unrolled = field(repr=False)
    pipeline: Pipeline = field(repr=False)
    busiest_core: int
    """It runs the block of this index, and then every `unrolled.cores`-th."""


@dataclass(frozen=True)
class Timing:
    cycles: float
    time_us: float
    """Unlike `cycles`, this includes the cost of launching."""
    launches: tuple[LaunchTiming, ...]


class Timer:
    """A program, unrolled once. It can then be timed with any rates and latencies."""

    def __init__(self, program: Program, target: Target) -> None:
        self._tensors = program.arguments
        self._launches = [unroll(launch, target) for launch in program.launches]

    def time(self, target: Target, cache: Cache) -> Timing:
        memory = MemorySystem(self._tensors, target, cache)
        launches = tuple(_time_launch(launch, target, memory) for launch in self._launches)
        cycles = sum(launch.cycles for launch in launches)
        time_us = cycles / target.clock_mhz + sum(launch.launch_us for launch in launches)
        return Timing(cycles, time_us, launches)


def time_program(program: Program, target: Target, cache: Cache) -> Timing:
    return Timer(program, target).time(target, cache)


def _time_launch(launch: Unrolled, target: Target, memory: MemorySystem) -> LaunchTiming:
    rates = memory.launch(launch.traffic, launch.fetched, launch.resident)
    pipeline = Pipeline(target, rates.cycles_per_byte, launch.kinds)
    start = target["block_start_cycles"]
    cycles: dict[Chain, float] = {kind: start + pipeline.cycles(kind) for kind in launch.kinds}
    blocks = _per_block(launch.runs, lambda block: cycles[launch.tree(block)])
    cores = _per_core(blocks, launch.cores)
    launching = Launching(len(blocks), launch.cores, launch.mix, target)
    dispatch = float(launching.dispatch_cycles + blocks[-1])
    return LaunchTiming(
        pipeline_cycles=float(cores.max()),
        bandwidth_cycles=float(rates.chip_cycles),
        port_cycles=float(launching.port_cycles(rates)),
        dispatch_cycles=dispatch,
        cycles=float(launching.cycles(max(cores.max(), dispatch), rates)),
        launch_us=launching.time_us,
        unrolled=launch,
        pipeline=pipeline,
        busiest_core=int(cores.argmax()),
    )


def _per_block(runs: Iterable[Run], cycles: Callable[[int], float]) -> Array:
    return np.concatenate(
        [
            np.tile(_per_block(like, cycles), times)
            if isinstance(like, tuple)
            else np.full(times, cycles(like))
            for like, times in runs
        ]
    )


def _per_core(block_cycles: Array, cores: int) -> Array:
    """Blocks are dealt to the cores in turn."""
    return np.bincount(np.arange(len(block_cycles)) % cores, weights=block_cycles)
