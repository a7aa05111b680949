"""AKG's folder: the compiler out of MindSpore's wheel, and a Python environment for it."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from autotile.base.files import user_cache
from autotile.errors import AutotileError, InputError

AKG_RELEASE = "1.10.0"

PYTHON = (3, 11)
"""AKG imports itself through a hook that Python 3.12 removed."""

LIBRARIES = ("numpy==1.23.5", "scipy==1.10.1", "decorator")

# The wheel is only unpacked: AKG's library is loaded through ctypes, so any of its builds will do.
WHEEL = (
    *(f"mindspore-ascend=={AKG_RELEASE}", "--no-deps"),
    *("--python-version=3.9", "--platform=manylinux1_x86_64"),
)

# AKG hands over its source only once Huawei's compiler has left an object file, which we never use.
CCEC = """\
#!/bin/sh
for argument; do
    if [ "$previous" = -o ]; then echo unused > "$argument"; fi
    previous=$argument
done
"""


@dataclass(frozen=True)
class Installation:
    folder: Path

    @classmethod
    def of_user(cls) -> Self:
        if named := os.environ.get("AUTOTILE_AKG"):
            return cls(Path(named).expanduser().absolute())
        return cls(user_cache() / f"akg-{AKG_RELEASE}")

    @property
    def python(self) -> Path:
        return self.folder / "venv/bin/python"

    @property
    def repository(self) -> Path:
        """The tilings that AKG ships with."""
        return self.folder / "mindspore/_akg/akg/config/repository.json"

    @property
    def exists(self) -> bool:
        return self.python.exists() and self.repository.exists()

    def require(self) -> None:
        if not self.exists:
            _check_platform()
            raise InputError(f"AKG is not installed in {self.folder}; run `autotile akg install`")

    def environment(self) -> dict[str, str]:
        """Nothing else is passed on: AKG reads many variables, and some change its kernels."""
        inherited = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        return inherited | {
            "PATH": f"{self.folder / 'bin'}:{os.environ.get('PATH', os.defpath)}",
            "PYTHONPATH": str(self.folder / "mindspore/_akg"),
            "PYTHONHASHSEED": "0",
            "TVM_LIBRARY_PATH": str(self.folder / "mindspore/lib"),
            "RUNTIME_MODE": "compile_cloud",  # rather than for a device at the end of a socket
            "OPENBLAS_NUM_THREADS": "1",  # threads do not survive a fork
        }

    def install(self, announce: Callable[[str], object]) -> None:
        """Build the folder beside its place and rename it, so that it is whole or absent."""
        _check_platform()
        python = _suitable_python()
        if self.folder.exists() and (self.folder.is_file() or any(self.folder.iterdir())):
            raise InputError(
                f"{self.folder} is in the way, and is not a working AKG; "
                "remove it, or name another folder in $AUTOTILE_AKG"
            )
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".akg-", dir=self.folder.parent) as scratch:
            draft = Installation(Path(scratch, "akg"))
            draft._fill(python, Path(scratch), announce)
            try:
                draft.folder.rename(self.folder)
            except OSError:
                if not self.exists:  # or else another process was quicker
                    raise

    def _fill(self, python: str, downloads: Path, announce: Callable[[str], object]) -> None:
        run = partial(_run, announce)
        pip = (self.python, "-m", "pip", "--disable-pip-version-check", "--no-input")
        run("making an environment", python, "-m", "venv", self.folder / "venv")
        run("fetching AKG's libraries", *pip, "install", "--only-binary=:all:", *LIBRARIES)
        run("fetching the wheel", *pip, "download", "--only-binary=:all:", "-d", downloads, *WHEEL)
        with zipfile.ZipFile(next(downloads.glob("*.whl"))) as wheel:
            wanted = ("mindspore/_akg/", "mindspore/lib/libakg")
            wheel.extractall(self.folder, [n for n in wheel.namelist() if n.startswith(wanted)])
        ccec = self.folder / "bin/ccec"
        ccec.parent.mkdir()
        ccec.write_text(CCEC)
        ccec.chmod(0o755)
        run("loading AKG", self.python, "-c", "import akg", env=self.environment())


def _check_platform() -> None:
    if (here := f"{platform.system()} on {platform.machine()}") != "Linux on x86_64":
        raise InputError(
            f"AKG needs Linux on x86_64, and this is {here}; "
            "use such a machine or container, or the native backend"
        )


def _suitable_python() -> str:
    name = "python{}.{}".format(*PYTHON)
    python = sys.executable if sys.version_info[:2] == PYTHON else shutil.which(name)
    if not python:
        raise InputError(
            f"AKG {AKG_RELEASE} does not run on Python {platform.python_version()}; put {name} on "
            "the PATH and install again. Only AKG will use it."
        )
    return python


def _run(
    announce: Callable[[str], object],
    step: str,
    *command: str | Path,
    env: dict[str, str] | None = None,
) -> None:
    announce(step)
    done = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = (done.stderr.strip() or done.stdout.strip()).splitlines()[-3:]
        raise AutotileError("\n  ".join([f"AKG is not installed: {step} failed", *cause]))
