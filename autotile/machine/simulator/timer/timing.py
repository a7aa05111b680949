"""From the time of each block to the time of a program."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autotile.base.aliases import Array
from autotile.base.caches import Cache
from autotile.base.integers import maximum, minimum
from autotile.machine.isa.program import Program
from autotile.machine.simulator.timer.bandwidth import MemorySystem, Rates
from autotile.machine.simulator.timer.clocks import Pipeline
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
    """The requests of all cores, at the ports that vector cores share in pairs."""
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


def launch_cycles(pipeline_cycles: Any, rates: Rates, target: Target) -> Any:
    """Above both the core's limit and the chip's, and rising with each, so that the lesser still
    tells tilings apart. No byte moves until the first blocks have started."""
    start, exponent = target["block_start_cycles"], target["contention_exponent"]
    core = maximum(pipeline_cycles - start, rates.port_cycles)
    greater = maximum(maximum(core, rates.chip_cycles), 1e-9)
    lesser = minimum(core, rates.chip_cycles)
    return start + greater * (1 + (lesser / greater) ** exponent) ** (1 / exponent)


def launch_us(blocks: Any, cores: int, target: Target) -> Any:
    """Where a cube core stands beside vector cores, it is the dearer to start."""
    each = "launch_per_core_us" if cores == target.vector_cores else "launch_per_cube_core_us"
    return target["launch_us"] + minimum(blocks, cores) * target[each]


def _time_launch(launch: Unrolled, target: Target, memory: MemorySystem) -> LaunchTiming:
    rates = memory.launch(launch.traffic, launch.fetched, launch.resident)
    pipeline = Pipeline(target, rates.cycles_per_byte, launch.kinds)
    start = target["block_start_cycles"]
    cycles: dict[Chain, float] = {kind: start + pipeline.cycles(kind) for kind in launch.kinds}
    blocks = _per_block(launch.runs, lambda block: cycles[launch.tree(block)])
    cores = _per_core(blocks, launch.cores)
    return LaunchTiming(
        pipeline_cycles=float(cores.max()),
        bandwidth_cycles=float(rates.chip_cycles),
        port_cycles=float(rates.port_cycles),
        cycles=float(launch_cycles(cores.max(), rates, target)),
        launch_us=launch_us(len(blocks), launch.cores, target),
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
