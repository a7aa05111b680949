"""Tune several workloads, so that one's failure does not stop the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autotile.errors import AutotileError, CapacityError, StoreError, UnsuitableError
from autotile.spaces import Space
from autotile.store import Database
from autotile.tuning.settings import Settings
from autotile.tuning.studies import Progress, TuneResult
from autotile.tuning.tuner import tune_with
from autotile.workloads import Workload


@dataclass(frozen=True)
class Failure:
    error: str


def tune_each(
    workloads: Sequence[Workload],
    db: Database,
    settings: Settings,
    progress: Progress,
) -> Iterator[tuple[Workload, TuneResult | Failure]]:
    """Yield each workload's outcome as it finishes. Bad input is raised before `db` is opened."""
    _check_spaces(workloads)
    for workload in workloads:
        outcome: TuneResult | Failure
        try:
            outcome = tune_with(workload, db, settings, progress)
        except StoreError:
            raise
        except AutotileError as error:
            outcome = Failure(str(error))
        yield workload, outcome


def _check_spaces(workloads: Sequence[Workload]) -> None:
    """A workload that is well formed but too big for its chip fails alone, unless all are."""
    overflows = []
    for workload in workloads:
        try:
            Space(workload)  # not kept: a model's spaces would not fit in memory together
        except CapacityError as error:
            overflows.append(error)
        except UnsuitableError:
            continue  # it fails alone, in its turn
    if overflows and len(overflows) == len(workloads):
        raise overflows[0]
