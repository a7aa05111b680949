"""One run of a sampler over a space, as an Optuna study in memory."""

from collections.abc import Callable, Iterator, Mapping

import optuna

from autotile.search.spaces import Table
from autotile.search.tuning.samplers import LegalSampler
from autotile.store import Trial

Scorer = Callable[[Mapping[str, int]], Trial]


def search(
    space: Table, sampler: LegalSampler, budget: int, score: Scorer, stored: Mapping[int, Trial]
) -> Iterator[Trial | None]:
    """Run the sampler's first `budget` proposals: yield each new trial, and None for a stored one.

    `stored` holds earlier trials by row. Replaying them puts the sampler back where it was, so an
    interrupted run ends as it would have, and a finished one scores nothing.
    """
    study = _quiet_study(sampler)
    for _ in range(budget):
        if sampler.is_finished():
            return
        running = study.ask(sampler.distributions)
        trial = stored.get(sampler.row) or score(space[sampler.row])
        if trial.time_us is None:
            study.tell(running, state=optuna.trial.TrialState.FAIL)
        else:
            study.tell(running, trial.time_us)
        yield None if sampler.row in stored else trial


def _quiet_study(sampler: LegalSampler) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(direction="minimize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
