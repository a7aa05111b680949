"""One backend's study: search, verify the winner, and store it."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from autotile.backends import Backend
from autotile.errors import VerificationError
from autotile.spaces import Table
from autotile.store import Store, Trial, Verified
from autotile.tuning.samplers import SAMPLERS, LegalSampler
from autotile.tuning.search import search
from autotile.tuning.seeds import open_seeded
from autotile.tuning.settings import Settings
from autotile.workloads import Workload

Progress = Callable[[Workload, int, int], None]
"""Told the workload, the trials planned and the trials done."""

WRITE_INTERVAL_S = 1.0


@dataclass(frozen=True)
class TuneResult:
    """The best tiling found in a workload's space."""

    dims: dict[str, int]
    time_us: float
    baseline_time_us: float | None
    """The heuristic's time. None if that failed, as AKG's own tiler or a device can."""
    trials: int
    """How many this call ran."""
    gap: float | None
    """How far above the space's best time the winner can be; None if that is unknown."""
    verified: Verified
    memory: dict[str, int]
    """Peak bytes in each on-chip memory."""
    space_size: int
    backend: str = "native"
    timing: str = "modelled"
    """Or "measured", if a device gave the times."""


def run_study(backend: Backend, store: Store, settings: Settings, progress: Progress) -> TuneResult:
    workload, key, space = backend.workload, backend.key, backend.space
    study = open_seeded(store, key, workload)
    budget = min(settings.trials, len(space))
    sampler = _sampler(backend, settings, budget, store.seeds(study))
    steps = search(space, sampler, budget, backend.score, _by_row(store.trials(key), space))
    ran = _record(store, study, steps, partial(progress, workload, budget))

    tried = _by_row(store.trials(key), space)
    best, baseline = _fastest(tried.values()), tried[space.index(space.heuristic)]
    dims = space[space.index(best.dims)]
    if settings.verify and best.verified == "off":
        try:
            best = replace(best, verified=backend.verify(dims))
        except VerificationError as error:
            store.refute(study, dims, str(error))
            raise
    store.offer_winner(study, best, baseline.time_us)
    assert best.time_us is not None
    return TuneResult(
        dims=dims,
        time_us=best.time_us,
        baseline_time_us=baseline.time_us,
        trials=ran,
        gap=0.0 if len(tried) == len(space) else None,
        verified=best.verified,
        memory=backend.memory(dims),
        space_size=len(space),
        backend=key.backend,
        timing=key.timing,
    )


def _sampler(
    backend: Backend, settings: Settings, budget: int, seeds: Iterable[Mapping[str, int]]
) -> LegalSampler:
    space = backend.space
    name = "grid" if budget == len(space) else settings.sampler
    return SAMPLERS[name](space, backend.tile_knobs, settings.seed, [*map(space.nearest, seeds)])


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


def _fastest(trials: Iterable[Trial]) -> Trial:
    """The fastest trial not known to be wrong, and the earliest among equals."""
    accepted = [trial for trial in trials if trial.rejection is None]
    if not accepted:
        raise VerificationError("every trial in this space was rejected, or gave a wrong result")
    return min(accepted, key=lambda trial: trial.time_us or math.inf)
