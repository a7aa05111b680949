"""The processes that run a user's Python, one for each core, kept warm between tasks."""

from __future__ import annotations

import multiprocessing.util
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from autotile.base import fields
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.language.workloads.sources import Function
from autotile.language.workloads.triton import TritonCall
from autotile.triton import installation
from autotile.triton.compiler import Compiler
from autotile.triton.failures import UserCodeError

if TYPE_CHECKING:
    from autotile.triton.host.session import Session

T = TypeVar("T")

LIMIT_S = 60.0
"""For one run of a compiler, unless another is given."""
TASK_LIMITS = 1.5
"""A task may take this many times as long, so that it can tell of a compiler that hung."""
STARTING_S = 20.0
"""What a process's first task gets beside that, to import Triton and the user's file."""
SHOWN_BYTES = 4000

_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONSAFEPATH": "1",  # or a kernel's `copy.py` in the working folder would hide Python's
}
_VARIABLES = ("PATH", "PYTHON", "TRITON", "ASCEND")
"""A process is not used again once one that starts like these has changed."""


def call_of(workload: Workload) -> TritonCall:
    assert isinstance(workload.definition, TritonCall)
    return workload.definition


def check(workload: Workload) -> None:
    """Refuse what cannot be compiled here, without running any of it."""
    with fields.at(workload.origin):
        with fields.at("triton"):
            call_of(workload).function.check()
        installation.architecture(workload.target)
    installation.require()


class Hosts:
    """Runs tasks on one workload. Any number of threads may, and each has a process to itself."""

    def __init__(self, workload: Workload, limit_s: float = LIMIT_S) -> None:
        check(workload)
        self._workload, self._limit_s = workload, limit_s
        self._function = call_of(workload).function
        self._source = self._function.digest()
        self._busy: set[HostProcess] = set()

    def run(
        self,
        task: Callable[[Session], T],
        *,
        is_limited: bool = True,
        shows_output: bool = False,
        lists_buffers: bool = False,
    ) -> T:
        """`task` and its result are pickled. What the user's code prints is dropped, or shown on
        standard error."""
        pool = _Pool.of(self._workload, self._source)
        compiler = Compiler(pool.folder, self._limit_s, lists_buffers)
        limit_s = TASK_LIMITS * self._limit_s if is_limited else None
        process = pool.take()
        self._busy.add(process)
        try:
            return process.run(
                partial(_serve, task, self._workload, compiler), self._function.name, limit_s
            )
        finally:
            self._busy.discard(process)
            if shows_output and sys.stderr:
                sys.stderr.write(process.output)
            pool.give_back(process)

    def check_unchanged(self) -> None:
        if self._function.digest() != self._source:
            raise InputError(f"the source of {self._function.name} has changed; compile it again")

    def interrupt(self) -> None:
        """End the tasks that other threads are waiting for."""
        for process in list(self._busy):
            process.kill()


class _Pool:
    """The idle processes that have imported one file, as it now stands, for one target."""

    _current: _Pool | None = None
    _lock = threading.RLock()

    def __init__(self, identity: object) -> None:
        self._identity, self._sources = identity, dict[Function, str]()
        self._started, self._owner = time.time(), os.getpid()
        self._idle: list[HostProcess] = []
        self.folder = Path(tempfile.mkdtemp(prefix="autotile-"))
        # Unlike `atexit`, this runs in a child of multiprocessing too, before it waits for its own.
        multiprocessing.util.Finalize(None, self._remove, exitpriority=100)

    @classmethod
    def of(cls, workload: Workload, source: str) -> _Pool:
        function = call_of(workload).function
        variables = {key: x for key, x in os.environ.items() if key.startswith(_VARIABLES)}
        identity = (
            function.file,
            call_of(workload).argv,
            workload.target,
            variables,
            installation.versions(),
        )
        with cls._lock:
            pool = cls._current
            if pool and pool._owner != os.getpid():  # a fork's copy, whose processes are not ours
                pool = None
            if not (pool and pool._identity == identity and pool._serves(function, source)):
                cls._current = cls(identity)
                cls._current._sources[function] = source
                if pool:
                    pool._end_idle()
            assert cls._current
            return cls._current

    def take(self) -> HostProcess:
        with self._lock:
            return self._idle.pop() if self._idle else HostProcess(self.folder)

    def give_back(self, process: HostProcess) -> None:
        with self._lock:
            if process.is_alive and self is self._current:
                self._idle.append(process)
            else:
                process.kill()

    def _end_idle(self) -> None:
        while self._idle:
            self._idle.pop().kill()

    def _remove(self) -> None:
        self._end_idle()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _serves(self, function: Function, source: str) -> bool:
        """The file's functions share it, until any of the code that it imported is edited."""
        if function not in self._sources and function.was_edited_since(self._started):
            return False
        return self._sources.setdefault(function, source) == source


class HostProcess:
    def __init__(self, folder: Path) -> None:
        from loky import ProcessPoolExecutor

        # A Dask worker is a daemon, which may have no children. Ours ends with it unasked.
        multiprocessing.current_process().daemon = False
        descriptor, name = tempfile.mkstemp(dir=folder)
        os.close(descriptor)
        self._output, self._group, self.is_alive = Path(name), 0, True
        _start_trackers()
        self._executor = ProcessPoolExecutor(1, env=_ENVIRONMENT)

    @property
    def output(self) -> str:
        """The end of what the last task printed."""
        with self._output.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - SHOWN_BYTES, 0))
            return file.read(SHOWN_BYTES).decode(errors="replace")

    @property
    def last_words(self) -> str:
        """To end a message with. Empty if it printed nothing."""
        last = self.output.strip().rpartition("\n")[2]
        return f"; it last printed: {last[:300]}" if last else ""

    def run(self, task: Callable[[], T], name: str, limit_s: float | None) -> T:
        """`name` is that of the user's code which it runs."""
        from loky import BrokenProcessPool

        self._output.write_bytes(b"")
        answer = None
        try:
            if not self._group:
                self._group = self._executor.submit(_start, self._output).result()
                limit_s = limit_s and limit_s + STARTING_S
            answer = self._executor.submit(task)
            return cast(T, answer.result(limit_s))
        except TimeoutError:
            raise UserCodeError(f"{name} did not return within {limit_s:g} s") from None
        except BrokenProcessPool as error:
            self.kill()
            cause = f" of {found[1]}" if (found := re.search(r"\{(SIG\w+)", str(error))) else ""
            message = f"the process that ran {name} died{cause}{self.last_words}"
            raise UserCodeError(message) from None
        finally:
            if not (answer and answer.done()):
                self.kill()

    def kill(self) -> None:
        if self.is_alive:
            self.is_alive = False
            if self._group:
                with suppress(ProcessLookupError):
                    os.killpg(self._group, signal.SIGKILL)
            self._executor.shutdown(wait=False)


@cache
def _start_trackers() -> None:
    """The two helper processes of loky, which would start them without `_ENVIRONMENT`."""
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as lokys_tracker

    added = _ENVIRONMENT.keys() - os.environ.keys()
    os.environ.update({key: _ENVIRONMENT[key] for key in added})
    try:
        resource_tracker.ensure_running()
        lokys_tracker.ensure_running()
    finally:
        for key in added:
            del os.environ[key]


def _start(output: Path) -> int:
    from autotile.triton.host.serving import start

    return start(output)


def _serve(task: Callable[[Session], T], workload: Workload, compiler: Compiler) -> T:
    from autotile.triton.host.serving import serve

    return serve(task, workload, compiler)
