"""The `auto` sampler of a backend that chooses its own trials."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence

from optuna import Study

from autotile.search.backends import GuidedBackend
from autotile.search.tuning.samplers import LegalSampler


class Guided(LegalSampler):
    """The sampler for a backend that chooses its own trials. Announces each round ahead, so that
    its trials can run side by side. Those that are `stored`, or beyond the `budget`, are not
    announced: nobody will ask for them."""

    def __init__(
        self,
        backend: GuidedBackend,
        seeds: Sequence[Mapping[str, int]],
        budget: int,
        stored: Container[int],
    ) -> None:
        super().__init__(backend.space, 0, seeds)
        self._backend, self._left, self._stored = backend, budget, stored
        self._rounds, self._round = backend.rounds(self._times), self._start

    def is_finished(self) -> bool:
        while not (due := [row for row in dict.fromkeys(self._round) if self._is_untried(row)]):
            if (coming := next(self._rounds, None)) is None:
                return True
            self._round = coming
        space = self._backend.space
        self._backend.prepare([space[row] for row in due[: self._left] if row not in self._stored])
        self._left -= 1
        return False

    def propose(self, study: Study) -> Iterator[int]:
        while True:
            yield next(filter(self._is_untried, self._round))

    def _is_untried(self, row: int) -> bool:
        return math.isnan(self._times[row])
