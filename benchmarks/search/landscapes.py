"""A whole space, enumerated, and a search's progress over it."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from autotile import Workload
from autotile.search.backends import Native
from autotile.search.spaces import Space
from autotile.store import Key
from autotile.store.records import digest

CLOSE = 1.01


@dataclass(frozen=True)
class Landscape:
    workload: Workload
    space: Space
    times_us: np.ndarray
    costs_s: np.ndarray
    """What each trial took to compile and time."""

    @staticmethod
    def of(workload: Workload, folder: Path) -> "Landscape":
        native = Native(workload)
        file = folder / f"{digest([Key.of(workload), native.space.fingerprint])}.npy"
        if not file.exists():
            rows = []
            for dims in native.space:
                start = time.process_time()
                rows.append((native.score(dims).time_us, time.process_time() - start))
            folder.mkdir(parents=True, exist_ok=True)
            np.save(file, np.array(rows, float).T)
        return Landscape(workload, native.space, *np.load(file))


class Arrived(Exception):
    """The search has come within 1% of the optimum, or has spent its trials."""


@dataclass
class Walk:
    """A search's own seconds are measured; those of its trials are the enumeration's."""

    landscape: Landscape
    most_trials: int
    rows: dict[int, None] = field(default_factory=dict)
    started: float = field(default_factory=time.process_time)

    def score(self, row: int) -> float:
        self.rows[row] = None
        if self.is_close or len(self.rows) >= self.most_trials:
            raise Arrived
        return float(self.landscape.times_us[row])

    @property
    def is_close(self) -> bool:
        return bool(self.regrets[-1] <= CLOSE)

    @property
    def regrets(self) -> np.ndarray:
        times = self.landscape.times_us
        return np.minimum.accumulate(times[list(self.rows)]) / times.min()

    @property
    def seconds(self) -> float:
        return time.process_time() - self.started + self.landscape.costs_s[list(self.rows)].sum()
