"""Shapes as points on a Z-order curve, so that an ordinary index finds the near ones.

A shape's coordinates are the logarithms of its extents. Its place is their bits, interleaved from
the highest down: shapes with a long common prefix lie in one small cube.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

STEPS_PER_OCTAVE = 1024
_WEIGHTS = 1 << np.arange(16)[::-1]


def place_of(extents: Sequence[int]) -> bytes:
    """Without NumPy, which takes several times as long on so few numbers."""
    coordinates = [f"{round(math.log2(int(n)) * STEPS_PER_OCTAVE):016b}" for n in extents]
    bits = "".join(map("".join, zip(*coordinates, strict=True)))
    return int(bits or "0", 2).to_bytes(len(bits) // 8)


def nearest_first(ids: Sequence[int], places: Sequence[bytes], here: bytes) -> Iterator[list[int]]:
    """The ids at each place, by its distance from `here`. Among equals the highest id leads."""
    points = _coordinates([here, *places])
    distances = np.square(points[1:] - points[0]).sum(axis=1)
    for _, equally_far in groupby(np.argsort(distances), distances.__getitem__):
        at: dict[bytes, list[int]] = {}
        for index in sorted(equally_far, key=ids.__getitem__, reverse=True):
            at.setdefault(places[index], []).append(ids[index])
        yield from at.values()


def _coordinates(places: Sequence[bytes]) -> NDArray[np.int64]:
    bits = np.unpackbits(np.frombuffer(b"".join(places), np.uint8))
    rank = 8 * len(places[0]) // len(_WEIGHTS)
    return _WEIGHTS @ bits.reshape(len(places), len(_WEIGHTS), rank)
