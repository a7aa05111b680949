"""Connecting to an SQLite file, and saying what is wrong with one."""

import functools
import os
import sqlite3
import time
from pathlib import Path

import sqlalchemy as sa

from autotile.errors import StoreError
from autotile.store.location import Location, NotAStoreError

LOCK_TIMEOUT_S = 60

CHECKED_BYTES = 64 << 20
"""A file up to this size is read through for damage before anything is written to it."""

_FAILURES = {
    sqlite3.SQLITE_NOTADB: (NotAStoreError, "is not an autotile database, or is damaged"),
    sqlite3.SQLITE_CORRUPT: (NotAStoreError, "is damaged; restore a copy, or move it away"),
    sqlite3.SQLITE_FULL: (StoreError, "cannot grow: the disk is full"),
    sqlite3.SQLITE_IOERR: (StoreError, "cannot be used: the disk is full or failing"),
    sqlite3.SQLITE_READONLY: (StoreError, "is read-only"),
    sqlite3.SQLITE_CANTOPEN: (StoreError, "cannot be opened; check its permissions"),
    sqlite3.SQLITE_BUSY: (StoreError, f"was locked by another process for {LOCK_TIMEOUT_S} s"),
}


def connect(location: Location, *, writing: bool) -> sa.Connection:
    if not (path := location.path):
        return _engine("file::memory:", writing).connect()
    if path.is_dir():
        raise NotAStoreError(f"{location} is a folder, not a database")
    if writing:
        _check_writable(path)
    return _engine(_uri(path.resolve(), writing), writing).connect()


def connect_unlocked(path: Path) -> sa.Connection:
    """It takes no lock and ignores the log, so it is right only while nobody writes."""
    return _engine(f"{path.resolve().as_uri()}?immutable=1", False).connect()


def failure(location: Location, error: sqlite3.Error) -> StoreError:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    kind, cause = _FAILURES.get(primary_code, (StoreError, "cannot be used"))
    return kind(f"{location} {cause} ({error})")


def check_intact(connection: sa.Connection, path: Path) -> None:
    """SQLite notices only the damage that a statement meets, and would write on around it."""
    if path.stat().st_size <= CHECKED_BYTES:
        (verdict,) = connection.connection.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            _, cause = _FAILURES[sqlite3.SQLITE_CORRUPT]
            raise NotAStoreError(f"{path} {cause} ({verdict.splitlines()[-1]})")


def enable_wal(connection: sa.Connection) -> None:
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


def _check_writable(path: Path) -> None:
    """Asked first, or SQLite leaves read-only side files that later block every writer."""
    if not path.parent.is_dir():
        raise NotAStoreError(f"{path}: its folder does not exist")
    if path.exists() and not os.access(path, os.W_OK):
        raise StoreError(f"{path} is read-only")
    if not os.access(path.resolve().parent, os.W_OK):
        raise StoreError(f"{path} is in a read-only folder")


def _uri(path: Path, writing: bool) -> str:
    if writing:
        return f"{path.as_uri()}?mode=rwc"
    # A WAL reader makes side files. Where it may not, and no writer has, it must do without.
    may_write = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    if not may_write and not Path(f"{path}-wal").exists():
        return f"{path.as_uri()}?immutable=1"
    # Unlike "ro", "rw" removes the side files on closing. It accepts a write-protected file.
    return f"{path.as_uri()}?mode=rw"


@functools.lru_cache(maxsize=16)
def _engine(uri: str, writing: bool) -> sa.Engine:
    """Kept for its compiled statements; with no pool it holds nothing open."""

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            uri, uri=True, timeout=LOCK_TIMEOUT_S, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA foreign_keys = ON" if writing else "PRAGMA query_only = ON")
        return connection

    # A writer takes the lock at once: SQLite does not wait for one that it has to upgrade.
    begin = "BEGIN IMMEDIATE" if writing else "BEGIN"
    engine = sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine
