"""Workers of a Dask cluster."""

import logging
import pickle
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker, get_worker
from distributed.comm.addressing import get_address_host_port
from distributed.utils import silence_logging_cmgr

from autotile.errors import AutotileError, InputError
from autotile.search.workers.workers import Lost, Task

CONNECT_TIMEOUT_S = 10
WORKERLESS_TIMEOUT_S = 120

TOPIC = "autotile"
"""Of interim messages. All runs share one, since a scheduler never forgets a topic."""


class Cluster:
    def __init__(self, client: Client, address: str) -> None:
        self._client: Any = client  # Dask's methods are not annotated
        self._address = address

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        inbox: SimpleQueue[Future[Any] | tuple[str, bytes]] = SimpleQueue()
        self._client.subscribe_topic(TOPIC, lambda event: inbox.put(tuple(event[1])))
        run, running = uuid.uuid4().hex, {}
        for index, task in enumerate(tasks):
            name = f"autotile-{run}-{index}"
            future = self._client.submit(_work, pickle.dumps(task), name.encode(), key=name)
            future.add_done_callback(inbox.put)
            running[name] = index, future
        while running:
            match self._next(inbox):
                case Future() as future:
                    yield running.pop(str(future.key))[0], self._last_message(future)
                case name, message if name in running:
                    yield running[name][0], pickle.loads(message)
        self._client.unsubscribe_topic(TOPIC)

    def _next(self, inbox: SimpleQueue[Any]) -> Any:
        while True:
            try:
                return inbox.get(timeout=WORKERLESS_TIMEOUT_S)
            except Empty:
                if not self._client.nthreads():
                    raise AutotileError(
                        f"the Dask scheduler at {self._address} has no workers"
                    ) from None

    def _last_message(self, future: Any) -> Any:
        try:
            return future.result()
        except KilledWorker as error:
            return Lost(error.allowed_failures + 1)
        except (CancelledError, OSError) as error:
            raise AutotileError(
                f"the Dask scheduler at {self._address} went away; what was stored is kept"
            ) from error


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        get_address_host_port(address)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"scheduler: {address!r} is not an address such as tcp://host:8786 ({error})"
        ) from error
    with silence_logging_cmgr(logging.CRITICAL):  # Dask logs each failure with a traceback
        try:
            client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
        except OSError as error:
            raise AutotileError(f"no Dask scheduler answers at {address}") from error
        with client:
            yield Cluster(client, address)


def _work(task: bytes, name: bytes) -> Any:
    """The arguments are bytes, which Dask neither looks into nor takes for another task's name."""

    def send(message: object) -> None:
        get_worker().log_event(TOPIC, (name.decode(), pickle.dumps(message)))

    return pickle.loads(task)(send)
