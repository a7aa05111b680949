"""A backend's kernels, timed on the user's card. The model only says what is worth measuring."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from autotile.base.aliases import Dims, Floats
from autotile.errors import DimsError
from autotile.language.workloads import Workload
from autotile.search.backends.backend import Backend, BoundedBackend, GuidedBackend
from autotile.search.backends.command import MeasurementError, measure
from autotile.search.backends.native import Native
from autotile.search.backends.surrogate import ErrorModel
from autotile.store import Trial, Verified

MOST_MODELLED = 24
"""Further candidates that the model may time, to choose one for the card."""

LIMIT_S = 600.0
"""For one run of the command, unless the user sets another."""

MOST_FAILURES = 3
"""After that many failures and no success, the fault is the command's or the card's."""


class Device(GuidedBackend):
    """The backend that measures on a card. `modelled` are the trials of the search that came
    before."""

    def __init__(
        self,
        model: Backend,
        modelled: Iterable[Trial],
        command: Sequence[str],
        limit_s: float,
    ) -> None:
        self.workload, self.key = model.workload, model.key.measured
        self.space, self.runners_up = model.space, model.runners_up
        self._model, self._command, self._limit_s = model, command, limit_s
        self._modelled = [trial for trial in modelled if trial.dims in self.space]

    @classmethod
    def completed(cls, workload: Workload, dims: Dims) -> Dims:
        return Native.completed(workload, dims)

    def rounds(self, times: Floats) -> Iterator[list[int]]:
        """A candidate stands at its lower bound until it looks best, and only then is modelled.
        Without bounds, only those that are modelled already compete."""
        space, backend, places = self.space, self._model, self._places()
        estimates, is_modelled = np.full(len(space), math.inf), np.zeros(len(space), bool)
        if isinstance(backend, BoundedBackend):
            estimates = backend.bounds.copy()

        def model(row: int, trial: Trial | None = None) -> None:
            estimates[row] = _time_of(trial or backend.score(space[row]))
            is_modelled[row] = True

        for trial in self._modelled:
            model(space.index(trial.dims), trial)
        yield [int(np.where(is_modelled, estimates, math.inf).argmin())]
        while np.isfinite(times).any() or np.isinf(times).sum() < MOST_FAILURES:
            for seed in np.flatnonzero(~np.isnan(times) & ~is_modelled):
                model(int(seed))
            optimistic_ratios = np.where(
                np.isnan(times), ErrorModel(places, estimates, times).optimistic_ratios, math.inf
            )
            for _ in range(MOST_MODELLED):
                if is_modelled[row := int((estimates * optimistic_ratios).argmin())]:
                    break
                model(row)
            prospects = np.where(is_modelled, estimates * optimistic_ratios, math.inf)
            if np.isinf(prospects.min()):
                return
            yield [int(prospects.argmin())]

    def score(self, dims: Dims) -> Trial:
        try:
            request = self._model.request(dims)
            return Trial(dims, measure(self._command, request, self._limit_s))
        except (DimsError, MeasurementError) as error:
            return Trial(dims, rejection=str(error))

    def verify(self, dims: Dims) -> Verified:
        return self._model.verify(dims)

    def memory(self, dims: Dims) -> dict[str, int]:
        return self._model.memory(dims)

    def _places(self) -> Floats:
        """With the tile's volume as a coordinate, trading one axis for another is a short step."""
        octaves = np.log2(np.maximum(self.space.points, 0.5))  # a switch may be 0
        tiles = [*map(self.space.knobs.index, self._model.tile_knobs())]
        return np.column_stack([octaves, octaves[:, tiles].sum(axis=1)])


def _time_of(trial: Trial) -> float:
    return trial.time_us if trial.time_us and not trial.rejection else math.inf
