"""A process that keeps AKG loaded, and the time limit on what it does."""

import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
from pathlib import Path

from autotile.akg.installation import Installation
from autotile.errors import AutotileError

LOADING_LIMIT_S = 300


class WorkerError(AutotileError):
    """AKG cannot be run at all. This says nothing about the dims that were being tried."""


class Worker:
    """One compile at a time. It starts when first needed, and again after a time-out."""

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def run(self, folder: Path, limit_s: float) -> int | None:
        """Compile the job in `folder`. The exit status, or None if the time ran out."""
        process = self._process or self._start()
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(f"{json.dumps(str(folder))}\n".encode())
        if answer := _answer(process, limit_s):
            return int(answer)
        self.stop()
        if answer is None:
            return None
        raise WorkerError("the process that runs AKG was ended from outside")

    def interrupt(self) -> None:
        """From another thread: make `run` fail now, and from now on."""
        self._closed = True
        self._kill()

    def stop(self) -> None:
        self._kill()
        process, self._process = self._process, None
        if process:
            process.communicate()

    def _kill(self) -> None:
        if process := self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _start(self) -> subprocess.Popen[bytes]:
        # -P keeps this package's modules from hiding AKG's.
        command = [self._installation.python, "-P", "-Wignore", Path(__file__).parent / "server.py"]
        with tempfile.TemporaryFile() as errors:
            process = self._process = subprocess.Popen(
                list(map(str, command)),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=self._installation.environment(),
                start_new_session=True,  # a group of its own, to be ended as one
            )
            if not self._closed and _answer(process, LOADING_LIMIT_S):
                return process
            self.stop()
            errors.seek(0)
            cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise WorkerError(
            f"AKG does not load ({cause or 'no message'}); "
            f"remove {self._installation.folder} and run `autotile akg install`"
        )


def _answer(process: subprocess.Popen[bytes], limit_s: float) -> bytes | None:
    """A line; empty if the process has ended, and None if it is silent."""
    assert process.stdout
    ready, _, _ = select.select([process.stdout], [], [], limit_s)
    return process.stdout.readline() if ready else None
