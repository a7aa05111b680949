"""The `auto` sampler: the best lower bound first, until no bound that is left can win."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from optuna import Study

from autotile.search.spaces import Space
from autotile.search.tuning.samplers import LegalSampler

GAP = 0.01
"""A candidate is worth a trial if it could win by more than this."""

FREE_TRIALS = 16
"""These take less time than the bounds did, so they go to whatever could win at all."""

OCTAVES = 1.5
"""How far among the knobs a trial's excess over its bound is taken to hold."""

DOUBT = 0.05


class BestFirst(LegalSampler):
    """The sampler that tries the least lower bound first. Where the bound is loose, it is loose for
    a whole neighbourhood. So every other trial goes to the best bound after a correction by the
    trials nearby."""

    def __init__(
        self,
        space: Space,
        seeds: Sequence[Mapping[str, int]],
        bounds: NDArray[np.float64],
    ) -> None:
        super().__init__(space, 0, seeds)
        self._bounds, self._open = bounds, np.argsort(bounds, kind="stable")
        self._choices, self._kinds = space.choices, space.kinds

    def is_finished(self) -> bool:
        if np.isnan(self._times[self._start]).any():
            return False
        if (self._times < self._bounds).any():  # a wrong bound may have ruled the best dims out
            untried = np.argsort(self._bounds, kind="stable")
            self._open = untried[np.isnan(self._times[untried])]
            return not len(self._open)
        gap = GAP if np.count_nonzero(~np.isnan(self._times)) >= FREE_TRIALS else min(GAP, 0)
        can_win = self._bounds[self._open] * (1 + gap) < self._time_to_beat()
        self._open = self._open[can_win & np.isnan(self._times[self._open])]
        return not len(self._open)

    def propose(self, study: Study) -> Iterator[int]:
        weights, excesses = np.zeros((2, len(self._bounds)))
        while True:
            for corrects in (False, True):
                rows = self._open
                expected = np.log(self._bounds[rows]) + excesses[rows] / (weights[rows] + DOUBT)
                yield (row := int(rows[expected.argmin() if corrects else 0]))
                excess = min(np.log(self._times[row] / self._bounds[row]), 1)
                octaves = np.abs(np.log2(self._points[rows] / self._points[row])).sum(axis=1)
                nearness = np.exp(-octaves / OCTAVES)
                weights[rows] += nearness
                excesses[rows] += nearness * excess

    def _time_to_beat(self) -> NDArray[np.float64]:
        """For each open row: the best of its own kind, or of the last kind that is wanted."""
        tried = np.flatnonzero(~np.isnan(self._times))
        best = np.full(self._kinds.max() + 1, np.inf)
        np.minimum.at(best, self._kinds[tried], self._times[tried])
        last = np.sort(best)[: self._choices][-1]
        times: NDArray[np.float64] = np.minimum(best[self._kinds[self._open]], last)
        return times
