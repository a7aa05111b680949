"""Choosing the winners to export."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from autotile.errors import InputError
from autotile.kernels import build
from autotile.store import Database, Key, Store, Winner, open_for_reading
from autotile.targets import resolve_target
from autotile.workloads import Workload


@dataclass(frozen=True)
class Entry:
    workload: Workload
    dims: dict[str, Any]
    """Complete, legal, and in the kernel's order."""
    winner: Winner


@dataclass
class Selection:
    entries: list[Entry] = field(default_factory=list)
    untuned: list[Workload] = field(default_factory=list)
    """Workloads that were asked for, and have no current winner."""
    stale: int = 0
    """Winners left out: another compiler, model or target file chose them, or they are illegal."""
    foreign: int = 0
    """Winners left out because they are another backend's."""


def select_winners(
    db: Database,
    workloads: Sequence[Workload] | None = None,
    target: str | None = None,
    backend: str = "native",
) -> Selection:
    """The current winners of `workloads`; without them, all that are for `target`, or for any.

    A workload's measured winner takes the place of its modelled one.
    """
    fingerprint = resolve_target(target).fingerprint if target else None
    with open_for_reading(db, must_exist=True) as store:
        if store is None:
            return Selection(untuned=list(workloads or ()))
        if workloads is not None:
            return _winners_of(workloads, store, backend)
        winners = store.winners()
    selection = Selection()
    measured = {winner.key for winner in winners if winner.key.timing == "measured"}
    for winner in winners:
        key = winner.key
        is_outranked = key not in measured and key.measured in measured
        if is_outranked or fingerprint not in (None, key.target_digest):
            continue
        if key.backend != backend:
            selection.foreign += 1
        elif entry := _current_entry(winner):
            selection.entries.append(entry)
        else:
            selection.stale += 1
    return selection


def _winners_of(workloads: Sequence[Workload], store: Store, backend: str) -> Selection:
    selection = Selection()
    for key, workload in {Key.of(workload, backend): workload for workload in workloads}.items():
        winner = store.ruling_winner(key)
        if winner and (entry := _current_entry(winner, workload)):
            selection.entries.append(entry)
        else:
            selection.untuned.append(workload)
    return selection


def _current_entry(winner: Winner, workload: Workload | None = None) -> Entry | None:
    try:
        workload = workload or Workload.from_dict(winner.document)
        if Key.of(workload, winner.key.backend, winner.key.timing) != winner.key:
            return None
        if winner.key.backend == "akg":
            return Entry(workload, dict(winner.dims), winner)
        return Entry(workload, dict(build(workload, winner.dims).dims), winner)
    except InputError:
        return None
