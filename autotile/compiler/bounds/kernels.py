"""From the least that each launch takes to the least time of each dims."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from autotile.base.integers import ceil_div
from autotile.compiler.bounds.cases import Floats, Ints, repeated
from autotile.compiler.bounds.paths import LastLoop, Paths, Trips, finish, taken
from autotile.compiler.bounds.pipelines import StageTimes, least_cycles
from autotile.compiler.bounds.step_counts import StepCounts
from autotile.compiler.bounds.steps import (
    BufferedBody,
    CostedStep,
    Dealt,
    LaunchOutline,
    Node,
    PipeBarrier,
    Pipelined,
)
from autotile.compiler.emission.program import buffers_of
from autotile.compiler.lowering.columns import Columns, group_numbers
from autotile.compiler.lowering.design import design_for
from autotile.compiler.lowering.plan import LaunchPlan, TilingBatch
from autotile.compiler.lowering.tiles.ops import Ops, Work, flattened
from autotile.compiler.steering import timed_contents
from autotile.language.tensors.nodes import Tensor
from autotile.language.workloads import Workload
from autotile.machine.isa.program import GM, UB, Buffer, Mix
from autotile.machine.simulator.timer.bandwidth import MemorySystem
from autotile.machine.simulator.timer.launching import Launching
from autotile.machine.simulator.timer.tree import Flow, Traffic, total_traffic
from autotile.machine.targets import Target

ROWS_AT_A_TIME = 8192
"""The arrays hold every class of tile of this many dims."""

ROUNDING = 1 - 1e-9


def lower_bounds(workload: Workload, dims: Columns) -> Floats:
    """In microseconds, for each row of dims that are complete and fit."""
    design, bounds = design_for(workload, dims), np.zeros(len(dims["blocks"]))
    for rows, stages in design.batches(dims, ROWS_AT_A_TIME):
        bounds[rows] = _least_time_us(workload, design.computation.inputs, stages) * ROUNDING
    return bounds


def _least_time_us(
    workload: Workload, inputs: Sequence[Tensor], stages: Sequence[TilingBatch]
) -> Any:
    target, plans = workload.target, [plan for stage in stages for plan in stage.plan.launches]
    # The size of a ring depends on the dims. Taking no room in L2 makes nothing slower.
    rings = {r: Buffer(r.name, GM, r.dtype, 0) for plan in plans for r in plan.rings}
    tensors = buffers_of(inputs, plans) | rings
    memory, time_us = MemorySystem(tensors.values(), target, workload.cache), 0.0
    contents = timed_contents(workload)
    for stage in stages:
        # Those that differ only in their blocks have the same tiles.
        shapes = group_numbers([*stage.tiles.values(), *stage.knobs.values()], len(stage.blocks))
        distinct = stage.only(np.unique(shapes, return_index=True)[1])
        for launch in stage.plan.launches:
            members = [
                LaunchOutline(distinct, launch, tensors, target, contents, *m)
                for m in _members(launch)
            ]
            is_main = launch is stage.plan.main
            cores = _cores(launch, target)
            time_us = time_us + _launch_us(
                members, shapes, stage.blocks, is_main, cores, memory, target
            )
            # The outlines leave some stores out, such as those of a grouped product's spare rows.
            memory.touch(tensors[one] for one in _stored(launch))
    return time_us


def _stored(launch: LaunchPlan) -> set[Tensor]:
    work = (op for op in flattened(launch.schedule.ops) if isinstance(op, Work))
    return {op.dst.base for op in work if isinstance(op.dst.base, Tensor)}


def _members(launch: LaunchPlan) -> list[tuple[Ops, int]]:
    """The body and the number of each core that runs a block."""
    if not launch.units:
        return [(launch.schedule.ops, 0)]
    cube, vector = launch.units
    return [(cube.body, 0), (vector.body, 0), (vector.body, 1)]


def _launch_us(
    members: Sequence[LaunchOutline],
    shapes: Ints,
    launched: Ints,
    is_main: bool,
    cores: int,
    memory: MemorySystem,
    target: Target,
) -> Any:
    first = members[0]
    size, dealt, counts = len(first.cases), first.dealt, first.counts
    tiles = np.bincount(dealt.classes.cases.rows, dealt.classes.counts) if dealt else np.ones(size)
    tiles = tiles if first.most_tiles is None else first.most_tiles
    blocks = np.where(first.is_alone[shapes], 1, launched)
    busy = np.minimum(blocks, (counts.tiles if counts else tiles)[shapes]).astype(np.int64)

    def traffic(nodes: Iterable[Node]) -> Traffic:
        return _of(total_traffic(_traffic([*nodes], np.arange(size), np.ones(size), size)), shapes)

    once = traffic(node for one in members for node in one.body if _is_shared(node))
    each = traffic(node for one in members for node in _setup(one))
    rates = memory.launch(total_traffic([(once, 1), (each, busy)]), {})
    cycles_per_byte = {stream: np.full(size, np.inf) for stream in rates.cycles_per_byte}
    for stream, least in cycles_per_byte.items():
        np.minimum.at(least, shapes, rates.cycles_per_byte[stream])

    # The second vector core never has more rows than the first.
    timed = [(one, Paths(one.body, target, cycles_per_byte)) for one in members[:2]]
    launched, start = launched if is_main else busy, target["block_start_cycles"]
    if counts:
        units = [[*_stage_times(one, paths, counts)] for one, paths in timed]
        done = least_cycles(counts, units, shapes, blocks) + start
    else:
        ends = _ends(timed, shapes, blocks)
        waves = (end + ceil_div(launched - block % cores, cores) * start for block, end in ends)
        done = reduce(np.maximum, waves)
    launching = Launching(launched, cores, Mix() if len(members) > 1 else None, target)
    done = np.maximum(done, launching.dispatch_cycles + start) + target["flag_cycles"]
    return launching.cycles(done, rates) / target.clock_mhz + launching.time_us


def _is_shared(node: Node) -> bool:
    """Whether the blocks share its work, where each does all of any other node."""
    return isinstance(node, Dealt | Pipelined)


def _setup(outline: LaunchOutline) -> list[Node]:
    return [node for node in outline.body if not _is_shared(node)]


def _stage_times(outline: LaunchOutline, paths: Paths, counts: StepCounts) -> Iterator[StageTimes]:
    for stage in (node for node in outline.body if isinstance(node, Pipelined)):
        yield StageTimes.of(paths.through(stage.body, stage.classes.cases), counts.table)


def _ends(
    timed: Sequence[tuple[LaunchOutline, Paths]], shapes: Ints, blocks: Ints
) -> Iterator[tuple[Any, Any]]:
    """Some blocks, each with a time before which it is not done."""
    loops = []
    for outline, paths in timed:
        started = paths.through(_setup(outline), outline.cases)
        yield 0, np.broadcast_to(finish(started), len(outline.cases))[shapes]
        if dealt := outline.dealt:
            trip = paths.through(dealt.body, dealt.classes.cases)
            cycles = np.broadcast_to(finish(trip), len(dealt.classes.cases))
            loops.append((dealt, taken(started, dealt.classes.cases.rows), trip, cycles))
    if not loops:
        return
    (dealt, started, trip, cycles), *vector = loops
    loop = LastLoop(started, trip)
    for block, trips in _shares(dealt, timed[0][0].order, cycles, shapes, blocks):
        end = loop.finish(trips)
        yield block, end
        for _, _, vector_trip, vector_cycles in vector:
            vector_end = LastLoop({}, vector_trip).finish(trips)
            if timed[1][0].only_follows:  # the cube's first tile comes before, and its last too
                yield block, end + vector_cycles[trips.last]
                vector_end = vector_end + cycles[trips.first]
            yield block, vector_end


def _shares(
    dealt: Dealt, order: tuple[Ints, Ints] | None, cycles: Floats, shapes: Ints, blocks: Ints
) -> Iterator[tuple[Any, Trips]]:
    """The first block, and the one that gets the dearest tile; each with the tiles it takes."""
    cases = dealt.classes.cases
    dealing, counts = order or (np.arange(len(cases)), dealt.classes.counts)
    tilings = cases.rows[dealing]
    firsts, ends = np.searchsorted(tilings, np.arange(tilings[-1] + 1)), np.cumsum(counts)
    ends -= (ends - counts)[firsts[tilings]]
    dearest = np.lexsort((-np.broadcast_to(cycles, len(cases))[dealing], tilings))[firsts]
    rows, number = repeated(np.bincount(tilings)[shapes])
    chosen, other = firsts[shapes[rows]] + number, (ends - counts)[dearest][shapes] % blocks
    for block in [0 * other, other][: 1 + other.any()]:
        stop, every = ends[chosen] - block[rows], blocks[rows]
        share = ceil_div(stop, every) - ceil_div(stop - counts[chosen], every)
        yield (
            block,
            Trips(dealing[chosen[share > 0]], rows[share > 0], share[share > 0], len(shapes)),
        )


def _traffic(
    body: Sequence[Node], rows: Ints, runs: Any, size: int
) -> Iterator[tuple[Traffic, int]]:
    """For each tiling. `runs` says how often each case runs."""
    for node in body:
        if isinstance(node, CostedStep):
            for stream, flow in node.least.traffic.items():
                sums = (np.bincount(rows, part * runs * node.present, size) for part in flow)
                yield {stream: Flow(*sums)}, 1
        elif isinstance(node, BufferedBody):
            yield from _traffic(node.body, rows, runs, size)
        elif not isinstance(node, PipeBarrier):
            cases, counts = node.classes
            yield from _traffic(node.body, cases.rows, runs[cases.parents] * counts, size)


def _of(traffic: Traffic, shapes: Ints) -> Traffic:
    return {stream: Flow(*(part[shapes] for part in flow)) for stream, flow in traffic.items()}


def _cores(launch: LaunchPlan, target: Target) -> int:
    is_vector = all(slot.memory == UB for slot in launch.slots)
    return target.vector_cores if is_vector else target.cores
