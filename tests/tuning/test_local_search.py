import itertools

import numpy as np
import pytest

from autotile.tuning.local_search import local_search

TILES = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128]
POINTS = np.array(list(itertools.product(TILES, TILES, TILES[:10], [1, 2])))


def run(points, costs, start, trials, seed=0):
    times = np.full(len(points), np.nan)
    rows = itertools.chain(
        [start], local_search(points, [0, 1], times, np.random.default_rng(seed))
    )
    for row in itertools.islice(rows, trials):
        times[row] = costs[row]
    return times


@pytest.mark.parametrize("seed", range(3))
def test_it_follows_a_valley_that_trades_one_tile_for_another(seed):
    i, j, blocks, buffers = np.log2(POINTS.T)
    costs = 10 + (i + j - 7) ** 2 + 0.2 * (j - 5) ** 2 + (blocks - 4) ** 2 - buffers
    (start,) = np.flatnonzero(np.equal(POINTS, [64, 2, 32, 1]).all(axis=1))
    assert np.nanmin(run(POINTS, costs, start, 30, seed)) < 1.02 * costs.min()


def test_it_tries_every_point_once_through_ties_and_rejections():
    costs = np.where(np.arange(60) % 3, np.inf, 1.0)
    assert run(POINTS[:60], costs, 0, 60).tolist() == costs.tolist()
