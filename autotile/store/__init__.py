"""The database of trials and winners."""

from autotile.store.kept import look_up
from autotile.store.location import Database, Location, NotAStoreError
from autotile.store.opening import open_for_reading, open_for_writing
from autotile.store.queries import Store
from autotile.store.records import Key, Trial, Verified, Winner
from autotile.store.snapshots import Snapshot

__all__ = [
    "Database",
    "Key",
    "Location",
    "NotAStoreError",
    "Snapshot",
    "Store",
    "Trial",
    "Verified",
    "Winner",
    "look_up",
    "open_for_reading",
    "open_for_writing",
]
