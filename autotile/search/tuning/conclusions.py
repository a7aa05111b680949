"""The result of a finished search, kept so that asking again needs no space and no sampler."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from autotile.errors import StoreError
from autotile.language.workloads import Workload
from autotile.search.spaces.declaration import declarations_digest
from autotile.search.toolchains import toolchain_of
from autotile.search.tuning.results import TuneResult
from autotile.search.tuning.settings import Settings
from autotile.store import Database, Key, Store, open_for_reading
from autotile.store.records import canonical_json, digest

SEARCH_VERSION = 1
"""Raise it when the code would search or choose otherwise under the same key and settings."""


def recall_each(
    workloads: Sequence[Workload], db: Database | Store, settings: Settings
) -> list[TuneResult | None]:
    """It creates no database, and what is wrong with one is said when that is written."""
    if isinstance(db, Store):
        return [_recalled(db, each, settings) for each in workloads]
    with suppress(StoreError), open_for_reading(db) as store:
        return [_recalled(store, each, settings) if store else None for each in workloads]
    return [None] * len(workloads)


def _recalled(store: Store, workload: Workload, settings: Settings) -> TuneResult | None:
    """What this very search concluded, if its study's trials are still as it left them."""
    if settings.retry or not _is_kept(workload, settings):
        return None
    key = Key.of(workload)
    with store.transaction():
        study = store.study(key)
        kept = None if study is None else store.searches(study).get(_name(workload, settings))
        if not kept or kept["trials"] != _trials_digest(store, key):
            return None
    return TuneResult(**kept["result"] | {"notes": tuple(kept["result"]["notes"])})


def remember(store: Store, workload: Workload, settings: Settings, result: TuneResult) -> None:
    if _is_kept(workload, settings):
        key = Key.of(workload)
        with store.transaction():
            kept = {
                "trials": _trials_digest(store, key),
                "result": asdict(replace(result, trials=0)),
            }
            store.add_searches(store.open_study(key, workload), {_name(workload, settings): kept})


def _is_kept(workload: Workload, settings: Settings) -> bool:
    """Another's compiler, or a card, may answer otherwise the next time."""
    return toolchain_of(workload, settings.backend).is_ours and settings.measure is None


def _name(workload: Workload, settings: Settings) -> str:
    """Everything outside the study's key that makes the space or steers the search."""
    narrowing = {knob: rule.to_spec() for knob, rule in workload.space.items()}
    space = declarations_digest(), workload.space_file, narrowing
    rules = workload.consumer, workload.bytes_per_element
    steering = int(settings.trials), int(settings.seed), settings.sampler, bool(settings.verify)
    return digest([SEARCH_VERSION, *space, *rules, *steering])


def _trials_digest(store: Store, key: Key) -> str:
    return digest(sorted(canonical_json(vars(trial)) for trial in store.trials(key)))
