"""A connection kept between look-ups, since opening a file costs more than the queries do.

An ordinary reader that stayed would keep the write-ahead log alive: the file alone would then lack
the newest winners, and one that replaced it would meet another's log. This one takes no lock and
makes no side file. In return it serves only a file at rest, and an answer counts only if the file
is still the same afterwards.
"""

import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from autotile.store.location import Database, Location
from autotile.store.opening import open_for_reading, open_unlocked
from autotile.store.queries import Store

T = TypeVar("T")

MOST_KEPT = 4

TICK_S, COARSE_TICK_S = 0.02, 2.0
"""Two writes this close may leave a file the same time. Some file systems keep whole seconds."""


class _State(NamedTuple):
    process: int
    """A child opens a connection of its own."""
    device: int
    inode: int
    size: int
    changed_ns: int


_KEPT: dict[_State, Store] = {}
"""A thread takes a store out while it uses it."""


def look_up(db: Database, query: Callable[[Store | None], T]) -> T:
    """What `query` makes of the store that `open_for_reading` gives. It may be called twice."""
    location = Location.of(db)
    if location.path and (state := _at_rest(location)):
        store = _KEPT.pop(state, None)
        with suppress(Exception):  # it fails again below, with the right message
            if store := store or open_unlocked(location.path):
                answer = query(store)
                if _at_rest(location) == state:
                    _keep(state, store)
                    return answer
        if store:
            store.connection.close()
    with open_for_reading(location.url) as store:
        return query(store)


def _keep(state: _State, store: Store) -> None:
    for other in [*_KEPT][: -MOST_KEPT + 1]:
        if oldest := _KEPT.pop(other, None):
            oldest.connection.close()
    if _KEPT.setdefault(state, store) is not store:
        store.connection.close()


def _at_rest(location: Location) -> _State | None:
    """None if there is no file, a writer may be at work, or a further write might not show."""
    path = os.fspath(location.path or "")
    try:
        if stat.S_ISLNK((file := os.lstat(path)).st_mode):
            file = os.stat(path := os.path.realpath(path))
    except OSError:
        return None
    tick_s = TICK_S if file.st_ctime_ns % 10**9 else COARSE_TICK_S
    if time.time() - file.st_ctime < tick_s:
        return None
    if any(os.access(path + side, os.F_OK) for side in ("-wal", "-journal")):
        return None
    return _State(os.getpid(), file.st_dev, file.st_ino, file.st_size, file.st_ctime_ns)
