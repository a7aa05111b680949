"""A worker's job: tune on a copy of the study, and send back what the database should learn."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from autotile.errors import AutotileError
from autotile.language.workloads import Workload
from autotile.search.tuning.settings import Settings
from autotile.search.tuning.tuner import Outcome, try_tuning
from autotile.search.workers import Send
from autotile.store import Key, Snapshot, Store, Trial, open_for_writing

PROGRESS_INTERVAL_S = 0.2


@dataclass(frozen=True)
class TrialsPlanned:
    planned: int
    done: int


@dataclass(frozen=True)
class Scored:
    trials: list[Trial]


@dataclass(frozen=True)
class Finished:
    outcomes: list[Outcome]
    study: Snapshot


def tune_copy(
    workloads: Sequence[Workload], study: Snapshot, settings: Settings, send: Send
) -> Finished:
    """The workloads share the study, so each builds on the trials of those before it."""
    if Key.of(workloads[0], settings.backend) != study.key:
        raise AutotileError(
            "a worker has another compiler, cost model, target file or Triton source than this "
            "machine; install the same release of autotile on both"
        )
    settings = replace(settings, jobs=1)  # the other cores have workers of their own
    with open_for_writing(":memory:") as copy:
        study.merge_into(copy, workloads[0])
        relay = _Relay(copy, send)
        outcomes = [try_tuning(each, relay, settings, relay.progress) for each in workloads]
        return Finished(outcomes, Snapshot.of(copy, study.key, workloads[-1]))


class _Relay(Store):
    """Passes trials on as they are written, so that an interrupted run keeps them."""

    def __init__(self, store: Store, send: Send) -> None:
        super().__init__(store.connection)
        self._send, self._reported_at = send, -math.inf

    def add_trials(self, study: int, new: Iterable[Trial]) -> None:
        trials = list(new)
        super().add_trials(study, trials)
        self._send(Scored(trials))

    def progress(self, workload: Workload, planned: int, done: int) -> None:
        if done == planned or time.monotonic() - self._reported_at > PROGRESS_INTERVAL_S:
            self._send(TrialsPlanned(planned, done))
            self._reported_at = time.monotonic()
