import os
import sqlite3
from contextlib import closing
from importlib import resources

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from autotile.errors import StoreError
from autotile.store import Key, Location, Trial, open_for_reading, open_for_writing, opening, schema


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def create(db, workload):
    with open_for_writing(db) as store:
        store.offer_winner(store.open_study(Key.of(workload), workload), Trial({"i": 1}, 1.0), 2.0)


def test_migrations_build_the_schema(any_db):
    options = {"version_table": schema.VERSION_TABLE}
    with open_for_writing(any_db) as store, store.transaction():
        created = MigrationContext.configure(store.connection, opts=options)
        assert created.get_current_revision() == schema.REVISIONS[-1]
        schema.metadata.drop_all(store.connection)
        store.connection.exec_driver_sql(f"DELETE FROM {schema.VERSION_TABLE}")
        opening.migrate(store.connection)
        migrated = MigrationContext.configure(store.connection, opts=options)
        assert compare_metadata(migrated, schema.metadata) == []
        assert migrated.get_current_revision() == schema.REVISIONS[-1]
    scripts = ScriptDirectory(str(resources.files("autotile.db_migrations")))
    assert tuple(script.revision for script in scripts.walk_revisions())[::-1] == schema.REVISIONS


def test_a_file_is_in_wal_mode(db, workload):
    create(db, workload)
    assert sql(db, "PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize("spell", [str, "sqlite:///{}".format, lambda path: path])
def test_a_database_is_named_by_path_or_url(db, workload, spell):
    create(spell(db), workload)
    with open_for_reading(sa.URL.create("sqlite", database=str(db))) as store:
        assert len(store.winners()) == 1


def test_a_path_is_not_read_as_a_url(tmp_path, workload):
    path = tmp_path / "100% done? #1.db"
    create(path, workload)
    assert list(tmp_path.iterdir()) == [path]


def test_memory_keeps_nothing(tmp_path, workload, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create(":memory:", workload)
    with open_for_writing(":memory:") as store:
        assert store.winners() == []
    assert list(tmp_path.iterdir()) == []


def test_reading_creates_nothing(db):
    with open_for_reading(db) as store:
        assert store is None
    assert not db.exists()


@pytest.mark.parametrize("writable", [True, False])
def test_reading_leaves_no_trace(db, workload, monkeypatch, writable):
    create(db, workload)
    before = db.read_bytes()
    monkeypatch.setattr(os, "access", lambda *_: writable)  # file modes do not bind root
    with open_for_reading(db) as store:
        assert store.winner(Key.of(workload)).dims == {"i": 1}
        assert writable or list(db.parent.iterdir()) == [db]
    assert list(db.parent.iterdir()) == [db]
    assert db.read_bytes() == before


def notes(db, workload):
    db.write_text("Not a database, but long enough to have a header.\n" * 9)


def somebody_elses(db, workload):
    sql(db, "CREATE TABLE customers (name TEXT)")


def newer(db, workload):
    create(db, workload)
    sql(db, f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")


def cut_short(db, workload):
    create(db, workload)
    db.write_bytes(db.read_bytes()[:5000])


@pytest.mark.parametrize("opener", [open_for_reading, open_for_writing])
@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        (notes, "not an autotile database"),
        (somebody_elses, "not an autotile database"),
        (newer, "newer release"),
        (cut_short, "malformed"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_alone(db, workload, opener, prepare, message):
    prepare(db, workload)
    before = db.read_bytes()
    with pytest.raises(StoreError, match=message) as refusal, opener(db):
        pass
    assert str(db) in str(refusal.value)
    assert db.read_bytes() == before


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(StoreError, match="folder"), open_for_writing(tmp_path / "no" / "a.db"):
        pass


def test_a_password_is_not_shown():
    assert "secret" not in str(Location.of("postgresql://me:secret@host/tiles?password=secret"))


@pytest.mark.parametrize("opener", [open_for_reading, open_for_writing])
@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'", "newer release"),
        (f"ALTER TABLE {schema.VERSION_TABLE} RENAME TO customers", "not an autotile database"),
    ],
)
def test_a_servers_database_that_cannot_be_used_is_refused(postgres, opener, statement, message):
    with open_for_writing(url := postgres.new_database()) as store, store.transaction():
        store.connection.exec_driver_sql(statement)
    with pytest.raises(StoreError, match=message), opener(url):
        pass
