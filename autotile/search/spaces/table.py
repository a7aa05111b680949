"""A finite set of dims, whichever compiler they are for."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from autotile.errors import InputError


class Table:
    """A search space as a table. `points` has a row for each dims, and a column for each knob."""

    thinned: dict[str, int]
    """How many candidates are left of each knob whose list would have overfilled the table."""

    def __init__(
        self,
        knobs: Sequence[str],
        points: NDArray[np.int64],
        heuristic: Mapping[str, int],
        thinned: Mapping[str, int] | None = None,
    ) -> None:
        self.thinned = dict(thinned or {})
        points.flags.writeable = False
        self.knobs, self.points = tuple(knobs), points
        self.heuristic = self.nearest(heuristic)
        """The dims that need no search, or the nearest to them that the workload allows."""

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, row: int) -> dict[str, int]:
        return dict(zip(self.knobs, self.points[row].tolist(), strict=True))

    def __iter__(self) -> Iterator[dict[str, int]]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, dims: object) -> bool:
        return isinstance(dims, Mapping) and self._row(dims) is not None

    def index(self, dims: Mapping[str, int]) -> int:
        if (row := self._row(dims)) is None:
            raise KeyError(dims)
        return row

    def nearest(self, dims: Mapping[str, int]) -> dict[str, int]:
        """The row that differs from `dims` by the smallest ratios, in the knobs that both have."""
        shared = [column for column, knob in enumerate(self.knobs) if knob in dims]
        wanted = [dims[self.knobs[column]] for column in shared]
        if len(shared) == len(self.knobs) and self.points[0].tolist() == wanted:
            return self[0]  # the heuristic's, as a rule
        ratios = np.maximum(self.points[:, shared], 0.5) / np.maximum(
            wanted, 0.5
        )  # a knob may be 0
        return self[int(np.abs(np.log(ratios)).sum(axis=1).argmin())]

    def sample(self, n: int, seed: int = 0) -> list[dict[str, int]]:
        """`min(n, len(self))` different dims."""
        if n < 0 or seed < 0:
            raise InputError(f"n and seed must be 0 or more, not {n} and {seed}")
        rows = np.random.default_rng(seed).choice(len(self), min(n, len(self)), replace=False)
        return [self[row] for row in rows]

    @cached_property
    def _rows(self) -> dict[bytes, int]:
        """By their bytes: tuples would take several times the time and the memory."""
        points = np.ascontiguousarray(self.points, np.int64)
        keys = points.view(f"V{8 * len(self.knobs)}").ravel().tolist() if self.knobs else [b""]
        return dict(zip(keys, range(len(self)), strict=False))

    def _row(self, dims: Mapping[str, int]) -> int | None:
        with suppress(KeyError, struct.error):  # another knob, or a value that is no whole number
            if len(dims) == len(self.knobs):
                return self._rows[struct.pack(f"{len(dims)}q", *(dims[x] for x in self.knobs))]
        return None

    def __repr__(self) -> str:
        return f"<Space of {len(self):,} dims over {', '.join(self.knobs)}>"
