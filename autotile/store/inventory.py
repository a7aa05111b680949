"""Every study of a store, finished or not, and their removal."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from autotile.base.aliases import Document
from autotile.store.queries import Store
from autotile.store.records import Key, Verified
from autotile.store.schema import KEY_COLUMNS, metadata, studies, trials, winners

_COUNTS = (
    sa.select(trials.c.study_id, sa.func.count().label("trials"))
    .group_by(trials.c.study_id)
    .subquery()
)
_STUDIES = (
    sa.select(
        *(studies.c[name] for name in (*KEY_COLUMNS, "name", "op", "target", "workload", "counts")),
        sa.func.coalesce(_COUNTS.c.trials, 0).label("trials"),
        *(trials.c.dims, winners.c.time_us, winners.c.baseline_time_us, trials.c.verified),
    )
    .select_from(studies.outerjoin(winners))
    .outerjoin(trials, trials.c.id == winners.c.trial_id)
    .outerjoin(_COUNTS, _COUNTS.c.study_id == studies.c.id)
    .order_by(studies.c.id)
)


@dataclass(frozen=True)
class Study:
    """A stored study, for listings. The last four fields are its winner's, and None if it has
    none."""

    key: Key
    name: str
    op: str
    target: str
    document: Document
    counts: dict[str, int]
    """How often a model runs it, under each of its names."""
    trials: int
    dims: Document | None
    time_us: float | None
    baseline_time_us: float | None
    verified: Verified | None


def all_studies(store: Store) -> list[Study]:
    with store.transaction():
        rows = store.connection.execute(_STUDIES).all()
    return [
        Study(
            Key(*row[: len(KEY_COLUMNS)]),
            *(row.name, row.op, row.target, row.workload, row.counts, row.trials),
            dims=row.dims and json.loads(row.dims),
            time_us=row.time_us,
            baseline_time_us=row.baseline_time_us,
            verified=row.verified,
        )
        for row in rows
    ]


def remove_studies(store: Store, keys: Iterable[Key]) -> None:
    """With all that refers to them, in one transaction."""
    dependants = [table for table in reversed(metadata.sorted_tables) if "study_id" in table.c]
    with store.transaction():
        for key in keys:
            is_it = sa.and_(*(studies.c[name] == value for name, value in key._asdict().items()))
            for table in dependants:
                owned = table.c.study_id.in_(sa.select(studies.c.id).where(is_it))
                store.connection.execute(table.delete().where(owned))
            store.connection.execute(studies.delete().where(is_it))
