"""From the least that each launch takes to the least time of each dims."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from autotile.base.integers import ceil_div
from autotile.compiler.bounds.cases import Floats, Ints, repeated
from autotile.compiler.bounds.paths import LastLoop, Paths, Trips, finish, taken
from autotile.compiler.bounds.steps import (
    BufferedBody,
    CostedStep,
    Dealt,
    LaunchOutline,
    Node,
    PipeBarrier,
)
from autotile.compiler.emission.program import buffers_of
from autotile.compiler.lowering.columns import Columns, group_numbers
from autotile.compiler.lowering.design import design_for
from autotile.compiler.lowering.plan import LaunchPlan, TilingBatch
from autotile.language.workloads import Workload
from autotile.machine.isa.program import UB
from autotile.machine.simulator.timer.bandwidth import MemorySystem
from autotile.machine.simulator.timer.timing import launch_cycles, launch_us
from autotile.machine.simulator.timer.tree import Flow, Traffic, total_traffic
from autotile.machine.targets import Target

ROWS_AT_A_TIME = 8192
"""The arrays hold every class of tile of this many dims."""

ROUNDING = 1 - 1e-9


def lower_bounds(workload: Workload, dims: Columns) -> Floats:
    """In microseconds, for each row of dims that are complete and fit."""
    design, bounds = design_for(workload), np.zeros(len(dims["blocks"]))
    for rows, stages in design.batches(dims, ROWS_AT_A_TIME):
        bounds[rows] = _least_time_us(workload, stages) * ROUNDING
    return bounds


def _least_time_us(workload: Workload, stages: Sequence[TilingBatch]) -> Any:
    target, plans = workload.target, [plan for stage in stages for plan in stage.plan.launches]
    tensors = buffers_of(workload.inputs, plans)
    memory, time_us = MemorySystem(tensors.values(), target, workload.cache), 0.0
    for stage in stages:
        # Those that differ only in their blocks have the same tiles.
        shapes = group_numbers([*stage.tiles.values(), *stage.knobs.values()], len(stage.blocks))
        distinct = stage.only(np.unique(shapes, return_index=True)[1])
        for launch in stage.plan.launches:
            outline = LaunchOutline(distinct, launch, tensors, target)
            is_main = launch is stage.plan.main
            cores = _cores(launch, target)
            time_us = time_us + _launch_us(
                outline, shapes, stage.blocks, is_main, cores, memory, target
            )
    return time_us


def _launch_us(
    outline: LaunchOutline,
    shapes: Ints,
    launched: Ints,
    is_main: bool,
    cores: int,
    memory: MemorySystem,
    target: Target,
) -> Any:
    size, dealt = len(outline.cases), outline.dealt
    setup = [node for node in outline.body if node is not dealt]
    tiles = np.bincount(dealt.classes.cases.rows, dealt.classes.counts) if dealt else np.ones(size)
    blocks = np.where(outline.is_alone[shapes], 1, launched)
    busy = np.minimum(blocks, tiles[shapes]).astype(np.int64)

    once = total_traffic(_traffic([dealt] if dealt else [], np.arange(size), np.ones(size), size))
    each = total_traffic(_traffic(setup, np.arange(size), np.ones(size), size))
    rates = memory.launch(total_traffic([(_of(once, shapes), 1), (_of(each, shapes), busy)]), {})
    cycles_per_byte = {stream: np.full(size, np.inf) for stream in rates.cycles_per_byte}
    for stream, least in cycles_per_byte.items():
        np.minimum.at(least, shapes, rates.cycles_per_byte[stream])

    paths = Paths(outline.body, target, cycles_per_byte)
    launched = launched if is_main else busy
    started = paths.through(setup, outline.cases)
    ends = [(0, np.broadcast_to(finish(started), size)[shapes])]
    if dealt:
        trip = paths.through(dealt.body, dealt.classes.cases)
        loop = LastLoop(taken(started, dealt.classes.cases.rows), trip)
        shares = _shares(dealt, finish(trip), shapes, blocks)
        ends += ((block, loop.finish(trips)) for block, trips in shares)
    start = target["block_start_cycles"]
    cores_done = (end + ceil_div(launched - block % cores, cores) * start for block, end in ends)
    cycles = launch_cycles(reduce(np.maximum, cores_done) + target["flag_cycles"], rates, target)
    return cycles / target.clock_mhz + launch_us(launched, cores, target)


def _shares(
    dealt: Dealt, cycles: Floats, shapes: Ints, blocks: Ints
) -> Iterator[tuple[Any, Trips]]:
    """The first block, and the one that gets the dearest tile; each with the tiles it takes."""
    cases, counts = dealt.classes
    firsts, ends = np.searchsorted(cases.rows, np.arange(cases.rows[-1] + 1)), np.cumsum(counts)
    ends -= (ends - counts)[firsts[cases.rows]]
    dearest = np.lexsort((-np.broadcast_to(cycles, len(cases)), cases.rows))[firsts]
    rows, number = repeated(np.bincount(cases.rows)[shapes])
    chosen, other = firsts[shapes[rows]] + number, (ends - counts)[dearest][shapes] % blocks
    for block in [0 * other, other][: 1 + other.any()]:
        stop, every = ends[chosen] - block[rows], blocks[rows]
        share = ceil_div(stop, every) - ceil_div(stop - counts[chosen], every)
        yield block, Trips(chosen[share > 0], rows[share > 0], share[share > 0], len(shapes))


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
