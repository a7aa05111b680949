"""Optuna samplers that propose only legal dims, none twice, and the heuristic's first."""

import abc
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from autotile.search.spaces import Table


class LegalSampler(BaseSampler):
    """Walks the rows of `space.points`.

    Knobs constrain each other, so a whole row is chosen before each trial. Optuna sees each knob
    as the rank of its value among that knob's values.
    """

    row: int
    """The running trial's row."""

    def __init__(
        self,
        space: Table,
        seed: int,
        seeds: Sequence[Mapping[str, int]] = (),
    ) -> None:
        """`seeds` are dims of the space, to try right after the heuristic's."""
        self._points = space.points
        self._start = [space.index(dims) for dims in (space.heuristic, *seeds)]
        self._values = dict(zip(space.knobs, map(np.unique, space.points.T), strict=True))
        self._columns = {knob: column for column, knob in enumerate(space.knobs)}
        self._rng = np.random.default_rng(seed)
        self._times = np.full(len(space), math.nan)  # NaN until tried; infinite if rejected
        self._rows: Iterator[int] | None = None
        self.distributions: dict[str, BaseDistribution] = {
            knob: IntDistribution(0, len(values) - 1) for knob, values in self._values.items()
        }

    @abc.abstractmethod
    def propose(self, study: Study) -> Iterator[int]:
        """Rows to try, until none is left. Those already tried are passed over.

        The order may depend on the seed and on the times, but on nothing else: a run is resumed
        by proposing the same rows again.
        """

    def is_finished(self) -> bool:
        """Asked before each trial: whether nothing more is worth trying."""
        return False

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._rows = self._rows or itertools.chain(self._start, self.propose(study))
        self.row = next(row for row in self._rows if math.isnan(self._times[row]))

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self._times[self.row] = values[0] if values else math.inf

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> int:
        value = self._points[self.row, self._columns[param_name]]
        return int(self._values[param_name].searchsorted(value))


class Grid(LegalSampler):
    def propose(self, study: Study) -> Iterator[int]:
        return iter(range(len(self._points)))


class Random(LegalSampler):
    def propose(self, study: Study) -> Iterator[int]:
        return map(int, self._rng.permutation(len(self._points)))


class Tpe(LegalSampler):
    """Optuna's TPE, each of its wishes moved to the nearest legal row that is still untried."""

    STARTUP_TRIALS = 10

    def propose(self, study: Study) -> Iterator[int]:
        yield from map(int, self._rng.permutation(len(self._points))[: self.STARTUP_TRIALS])
        tpe = TPESampler(n_startup_trials=0, seed=int(self._rng.integers(2**32)))
        ranks = {
            knob: values.searchsorted(self._points[:, self._columns[knob]])
            for knob, values in self._values.items()
            if len(values) > 1
        }
        while True:
            running = study.get_trials(deepcopy=False)[-1]
            distance = np.where(np.isnan(self._times), 0.0, math.inf)
            for knob, rank in ranks.items():
                wish = tpe.sample_independent(study, running, knob, self.distributions[knob])
                distance += ((rank - wish) / len(self._values[knob])) ** 2
            yield int(distance.argmin())


SAMPLERS: dict[str, type[LegalSampler]] = {"tpe": Tpe, "random": Random, "grid": Grid}
"""Beside "auto", which needs more than the space."""
