"""A study as a plain value, for a worker that cannot reach the database."""

from dataclasses import dataclass
from typing import Self

from autotile.base.aliases import Document
from autotile.language.workloads import Workload
from autotile.store.queries import Store
from autotile.store.records import Key, Trial, Winner


@dataclass(frozen=True)
class Snapshot:
    key: Key
    seeds: list[dict[str, int]]
    trials: list[Trial]
    winner: Winner | None
    searches: dict[str, Document]

    @classmethod
    def of(cls, store: Store, key: Key, workload: Workload) -> Self:
        with store.transaction():
            study = store.open_study(key, workload)
            trials, winner = store.trials(key), store.winner(key)
            return cls(key, store.seeds(study), trials, winner, store.searches(study))

    def merge_into(self, store: Store, workload: Workload) -> None:
        """Snapshots of one study can be merged in any order, and more than once."""
        with store.transaction():
            study = store.open_study(self.key, workload, self.seeds)
            store.add_trials(study, self.trials)
            store.add_searches(study, self.searches)
            for trial in self.trials:
                if trial.verified == "failed":
                    store.refute(study, trial.dims, str(trial.rejection))
            if winner := self.winner:
                for trial in self.trials:
                    if trial.dims == winner.dims or trial.verified in ("full", "sampled"):
                        store.offer_winner(study, trial, winner.baseline_time_us)
