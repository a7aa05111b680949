"""Choose dear trials: start from a cheap estimate, and learn where it is wrong.

A Gaussian process models the logarithm of the true time over the estimate. The next trial is the
one that could be fastest, so it is either good by the estimate or unlike all that were tried.
"""

import numpy as np

from autotile.base.aliases import Floats

LENGTH_SCALE = 2.5
"""How far apart, in octaves of a tile's size, two candidates still have similar errors."""

SPREAD, NOISE, LARGEST_ERROR = 0.3, 0.03, 1.0  # in natural logarithms
FAILURE = 0.6
"""A rejected trial counts as an error this large, which steers the search away from its like."""


class ErrorModel:
    """A model, from the trials so far, of the estimate's error at each of the `places`.

    A time is NaN if untried and infinite if rejected.
    """

    def __init__(self, places: Floats, estimates: Floats, times: Floats) -> None:
        self._places = places
        self._mean, self._variance = np.zeros(len(places)), np.full(len(places), SPREAD**2)
        self._factors: list[Floats] = []  # the columns of a Cholesky factor, at every place
        rows = np.flatnonzero(~np.isnan(times) & np.isfinite(estimates))
        errors = np.log(times[rows] / estimates[rows])
        timed = np.isfinite(errors)
        typical = np.median(errors[timed]) if timed.any() else 0.0
        errors = np.where(timed, np.minimum(errors - typical, LARGEST_ERROR), FAILURE)
        for row, error in zip(rows.tolist(), errors, strict=True):
            self._learn(row, error)

    @property
    def optimistic_ratios(self) -> Floats:
        """The factors by which each estimate may well be too high or too low, at best."""
        optimistic_ratios: Floats = np.exp(self._mean - np.sqrt(self._variance))
        return optimistic_ratios

    def expect(self, row: int) -> None:
        """Go on as if that row had been tried, and had held no surprise."""
        self._learn(row, self._mean[row])

    def _learn(self, row: int, error: float) -> None:
        distance = np.sqrt(np.square(self._places - self._places[row]).sum(axis=1)) / LENGTH_SCALE
        prior = SPREAD**2 * (1 + distance) * np.exp(-distance)
        scale = np.sqrt(self._variance[row] + NOISE**2)
        factor = (prior - sum(earlier * earlier[row] for earlier in self._factors)) / scale
        self._mean += factor * (error - self._mean[row]) / scale
        self._variance = np.maximum(self._variance - factor**2, 0)
        self._factors.append(factor)


def most_promising(places: Floats, estimates: Floats, times: Floats, count: int) -> list[int]:
    """Up to `count` untried rows with a finite estimate, the best first, unlike each other."""
    errors, estimates = (
        ErrorModel(places, estimates, times),
        np.where(np.isnan(times), estimates, np.inf),
    )
    chosen: list[int] = []
    while np.isfinite(estimates).any() and len(chosen) < count:
        chosen.append(best := int((estimates * errors.optimistic_ratios).argmin()))
        errors.expect(best)
        estimates[best] = np.inf
    return chosen
