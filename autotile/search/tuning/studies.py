"""One backend's study: search, verify the winner, and store it."""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from autotile.compiler.lowering.dims import main_dims
from autotile.errors import VerificationError
from autotile.language.workloads import Workload
from autotile.search.backends import Backend, BoundedBackend, GuidedBackend
from autotile.search.spaces import Space, Table
from autotile.search.toolchains import toolchain_named
from autotile.search.tuning.best_first import GAP, BestFirst
from autotile.search.tuning.guided import Guided
from autotile.search.tuning.results import Progress, TuneResult
from autotile.search.tuning.samplers import SAMPLERS, LegalSampler
from autotile.search.tuning.search import search
from autotile.search.tuning.seeds import open_seeded
from autotile.search.tuning.settings import Settings
from autotile.search.tuning.steadiness import TIE, steadiest
from autotile.store import Store, Trial
from autotile.store.records import digest

WRITE_INTERVAL_S = 1.0

SHARE_OF_OTHER_STAGES = 0.25
"""Of the trials, what the search of the main stage leaves for them at least."""


class BoundWarning(RuntimeWarning):
    """A lower bound is above the time of its own trial, which is a fault of autotile's."""


class _Proof(NamedTuple):
    floor_us: float | None = None
    """A time that no untried dims can beat, if one is known."""
    fault: str | None = None


class _StageSearch(NamedTuple):
    knobs: Sequence[str]
    ran: int
    best: Trial | None
    slack_us: float | None
    """The most that untried dims of this stage could save, if that is known."""
    fault: str | None


def run_study(backend: Backend, store: Store, settings: Settings, progress: Progress) -> TuneResult:
    workload, key, space = backend.workload, backend.key, backend.space
    study = open_seeded(store, key, workload)
    tried, searches = _search_stages(backend, store, study, settings, progress)
    own = (trial for trial in store.trials(key) if main_dims(trial.dims) in space)
    candidates = [
        *(tried.values() if workload.consumer else own),
        *_inherited(backend, store, study),
    ]
    baseline = tried[space.index(space.heuristic)]
    candidates = [one for one in candidates if not _gains_too_little(one, baseline, backend)]
    if steady := _steady(backend, store, candidates, baseline, searches):
        candidates = [steady]
    best = fastest_right(backend, store, study, candidates, settings.verify)
    names = dict.fromkeys(name for one in searches for name in one.knobs if name in best.dims)
    dims = {name: best.dims[name] for name in (*names, *best.dims)}
    store.offer_winner(study, best, baseline.time_us)
    assert best.time_us is not None
    if settings.verify:
        _verify_runners_up(backend, store, study, best, baseline)
    return TuneResult(
        dims=dims,
        time_us=best.time_us,
        baseline_time_us=baseline.time_us,
        trials=sum(one.ran for one in searches),
        gap=_gap(best.time_us, searches),
        verified=best.verified,
        memory=backend.memory(dims),
        space_size=len(space),
        thinned=space.thinned,
        other_stages=len(searches) - 1,
        backend=key.backend,
        timing=key.timing,
        fault=next((one.fault for one in searches if one.fault), None),
        notes=backend.notes(dims),
    )


def _gains_too_little(trial: Trial, baseline: Trial, backend: Backend) -> bool:
    if baseline.rejection or not (trial.time_us and baseline.time_us):
        return False
    return 1 < baseline.time_us / trial.time_us < backend.least_gain


def _steady(
    backend: Backend,
    store: Store,
    candidates: Sequence[Trial],
    baseline: Trial,
    searches: Sequence[_StageSearch],
) -> Trial | None:
    """A trial to prefer to the fastest. It is never slower than the baseline, and never takes the
    gap past `GAP`. The store keeps the faster of two winners, so it must beat a stored one too."""
    times = [one.time_us for one in candidates if one.time_us and not one.rejection]
    if not times or not isinstance(backend, BoundedBackend):
        return None
    most_us, gap = baseline.time_us or math.inf, _gap(min(times), searches)
    if gap is not None and gap <= GAP:
        most_us = min(most_us, min(times) * (1 + GAP) / (1 + gap))
    stored = store.winner(backend.key)
    if stored and (kept := [one for one in candidates if one.dims == stored.dims]):
        is_tie = stored.time_us <= min(most_us, min(times) * (1 + TIE))
        if is_tie and not any(one.ran for one in searches):  # the choice has been made
            return kept[0]
        candidates = [one for one in candidates if (one.time_us or 0) < stored.time_us] + kept[:1]
    return steadiest(backend, candidates, most_us)


def _verify_runners_up(
    backend: Backend, store: Store, study: int, best: Trial, baseline: Trial
) -> None:
    """The next fastest, less those that tie: they are mostly the same kernel. Twice as many are
    tried as are wanted."""
    trials = store.trials(backend.key) if backend.runners_up else []
    slower = {
        one.time_us: one
        for one in reversed(trials)
        if one.time_us and not one.rejection and one.dims in backend.space
        if one.time_us > (best.time_us or 0)
    }
    wanted = backend.runners_up
    for time_us in sorted(slower)[: 2 * wanted]:
        with suppress(VerificationError):  # it has been refuted
            right = fastest_right(backend, store, study, [slower[time_us]], verify=True)
            store.offer_winner(study, right, baseline.time_us)
            if not (wanted := wanted - 1):
                return


def _search_stages(
    backend: Backend, store: Store, study: int, settings: Settings, progress: Progress
) -> tuple[Mapping[int, Trial], list[_StageSearch]]:
    """The main stage's trials by row, and each stage's search. The times of stages add, so they are
    searched one after another, each beside the best dims so far. A consumer takes only the main
    stage's tiles."""
    searches, spent, is_staged = list[_StageSearch](), 0, not backend.workload.consumer

    def search_stage(stage: Backend, trials: int) -> Mapping[int, Trial]:
        nonlocal spent

        def report(workload: Workload, planned: int, done: int) -> None:
            progress(workload, spent + planned, spent + done)

        tried, ran, proof = _searched(stage, store, study, replace(settings, trials=trials), report)
        timed = (trial for trial in tried.values() if trial.time_us and not trial.rejection)
        best, slack_us = min(timed, key=lambda trial: trial.time_us or 0, default=None), None
        if best and best.time_us and (floor_us := proof.floor_us):
            slack_us = max(best.time_us - float(floor_us), 0)
        slack_us = 0 if len(tried) == len(stage.space) else slack_us
        searches.append(_StageSearch(stage.space.knobs, ran, best, slack_us, proof.fault))
        spent += min(len(tried), trials)
        return tried

    kept = int(settings.trials * SHARE_OF_OTHER_STAGES) * (settings.trials < len(backend.space))
    has_others = is_staged and backend.other_stages(backend.space.heuristic)
    tried = search_stage(backend, settings.trials - (kept if has_others else 0))
    best = searches[0].best
    others = backend.other_stages(best.dims) if best and is_staged else ()
    for done, open_stage in enumerate(others):
        share = (settings.trials - spent) // (len(others) - done)
        if best and share > 1:  # the first trial only spells out the heuristic's dims
            search_stage(open_stage(best.dims), share)
            best = searches[-1].best
    return tried, searches


def is_narrowed(workload: Workload) -> bool:
    return bool(workload.space or workload.consumer)


def _inherited(backend: Backend, store: Store, study: int) -> list[Trial]:
    """Stale winners that lie outside the space. They compete, unless the user has narrowed it."""
    outside = [dims for dims in store.seeds(study) if dims not in backend.space]
    if not outside or is_narrowed(backend.workload):
        return []
    return [trial for trial in store.trials(backend.key) if trial.dims in outside]


def search_name(space: Space, workload: Workload, settings: Settings) -> str:
    """Everything outside the study's key that steers a search."""
    steering = workload.consumer, settings.trials, settings.seed, settings.sampler
    return digest([space.fingerprint, *steering])


def _searched(
    backend: Backend, store: Store, study: int, settings: Settings, progress: Progress
) -> tuple[Mapping[int, Trial], int, _Proof]:
    """`explore`, and what the bounds then say. That is stored, so that a finished search need not
    work them out again."""
    if not isinstance(backend, BoundedBackend):
        return *explore(backend, store, study, settings, progress), _Proof()
    name, space = search_name(backend.space, backend.workload, settings), backend.space
    if not settings.retry and (finished := store.searches(study).get(name)):
        tried = _by_row(store.trials(backend.key), space)
        if len(tried) == finished["tried"]:
            return tried, 0, _Proof(finished["floor_us"], finished.get("fault"))
    tried, ran = explore(backend, store, study, settings, progress)
    proof = _Proof(fault=check_bounds(backend, tried))
    if not proof.fault and len(tried) < len(space):
        proof = _Proof(np.delete(backend.bounds, [*tried]).min())
    store.add_searches(study, {name: {"tried": len(tried), **proof._asdict()}})
    return tried, ran, proof


def check_bounds(backend: BoundedBackend, tried: Mapping[int, Trial]) -> str | None:
    """Warn of the trial that beat its bound by most, if any did, and return the warning."""
    ratios = {row: backend.bounds[row] / one.time_us for row, one in tried.items() if one.time_us}
    if max(ratios.values(), default=0) <= 1:
        return None
    row = max(ratios, key=ratios.__getitem__)
    fault = (
        f"the lower bound of {backend.bounds[row]:.4f} us for dims {backend.space[row]} is above "
        f"their modelled time of {tried[row].time_us:.4f} us; please report this fault of autotile"
    )
    warnings.warn(f"{backend.workload.name}: {fault}", BoundWarning, stacklevel=2)
    return fault


def explore(
    backend: Backend, store: Store, study: int, settings: Settings, progress: Progress
) -> tuple[Mapping[int, Trial], int]:
    """The study's trials by row after a search, and how many of them are new."""
    key, space = backend.key, backend.space
    stored = _by_row(store.trials(key), space)
    # Where nothing worked, the fault may have been a command's or a card's, and mended since.
    if settings.retry or all(trial.time_us is None for trial in stored.values()):
        store.forget_failures(study)
        stored = {row: trial for row, trial in stored.items() if trial.time_us is not None}
    budget = min(settings.trials, len(space))
    seeds = [*map(space.nearest, store.seeds(study))]
    steps = search(
        space, _sampler(backend, settings, budget, seeds, stored), budget, backend.score, stored
    )
    ran = _record(store, study, steps, partial(progress, backend.workload, budget))
    return _by_row(store.trials(key), space), ran


def _sampler(
    backend: Backend,
    settings: Settings,
    budget: int,
    seeds: Sequence[Mapping[str, int]],
    stored: Mapping[int, Trial],
) -> LegalSampler:
    if isinstance(backend, GuidedBackend) and settings.sampler == "auto":
        return Guided(backend, seeds, budget, stored)
    space = backend.space
    name = "grid" if budget == len(space) else settings.sampler
    if name != "auto":
        return SAMPLERS[name](space, settings.seed, seeds)
    assert isinstance(backend, BoundedBackend)
    return BestFirst(backend.space, seeds, backend.bounds)


def _gap(time_us: float, searches: Sequence[_StageSearch]) -> float | None:
    slacks, last = [one.slack_us for one in searches], searches[-1].best
    if None in slacks:
        return None
    # Below the floor, the winner beats whatever is untried.
    floor_us = ((last and last.time_us) or time_us) - sum(filter(None, slacks))
    return max(time_us / floor_us - 1, 0.0) if floor_us > 0 else None


def _by_row(trials: Iterable[Trial], space: Table) -> Mapping[int, Trial]:
    return {space.index(trial.dims): trial for trial in trials if trial.dims in space}


def _record(
    store: Store, study: int, steps: Iterable[Trial | None], report: Callable[[int], object]
) -> int:
    """Write the new trials in batches, the last one even on Ctrl-C, and count them."""
    new: list[Trial] = []
    written, written_at = 0, time.monotonic()
    try:
        for done, trial in enumerate(steps, start=1):
            if trial:
                new.append(trial)
            report(done)
            if time.monotonic() - written_at > WRITE_INTERVAL_S:
                store.add_trials(study, new[written:])
                written, written_at = len(new), time.monotonic()
    finally:
        store.add_trials(study, new[written:])
    return len(new)


def fastest_right(
    backend: Backend, store: Store, study: int, trials: list[Trial], verify: bool
) -> Trial:
    """The fastest trial not known to be wrong, and the earliest among equals."""
    reasons = [trial.rejection for trial in trials if trial.rejection]
    accepted = (trial for trial in trials if trial.rejection is None)
    for trial in sorted(accepted, key=lambda trial: trial.time_us or math.inf):
        if not verify or trial.verified != "off":
            return trial
        try:
            return replace(trial, verified=backend.verify(trial.dims))
        except VerificationError as error:
            store.refute(study, trial.dims, str(error))
            if toolchain_named(backend.key.backend).is_ours:
                raise
            reasons.insert(0, str(error))
    raise VerificationError(f"all {len(trials)} trials were rejected, such as: {reasons[0]}")
