"""Connecting to a PostgreSQL server."""

import functools

import sqlalchemy as sa

from autotile.errors import StoreError
from autotile.store.location import Location

LOCK_TIMEOUT_S = 60
WRITERS_LOCK = int.from_bytes(b"autotile")

PATIENCE = {
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "tcp_user_timeout": "60000",
}
"""So that a server which stops answering is an error, not a hang. The URL's query overrides it."""


def connect(location: Location, *, writing: bool) -> sa.Connection:
    try:
        return _engine(location.url, writing).connect()
    except ImportError as error:
        raise StoreError(
            f"{location}: its driver, {error.name}, is not installed; "
            "pip install 'autotile[postgres]' brings psycopg"
        ) from error


@functools.lru_cache(maxsize=16)
def _engine(url: sa.URL, writing: bool) -> sa.Engine:
    """Kept for its compiled statements; with no pool it holds nothing open."""
    engine = sa.create_engine(url.set(query={**PATIENCE, **url.query}), poolclass=sa.NullPool)
    if writing:
        sa.event.listen(engine, "begin", _take_turn)
    return engine


def _take_turn(connection: sa.Connection) -> None:
    """One writer at a time, as in SQLite: none migrates beside another, and none deadlocks."""
    connection.exec_driver_sql(
        f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT_S}s'; "
        f"SELECT pg_advisory_xact_lock({WRITERS_LOCK})"
    )
