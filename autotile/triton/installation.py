"""The vendor's compilers on this machine: the user's own, or those of the `triton` extra."""

import importlib.metadata
import importlib.util
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from autotile.errors import AutotileError, InputError
from autotile.machine.targets import Target

READER_VERSION = 1
"""Part of the database key: raise it whenever the same HIVM would give other instructions."""

COMPILER = "bishengir-compile"
_INSTALL = "pip install 'autotile[triton]'"


def versions() -> str:
    """As a study's key has them. What is not installed has the version "none"."""
    compiler = compiler_path()
    return (
        f"triton-ascend {_installed('triton-ascend') or 'none'}, "
        f"{COMPILER} {_version_of(compiler, compiler.stat().st_mtime) if compiler else 'none'}, "
        f"reader {READER_VERSION}"
    )


def compiler_path() -> Path | None:
    """The one on the PATH is the one that Triton would run."""
    if own := shutil.which(COMPILER):
        return Path(own).absolute()
    spec = importlib.util.find_spec("ascendnpuir")
    shipped = Path(spec.origin).parent / "bin" / COMPILER if spec and spec.origin else None
    return shipped if shipped and shipped.is_file() else None


def require() -> None:
    if not _installed("triton-ascend"):
        if upstream := _installed("triton"):
            raise AutotileError(
                f"this environment has upstream Triton {upstream}, which has no Ascend backend, "
                f"and triton-ascend would overwrite it; in another environment, {_INSTALL}"
            )
        raise AutotileError(f"Triton kernels need triton-ascend: {_INSTALL}")
    spec = importlib.util.find_spec("triton")
    if not (spec and spec.origin and (Path(spec.origin).parent / "backends/ascend").is_dir()):
        raise AutotileError(
            "`import triton` does not give triton-ascend, which is installed: upstream Triton or "
            "a file of that name hides it"
        )
    if not compiler_path():
        raise AutotileError(f"Triton kernels need {COMPILER}, from CANN or by {_INSTALL}")
    if not importlib.util.find_spec("llvmlite"):
        raise AutotileError(f"Triton kernels need llvmlite: {_INSTALL}")


def architecture(target: Target) -> str:
    """The compilers' name for the shipped target that this one is, or is based on."""
    spec: object = target.to_spec()
    while isinstance(spec, Mapping):
        spec = spec.get("base")
    if not isinstance(spec, str):
        raise InputError(f"target: the compiler must be told a chip; give {target.name} a `base`")
    return "Ascend" + spec.removeprefix("ascend").upper()


@cache
def _installed(distribution: str) -> str | None:
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(distribution)
    return None


@cache
def _version_of(compiler: Path, modified: float) -> str:
    """Its number and its commit. `modified` is there to outdate the cache."""
    with suppress(OSError, subprocess.TimeoutExpired):
        said = subprocess.run(
            [compiler, "--version"], capture_output=True, errors="replace", timeout=20
        ).stdout
        marks = re.findall(r"\b\d+\.\d+\S*|\b[0-9a-f]{12}\b", said.strip().partition("\n")[0])
        return " ".join(marks) or "unknown"
    return "unknown"
