"""From the store's tables to tidy ones."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import sqlalchemy as sa

from autotile.base.aliases import Document
from autotile.errors import InputError
from autotile.explanation.wording import inputs_of
from autotile.language.workloads import Workload
from autotile.loading.model import phase_of
from autotile.machine.targets import resolve_target
from autotile.reports.results import Results
from autotile.store import Database, Key, open_for_reading, schema

_WORKLOADS = {
    **{"name": "str", "op": "str", "inputs": "str", "target": "str", "count": "int64"},
    **{"backend": "str", "timing": "str", "stale": "bool"},
    **{"workload_digest": "str", "target_digest": "str", "workload": "object"},
}
_TRIALS = {"dims": "object", "time_us": "float64", "rejection": "object", "verified": "str"}
_WINNERS = {
    **{"dims": "object", "time_us": "float64", "baseline_time_us": "float64"},
    **{"verified": "str"},
}
_USES = {"phase": "object", "name": "str", "count": "int64"}


def read(
    db: Database = None, only: Sequence[Workload] | None = None, target: str | None = None
) -> Results:
    """Everything in the database, which is only read.

    `only` keeps the studies of these workloads, under their names and counts. Use it for one model
    where several share a database. `target` keeps the studies for that chip.
    """
    study_rows, trial_rows, winner_rows = _rows(db)
    wanted = None if only is None else _by_place(only)
    studies = [_study(row) for row in study_rows]
    if target:
        fingerprint = resolve_target(target).fingerprint
        studies = [study for study in studies if study["target_digest"] == fingerprint]
    if wanted is not None:
        studies = [
            study | _labels([(one.name, one.count) for one in wanted[_place(study)]])
            for study in studies
            if _place(study) in wanted
        ]
    _tell_targets_apart(studies)

    workloads = _frame(studies, _WORKLOADS).set_index("study")
    trials = _trials(_frame(trial_rows, _TRIALS), workloads)
    workloads.insert(8, "trials", _counted(trials, workloads))
    workloads.insert(9, "rejected", _counted(trials[trials["rejection"].notna()], workloads))
    winners = _winners(_frame(winner_rows, _WINNERS), workloads)

    tuned = {_place(study) for study in studies if study["study"] in winners.index}
    untuned = [same[0] for place, same in (wanted or {}).items() if place not in tuned]
    uses = [
        {"study": study["study"], "phase": phase_of(name), "name": name, "count": count}
        for study in studies
        for name, count in study["uses"]
    ]
    return Results(workloads, trials, winners, untuned, _frame(uses, _USES))


Row = Mapping[Any, Any]
Place = tuple[str, str]
"""A workload on a target, whoever compiled and timed it, and whenever."""


def _rows(db: Database) -> tuple[Sequence[Row], list[Row], list[Row]]:
    """Winners first, so that each has its study and its trials even while a search is writing."""
    studies, trials, winners = schema.studies, schema.trials, schema.winners
    with open_for_reading(db, must_exist=True) as store:
        if store is None:
            return [], [], []

        def rows(statement: sa.Executable) -> Sequence[Row]:
            return store.connection.execute(statement).mappings().all()

        with store.transaction():
            best = sa.select(winners, trials.c.dims, trials.c.verified)
            won = rows(best.join(trials, trials.c.id == winners.c.trial_id))
            tried = rows(trials.select().order_by(trials.c.study_id, trials.c.id))
            return rows(studies.select().order_by(studies.c.id)), _with_dims(tried), _with_dims(won)


def _with_dims(rows: Sequence[Row]) -> list[Row]:
    return [{**row, "study": row["study_id"], "dims": json.loads(row["dims"])} for row in rows]


def _study(row: Row) -> Document:
    """It takes the digests of today's native key, so that a workload's studies line up."""
    document, key = row["workload"], Key(*(row[name] for name in Key._fields))
    try:
        workload = Workload.from_dict(document)
        today, stale = Key.of(workload), key != Key.of(workload, key.backend, key.timing)
    except InputError:
        workload, today, stale = None, key, True
    return {
        **row,
        "workload_digest": today.workload_digest,
        "target_digest": today.target_digest,
        "study": row["id"],
        "inputs": inputs_of(document),
        **_labels([*row["counts"].items()]),
        "stale": stale,
        "workload": workload,
    }


def _place(study: Row) -> Place:
    return study["workload_digest"], study["target_digest"]


def _by_place(workloads: Sequence[Workload]) -> dict[Place, list[Workload]]:
    places = defaultdict(list)
    for workload in workloads:
        places[_place(Key.of(workload)._asdict())].append(workload)
    return dict(places)


def _labels(uses: Sequence[tuple[str, int]]) -> Document:
    """For equal workloads, from the name and the count of each."""
    names, counts = zip(*uses, strict=True)
    return {"name": ", ".join(dict.fromkeys(names)), "count": sum(counts), "uses": uses}


def _tell_targets_apart(studies: Sequence[Document]) -> None:
    """One name for each chip: two target files may share a name, or differ only in it."""
    names = {study["target_digest"]: study["target"] for study in studies}
    uses = Counter(names.values())
    for study in studies:
        digest = study["target_digest"]
        study["target"] = names[digest] + (f" #{digest[:4]}" if uses[names[digest]] > 1 else "")


def _frame(rows: Sequence[Row], types: Mapping[str, str]) -> pd.DataFrame:
    """The columns and their types are the same when there are no rows."""
    types = {"study": "int64", **types}
    return pd.DataFrame(
        {name: pd.Series([row[name] for row in rows], dtype=kind) for name, kind in types.items()}
    )


def _counted(trials: pd.DataFrame, workloads: pd.DataFrame) -> "pd.Series[int]":
    return trials["study"].value_counts().reindex(workloads.index, fill_value=0)


def _trials(trials: pd.DataFrame, workloads: pd.DataFrame) -> pd.DataFrame:
    trials = trials.merge(workloads[["name", "target", "timing"]].reset_index(), on="study")
    study, accepted = trials["study"], trials["time_us"].where(trials["rejection"].isna())
    trials["trial"] = trials.groupby("study").cumcount() + 1
    trials["best_us"] = accepted.groupby(study).cummin().groupby(study).ffill()
    columns = ["study", "name", "target", "trial", "dims", "time_us", "best_us", "timing"]
    return trials[[*columns, "rejection", "verified"]]


def _winners(winners: pd.DataFrame, workloads: pd.DataFrame) -> pd.DataFrame:
    winners = workloads.join(winners.set_index("study"), how="inner")
    winners["gain"] = winners["baseline_time_us"] / winners["time_us"]
    winners["total_us"] = winners["count"] * winners["time_us"]
    ranked = winners.assign(current=~winners["stale"], measured=winners["timing"] == "measured")
    ranked = ranked.sort_values(["current", "measured", "study"], ascending=False)
    winners["preferred"] = ~ranked.duplicated(["workload_digest", "target_digest", "backend"])
    labels = ["name", "op", "inputs", "target", "count", "backend", "timing"]
    figures = ["dims", "time_us", "baseline_time_us", "gain", "total_us", "trials"]
    return winners[[*labels, *figures, "verified", "stale", "preferred"]]
