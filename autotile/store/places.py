"""Shapes as points on a Z-order curve, so that an ordinary index finds the near ones.

A shape's coordinates are the logarithms of its extents. Its place is their bits, interleaved from
the highest down: shapes with a long common prefix lie in one small cube.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

STEPS_PER_OCTAVE = 1024
_WEIGHTS = 1 << np.arange(16)[::-1]


def place_of(extents: Sequence[int]) -> bytes:
    coordinates = np.rint(np.log2(np.array(extents, float)) * STEPS_PER_OCTAVE).astype(int)
    return np.packbits(_WEIGHTS[:, None] & coordinates).tobytes()


def nearest_first(places: Sequence[bytes], here: bytes) -> list[int]:
    """The indices of `places`, by their distance from `here`."""
    points = _coordinates([here, *places])
    distances = np.square(points[1:] - points[0]).sum(axis=1)
    return list(np.argsort(distances, kind="stable").tolist())


def _coordinates(places: Sequence[bytes]) -> NDArray[np.int64]:
    bits = np.unpackbits(np.frombuffer(b"".join(places), np.uint8))
    rank = 8 * len(places[0]) // len(_WEIGHTS)
    return _WEIGHTS @ bits.reshape(len(places), len(_WEIGHTS), rank)
