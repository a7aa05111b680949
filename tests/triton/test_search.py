"""The choice of block sizes, on made-up kernels whose times are formulas."""

import math

import numpy as np
import pytest

import autotile
from autotile.errors import CapacityError
from autotile.store import Trial
from autotile.triton.knobs import Survey, block_sizes
from autotile.triton.search import Search
from autotile.triton.space import TritonSpace

ROWS, COLUMNS, UB = 3000, 5000, 196_608


def space_of(today, space=None, with_baseline=True):
    workload = autotile.Workload.from_dict({"triton": "k.py:k", "space": space})
    values = today | {"multibuffer": True}
    survey = Survey(values, frozenset(), frozenset(), tuple(today), (), (ROWS, COLUMNS))
    return TritonSpace(workload, survey, with_baseline)


def tiled(dims):
    rows, columns = dims["BM"], dims["BN"]
    if (needed := 8 * rows * columns) > UB:
        return Trial(dims, rejection=str(CapacityError("UB", needed, UB, ())))
    tiles = math.ceil(ROWS / rows / 40) * math.ceil(COLUMNS / columns)
    overlap = 0.8 if dims["multibuffer"] and 2 * needed <= UB else 1
    return Trial(dims, 2 + tiles * (0.3 + rows * (columns + 64) / 20_000 * overlap))


def searched(space, score):
    times, trials = np.full(len(space), math.nan), {}
    for rows in Search(space, trials).rounds(times):
        for row in rows:
            trials[row] = score(space[row])
            times[row] = trials[row].time_us or math.inf
    return list(trials.values())


def fastest(trials):
    return min(trial.time_us for trial in trials if not trial.rejection)


def test_the_search_gains_at_once_and_ends_near_the_best():
    space = space_of({"BM": 2, "BN": 256})
    trials = searched(space, tiled)
    assert trials[0].dims == {"BM": 2, "BN": 256, "multibuffer": 1}
    assert fastest(trials[:10]) < trials[0].time_us / 3
    assert fastest(trials[:200]) < 1.02 * fastest(map(tiled, space))
    assert len(trials) < len(space) / 50


def test_an_overflow_rules_out_larger_tiles():
    space = space_of({"BM": 1, "BN": 64}, {"BM": 1, "BN": [2**n for n in range(6, 24)]})
    assert 1 <= sum(not trial.time_us for trial in searched(space, tiled)) <= 2


def test_values_that_overflow_today_lead_to_smaller_ones():
    trials = searched(space_of({"BM": 64, "BN": 1024}), tiled)
    assert trials[0].rejection
    assert any(trial.time_us for trial in trials[:4])


def test_blocks_that_must_cover_a_row_are_not_tried_below_it_for_long():
    def score(dims):
        if dims["BN"] < COLUMNS:
            return Trial(dims, dims["BN"], "it leaves a tail unwritten", "failed")
        return Trial(dims, dims["BN"], verified="full")

    trials = searched(space_of({"BN": 8192}), score)
    assert fastest(trials) == 5008
    assert sum(trial.verified == "failed" for trial in trials) <= 8


def test_sizes_include_even_shares_and_aligned_rows():
    sizes = {dims["BN"] for dims in space_of({"BN": 256})}
    assert {ROWS // 40 + 5, 2512, 5008, 8192} <= sizes


def test_a_range_is_taken_whole_and_todays_value_only_as_the_baseline():
    rule = {"BN": {"min": 16, "max": 64, "multiple_of": 16}, "multibuffer": 0}
    assert [dims["BN"] for dims in space_of({"BN": 5}, rule, False)] == [16, 32, 48, 64]
    assert space_of({"BN": 5}, rule).heuristic == {"BN": 5, "multibuffer": 1}


@pytest.mark.parametrize(
    ("names", "knobs"),
    [
        ("BLOCK_M XBLOCK TILE_N BT ROWS N HEAD_DIM", "BLOCK_M XBLOCK TILE_N BT ROWS"),
        ("KV_CACHE_BLOCK_SIZE NUM_BLOCKS stride_block block_size BLK", "BLK"),
        ("block_size n_rows", "block_size"),
    ],
)
def test_block_sizes_are_known_by_their_names(names, knobs):
    assert block_sizes(dict.fromkeys(names.split(), 8)) == knobs.split()
