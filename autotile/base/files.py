"""Writing a file so that a reader sees the old one or the new one, never a part."""

import os
import shutil
import uuid
from pathlib import Path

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
    draft = path.with_name(f".autotile-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
