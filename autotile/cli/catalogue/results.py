"""Stored results, found by what a person knows of them."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autotile.base.aliases import Document
from autotile.errors import InputError, misspelt, suggest
from autotile.language.workloads import Workload
from autotile.loading import load
from autotile.machine.targets import resolve_target
from autotile.store import Database, Key, Trial, open_for_reading, open_for_writing
from autotile.store.inventory import Study, all_studies, remove_studies
from autotile.store.records import digest

ID_LENGTH = 8


@dataclass(frozen=True)
class StoredResult:
    study: Study

    @cached_property
    def id(self) -> str:
        """The same in every database, and never given to another study, as a row's number is."""
        return digest(self.study.key)[:ID_LENGTH]

    @cached_property
    def is_stale(self) -> bool:
        key = self.study.key
        try:
            return Key.of(Workload.from_dict(self.study.document), key.backend, key.timing) != key
        except InputError:
            return True

    @property
    def status(self) -> str:
        return "stale" if self.is_stale else "unfinished" if self.study.dims is None else "tuned"

    def to_dict(self) -> Document:
        fields = dict(vars(self.study))
        key, workload = fields.pop("key"), fields.pop("document")
        labels = {"backend": key.backend, "timing": key.timing, "status": self.status}
        return {"id": self.id, **fields, **labels, "workload": workload}


def find(
    db: Database, wanted: Sequence[str] = (), target: str | None = None, stale: bool = False
) -> list[StoredResult]:
    """Those that any of `wanted` means: an id, a name, a pattern of names or a workload file."""
    with open_for_reading(db, must_exist=True) as store:
        results = [StoredResult(study) for study in all_studies(store)] if store else []
    if target:
        chip = resolve_target(target)
        results = [
            r
            for r in results
            if chip.fingerprint == r.study.key.target_digest or chip.name == r.study.target
        ]
    if wanted:
        ids = {result.id for word in wanted for result in _meant(word, results, target)}
        results = [result for result in results if result.id in ids]
    return [result for result in results if not stale or result.is_stale]


def trials_of(db: Database, result: StoredResult) -> list[Trial]:
    """The fastest first, and the rejected ones last."""
    with open_for_reading(db) as store:
        trials = store.trials(result.study.key) if store else []
    return sorted(trials, key=lambda trial: (trial.rejection is not None, trial.time_us or 0))


def remove(
    db: Database, wanted: Sequence[str], target: str | None, stale: bool, several: bool
) -> list[StoredResult]:
    """More than one goes only if each was named, or they are stale, or with `several`."""
    if not (wanted or stale or several):
        raise InputError("say which results to remove: ids, names, files, --stale or --all")
    results = find(db, wanted, target, stale)
    if not (stale or several):
        for word in wanted:
            if len(meant := _meant(word, results, target)) > 1:
                ids = ", ".join(result.id for result in meant[:8]) + ", ..." * (len(meant) > 8)
                raise InputError(
                    f"{word!r} matches {len(meant)} results ({ids}); give their ids, or add --all"
                )
    if results:
        with open_for_writing(db) as store:
            remove_studies(store, [result.study.key for result in results])
    return results


def _meant(word: str, results: Sequence[StoredResult], target: str | None) -> list[StoredResult]:
    if exact := [result for result in results if word in (result.id, *result.study.counts)]:
        return exact
    if Path(word).suffix and Path(word).is_file():
        keys = {(Key.of(w).workload_digest, w.target.name) for w in load(word, target)}
        if found := [r for r in results if (r.study.key.workload_digest, r.study.target) in keys]:
            return found
        raise InputError(f"nothing is stored for the workloads of {word}")
    if found := [result for result in results if fnmatch.filter(result.study.counts, word)]:
        return found
    names = sorted({name for result in results for name in result.study.counts})
    hint = suggest(word, names) if misspelt(word, names) else "`autotile list` shows what is stored"
    raise InputError(f"{word!r} is no stored result's id or name, and no file; {hint}")
