"""What a new study inherits: the workload's winners under other keys, and its neighbours'."""

from contextlib import suppress

from autotile.errors import DimsError
from autotile.kernels import build
from autotile.store import Key, Store, Trial, Winner
from autotile.workloads import Workload

MOST_FORMER, MOST_NEIGHBOURS = 3, 2


def open_seeded(store: Store, key: Key, workload: Workload) -> int:
    """The study's id. Only a new study inherits, so that a finished one stays finished."""
    if store.has_study(key):
        return store.open_study(key, workload)
    former = store.former_winners(key)
    stale = [winner for winner in former if winner.target == workload.target.name]
    others = [winner for winner in former if winner not in stale]
    seeds = [*stale, *others][:MOST_FORMER]
    if key == Key.of(workload):
        seeds += store.nearest_winners(workload, MOST_NEIGHBOURS)
    study = store.open_study(key, workload, [winner.dims for winner in seeds])
    if key == Key.of(workload):
        _score_again(store, study, workload, stale[:MOST_FORMER])
    return study


def _score_again(store: Store, study: int, workload: Workload, stale: list[Winner]) -> None:
    """As they are: a seed is moved into the search space, and a winner may lie outside it."""
    for winner in stale:
        with suppress(DimsError):
            kernel, baseline_time_us = build(workload, winner.dims), build(workload).time_us
            if kernel.time_us < baseline_time_us:
                store.offer_winner(study, Trial(kernel.dims, kernel.time_us), baseline_time_us)
