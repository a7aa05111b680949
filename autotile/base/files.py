"""Where files may go, and writing one so that a reader sees the old or the new, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from autotile.errors import AutotileError, InputError

_SQLITE_MAGIC = b"SQLite format 3\0"


def check_writable(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else "its folder does not exist"
        raise InputError(f"cannot write {path}: {cause}")


def is_same_file(first: Path, second: Path) -> bool:
    """Through links of either kind. They need not exist yet."""
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def write_atomically(path: Path, text: str) -> None:
    check_writable(path)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device is fed, not replaced
            path.write_bytes(text.encode())
        elif path.exists() and is_sqlite(path):
            raise InputError(f"cannot write {path}: it is a database; --db names the one to read")
        else:
            _replace(path.resolve(), text.encode())
    except OSError as error:
        raise AutotileError(f"cannot write {path}: {error.strerror}") from error


def is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def _replace(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        if path.exists():
            shutil.copymode(path, draft.name)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A draft that takes the place of `path` once it is whole, or not at all."""
    draft = path.with_name(f".autotile-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "autotile"
