"""AKG's candidates as a table."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from autotile.akg.dims import has_tiles
from autotile.base.aliases import Dims
from autotile.search.spaces import Table

SCHEDULES_APART = 30
"""In octaves: so far that a trial of one schedule says nothing of another."""


@dataclass(frozen=True)
class Candidate:
    dims: Dims
    """As AKG gets them."""
    tiles: Dims
    """The same, with the tiles that AKG chooses where they leave them out."""
    schedule: int = -1
    """Which of the surveyed schedules its loops belong to."""
    estimate_us: float = math.inf
    volume: int = 1
    ragged: int = 0


class AkgSpace(Table):
    """The first candidate is the baseline. Rows differ in their knobs, so `points` only places
    them: a tile stands for itself, and a switch for 2 more than its value."""

    def __init__(self, candidates: Iterable[Candidate]) -> None:
        unique: dict[tuple[object, ...], Candidate] = {}
        for candidate in candidates:
            unique.setdefault(self._key(candidate.dims), candidate)
        self._by_key = {key: row for row, key in enumerate(unique)}
        self.candidates = rows = list(unique.values())
        knobs = list(dict.fromkeys(knob for row in rows for knob in row.tiles))
        self.tile_knobs = [knob for knob in knobs if has_tiles({knob: 1})]
        points = np.array([[self._place(row.tiles, knob) for knob in knobs] for row in rows])
        super().__init__(knobs, points.astype(np.int64), rows[0].dims)

        self.schedules = np.array([row.schedule for row in rows])
        self.volumes = np.array([row.volume for row in rows])
        self.estimates = np.array([row.estimate_us for row in rows])
        traits = SCHEDULES_APART * self.schedules, np.log2(self.volumes), [r.ragged for r in rows]
        self.places = np.column_stack([np.log2(self.points), *traits])

    def __getitem__(self, row: int) -> dict[str, int]:
        return dict(self.candidates[row].dims)

    def nearest(self, dims: Mapping[str, int]) -> dict[str, int]:
        """Tiles mean nothing under another schedule, so strangers go to the baseline."""
        return self[self.index(dims) if dims in self else 0]

    def _row(self, dims: Mapping[str, int]) -> int | None:
        return self._by_key.get(self._key(dims))

    def _key(self, dims: Mapping[str, int]) -> tuple[object, ...]:
        return tuple(sorted(dims.items()))

    def _place(self, tiles: Dims, knob: str) -> int:
        if knob in self.tile_knobs:
            return max(tiles.get(knob, tiles.get(knob.removesuffix("_l0"), 1)), 1)
        return tiles[knob] + 2 if knob in tiles else 1
