import numpy as np

from autotile.search.backends.surrogate import most_promising

PLACES = np.linspace(0, 12, 97)[:, None]
ESTIMATES = np.exp(0.01 * (PLACES[:, 0] - 3) ** 2)


def untried():
    return np.full(len(PLACES), np.nan)


def test_a_round_starts_at_the_estimates_best_and_spreads_out():
    first, *others = PLACES[most_promising(PLACES, ESTIMATES, untried(), 3), 0]
    assert first == 3
    assert all(abs(other - first) > 1 for other in others)


def test_it_learns_where_the_estimate_is_wrong():
    truth, times = 50 * np.exp(0.02 * (PLACES[:, 0] - 8) ** 2), untried()
    for _ in range(8):
        rows = most_promising(PLACES, ESTIMATES, times, 1)
        times[rows] = truth[rows]
    assert np.nanmin(times) < 1.005 * truth.min()


def test_only_untried_rows_with_an_estimate_are_proposed():
    times = np.array([np.inf, 2.0, np.nan, np.nan])
    assert most_promising(PLACES[:4], np.array([1, 1, np.inf, 1]), times, 3) == [3]
