"""Opening a database: make sure that it is ours before anything is written, then migrate it."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import resources
from pathlib import Path

import sqlalchemy as sa

from autotile.errors import StoreError
from autotile.store import postgres, sqlite
from autotile.store.location import Database, Location, NotAStoreError
from autotile.store.queries import Store, UnchangingStore
from autotile.store.schema import REVISIONS, VERSION_TABLE, metadata

_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps the running migration in a global
_VERSION = sa.Table(
    VERSION_TABLE,
    sa.MetaData(),
    sa.Column("version_num", sa.String(32), nullable=False),
    sa.PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc"),
)
"""As Alembic makes it."""
_SELECT_REVISION = _VERSION.select()


@contextmanager
def open_for_writing(db: Database | Store) -> Iterator[Store]:
    """The store, created or brought up to date if need be. One that is open stays open."""
    if isinstance(db, Store):
        yield db
        return
    location = Location.of(db)
    with _connect(location, writing=True) as connection:
        if location.path:
            sqlite.check_intact(connection, location.path)
        with connection.begin():
            if location.in_memory or not (revision := _revision(connection, location)):
                _create(connection)
            elif revision != REVISIONS[-1]:
                migrate(connection)
        if location.path:
            sqlite.enable_wal(connection)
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
        revision = _known_revision(connection) or _revision(connection, location)
        if revision in REVISIONS[:-1]:
            raise StoreError(f"{location} is from an older release; `autotile tune` upgrades it")
        yield Store(connection) if revision else None


def open_unlocked(path: Path) -> Store | None:
    """For `kept`, in one endless transaction. None unless the file is a current store."""
    with ExitStack() as refusal:
        connection = refusal.enter_context(sqlite.connect_unlocked(path))
        if _known_revision(connection) != REVISIONS[-1]:
            return None
        refusal.pop_all()
    return UnchangingStore(connection)


@contextmanager
def _connect(location: Location, *, writing: bool) -> Iterator[sa.Connection]:
    """A connection whose failures, for as long as it is open, are StoreErrors."""
    connect = postgres.connect if location.on_server else sqlite.connect
    try:
        with connect(location, writing=writing) as connection:
            yield connection
    except (sa.exc.SQLAlchemyError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        if isinstance(cause, sqlite3.Error):
            raise sqlite.failure(location, cause) from error
        summary = str(cause).partition("\n")[0]
        if getattr(error, "connection_invalidated", False):
            summary = f"the server went away ({summary}); what was stored is kept"
        raise StoreError(f"{location}: {summary}") from error
    except json.JSONDecodeError as error:
        raise NotAStoreError(
            f"{location} is damaged: a row cannot be read ({error.msg})"
        ) from error


def _known_revision(connection: sa.Connection) -> str | None:
    """A short cut for look-ups, past listing the tables."""
    try:
        revision: str | None = connection.scalar(_SELECT_REVISION)
    except sa.exc.DatabaseError:
        connection.rollback()
        return None
    return revision if revision in REVISIONS else None


def _revision(connection: sa.Connection, location: Location) -> str | None:
    """The last migration applied, or None for an empty database."""
    tables = sa.inspect(connection).get_table_names()
    if not tables:
        return None
    if VERSION_TABLE not in tables:
        raise NotAStoreError(f"{location} is not an autotile database: it holds other tables")
    revision: str | None = connection.scalar(_SELECT_REVISION)
    if revision is None:
        raise NotAStoreError(f"{location} is damaged: it does not say which schema it has")
    if revision not in REVISIONS:
        raise NotAStoreError(
            f"{location} is from a newer release of autotile (schema {revision}; "
            f"this release knows up to {REVISIONS[-1]})"
        )
    return revision


def _create(connection: sa.Connection) -> None:
    """What the migrations would make of an empty database, without waiting for Alembic."""
    metadata.create_all(connection, checkfirst=False)
    _VERSION.create(connection)
    connection.execute(_VERSION.insert().values(version_num=REVISIONS[-1]))


def migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    folder = str(resources.files("autotile.db_migrations"))
    config.set_main_option("script_location", folder.replace("%", "%%"))
    with _ALEMBIC_LOCK:
        command.upgrade(config, "head")
