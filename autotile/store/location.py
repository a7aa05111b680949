"""Where a database is, and how to connect to it."""

import functools
import os
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from autotile.errors import InputError, StoreError

Database = str | os.PathLike[str] | sa.URL | None
"""A path, an SQLAlchemy URL or ":memory:". None means $AUTOTILE_DB, or else autotile.db."""

LOCK_TIMEOUT_S = 60


class NotAStoreError(StoreError, InputError):
    """What was named as the database is missing, or is not one that this release can use."""


@dataclass(frozen=True)
class Location:
    url: sa.URL

    @classmethod
    def of(cls, db: Database) -> Self:
        if db is None:
            db = os.environ.get("AUTOTILE_DB") or "autotile.db"
        if db == "":
            raise NotAStoreError('the database\'s name is empty; use ":memory:" to keep nothing')
        if isinstance(db, str) and "://" in db:
            try:
                db = sa.make_url(db)
            except (sa.exc.ArgumentError, ValueError):
                # The text is not repeated: it may hold a password.
                raise NotAStoreError("the database URL is malformed") from None
        if not isinstance(db, sa.URL):
            db = sa.URL.create("sqlite", database=os.fspath(db))
        if db.get_backend_name() not in ("sqlite", "postgresql"):
            raise NotAStoreError(f"{cls(db)}: a database URL starts with sqlite or postgresql")
        return cls(db)

    def __str__(self) -> str:
        return str(self.path or self.url.set(query={}).render_as_string(hide_password=True))

    @property
    def in_memory(self) -> bool:
        return self._is_sqlite and self.url.database in (None, "", ":memory:")

    @property
    def path(self) -> Path | None:
        """The file, for a database that is one."""
        if self._is_sqlite and not self.in_memory:
            return Path(str(self.url.database)).expanduser()
        return None

    @property
    def _is_sqlite(self) -> bool:
        return self.url.get_backend_name() == "sqlite"

    def connect(self, *, writing: bool) -> sa.Connection:
        if not self._is_sqlite:
            return _server_engine(self.url).connect()
        uri = _file_uri(self.path.resolve(), writing) if self.path else "file::memory:"
        return _sqlite_engine(uri, writing).connect()


def _file_uri(path: Path, writing: bool) -> str:
    if writing:
        return f"{path.as_uri()}?mode=rwc"
    # A WAL reader makes side files. Where it may not, and no writer has, it must do without.
    may_write = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    if not may_write and not Path(f"{path}-wal").exists():
        return f"{path.as_uri()}?immutable=1"
    # Unlike "ro", "rw" removes the side files on closing. It accepts a write-protected file.
    return f"{path.as_uri()}?mode=rw"


# Engines are kept for their compiled statements; with no pool they hold nothing open.


@functools.lru_cache(maxsize=16)
def _server_engine(url: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except ImportError as error:
        raise StoreError(f"{Location(url)}: its driver, {error.name}, is not installed") from error


@functools.lru_cache(maxsize=16)
def _sqlite_engine(uri: str, writing: bool) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(uri, uri=True, timeout=LOCK_TIMEOUT_S, isolation_level=None)
        connection.execute("PRAGMA foreign_keys = ON" if writing else "PRAGMA query_only = ON")
        return connection

    # A writer takes the lock at once: SQLite does not wait for one that it has to upgrade.
    begin = "BEGIN IMMEDIATE" if writing else "BEGIN"
    engine = sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine
