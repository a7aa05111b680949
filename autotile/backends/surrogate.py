"""Choose dear trials: start from a cheap estimate, and learn where it is wrong.

A Gaussian process models the logarithm of the true time over the estimate. The next trial is the
one that could be fastest, so it is either good by the estimate or unlike all that were tried.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

LENGTH_SCALE = 2.5
"""How far apart, in octaves of a tile's size, two candidates still have similar errors."""

SPREAD, NOISE, LARGEST_ERROR = 0.3, 0.03, 1.0  # in natural logarithms
FAILURE = 0.6
"""A rejected trial counts as an error this large, which steers the search away from its like."""


def most_promising(places: Floats, estimates: Floats, times: Floats, count: int) -> list[int]:
    """Up to `count` untried rows that differ from each other, the best first.

    `places` are the candidates' coordinates. A time is NaN if untried and infinite if rejected.
    A row without a finite estimate is neither proposed nor learnt from.
    """
    rows = np.flatnonzero(np.isfinite(estimates))
    places, logs, times = places[rows], np.log(estimates[rows]), times[rows]
    errors, timed = np.log(times) - logs, np.isfinite(times)
    typical = float(np.median(errors[timed])) if timed.any() else 0.0
    errors = np.where(timed, np.minimum(errors - typical, LARGEST_ERROR), FAILURE)

    mean, variance = np.zeros(len(rows)), np.full(len(rows), SPREAD**2)
    factors: list[Floats] = []  # the columns of a Cholesky factor, extended to every row

    def learn(row: int, error: float) -> None:
        nonlocal mean, variance
        distance = np.sqrt(np.square(places - places[row]).sum(axis=1)) / LENGTH_SCALE
        prior = SPREAD**2 * (1 + distance) * np.exp(-distance)
        scale = np.sqrt(variance[row] + NOISE**2)
        factor = (prior - sum(earlier * earlier[row] for earlier in factors)) / scale
        mean = mean + factor * (error - mean[row]) / scale
        variance = np.maximum(variance - factor**2, 0)
        factors.append(factor)

    untried = np.isnan(times)
    for row in np.flatnonzero(~untried):
        learn(int(row), errors[row])
    chosen: list[int] = []
    while untried.any() and len(chosen) < count:
        best = int(np.where(untried, logs + mean - np.sqrt(variance), np.inf).argmin())
        learn(best, mean[best])  # as if it had turned out as expected
        untried[best] = False
        chosen.append(int(rows[best]))
    return chosen
