"""A pattern search over the legal points, in log space."""

import itertools
import math
from collections import deque
from collections.abc import Generator, Iterator

import numpy as np
from numpy.typing import NDArray

Move = tuple[tuple[int, int], ...]
"""The knobs that change, each as its column and its direction."""

STEPS = (1.0, 0.0)
RESTART_DRAWS = 4


class LocalSearch:
    """Yields rows to try. The caller fills in a row's time before it asks for the next."""

    def __init__(
        self, points: NDArray[np.int64], times: NDArray[np.float64], rng: np.random.Generator
    ) -> None:
        self._octaves = np.log2(np.ascontiguousarray(points.T), dtype=np.float32)
        self._times = times
        self._rng = rng
        free = [knob for knob, values in enumerate(self._octaves) if np.ptp(values)]
        self._singles: list[Move] = [((knob, sign),) for sign in (1, -1) for knob in free]
        self._trades: list[Move] = [
            ((up, 1), (down, -1)) for up, down in itertools.permutations(free, 2)
        ]

    def rows(self, start: int) -> Iterator[int]:
        while True:
            for step in STEPS:
                start = yield from self._descend(start, self._singles + self._trades, step)
            untried = np.flatnonzero(np.isnan(self._times))
            drawn = self._rng.choice(untried, RESTART_DRAWS).tolist()
            yield from drawn
            start = min(drawn, key=self._times.__getitem__)

    def _descend(self, row: int, moves: list[Move], step: float) -> Generator[int, None, int]:
        queue, failures = deque(moves), 0
        while failures < len(queue):
            neighbour = self._neighbour(row, queue[0], step)
            if neighbour is not None:
                yield neighbour
                if self._times[neighbour] < self._times[row]:
                    row, failures = neighbour, 0
                    continue
            queue.rotate(-1)
            failures += 1
        return row

    def _neighbour(self, row: int, move: Move, step: float) -> int | None:
        here = self._octaves[:, row]
        wish = here.copy()
        ahead = np.ones(len(self._times), dtype=bool)
        for knob, sign in move:
            wish[knob] += sign * step
            ahead &= sign * self._octaves[knob] > sign * here[knob]
        distance = np.abs(self._octaves - wish[:, None]).sum(axis=0)
        nearest = int(np.where(ahead, distance, math.inf).argmin())
        return nearest if ahead[nearest] else None
