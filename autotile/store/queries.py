"""Reading and writing trials and winners."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.language.workloads import Workload
from autotile.store.places import nearest_first, place_of
from autotile.store.records import Key, Trial, Winner, canonical_json, digest
from autotile.store.schema import KEY_COLUMNS, studies, trials, winners

WINDOW = 128
"""The nearest shapes are sought among this many on each side, along the curve of `places`."""

FEW_FAMILIES = 500
"""Up to this many, a seek in each family is quicker than one scan of all winners."""


def _matching(*names: str) -> sa.ColumnElement[bool]:
    return sa.and_(*(studies.c[name] == sa.bindparam(name) for name in names))


# Built once: composing a statement takes longer than running it.
_WINNERS = (
    sa.select(
        *(studies.c[name] for name in KEY_COLUMNS),
        studies.c.workload,
        studies.c.target,
        trials.c.dims,
        trials.c.verified,
        winners.c.time_us,
        winners.c.baseline_time_us,
    )
    .select_from(studies.join(winners).join(trials, trials.c.id == winners.c.trial_id))
    .order_by(studies.c.id)
)
_WINNER_BY_KEY = _WINNERS.where(_matching(*KEY_COLUMNS))
_WINNERS_OF_WORKLOAD = _WINNERS.where(_matching("workload_digest", "backend"))
_STUDY_BY_KEY = sa.select(studies.c.id).where(_matching(*KEY_COLUMNS))
_ANY_STUDY_OF_WORKLOAD = sa.select(studies.c.id).where(_matching("workload_digest"))
_WINNER_BY_STUDY = _WINNERS.where(_matching("id"))
_PLACE = winners.c.place
_FAMILY = sa.select(winners.c.study_id, _PLACE).where(
    winners.c.family_digest == sa.bindparam("family_digest")
)
_EACH_SIDE = (
    _FAMILY.where(sa.bindparam("place") <= _PLACE).order_by(_PLACE).limit(WINDOW),
    _FAMILY.where(sa.bindparam("place") > _PLACE).order_by(_PLACE.desc()).limit(WINDOW),
)
_AROUND = sa.union_all(*(side.subquery().select() for side in _EACH_SIDE))
_TRIALS_BY_KEY = (
    sa.select(trials).join(studies).where(_matching(*KEY_COLUMNS)).order_by(trials.c.id)
)
_TRIAL_BY_DIMS = _TRIALS_BY_KEY.where(trials.c.dims == sa.bindparam("dims"))
_REFUTED_BY_KEY = _TRIALS_BY_KEY.where(trials.c.verified == "failed")


def _each_family() -> sa.CTE:
    """A skip scan: one seek in the index for each family, however many winners it has."""
    first = sa.select(sa.func.min(winners.c.family_digest).label("digest"))
    families = first.cte("families", recursive=True)
    following = first.where(winners.c.family_digest > families.c.digest).scalar_subquery()
    return families.union_all(sa.select(following).where(families.c.digest.is_not(None)))


_FAMILIES, _MEMBER = _each_family(), winners.alias("member")
_FAMILY_TOO_MANY = sa.select(_FAMILIES.c.digest).offset(FEW_FAMILIES).limit(1)


@cache
def _winners_at_place(*, by_family: bool) -> sa.Select[Any]:
    here = sa.select(_MEMBER.c.study_id).where(_MEMBER.c.place == sa.bindparam("place"))
    if by_family:
        here = here.where(_MEMBER.c.family_digest.in_(sa.select(_FAMILIES.c.digest)))
    return _WINNERS.where(studies.c.id.in_(here), _matching("backend"))


@cache
def _one_of_each_family(*, by_family: bool) -> sa.Select[Any]:
    if by_family:
        members = sa.select(_MEMBER.c.study_id).where(_MEMBER.c.family_digest == _FAMILIES.c.digest)
        firsts = sa.select(members.limit(1).scalar_subquery()).select_from(_FAMILIES)
    else:
        other = studies.alias("other")
        firsts = sa.select(sa.func.min(other.c.id)).group_by(other.c.family_digest)
        firsts = firsts.where(other.c.op == sa.bindparam("op"))
    return sa.select(
        *(studies.c[name] for name in (*KEY_COLUMNS, "family_digest")),
        sa.cast(studies.c.workload, sa.Text).label("document"),
    ).where(
        studies.c.id.in_(firsts),
        _matching("op", "backend"),
        sa.func.length(studies.c.place) == sa.bindparam("length"),
    )


class Family(NamedTuple):
    digest: str
    key: Key
    document: str
    """The key is one member's, and this is that one's workload, in JSON."""


class Store:
    """An open database. Each method is one transaction, unless `transaction` joins several."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection

    def transaction(self) -> AbstractContextManager[object]:
        return nullcontext() if self.connection.in_transaction() else self.connection.begin()

    def winner(self, key: Key) -> Winner | None:
        return next(map(_winner, self._rows(_WINNER_BY_KEY, key._asdict())), None)

    def ruling_winner(self, key: Key) -> Winner | None:
        return ruling_among(map(_winner, self._rows(_WINNERS_OF_WORKLOAD, key._asdict())), key)

    def winners(self) -> list[Winner]:
        """Every study's winner, whichever versions of the compiler and the model chose it."""
        return [_winner(row) for row in self._rows(_WINNERS)]

    def former_winners(self, key: Key) -> list[Winner]:
        """The same workload's, on the same backend, under other keys. The newest comes first."""
        found = map(_winner, reversed(self._rows(_WINNERS_OF_WORKLOAD, key._asdict())))
        return [winner for winner in found if winner.key != key]

    def winners_at(self, workload: Workload, key: Key) -> list[Winner]:
        """The backend's, for any computation on inputs of about these extents. Newest first."""
        wanted = {"place": _place(workload), "backend": key.backend}
        rows = self._rows(_winners_at_place(by_family=self._has_few_families), wanted)
        return [_winner(row) for row in reversed(rows)]

    def families(self, workload: Workload, key: Key) -> Sequence[Family]:
        """The backend's, with this operator and as many extents."""
        return self._families(workload.op, key.backend, len(_place(workload)))

    def nearest_winners(
        self,
        workload: Workload,
        limit: int,
        key: Key | None = None,
        families: Iterable[str] | None = None,
    ) -> Iterator[Winner]:
        """The winners of the same computation on other shapes, by distance in log shape, in the
        key's own family or in `families`. Of one shape's, the measured and then the newest lead."""
        key = key or Key.of(workload)
        here, around = _place(workload), list[Any]()
        with self.transaction():
            for family in [_family_digest(key, workload)] if families is None else families:
                around += self._rows(_AROUND, {"family_digest": family, "place": here})
        ids, places = [row[0] for row in around], [row[1] for row in around]
        found = chain.from_iterable(map(self._by_rank, nearest_first(ids, places, here)))
        return islice((winner for winner in found if winner.key not in (key, key.measured)), limit)

    def has_tried(self, key: Key, dims: Mapping[str, int]) -> bool:
        wanted = key._asdict() | {"dims": canonical_json(dict(dims))}
        return any(row.time_us for row in self._rows(_TRIAL_BY_DIMS, wanted))

    def trials(self, key: Key) -> list[Trial]:
        """A study's trials, in the order in which they were run."""
        return [_trial(row) for row in self._rows(_TRIALS_BY_KEY, key._asdict())]

    def refuted(self, key: Key) -> list[Trial]:
        """The trials that failed verification."""
        return [_trial(row) for row in self._rows(_REFUTED_BY_KEY, key._asdict())]

    def study(self, key: Key) -> int | None:
        """Its id, if it has been opened."""
        return next((row.id for row in self._rows(_STUDY_BY_KEY, key._asdict())), None)

    def has_study(self, key: Key) -> bool:
        return self.study(key) is not None

    def knows_workload(self, key: Key) -> bool:
        """Whether its workload has a study under any key."""
        return bool(self._rows(_ANY_STUDY_OF_WORKLOAD, {"workload_digest": key.workload_digest}))

    def open_study(
        self, key: Key, workload: Workload, seeds: Iterable[Mapping[str, int]] = ()
    ) -> int:
        """The id under which to write. The study takes the workload's present name, but keeps the
        seeds with which it was first opened."""
        labels = {
            "name": workload.name,
            "target": workload.target.name,
            "workload": workload.to_dict(),
            "counts": {workload.name: workload.count},
        }
        insert = self._insert(studies).values(
            **key._asdict(),
            **labels,
            family_digest=_family_digest(key, workload),
            place=_place(workload),
            op=workload.op,
            seeds=[dict(dims) for dims in seeds],
        )
        upsert = insert.on_conflict_do_update(index_elements=KEY_COLUMNS, set_=labels)
        return int(self._rows(upsert.returning(studies.c.id))[0].id)

    def set_counts(self, study: int, counts: Mapping[str, int]) -> None:
        """How often a model runs the study's workload, under each of its names."""
        with self.transaction():
            self.connection.execute(
                studies.update().where(studies.c.id == study).values(counts=dict(counts))
            )

    def seeds(self, study: int) -> list[dict[str, int]]:
        return list(self._rows(sa.select(studies.c.seeds).where(studies.c.id == study))[0].seeds)

    def searches(self, study: int) -> dict[str, Document]:
        (row,) = self._rows(sa.select(studies.c.searches).where(studies.c.id == study))
        return dict(row.searches or {})

    def add_searches(self, study: int, new: Mapping[str, ReadOnlyDocument]) -> None:
        """Remember what finished searches concluded, which their trials alone do not tell."""
        if new:
            with self.transaction():
                update = studies.update().where(studies.c.id == study)
                self.connection.execute(update.values(searches={**self.searches(study), **new}))

    def add_trials(self, study: int, new: Iterable[Trial]) -> None:
        """Append trials, less those already stored; but a time replaces a failure to give one."""
        rows = [
            vars(trial) | {"study_id": study, "dims": canonical_json(dict(trial.dims))}
            for trial in new
        ]
        if rows:
            insert = self._insert(trials)
            upsert = insert.on_conflict_do_update(
                index_elements=["study_id", "dims"],
                set_={name: insert.excluded[name] for name in ("time_us", "rejection", "verified")},
                where=trials.c.time_us.is_(None) & insert.excluded.time_us.is_not(None),
            )
            with self.transaction():
                self.connection.execute(upsert, rows)

    def forget_failures(self, study: int) -> None:
        """Drop the trials that gave no time, so that they can be run again."""
        failed = (trials.c.study_id == study) & trials.c.time_us.is_(None)
        with self.transaction():
            self.connection.execute(trials.delete().where(failed))

    def offer_winner(self, study: int, trial: Trial, baseline_time_us: float | None) -> bool:
        """Make `trial` the winner, and say so, unless it is rejected or the winner is as fast."""
        with self.transaction():
            self.add_trials(study, [trial])
            eligible = _is_trial(study, trial.dims) & trials.c.rejection.is_(None)
            if trial.verified != "off":
                self.connection.execute(
                    trials.update().where(eligible).values(verified=trial.verified)
                )
            return self._promote_fastest(eligible, baseline_time_us)

    def refute(self, study: int, dims: Mapping[str, int], reason: str) -> None:
        """Mark a trial as wrong. If it was the winner, the fastest verified one takes over."""
        wrong = _is_trial(study, dims)
        depose = winners.delete().where(winners.c.trial_id.in_(sa.select(trials.c.id).where(wrong)))
        verified = (trials.c.study_id == study) & trials.c.verified.in_(["full", "sampled"])
        with self.transaction():
            self.connection.execute(
                trials.update().where(wrong).values(verified="failed", rejection=reason)
            )
            for deposed in self._rows(depose.returning(winners.c.baseline_time_us)):
                self._promote_fastest(verified, deposed.baseline_time_us)

    @cached_property
    def _has_few_families(self) -> bool:
        """It only chooses between two queries with one answer, so it may go out of date."""
        return not self._rows(_FAMILY_TOO_MANY)

    def _families(self, op: str, backend: str, length: int) -> Sequence[Family]:
        wanted = {"op": op, "backend": backend, "length": length}
        rows = self._rows(_one_of_each_family(by_family=self._has_few_families), wanted)
        return [Family(x.family_digest, Key(*x[: len(KEY_COLUMNS)]), x.document) for x in rows]

    def _by_rank(self, ids: Iterable[int]) -> list[Winner]:
        found = (_winner(row) for one in ids for row in self._rows(_WINNER_BY_STUDY, {"id": one}))
        return sorted(found, key=lambda winner: winner.key.timing != "measured")

    def _promote_fastest(
        self, among: sa.ColumnElement[bool], baseline_time_us: float | None
    ) -> bool:
        fastest = (
            sa.select(
                trials.c.study_id,
                trials.c.id,
                trials.c.time_us,
                sa.literal(baseline_time_us, sa.Double),
                studies.c.family_digest,
                studies.c.place,
            )
            .join_from(trials, studies)
            .where(among)
            .order_by(trials.c.time_us, trials.c.id)
            .limit(1)
        )
        insert = self._insert(winners).from_select(list(winners.c), fastest)
        upsert = insert.on_conflict_do_update(
            index_elements=["study_id"],
            set_=dict(insert.excluded),
            where=insert.excluded.time_us < winners.c.time_us,
        )
        return bool(self._rows(upsert.returning(winners.c.trial_id)))

    def _insert(self, table: sa.Table) -> Any:
        """An INSERT that takes ON CONFLICT, which SQLAlchemy keeps in each dialect's module."""
        return getattr(sa.dialects, self.connection.dialect.name).insert(table)

    def _rows(
        self, statement: sa.Executable, parameters: Mapping[str, object] | None = None
    ) -> Sequence[Any]:
        with self.transaction():
            return self.connection.execute(statement, parameters).all()


class UnchangingStore(Store):
    """One that nobody writes while it is open, so that it lists its families once."""

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self._listed = cache(super()._families)

    def _families(self, op: str, backend: str, length: int) -> Sequence[Family]:
        return self._listed(op, backend, length)


def ruling_among(found: Iterable[Winner], key: Key) -> Winner | None:
    """A measured winner outranks a modelled one, whatever their times."""
    by_key = {winner.key: winner for winner in found}
    return by_key.get(key.measured) or by_key.get(key)


def _is_trial(study: int, dims: Mapping[str, int]) -> sa.ColumnElement[bool]:
    return (trials.c.study_id == study) & (trials.c.dims == canonical_json(dict(dims)))


def _dims(text: str) -> Document:
    if not isinstance(dims := json.loads(text), dict):
        raise json.JSONDecodeError("dims are not a mapping", text, 0)
    return dims


def _trial(row: Any) -> Trial:
    return Trial(_dims(row.dims), row.time_us, row.rejection, row.verified)


def _winner(row: Any) -> Winner:
    key = Key(*row[: len(KEY_COLUMNS)])
    dims = _dims(row.dims)
    return Winner(
        key, row.workload, dims, row.time_us, row.baseline_time_us, row.verified, row.target
    )


def _place(workload: Workload) -> bytes:
    return place_of([extent for tensor in workload.inputs for extent in tensor.shape])


def _family_digest(key: Key, workload: Workload) -> str:
    return digest([workload.family(), *key[1:]])
