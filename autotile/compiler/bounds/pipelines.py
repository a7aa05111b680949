"""The least that a software pipeline takes, on the cube core and the vector cores of a group.

Each pipe does its work of all steps one after another. Before the first step reaches it, and after
the last has left it, the other stages take their whole time.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from autotile.compiler.bounds.cases import Floats, Ints
from autotile.compiler.bounds.paths import Clock, Matrix, finish
from autotile.compiler.bounds.step_counts import KINDS, StepCounts


class StageTimes(NamedTuple):
    """Of one stage on one core, by tiling and kind of step."""

    latency: Floats
    """From an idle core until the step is done."""
    busy: Mapping[Clock, Floats]

    @staticmethod
    def of(trip: Matrix, table: Ints) -> "StageTimes":
        def spread(cycles: Any) -> Floats:
            times = np.zeros(table.shape)
            times[np.nonzero(table)] = np.maximum(cycles, 0)
            return times

        kept = (clock for clock in trip if clock.event == "free")
        return StageTimes(spread(finish(trip)), {c: spread(trip[c].get(c, 0)) for c in kept})


def least_cycles(
    counts: StepCounts, units: Sequence[Sequence[StageTimes]], tilings: Ints, blocks: Ints
) -> Floats:
    """Of the busiest block. The stages of the two `units` take a step in turn."""
    pairs, rows = np.unique([tilings, blocks], axis=1, return_inverse=True)
    first_block = np.array([counts.of_first_block(*pair) for pair in pairs.T.tolist()])[
        rows.ravel()
    ]
    every = counts.table[tilings]
    mean = every / np.minimum(blocks, counts.tiles[tilings])[:, None]
    order = [stage for stages in zip(*units, strict=True) for stage in stages]
    latencies = np.array([stage.latency[tilings] for stage in order])
    bounds = [latencies.sum(axis=0).max(axis=1)]
    kinds = np.arange(KINDS)
    for steps in (first_block, mean):
        firsts, lasts = ((steps > 0) & (kinds & bit > 0) for bit in (8, 16))
        for start, stop in ((n, m) for n in range(len(order)) for m in range(n, len(order), 2)):
            before = np.where(firsts, latencies[:start].sum(axis=0), np.inf).min(axis=1)
            after = np.where(lasts, latencies[stop + 1 :].sum(axis=0), np.inf).min(axis=1)
            stages = order[start : stop + 1 : 2]
            for clock in {clock for stage in stages for clock in stage.busy}:
                work = sum(stage.busy[clock][tilings] for stage in stages if clock in stage.busy)
                bounds.append(before + (work * steps).sum(axis=1) + after)
    return reduce(np.maximum, bounds)  # type: ignore[no-any-return]
