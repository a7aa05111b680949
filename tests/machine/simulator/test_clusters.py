"""Thousands of blocks whose lengths are data are timed as a few."""

import numpy as np
import pytest
from programs import GEN2, barrier, gm, load, program, ub

from autotile.base.dtypes import F16, I32
from autotile.base.integers import Var, ceil_div, minimum
from autotile.machine.isa.program import BLOCK_IDX, Assign, Element, For, If, Let
from autotile.machine.simulator.steering import steered
from autotile.machine.simulator.timer import clusters, time_program

BLOCKS, STEP = 600, 64
EVEN = np.random.default_rng(0).integers(1, 2000, BLOCKS, np.int32)
SKEWED = np.where(np.arange(BLOCKS) == 321, np.int32(100_000), EVEN // 8)


def timing_of(lengths, around=lambda *body: body):
    """Each block loads as many 32-byte blocks as its length says."""
    x, counts, tile = gm("x", F16, 2**21), gm("lengths", I32, BLOCKS), ub("tile", F16, 16 * STEP)
    row, length, trip = Var("row"), Var("length"), Var("trip")
    copy = load(tile, x + trip * 16 * STEP, minimum(length - trip * STEP, STEP))
    body = around(
        Let(row, BLOCKS - 1 - BLOCK_IDX),
        Assign(length, Element(counts + row)),
        For(trip, 0, ceil_div(length, STEP), (copy, barrier())),
    )
    written = program(*body, inputs=[x, counts], local=[tile], blocks=BLOCKS)
    return time_program(steered(written, GEN2, {counts.buffer: lengths}.get)[0], GEN2, "cold")


@pytest.mark.parametrize("lengths", [EVEN, SKEWED], ids=["even", "skewed"])
def test_the_time_is_close_to_that_of_every_block(lengths, monkeypatch):
    few = timing_of(lengths)
    monkeypatch.setattr(clusters, "EXACT_BLOCKS", BLOCKS)
    every = timing_of(lengths)
    kinds = [len(timing.launches[0].unrolled.kinds) for timing in (few, every)]
    assert kinds[0] <= clusters.MOST_CLUSTERS < kinds[1]
    assert few.cycles == pytest.approx(every.cycles, rel=0.01)


def test_lengths_that_are_looked_up_are_those_that_executing_finds():
    executed = timing_of(SKEWED, around=lambda *body: [If(1, body)]).launches[0]
    looked_up = timing_of(SKEWED).launches[0]
    assert looked_up.unrolled.runs == executed.unrolled.runs
    assert looked_up.bandwidth_cycles == executed.bandwidth_cycles
