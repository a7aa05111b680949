"""Tune several workloads, here or on workers, so that one's failure does not stop the others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from typing import TypeVar

from autotile.errors import AutotileError, CapacityError, InputError
from autotile.language.workloads import Workload
from autotile.search.toolchains import toolchain_of
from autotile.search.tuning.conclusions import recall_each
from autotile.search.tuning.remote import Finished, Scored, TrialsPlanned, tune_copy
from autotile.search.tuning.results import Progress
from autotile.search.tuning.seeds import open_seeded
from autotile.search.tuning.settings import Settings
from autotile.search.tuning.tuner import Failure, Outcome, check_backend, quietly, try_tuning
from autotile.search.workers import Lost, Processes, Workers, cluster_at
from autotile.store import Database, Key, Snapshot, Store, open_for_writing

T = TypeVar("T")


def tune_each(
    workloads: Sequence[Workload], db: Database, settings: Settings, progress: Progress = quietly
) -> Iterator[tuple[Workload, Outcome]]:
    """Yield the outcomes in order. Bad input is raised before `db` is opened.

    Every study takes its seeds before any is searched. No search then depends on which others
    have finished, so the winners are the same with any number of workers.
    """
    for workload in workloads:
        check_backend(workload, settings)
    results = recall_each(workloads, db, settings)
    pending = [each for each, result in zip(workloads, results, strict=True) if not result]
    with _workers(settings, pending) as workers:
        if all(toolchain_of(each, settings.backend) is toolchain_of(each) for each in pending):
            _check_spaces(pending, len(workloads), settings.time_limit)
        with open_for_writing(db) as store:
            studies = [
                open_seeded(store, Key.of(each, settings.backend), each) for each in workloads
            ]
            outcomes = (
                _in_order(_share_out(workloads, studies, store, settings, progress, workers))
                if workers
                else (try_tuning(workload, store, settings, progress) for workload in workloads)
            )
            yield from zip(workloads, outcomes, strict=True)
            _count_repeats(workloads, studies, store)


def _count_repeats(workloads: Sequence[Workload], studies: Sequence[int], store: Store) -> None:
    """Equal workloads share a study, and a model's total needs them all."""
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for study, workload in zip(studies, workloads, strict=True):
        counts[study][workload.name] += workload.count
    for study, times in Counter(studies).items():
        if times > 1:
            store.set_counts(study, counts[study])


def _workers(
    settings: Settings, workloads: Sequence[Workload]
) -> AbstractContextManager[Workers | None]:
    if settings.scheduler is not None:
        return cluster_at(settings.scheduler)
    # Another's compiler shares out the trials of one workload, and a card times one at a time.
    is_ours = all(toolchain_of(each, settings.backend).is_ours for each in workloads)
    jobs = (settings.jobs or 1) if is_ours and settings.measure is None else 1
    return closing(Processes(jobs)) if min(jobs, len(workloads)) > 1 else nullcontext()


def _check_spaces(pending: Sequence[Workload], total: int, limit_s: float | None) -> None:
    """A workload that is well formed but too big for its chip fails alone, unless all are."""
    overflows = []
    for workload in pending:
        try:
            toolchain_of(workload).check_space(workload, limit_s)
        except CapacityError as error:
            overflows.append(error)
        except InputError:
            raise
        except AutotileError:
            pass  # it fails alone, in its turn
    if overflows and len(overflows) == total:
        raise overflows[0]


def _share_out(
    workloads: Sequence[Workload],
    studies: Sequence[int],
    store: Store,
    settings: Settings,
    progress: Progress,
    workers: Workers,
) -> Iterator[tuple[int, Outcome]]:
    """Give each study to a worker, store what comes back, and yield outcomes by position."""
    positions = defaultdict(list)
    for position, study in enumerate(studies):
        positions[study].append(position)
    groups = [[workloads[position] for position in group] for group in positions.values()]
    tasks = [
        partial(
            tune_copy,
            group,
            Snapshot.of(store, Key.of(group[0], settings.backend), group[0]),
            settings,
        )
        for group in groups
    ]
    unfinished = dict(enumerate(positions))
    for task, message in workers.run(tasks):
        match message:
            case TrialsPlanned(planned, done) if task == next(iter(unfinished)):
                progress(groups[task][0], planned, done)
            case Scored(trials):
                store.add_trials(unfinished[task], trials)
            case Finished(outcomes, snapshot):
                snapshot.merge_into(store, groups[task][-1])
                yield from zip(positions[unfinished.pop(task)], outcomes, strict=True)
            case Lost(attempts):
                failure = Failure(f"{attempts} workers died on it; they may lack memory")
                yield from ((position, failure) for position in positions[unfinished.pop(task)])


def _in_order(numbered: Iterable[tuple[int, T]]) -> Iterator[T]:
    early, due = {}, 0
    for number, value in numbered:
        early[number] = value
        while due in early:
            yield early.pop(due)
            due += 1
