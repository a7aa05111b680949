"""Merging a JSON export, or another database's winners, into a store."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from autotile.base import fields
from autotile.base.documents import read_json_values
from autotile.base.files import is_sqlite
from autotile.compiler.kernels import build
from autotile.errors import InputError, suggest
from autotile.language.workloads import Workload
from autotile.machine.targets import resolve_target
from autotile.search.serving import backend_of
from autotile.store import Database, Key, Trial, Winner, open_for_reading, open_for_writing
from autotile.store.stale import read_again

ENTRY_KEYS = (
    *("workload", "dims", "time_us", "baseline_time_us"),
    *("timing", "verified", "stale", "renewal", "key", "confidence"),
)


@dataclass(frozen=True)
class ImportSummary:
    imported: int
    """Entries that became winners."""
    kept: int
    """Entries that lost to what the store knew already."""
    skipped: int
    """Winners of another database that this release cannot compile."""


class _Candidate(NamedTuple):
    workload: Workload
    key: Key
    trial: Trial
    baseline_time_us: float | None


def import_dims(source: str, db: Database = None, target: str | None = None) -> ImportSummary:
    """Offer each entry of `source` as a winner, all in one transaction.

    Entries are compiled and timed here first: a time from elsewhere may be another model's.
    `target` overrides their own. A device's time, and AKG's or Triton's dims, are taken as they
    are, but only for the target that they were found on.
    """
    if _is_database(source):
        candidates, skipped = _from_database(source, target)
    else:
        candidates, skipped = _from_export(source, target), 0
    with open_for_writing(db) as store, store.transaction():
        imported = sum(
            store.offer_winner(store.open_study(key, workload), trial, baseline)
            for workload, key, trial, baseline in candidates
        )
    return ImportSummary(imported, len(candidates) - imported, skipped)


def _is_database(source: str) -> bool:
    if "://" in source:
        return True
    try:
        return is_sqlite(Path(source))
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None


def _from_database(source: str, target: str | None) -> tuple[list[_Candidate], int]:
    """A database cannot be edited as a file can, so what no longer compiles is passed over."""
    with open_for_reading(source, must_exist=True) as store:
        winners = store.winners() if store else []
    candidates, skipped = [], 0
    for winner in winners:
        try:
            candidates.append(_from_winner(winner, target))
        except InputError:
            skipped += 1
    return candidates, skipped


def _from_winner(winner: Winner, target: str | None) -> _Candidate:
    """What only a device or another compiler can time keeps its key, stale or not."""
    own, key = read_again(winner), winner.key
    is_moved = bool(target and resolve_target(target).fingerprint != own.target.fingerprint)
    if (key.backend, key.timing) != ("native", "modelled") and not is_moved:
        backend_of(key).completed(own, winner.dims)
        trial = Trial(winner.dims, winner.time_us, verified=winner.verified)
        return _Candidate(own, key, trial, winner.baseline_time_us)
    if key.backend != "native":
        raise InputError("only its own compiler can time its dims again")
    scored = _score(own.to_dict(), winner.dims, target)
    return (
        scored if is_moved else _unless_displaced(scored, winner.time_us, winner.baseline_time_us)
    )


def _from_entry(entry: Any, target: str | None) -> _Candidate:
    document, dims = _workload_and_dims(entry)
    if "triton" in document:
        return _from_winner(_as_winner(entry, document, dims), target)
    scored = _score(document, dims, target)
    if target and Key.of(Workload.from_dict(document)) != scored.key:
        return scored
    if entry.get("timing") != "measured":
        return _unless_displaced(scored, entry.get("time_us"), entry.get("baseline_time_us"))
    trial = Trial(scored.trial.dims, fields.entry(entry, "time_us", _read_time))
    baseline_time_us = fields.optional(entry, "baseline_time_us", _read_time, None)
    key = scored.key.measured
    if entry.get("stale"):
        key = key._replace(compiler_version="earlier")
    return _Candidate(scored.workload, key, trial, baseline_time_us)


def _as_winner(entry: Any, document: dict[str, object], dims: Mapping[str, int]) -> Winner:
    """An entry that has lost its key is stale."""
    workload = Workload.from_dict(document)
    key = Key.of(workload)._replace(compiler_version="earlier")
    verified: Any = entry.get("verified")
    return Winner(
        fields.optional(entry, "key", _read_key, key)._replace(backend=key.backend),
        document,
        dims,
        fields.entry(entry, "time_us", _read_time),
        fields.optional(entry, "baseline_time_us", _read_time, None),
        "full" if verified == "full" else "sampled" if verified == "sampled" else "off",
        workload.target.name,
    )


def _read_key(value: object) -> Key:
    parts = fields.mapping(value, Key._fields, required=Key._fields)
    return Key(*(fields.entry(parts, name, fields.text) for name in Key._fields))


def _unless_displaced(scored: _Candidate, time_us: object, baseline_time_us: object) -> _Candidate:
    """Dims that once beat the heuristic give way to one that has overtaken them."""
    if not (isinstance(time_us, float) and isinstance(baseline_time_us, float)):
        return scored
    heuristic = build(scored.workload)
    if time_us > baseline_time_us or (scored.trial.time_us or 0) <= heuristic.time_us:
        return scored
    return scored._replace(trial=Trial(heuristic.dims, heuristic.time_us))


def _read_time(value: object) -> float:
    if not 0 < (time_us := fields.number(value)) < math.inf:
        raise fields.expected("a positive time", value)
    return time_us


def _from_export(source: str, target: str | None) -> list[_Candidate]:
    values = [value for _, value in read_json_values(source)]
    if not values:
        raise InputError(
            f"{source}: expected a database, or the list that "
            "`autotile export dims --format json` writes"
        )
    entries = [
        entry for value in values for entry in (value if isinstance(value, list) else [value])
    ]
    candidates = []
    for number, entry in enumerate(entries, start=1):
        try:
            candidates.append(_from_entry(entry, target))
        except InputError as error:
            raise InputError(f"{source}, entry {number}: {error}") from error
    return candidates


def _workload_and_dims(entry: object) -> tuple[dict[str, object], dict[str, int]]:
    if not isinstance(entry, dict):
        raise InputError("expected a mapping with the keys 'workload' and 'dims'")
    for key in entry:
        if key not in ENTRY_KEYS:
            raise InputError(f"unknown key {key!r}; {suggest(key, ENTRY_KEYS)}")
    for key in ("workload", "dims"):
        if not isinstance(entry.get(key), dict):
            raise InputError(f"{key}: {'expected a mapping' if key in entry else 'missing'}")
    with fields.at("dims"):
        return entry["workload"], fields.each(entry["dims"], _read_knob)


def _read_knob(knob: str, value: Any) -> Any:
    """A tool that has rewritten the file may have turned 16 into 16.0."""
    return value if knob == "pieces" else fields.integer(value, least=0)


def _score(document: dict[str, object], dims: Mapping[str, int], target: str | None) -> _Candidate:
    workload = Workload.from_dict(document, target=target)
    kernel = build(workload, dims)
    return _Candidate(
        workload, Key.of(workload), Trial(kernel.dims, kernel.time_us), build(workload).time_us
    )
