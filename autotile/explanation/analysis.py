"""One kernel's figures. All come from its instructions, and from the timing that gave its time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from autotile.base.caches import Cache
from autotile.compiler.cliffs import Cliff
from autotile.explanation.bottlenecks import Bottleneck, bottleneck
from autotile.explanation.lanes import Lanes, count_lanes
from autotile.explanation.limits import Limit, Needs, hardware_limit, products
from autotile.explanation.memories import MemoryMap, memory_maps, ub_padding
from autotile.explanation.pipes import TRACKS, Activity
from autotile.explanation.subjects import ExplainedKernel
from autotile.machine.isa.cores import core_kind, cores_of
from autotile.machine.isa.program import UB, Buffer, Launch, Program
from autotile.machine.simulator.timer import Timing
from autotile.machine.simulator.timer.tree import Work
from autotile.machine.targets import Target


@dataclass(frozen=True)
class PipeUse:
    busy: float
    """Its share of the running time, on the busiest core."""
    instructions: dict[str, float]
    """The same for each instruction, the largest first."""


@dataclass(frozen=True)
class LaunchUse:
    name: str
    blocks: int
    cycles: float
    unit: str
    """The kind of core that runs it: "AI"; or "cube", "vector" or, for groups of both, "mixed"."""
    cores: int
    cores_used: int
    """Those that get a block with work in it."""
    idle: float
    """The share of all cores' time that goes in waiting for the busiest."""


@dataclass(frozen=True)
class Traffic:
    """A kernel's traffic, in bytes of global memory."""

    moved: int
    once: int
    """What it would be if no byte of an input or an output moved twice, or only as padding."""


@dataclass(frozen=True)
class Analysis:
    """A figure is None where the kernel has no such thing, or its source does not tell."""

    time_us: float
    launch_us: float
    cycles: float
    bottleneck: Bottleneck
    limit: Limit
    pipes: dict[str, PipeUse]
    contention: float
    """The share of the running time that the busiest core loses to other cores' traffic."""
    launches: list[LaunchUse]
    memories: dict[str, MemoryMap]
    masked_lanes: float | None
    """The share of vector lanes that masks turn off."""
    padded_products: float | None
    """The share of the cube's multiplications that only fill fractals."""
    padding_bytes: int | None
    """In UB."""
    loads: Traffic
    stores: Traffic


def analyse(
    program: Program,
    timing: Timing,
    target: Target,
    cache: Cache,
    subject: ExplainedKernel | None = None,
    *,
    is_sized: bool = True,
    cliffs: Sequence[Cliff] = (),
) -> Analysis:
    """`subject` is what the program was compiled from, if that is known."""
    activities = [Activity(launch, target) for launch in timing.launches]
    uses = [_use(*pair) for pair in zip(program.launches, activities, strict=True)]
    memories = memory_maps(program, target, is_sized=is_sized)
    lanes, useful = _lanes_used(program, target), _products_used(activities, subject)
    needs = Needs(lanes or 1, useful or 1, subject.bytes_read if subject else {}, cliffs)
    alone = sum(launch.pipeline_cycles for launch in timing.launches)
    return Analysis(
        time_us=timing.time_us,
        launch_us=sum(launch.launch_us for launch in timing.launches),
        cycles=timing.cycles,
        bottleneck=bottleneck(activities, [use.cores_used for use in uses]),
        limit=hardware_limit(program, activities, cache, needs),
        pipes=_pipes(activities, timing.cycles),
        contention=max(1 - alone / timing.cycles, 0),
        launches=uses,
        memories=memories,
        masked_lanes=None if lanes is None else 1 - lanes,
        padded_products=None if useful is None else 1 - useful,
        padding_bytes=ub_padding(subject) if subject and UB in memories else None,
        loads=_traffic(program, timing, is_store=False),
        stores=_traffic(program, timing, is_store=True),
    )


def _pipes(activities: Sequence[Activity], cycles: float) -> dict[str, PipeUse]:
    shares: dict[str, dict[str, float]] = {track.name: defaultdict(float) for track in TRACKS}
    for activity in activities:
        for track, held in activity.busy(activity.on_busiest_core).items():
            for instruction, busy in held.items():
                shares[track.name][instruction] += busy / cycles
    return {
        name: PipeUse(sum(parts.values()), dict(sorted(parts.items(), key=lambda part: -part[1])))
        for name, parts in shares.items()
        if parts
    }


def _use(launch: Launch, activity: Activity) -> LaunchUse:
    target, timing = activity.target, activity.timing
    cores, unit = cores_of(launch, target), core_kind(launch, target)
    working = {
        kind
        for kind in timing.unrolled.kinds
        if any(isinstance(leaf, Work) for _, leaf in activity.leaves(kind))
    }
    at_work = [
        (block % cores, kind) for block, kind in enumerate(activity.blocks) if kind in working
    ]
    worked = sum(activity.block_cycles(kind) for _, kind in at_work)
    return LaunchUse(
        name=launch.name,
        blocks=launch.blocks,
        cycles=timing.cycles,
        unit="AI" if unit == "joint" else unit,
        cores=cores,
        cores_used=len({core for core, _ in at_work}),
        idle=max(1 - worked / (cores * timing.pipeline_cycles), 0),
    )


def _lanes_used(program: Program, target: Target) -> float | None:
    total = Lanes()
    for launch in program.launches:
        if (lanes := count_lanes(launch, target)) is None:
            return None
        total = total.plus(lanes)
    return total.used / total.issued if total.issued else None


def _products_used(activities: Sequence[Activity], subject: ExplainedKernel | None) -> float | None:
    asked, taken = products(activities)
    needed = subject.products if subject else 0
    # Fewer are asked for where a mask hides steps, or where groups leave rows spare.
    return min(needed or asked, asked) / taken if taken else None


def _traffic(program: Program, timing: Timing, *, is_store: bool) -> Traffic:
    moved: dict[Buffer, int] = defaultdict(int)
    for launch in timing.launches:
        for stream, flow in launch.unrolled.traffic.items():
            if stream.is_store == is_store:
                moved[stream.tensor] += int(flow.size)
    own = (tensor for tensor in moved if tensor not in program.workspaces)
    return Traffic(sum(moved.values()), sum(min(moved[tensor], tensor.size) for tensor in own))
