"""Sets of bytes in one tensor."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autotile.base.aliases import Array

_CHUNK = 2**20


@dataclass(frozen=True, eq=False)
class ByteRanges:
    """Runs of bytes, in order and apart. `of` makes one from any runs."""

    starts: Array
    stops: Array

    @staticmethod
    def of(starts: ArrayLike, stops: ArrayLike) -> ByteRanges:
        starts, stops = (np.ravel(ends).astype(np.int64, copy=False) for ends in (starts, stops))
        order = np.flatnonzero(starts < stops)
        order = order[starts[order].argsort(kind="stable")]
        starts, stops = starts[order], np.maximum.accumulate(stops[order])
        gaps = np.flatnonzero(starts[1:] > stops[:-1])
        return ByteRanges(np.r_[starts[:1], starts[gaps + 1]], np.r_[stops[gaps], stops[-1:]])

    @staticmethod
    def of_elements(indices: Array, size: int) -> ByteRanges:
        return ByteRanges.of(indices * size, (indices + 1) * size)

    @staticmethod
    def union(regions: Iterable[ByteRanges]) -> ByteRanges:
        every = [ByteRanges.of([], []), *regions]
        starts, stops = [one.starts for one in every], [one.stops for one in every]
        return ByteRanges.of(np.concatenate(starts), np.concatenate(stops))

    def __bool__(self) -> bool:
        return len(self.starts) > 0

    @property
    def size(self) -> int:
        return int((self.stops - self.starts).sum())

    def within(self, size: int) -> ByteRanges:
        return ByteRanges.of(self.starts.clip(0, size), self.stops.clip(0, size))

    def complement(self, size: int) -> ByteRanges:
        return ByteRanges.of(np.r_[0, self.stops], np.r_[self.starts, size]).within(size)

    def without(self, other: ByteRanges, size: int) -> ByteRanges:
        return ByteRanges.union([self.complement(size), other]).complement(size)

    def meets(self, starts: Array, length: int) -> Array:
        """Whether each of these runs has a byte in it."""
        if not self:
            return np.zeros(starts.shape, bool)
        following = self.stops.searchsorted(starts, side="right")
        begins_early = self.starts.take(following, mode="clip") < starts + length
        return np.asarray(begins_early & (following < len(self.starts)))

    def elements(self, size: int) -> Array:
        """The indices, in order, of the elements of `size` bytes that lie wholly in it."""
        first = -(-self.starts // size)
        return spread(first, np.maximum(self.stops // size - first, 0))


class Footprints(NamedTuple):
    """The bytes that copies touch: from each of `starts`, `rows` runs of `width` bytes that begin
    `pitch` bytes apart."""

    starts: Array
    rows: int
    pitch: int
    width: int

    def runs(self) -> tuple[Array, Array]:
        """Where each starts, and where it stops."""
        starts = self._row_starts(self.starts).ravel()
        return starts, starts + self.width

    def region(self) -> ByteRanges:
        return ByteRanges.of(*self.runs())

    def meet(self, region: ByteRanges) -> Array:
        """Whether each has a byte in `region`."""
        found = region.meets(self.starts, (self.rows - 1) * self.pitch + self.width)
        if self.rows > 1:
            near = np.flatnonzero(found)
            for chunk in np.array_split(near, len(near) * self.rows // _CHUNK + 1):
                found[chunk] = region.meets(self._row_starts(self.starts[chunk]), self.width).any(1)
        return found

    def _row_starts(self, starts: Array) -> Array:
        return np.add.outer(starts, np.arange(self.rows) * self.pitch)


def spread(starts: Array, counts: Array) -> Array:
    """`range(start, start + count)` for each pair, end to end."""
    return np.asarray(
        np.repeat(starts + counts - counts.cumsum(), counts) + np.arange(counts.sum())
    )
