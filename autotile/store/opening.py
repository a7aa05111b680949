"""Opening a database: make sure that it is ours before anything is written, then migrate it."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources

import sqlalchemy as sa

from autotile.errors import StoreError
from autotile.store.location import LOCK_TIMEOUT_S, Database, Location, NotAStoreError
from autotile.store.queries import Store
from autotile.store.schema import REVISIONS, VERSION_TABLE, metadata

_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps the running migration in a global
_SELECT_REVISION = sa.table(VERSION_TABLE, sa.column("version_num")).select()


@contextmanager
def open_for_writing(db: Database) -> Iterator[Store]:
    """The store, created or brought up to date if need be."""
    location = Location.of(db)
    if location.path and not location.path.parent.is_dir():
        raise NotAStoreError(f"{location}: its folder does not exist")
    with _connect(location, writing=True) as connection:
        with connection.begin():
            if location.in_memory:
                metadata.create_all(connection, checkfirst=False)
            elif _revision(connection, location) != REVISIONS[-1]:
                _migrate(connection)
        if location.path:
            _enable_wal(connection)
        yield Store(connection)


@contextmanager
def open_for_reading(db: Database, *, must_exist: bool = False) -> Iterator[Store | None]:
    """The store as it is, or None where there is none yet. Needs no write access."""
    location = Location.of(db)
    missing = location.path and not location.path.exists()
    if missing and must_exist:
        raise NotAStoreError(f"{location}: no such database; `autotile tune` creates one")
    if missing or location.in_memory:
        yield None
        return
    with _connect(location, writing=False) as connection:
        revision = _revision(connection, location)
        if revision in REVISIONS[:-1]:
            raise StoreError(f"{location} is from an older release; `autotile tune` upgrades it")
        yield Store(connection) if revision else None


@contextmanager
def _connect(location: Location, *, writing: bool) -> Iterator[sa.Connection]:
    """A connection whose failures, for as long as it is open, are StoreErrors."""
    if location.path and location.path.is_dir():
        raise NotAStoreError(f"{location} is a folder, not a database")
    try:
        with location.connect(writing=writing) as connection:
            yield connection
    except (sa.exc.SQLAlchemyError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise NotAStoreError(f"{location} is not an autotile database") from error
        raise StoreError(f"{location}: {cause}") from error


def _revision(connection: sa.Connection, location: Location) -> str | None:
    """The last migration applied, or None for an empty database."""
    tables = sa.inspect(connection).get_table_names()
    if not tables:
        return None
    if VERSION_TABLE not in tables:
        raise NotAStoreError(f"{location} is not an autotile database: it holds other tables")
    revision: str | None = connection.scalar(_SELECT_REVISION)
    if revision not in REVISIONS:
        raise NotAStoreError(
            f"{location} is from a newer release of autotile (schema {revision}; "
            f"this release knows up to {REVISIONS[-1]})"
        )
    return revision


def _migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    folder = str(resources.files("autotile.db_migrations"))
    config.set_main_option("script_location", folder.replace("%", "%%"))
    with _ALEMBIC_LOCK:
        command.upgrade(config, "head")


def _enable_wal(connection: sa.Connection) -> None:
    """Switch the journal. SQLite does not wait for the lock here, so a lost race is run again."""
    deadline = time.monotonic() + LOCK_TIMEOUT_S
    while True:
        try:
            connection.connection.execute("PRAGMA journal_mode = WAL").close()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return
