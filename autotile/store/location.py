"""Where a database is."""

import os
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from autotile.errors import InputError, StoreError

Database = str | os.PathLike[str] | sa.URL | None
"""A path, an SQLAlchemy URL or ":memory:". None means $AUTOTILE_DB, or else autotile.db."""

_MEANT_AS_URL = re.compile(r"://|^postgres(ql)?(\+\w+)?:|:[^/\\]*@|\bpassword\s*=", re.IGNORECASE)
_PASSWORD_RUNS_ON = re.compile(r"[@?].*@")  # its tail would be taken for the host, and shown


class NotAStoreError(StoreError, InputError):
    """The named database is missing, or is not one that this release can use."""


@dataclass(frozen=True, repr=False)
class Location:
    url: sa.URL

    @classmethod
    def of(cls, db: Database) -> Self:
        if db is None:
            db = os.environ.get("AUTOTILE_DB") or "autotile.db"
        return cls._named(db if isinstance(db, sa.URL) else os.fspath(db))

    @classmethod
    @lru_cache(maxsize=16)  # every look-up asks
    def _named(cls, db: str | sa.URL) -> Self:
        url = db if isinstance(db, sa.URL) else _parse(db)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() not in ("sqlite", "postgresql"):
            raise NotAStoreError(f"{cls(url)}: a database URL starts with sqlite or postgresql")
        return cls(url)

    def __str__(self) -> str:
        """For messages. The query is left out, since it can hold a password too."""
        plain = self.url.set(drivername=self.url.get_backend_name(), query={})
        return str(self.path or plain.render_as_string(hide_password=True))

    @property
    def on_server(self) -> bool:
        return self.url.get_backend_name() != "sqlite"

    @property
    def in_memory(self) -> bool:
        return not self.on_server and self.url.database in (None, "", ":memory:")

    @property
    def path(self) -> Path | None:
        """The file, for a database that is one."""
        return self._written_path and self._written_path.expanduser()

    @cached_property
    def _written_path(self) -> Path | None:
        return None if self.on_server or self.in_memory else Path(str(self.url.database))


def _parse(text: str) -> sa.URL:
    """No refusal repeats the text: it may hold a password."""
    if not text:
        raise NotAStoreError('the database\'s name is empty; use ":memory:" to keep nothing')
    if not _MEANT_AS_URL.search(text):
        return sa.URL.create("sqlite", database=text)
    if _PASSWORD_RUNS_ON.search(text) and not text.startswith("sqlite"):
        raise NotAStoreError("in a database URL's user and password, write @ as %40 and ? as %3F")
    try:
        return sa.make_url(text.strip())
    except (sa.exc.ArgumentError, ValueError):
        raise NotAStoreError(
            "the database URL is malformed; its form is postgresql://USER:***@HOST:PORT/NAME"
        ) from None
