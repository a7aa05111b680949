"""Where a command's output goes. It never replaces the store, or a file that the command read."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import typer

from autotile.base import documents
from autotile.base.files import check_writable, is_same_file, write_atomically
from autotile.errors import InputError
from autotile.store.location import Location

_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")


class Destination:
    """A file, or else standard output.

    Make it before anything is read. It refuses what it can at once, and from then on learns of
    the files that others name, such as a workload's target file and that one's base.
    """

    def __init__(
        self,
        name: str | None,
        db: str | None,
        inputs: Iterable[str | Path | None] = (),
        *,
        updates: Path | None = None,
        may_be_folder: bool = False,
    ) -> None:
        """`updates` is an input whose content the output keeps, so that it may be replaced."""
        self.path = None if name is None else Path(name)
        self.is_folder = bool(name) and os.path.basename(name or "") in ("", os.curdir)
        self._inputs = [Path(one).expanduser() for one in inputs if one]
        self._read, self._updates, self._store = documents.record_reads(), updates, _files_of(db)
        if self.is_folder and not may_be_folder:
            raise InputError(f"cannot write {name}: it is a folder; add a file's name")
        if self.path and not self.is_folder:
            self._check(self.path)

    @property
    def is_json(self) -> bool:
        return self.path is not None and self.path.suffix.lower() == ".json"

    def write(self, text: str) -> None:
        if self.path is None:
            typer.echo(text.encode(), nl=False)
            return
        self._check(self.path)
        write_atomically(self.path, text)

    def write_document(self, yaml: str) -> None:
        """In the format in which a file of this name is read."""
        self.write(documents.as_json(yaml) if self.is_json else yaml)

    def write_folder(self, files: Mapping[str, str]) -> None:
        """Other files in it stay. None is written unless all may be."""
        assert self.path
        self._check_unused(self.path)
        for folder in sorted({self.path, *((self.path / name).parent for name in files)}):
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, NotADirectoryError):
                raise InputError(f"cannot write into {folder}: it is no folder") from None
        for name in files:
            self._check(self.path / name)
        for name, text in files.items():
            write_atomically(self.path / name, text)

    def _check(self, path: Path) -> None:
        check_writable(path)
        self._check_unused(path)

    def _check_unused(self, path: Path) -> None:
        if any(is_same_file(path, file) for file in self._store):
            raise InputError(f"cannot write {path}: it is a database; --db names the one to read")
        if not path.is_file() or (self._updates and is_same_file(path, self._updates)):
            return
        for file in (*self._inputs, *self._read):
            if is_same_file(path, file):
                raise InputError(f"cannot write {path}: it is an input ({file})")


def _files_of(db: str | None) -> list[Path]:
    with suppress(InputError):  # a command that opens the database says what is wrong with it
        if path := Location.of(db).path:
            return [Path(os.path.realpath(path) + suffix) for suffix in _SQLITE_SUFFIXES]
    return []
