"""The least time that the hardware allows for a kernel's bytes and arithmetic, however tiled."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autotile.base.caches import Cache
from autotile.base.integers import round_up
from autotile.compiler.cliffs import Cliff
from autotile.compiler.lowering.obstacles import COPY, QUADRATIC
from autotile.explanation.pipes import Activity
from autotile.machine.isa.fractals import ROWS
from autotile.machine.isa.mad import MultiplyAdd
from autotile.machine.isa.program import Program
from autotile.machine.isa.vector import VectorOperation
from autotile.machine.simulator.timer.bandwidth import MemorySystem
from autotile.machine.simulator.timer.tree import Flow, Stream, Work

_NO_ARITHMETIC = (COPY, QUADRATIC)
"""Cliffs without which the vector unit would have next to nothing to do."""


@dataclass(frozen=True)
class Limit:
    resource: str
    """Which of "memory", "vec" and "mac" sets it."""
    time_us: float
    """Without launching."""
    reached: float
    """The limit over the kernel's running time."""


class Needs(NamedTuple):
    """How much of what a kernel does is work that it cannot avoid."""

    lanes: float
    products: float
    """The used shares of the vector lanes and of the cube's products."""
    bytes_read: Mapping[int, int]
    """Of each input, by its place, if that is known."""
    cliffs: Sequence[Cliff]


def hardware_limit(
    program: Program, launches: Sequence[Activity], cache: Cache, needs: Needs
) -> Limit:
    """Each tensor moves once, every core takes an equal part, and all work overlaps. What a cliff
    leaves to the vector unit counts as the best unit would do it."""
    target = launches[0].target
    avoidable = [
        one for one in needs.cliffs if one.cube_cycles or one.obstacle.kind in _NO_ARITHMETIC
    ]
    spared = {number for cliff in avoidable for number in cliff.launches}
    cycles = {
        "memory": _memory_cycles(launches, program, cache, needs.bytes_read),
        "vec": 0.0,
        "mac": sum(cliff.cube_cycles for cliff in avoidable),
    }
    for number, launch in enumerate(launches):
        vec, mac = _arithmetic_cycles(launch, needs.lanes)
        cycles["vec"] += vec * (number not in spared) / target.vector_cores
        cycles["mac"] += mac * needs.products / target.cores
    resource = max(cycles, key=cycles.__getitem__)
    running = sum(launch.timing.cycles for launch in launches)
    return Limit(resource, cycles[resource] / target.clock_mhz, cycles[resource] / running)


def products(launches: Sequence[Activity]) -> tuple[int, int]:
    """The multiplications that `mad`s ask for, and those that their whole fractals take."""
    asked = taken = 0
    for launch in launches:
        for work, times in _works(launch):
            if isinstance(work.operation, MultiplyAdd):
                m, k, n, dtype = (work.arguments[name] for name in "mkna")
                asked += times * m * k * n
                taken += times * round_up(m, ROWS) * round_up(k, dtype.lanes) * round_up(n, ROWS)
    return asked, taken


def _memory_cycles(
    launches: Sequence[Activity], program: Program, cache: Cache, bytes_read: Mapping[int, int]
) -> float:
    moved: dict[Stream, float] = defaultdict(float)
    for launch in launches:
        for stream, flow in launch.timing.unrolled.traffic.items():
            if stream.tensor not in program.workspaces:
                moved[stream] += flow.size
    most = {program.inputs[place]: size for place, size in bytes_read.items()}

    def needed(stream: Stream) -> int:
        whole = stream.tensor.size
        return whole if stream.is_store else min(most.get(stream.tensor, whole), whole)

    once = {stream: Flow(min(size, needed(stream)), 0) for stream, size in moved.items()}
    rates = MemorySystem(program.arguments, launches[0].target, cache).launch(once, {})
    cores = max(launch.timing.unrolled.cores for launch in launches)
    by_way: dict[bool, float] = defaultdict(float)
    for stream, flow in once.items():
        by_way[stream.is_store] += flow.size * rates.cycles_per_byte[stream]
    busier_way = max(by_way.values(), default=0) / cores
    return float(max(rates.chip_cycles, busier_way))


def _arithmetic_cycles(launch: Activity, lanes_used: float) -> tuple[float, float]:
    """Of the vector unit and of the cube, at their full rates, over all blocks."""
    target, vec, mac = launch.target, 0.0, 0.0
    for work, times in _works(launch):
        operation, arguments = work.operation, work.arguments
        if isinstance(operation, VectorOperation):
            used = lanes_used if operation.obeys_mask else 1
            repeats = times * operation.repeats(arguments) * used
            vec += repeats * operation.slope(arguments.get("dst"), target)
        elif isinstance(operation, MultiplyAdd):
            mac += times * (operation.cost(arguments, target).busy - target["mad.start_cycles"])
    return vec, mac


def _works(launch: Activity) -> Iterator[tuple[Work, int]]:
    executed = launch.executed(launch.blocks).items()
    return ((leaf, times) for (_, leaf), times in executed if isinstance(leaf, Work))
