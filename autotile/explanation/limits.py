"""The least time that the hardware allows for a kernel's bytes and arithmetic, however tiled."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autotile.base.caches import Cache
from autotile.base.integers import round_up
from autotile.explanation.pipes import Activity
from autotile.machine.isa.fractals import ROWS
from autotile.machine.isa.mad import MultiplyAdd
from autotile.machine.isa.program import Program
from autotile.machine.isa.vector import VectorOperation
from autotile.machine.simulator.timer.bandwidth import MemorySystem
from autotile.machine.simulator.timer.tree import Flow, Work


@dataclass(frozen=True)
class Limit:
    resource: str
    """Which of "memory", "vec" and "mac" sets it, or most of it."""
    time_us: float
    """Without launching."""
    reached: float
    """The limit over the kernel's running time."""


def hardware_limit(
    program: Program,
    launches: Sequence[Activity],
    cache: Cache,
    lanes_used: float,
    products_used: float,
) -> Limit:
    """Each tensor moves once, every core takes an equal part, and all work overlaps. Only the used
    shares of the vector lanes and of the cube's products count."""
    target = launches[0].target
    memory = MemorySystem(program.arguments, target, cache)
    by_resource: dict[str, float] = defaultdict(float)
    for launch in launches:
        vec, mac = _arithmetic_cycles(launch, lanes_used)
        cores = launch.timing.unrolled.cores
        needs = {
            "memory": _memory_cycles(launch, program, memory),
            "vec": vec / launch.target.vector_cores,
            "mac": mac * products_used / cores,
        }
        resource = max(needs, key=needs.__getitem__)
        by_resource[resource] += needs[resource]
    cycles, running = sum(by_resource.values()), sum(launch.timing.cycles for launch in launches)
    resource = max(by_resource, key=by_resource.__getitem__)
    return Limit(resource, cycles / target.clock_mhz, cycles / running)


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


def _memory_cycles(launch: Activity, program: Program, memory: MemorySystem) -> float:
    once = {
        stream: Flow(min(flow.size, stream.tensor.size), 0)
        for stream, flow in launch.timing.unrolled.traffic.items()
        if stream.tensor not in program.workspaces
    }
    rates = memory.launch(once, {})
    by_way: dict[bool, float] = defaultdict(float)
    for stream, flow in once.items():
        by_way[stream.is_store] += flow.size * rates.cycles_per_byte[stream]
    busier_way = max(by_way.values(), default=0) / launch.timing.unrolled.cores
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
