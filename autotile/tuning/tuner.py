"""Tune one workload, on the backend that the settings ask for."""

from dataclasses import dataclass, replace

from autotile.backends import Native
from autotile.errors import AutotileError, StoreError
from autotile.store import Database, Store, open_for_writing
from autotile.tuning.settings import Settings
from autotile.tuning.studies import Progress, TuneResult, run_study
from autotile.workloads import Workload


@dataclass(frozen=True)
class Failure:
    error: str


Outcome = TuneResult | Failure


def quietly(workload: Workload, planned: int, done: int) -> None:
    """Progress that nobody watches."""


def tune(
    workload: Workload,
    db: Database = None,
    trials: int = 200,
    seed: int = 0,
    sampler: str = "auto",
    verify: bool = True,
    *,
    consumer: str | None = None,
    progress: Progress = quietly,
) -> TuneResult:
    """Find the fastest dims in the workload's space, with at most `trials` candidates.

    Trials already in `db` are not run again. The winner is executed against the reference, and
    then stored unless a faster one is there. With a `consumer`, such as "triton", only dims that
    obey its rules are tried.
    """
    workload = replace(workload, consumer=consumer or workload.consumer)
    return tune_with(workload, db, Settings(trials, seed, sampler, verify), progress)


def tune_with(
    workload: Workload, db: Database | Store, settings: Settings, progress: Progress = quietly
) -> TuneResult:
    backend = Native(workload)
    with open_for_writing(db) as store:
        return run_study(backend, store, settings, progress)


def try_tuning(workload: Workload, store: Store, settings: Settings, progress: Progress) -> Outcome:
    """A store's failure is still raised: it would fail the next workload too."""
    try:
        return tune_with(workload, store, settings, progress)
    except StoreError:
        raise
    except AutotileError as error:
        return Failure(str(error))
