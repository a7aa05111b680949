"""Workers that are child processes, fed through their standard input.

Unlike those of `multiprocessing`, they do not import the caller's script again, and they end
with their parent however it dies. loky's print a fatal error if Ctrl-C comes while they start,
and warn of leaked semaphores once their parent is killed.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, Literal, NoReturn, cast

from autotile.search.workers.workers import Lost, Task

ATTEMPTS = 3

_Kind = Literal["sent", "returned", "raised", "died"]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Processes:
    """Up to `count` children, started when there is work for them."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._children: dict[_Child, int | None] = {}  # each one's task
        self._inbox: SimpleQueue[tuple[_Child, _Kind, Any]] = SimpleQueue()

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        waiting, deaths = deque(range(len(tasks))), Counter[int]()
        while waiting or any(index is not None for index in self._children.values()):
            while waiting and (child := self._idle_child()):
                self._children[child] = first = waiting.popleft()
                child.start(tasks[first])
            child, kind, message = self._inbox.get()
            index = self._children[child]
            if kind == "raised":
                raise message
            if kind == "returned":
                self._children[child] = None
            if kind == "died":
                del self._children[child]
                child.stop()
            if index is None:
                continue
            if kind != "died":
                yield index, message
                continue
            deaths[index] += 1
            if deaths[index] < ATTEMPTS:
                waiting.appendleft(index)
            else:
                yield index, Lost(ATTEMPTS)

    def close(self) -> None:
        while self._children:
            self._children.popitem()[0].stop()

    def _idle_child(self) -> "_Child | None":
        idle = (child for child, index in self._children.items() if index is None)
        may_start = len(self._children) < self._count
        return next(idle, None) or (_Child(self._inbox) if may_start else None)


class _Child:
    def __init__(self, inbox: "SimpleQueue[tuple[_Child, _Kind, Any]]") -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent alone
        )
        self._tasks = cast(IO[bytes], self._process.stdin)
        threading.Thread(target=self._listen, args=[inbox], daemon=True).start()

    def start(self, task: Task) -> None:
        with suppress(BrokenPipeError):  # `_listen` reports the death
            _write(self._tasks, pickle.dumps(task))

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(BrokenPipeError):
            self._tasks.close()

    def _listen(self, inbox: "SimpleQueue[tuple[_Child, _Kind, Any]]") -> None:
        try:
            with cast(IO[bytes], self._process.stdout) as messages:
                for kind, message in _read(messages):
                    inbox.put((self, kind, message))
        finally:
            inbox.put((self, "died", None))


def serve() -> NoReturn:
    """A child's life."""
    tasks: SimpleQueue[bytes] = SimpleQueue()
    parent = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a stray print garbles nothing

    def watch_parent() -> None:
        for task in _read(sys.stdin.buffer):
            tasks.put(task)
        os._exit(0)

    def tell(kind: _Kind, message: object) -> None:
        try:
            _write(parent, (kind, message))
        except BrokenPipeError:
            os._exit(0)

    threading.Thread(target=watch_parent, daemon=True).start()
    while True:
        try:
            tell("returned", pickle.loads(tasks.get())(lambda message: tell("sent", message)))
        except Exception as error:
            tell("raised", error)


def _write(pipe: IO[bytes], value: object) -> None:
    pipe.write(pickle.dumps(value))
    pipe.flush()


def _read(pipe: IO[bytes]) -> Iterator[Any]:
    """Until the writer is gone, which can be in the middle of a value."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
