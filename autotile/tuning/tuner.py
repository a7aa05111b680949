"""Tune one workload: search, verify the winner, and store it."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

from autotile.errors import InputError, VerificationError, suggest
from autotile.kernels import build, tile_knobs
from autotile.spaces import Space
from autotile.store import Database, Key, Store, Trial, Verified, open_for_writing
from autotile.tuning.samplers import SAMPLERS
from autotile.tuning.search import model_trial, search
from autotile.verification import verify as verify_kernel
from autotile.workloads import Workload

Progress = Callable[[Workload, int, int], None]
"""Told the workload, the trials planned and the trials done."""

WRITE_INTERVAL_S = 1.0


@dataclass(frozen=True)
class TuneResult:
    """The best tiling found in a workload's space. Times are modelled."""

    dims: dict[str, int]
    time_us: float
    baseline_time_us: float
    """The heuristic's time."""
    trials: int
    """How many this call ran."""
    gap: float | None
    """How far above the space's best time the winner can be; None if that is unknown."""
    verified: Verified
    memory: dict[str, int]
    """Peak bytes in each on-chip memory."""
    space_size: int


def tune(
    workload: Workload,
    db: Database = None,
    trials: int = 200,
    seed: int = 0,
    sampler: str = "auto",
    verify: bool = True,
    *,
    progress: Progress = lambda workload, planned, done: None,
) -> TuneResult:
    """Find the fastest dims in the workload's space, with at most `trials` candidates.

    Trials already in `db` are not run again. The winner is executed against the reference, and
    then stored unless a faster one is there.
    """
    check_settings(trials, seed, sampler)
    space, key = Space(workload), Key.of(workload)
    budget = min(trials, len(space))
    proposer = SAMPLERS["grid" if budget == len(space) else sampler](
        space, tile_knobs(workload), seed
    )
    baseline_time_us = build(workload, space.heuristic).time_us
    with open_for_writing(db) as store:
        study = store.open_study(key, workload)
        stored = _by_row(store.trials(key), space)
        steps = search(space, proposer, budget, partial(model_trial, workload), stored)
        ran = _record(store, study, steps, partial(progress, workload, budget))

        tried = _by_row(store.trials(key), space)
        best = _fastest(tried.values())
        kernel = build(workload, best.dims, "tuned")
        if verify and best.verified == "off":
            try:
                best = replace(best, verified=verify_kernel(kernel))
            except VerificationError as error:
                store.refute(study, best.dims, str(error))
                raise
        store.offer_winner(study, best, baseline_time_us)
    return TuneResult(
        dims=dict(kernel.dims),
        time_us=kernel.time_us,
        baseline_time_us=baseline_time_us,
        trials=ran,
        gap=0.0 if len(tried) == len(space) else None,
        verified=best.verified,
        memory=dict(kernel.memory),
        space_size=len(space),
    )


def check_settings(trials: int, seed: int, sampler: str) -> None:
    for name, value, least in (("trials", trials, 1), ("seed", seed, 0)):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if sampler not in SAMPLERS:
        raise InputError(f"unknown sampler {sampler!r}; {suggest(sampler, SAMPLERS)}")


def _by_row(trials: Iterable[Trial], space: Space) -> Mapping[int, Trial]:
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
