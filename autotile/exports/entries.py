"""Choosing the winners to export."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from autotile.base.aliases import Document
from autotile.compiler.lowering.design import design_for
from autotile.confidence import Confidence, confidence_in
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.machine.targets import resolve_target
from autotile.search.serving import Retimer, backend_of
from autotile.store import Database, Key, Store, Winner, open_for_reading
from autotile.store.stale import outward_form, read_again, stale_winners


@dataclass(frozen=True)
class Entry:
    workload: Workload
    dims: Document
    """Complete, legal, and in the kernel's order."""
    winner: Winner

    @property
    def confidence(self) -> Confidence:
        won = self.winner
        return confidence_in(self.workload, won.time_us, won.baseline_time_us, won.key.timing)


@dataclass
class SelectedEntries:
    entries: list[Entry] = field(default_factory=list)
    untuned: list[Workload] = field(default_factory=list)
    """Workloads that were asked for, and have no legal winner."""
    stale: int = 0
    """Winners left out because this release refuses their workloads or their dims."""
    foreign: int = 0
    """Winners left out because they are another backend's."""


class _Wanted(NamedTuple):
    workload: Workload
    key: Key
    stale: list[Winner]


def select_winners(
    db: Database,
    workloads: Sequence[Workload] | None = None,
    target: str | None = None,
    backend: str = "native",
) -> SelectedEntries:
    """The winners of `workloads`; without them, all that are for `target`, or for any.

    Each workload has the one that `compile` would take, be it measured or stale.
    """
    fingerprint = resolve_target(target).fingerprint if target else None
    selection = SelectedEntries()
    with open_for_reading(db, must_exist=True) as store, Retimer() as retimer:
        if store is None:
            return SelectedEntries(untuned=list(workloads or ()))
        if workloads is None:
            wanted = _all_stored(store, fingerprint, backend, selection)
        else:
            by_key = {Key.of(workload, backend): workload for workload in workloads}
            wanted = [_Wanted(w, key, stale_winners(store, w, key)) for key, w in by_key.items()]
        for one in wanted:
            if entry := _first_legal(one, retimer.ranked(store, *one), store):
                selection.entries.append(entry)
            elif workloads is None:
                selection.stale += 1
            else:
                selection.untuned.append(one.workload)
    return selection


def _all_stored(
    store: Store, fingerprint: str | None, backend: str, left_out: SelectedEntries
) -> list[_Wanted]:
    """The stored workloads, each once however many keys it has had."""
    stale, workloads, foreign = defaultdict[Key, list[Winner]](list), dict[Key, Workload](), set()
    current = set[Key]()
    for winner in store.winners():
        try:
            workload = read_again(winner)
        except InputError:
            left_out.stale += fingerprint in (None, winner.key.target_digest)
            continue
        key = Key.of(workload, winner.key.backend)
        if fingerprint not in (None, key.target_digest):
            continue
        if key.backend != Key.of(workload, backend).backend:
            foreign.add(key)
            continue
        workloads[key] = workload
        if winner.key in (key, key.measured):
            current.add(key)
        else:
            stale[key].insert(0, winner)
    left_out.foreign = len(foreign)
    # A model's node that was tuned again, after its loader changed, is not exported twice.
    respelt = {outward_form(workloads[key].to_dict()) for key in current if stale}
    return [
        _Wanted(workload, key, stale[key])
        for key, workload in workloads.items()
        if key in current or outward_form(workload.to_dict()) not in respelt
    ]


def _first_legal(wanted: _Wanted, ranked: Iterable[Winner], store: Store) -> Entry | None:
    workload, key, stale = wanted
    refuted = [trial.dims for trial in store.refuted(key)] if stale else []
    for winner in ranked:
        try:
            dims = _completed(workload, winner)
        except InputError:
            continue
        if dims not in refuted:
            return Entry(workload, dims, winner)
    return None


def _completed(workload: Workload, winner: Winner) -> Document:
    """Our compiler has built its winner already, so dims that fit are not emitted again."""
    if winner.key.backend == "native" and not workload.ranges:
        design = design_for(workload, winner.dims)
        dims = design.complete(winner.dims, may_split=False)
        if all(design.fits(stage.tiling) for stage in design.stages(dims)):
            return dims
    return dict(backend_of(winner.key).completed(workload, winner.dims))
