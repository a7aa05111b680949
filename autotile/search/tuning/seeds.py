"""The seeds of a new study: the workload's winners under other keys, and its neighbours'."""

from autotile.language.workloads import Workload
from autotile.search.serving import Retimer
from autotile.store import Key, Store, Trial
from autotile.store.stale import families_of, stale_winners

MOST_FORMER, MOST_NEIGHBOURS = 3, 2


def open_seeded(store: Store, key: Key, workload: Workload) -> int:
    """The study's id. Only a new study inherits, so that a finished one stays finished."""
    if store.has_study(key):
        return store.open_study(key, workload)
    modelled = Key.of(workload, key.backend)
    stale = stale_winners(store, workload, modelled)
    stale.sort(key=lambda winner: winner.key.timing != key.timing)
    others = [winner for winner in store.former_winners(key) if winner not in stale]
    edited = [winner for winner in others if winner.target == workload.target.name]
    others = [winner for winner in others if winner not in edited]
    own = [*stale, *edited][:MOST_FORMER]

    # Timed as they are: a seed is moved into the search space, and a winner may lie outside it.
    with Retimer() as retimer:
        renewed = [retimer.renewed(one.unmeasured, workload) for one in own if key == modelled]
    timed = [one for one in renewed if one and one.renewal == "timed_again"]
    seeds = [*(timed or own), *others][:MOST_FORMER]
    if key == Key.of(workload):
        families = families_of(store, workload, key)
        seeds += store.nearest_winners(workload, MOST_NEIGHBOURS, key, families)
    with store.transaction():
        study = store.open_study(key, workload, [winner.dims for winner in seeds])
        for winner in timed:
            store.offer_winner(study, Trial(winner.dims, winner.time_us), winner.baseline_time_us)
    return study
