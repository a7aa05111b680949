"""The life of the user's process. Its tasks are functions of a `Session`."""

import faulthandler
import multiprocessing.util
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from io import TextIOWrapper
from pathlib import Path
from typing import TypeVar, cast

from autotile.errors import AutotileError
from autotile.language.workloads import Workload
from autotile.machine.targets import Target
from autotile.triton.compiler import Compiler
from autotile.triton.host import card, launching
from autotile.triton.host.session import Session
from autotile.triton.tunables import Tunable

T = TypeVar("T")

MOST_OUTPUT_BYTES = 2**24
"""Only the end of it is read, and a loop that prints would fill the disk."""


def start(output: Path) -> int:
    """Returns the id of its process group, which holds whatever it starts."""
    # Or loky would take large tensors for a leak, and put a bare process in this one's place.
    vars(sys.modules["loky.process_executor"])["_MAX_MEMORY_LEAK_SIZE"] = sys.maxsize
    os.setsid()  # Ctrl-C is for the parent alone
    os.environ.pop("PYTHONSAFEPATH", None)  # it was for our start, not for what the user starts
    sys.dont_write_bytecode = True  # an edit within a second of the last would go unseen
    multiprocessing.set_start_method("fork", force=True)  # its locks leave no names behind
    # At the end, no thread of the user's is waited for.
    multiprocessing.util.Finalize(None, os._exit, [0], exitpriority=0)
    sink = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sink, 1)
    os.dup2(sink, 2)
    faulthandler.disable()  # its dump would bury the last words of the user's code
    cast(TextIOWrapper, sys.stdout).reconfigure(line_buffering=True)
    threading.Thread(target=_watch, args=[os.getppid(), sink], daemon=True).start()
    return os.getpid()


def serve(task: Callable[[Session], T], workload: Workload, compiler: Compiler) -> T:
    try:
        install(workload.target)
        return task(_session(workload, compiler))
    finally:
        for stream in sys.stdout, sys.stderr:
            with suppress(ValueError):  # the user's code has closed it
                stream.flush()


@cache
def install(target: Target) -> None:
    try:
        card.install(target)
    except ImportError as error:
        raise AutotileError(f"triton-ascend cannot be imported: {error}") from None
    launching.install()
    Tunable.calling = Tunable.with_defaults


@lru_cache(maxsize=8)
def _session(workload: Workload, compiler: Compiler) -> Session:
    return Session(workload, compiler)


def _watch(parent: int, sink: int) -> None:
    """Keep the output short, and end with the parent."""
    while os.getppid() == parent:
        if os.fstat(sink).st_size > MOST_OUTPUT_BYTES:
            os.ftruncate(sink, 0)
        time.sleep(1)
    os.killpg(0, signal.SIGKILL)
