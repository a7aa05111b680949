"""Writing a project again, into a folder where its user has since worked."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from autotile.errors import InputError

MANIFEST = ".autotile.json"
"""The digest of each file as it was written. Only a file that still has it is ours to replace."""


def with_manifest(files: Mapping[str, str]) -> dict[str, str]:
    """The manifest comes last, so that a run which is cut short can be repeated."""
    digests = {name: _digest(text.encode()) for name, text in files.items()}
    return {**files, MANIFEST: json.dumps(digests, indent=2) + "\n"}


def check_replaceable(folder: Path, files: Mapping[str, str]) -> None:
    ours = _untouched(folder)
    theirs = [
        name
        for name, text in files.items()
        if (path := folder / name).is_file()
        and name not in ours
        and _digest(path.read_bytes()) != _digest(text.encode())
    ]
    if theirs:
        raise InputError(
            f"cannot write into {folder}: it would replace your own or edited {', '.join(theirs)}; "
            "move that away, or choose another folder"
        )


def outdated(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """What an earlier project left there, and nobody has changed."""
    return [folder / name for name in _untouched(folder) if name not in files]


def _untouched(folder: Path) -> set[str]:
    if not (manifest := folder / MANIFEST).is_file():
        return set()
    try:
        digests = dict(json.loads(manifest.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{manifest} is no list of a project's files; move it away") from None
    paths = (*folder.glob("*"), *folder.glob("kernels/*"))
    found = {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}
    listed = found.keys() & digests.keys()
    return {name for name in listed if _digest(found[name].read_bytes()) == digests[name]}


def _digest(content: bytes) -> str:
    """Git may have changed the line ends."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
