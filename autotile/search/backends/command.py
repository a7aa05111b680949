"""The user's command that times a kernel on a card."""

import contextlib
import json
import math
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import IO

from autotile.errors import AutotileError, InputError

LAST_BYTES = 65536
"""Only the end of a command's output is read."""


class MeasurementError(AutotileError):
    """The command gave no time for one kernel."""


def parse_command(command: str | Sequence[str]) -> tuple[str, ...]:
    """Text is split into words as a shell would, but no shell ever sees it."""
    try:
        words = shlex.split(command) if isinstance(command, str) else list(map(os.fspath, command))
    except ValueError as error:
        raise InputError(f"measure: {str(error).lower()} in {command!r}") from None
    if not words:
        raise InputError("measure: the command is empty")
    if not shutil.which(words[0]):
        cause = "is not executable" if os.path.exists(words[0]) else "is not found"
        hint = "; no shell is involved, so start with `env`" if "=" in words[0] else ""
        if os.access(words[0], os.X_OK) and os.path.isfile(words[0]):
            cause = f"is not on the PATH; write ./{words[0]}"
        raise InputError(f"measure: the program {words[0]!r} {cause}{hint}")
    return tuple(words)


def measure(command: Sequence[str], request: Mapping[str, object], limit_s: float) -> float:
    """Run the command with `request` on its standard input, and return its microseconds."""
    # Files, not pipes: a driver's daemon may hold a pipe open long after the command has ended.
    with contextlib.ExitStack() as files:
        given, output, errors = (files.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        given.write(json.dumps(request).encode())
        given.seek(0)
        try:
            process = subprocess.Popen(
                command, stdin=given, stdout=output, stderr=errors, start_new_session=True
            )
        except OSError as error:
            raise InputError(f"measure: cannot run {command[0]}: {error.strerror}") from None
        try:
            status = process.wait(limit_s)
        except subprocess.TimeoutExpired:
            raise MeasurementError(f"the command took more than {limit_s:g} s") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if status:
            ending = f"status {status}" if status > 0 else f"signal {-status}"
            said = _last_line(errors) or _last_line(output)
            raise MeasurementError(f"the command ended with {ending}: {said[:300]}".rstrip(": "))
        return _time_in(_last_line(output))


def _last_line(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - LAST_BYTES, 0))
    text = file.read().decode(errors="replace").replace("\0", "")
    return text.strip().rpartition("\n")[2].strip()


def _time_in(line: str) -> float:
    with contextlib.suppress(ValueError, TypeError, KeyError, OverflowError):
        value = json.loads(line)["time_us"] if line.startswith("{") else line.removesuffix("us")
        if not isinstance(value, bool) and 0 < float(value) < math.inf:
            return float(value)
    raise MeasurementError(
        f"the command's last line should be a positive time in microseconds, not {line[:100]!r}"
    )
