"""Choosing the winners to export."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from autotile.errors import InputError
from autotile.kernels import build
from autotile.store import Database, Key, Store, Winner, open_for_reading
from autotile.targets import resolve_target
from autotile.workloads import Workload


@dataclass(frozen=True)
class Entry:
    workload: Workload
    dims: dict[str, int]
    """Complete, legal, and in the kernel's order."""
    winner: Winner


@dataclass
class Selection:
    entries: list[Entry] = field(default_factory=list)
    untuned: list[Workload] = field(default_factory=list)
    """Workloads that were asked for, and have no current winner."""
    stale: int = 0
    """Winners left out: another compiler, model or target file chose them, or they are illegal."""


def select_winners(
    db: Database, workloads: Sequence[Workload] | None = None, target: str | None = None
) -> Selection:
    """The current winners of `workloads`; without them, all that are for `target`, or for any."""
    fingerprint = resolve_target(target).fingerprint if target else None
    with open_for_reading(db, must_exist=True) as store:
        if store is None:
            return Selection(untuned=list(workloads or ()))
        if workloads is not None:
            return _winners_of(workloads, store)
        winners = store.winners()
    selection = Selection()
    for winner in winners:
        if fingerprint in (None, winner.key.target_digest):
            if entry := _current_entry(winner):
                selection.entries.append(entry)
            else:
                selection.stale += 1
    return selection


def _winners_of(workloads: Sequence[Workload], store: Store) -> Selection:
    selection = Selection()
    for key, workload in {Key.of(workload): workload for workload in workloads}.items():
        winner = store.winner(key)
        if winner and (entry := _current_entry(winner, workload)):
            selection.entries.append(entry)
        else:
            selection.untuned.append(workload)
    return selection


def _current_entry(winner: Winner, workload: Workload | None = None) -> Entry | None:
    try:
        workload = workload or Workload.from_dict(winner.document)
        if Key.of(workload) != winner.key:
            return None
        return Entry(workload, dict(build(workload, winner.dims).dims), winner)
    except InputError:
        return None
