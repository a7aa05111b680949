"""Test inputs as a function of position, so that a tensor of any size costs nothing to hold."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotile.dtypes import I32
from autotile.tensors.nodes import Tensor

RANGES = ((-2, 2), (0.25, 2), (0.05, 0.95), (1.5, 3), (-2, -0.25), (-0.02, 0.02), (0.001, 0.02))
"""For floats, in the order in which they are tried until the reference is finite."""


@dataclass(frozen=True)
class Inputs:
    floats: tuple[float, float]
    largest_integer: int
    jitter: float = 0.0
    """Moves each float by up to this share of itself, to show how much the result depends on it."""

    def __call__(self, tensor: Tensor, indices: NDArray[Any]) -> NDArray[Any]:
        dtype, share = tensor.dtype, _uniform(tensor.name, indices)
        if dtype.is_float:
            low, high = self.floats
            values = (low + share * (high - low)).astype(dtype.numpy)
            if self.jitter:
                return values.astype(np.float64) * (1 + self.jitter * (share * 4096 % 2 - 1))
            return values
        low, high = (-2, self.largest_integer) if dtype is I32 else dtype.limits
        if self.floats[0] > 0:
            low = max(low, min(1, high - 1))
        return np.floor(low + share * (high + 1 - low)).astype(dtype.numpy)

    def whole(self, tensor: Tensor) -> NDArray[Any]:
        starts = range(0, tensor.size, 2**20)
        parts = [self(tensor, np.arange(at, min(at + 2**20, tensor.size))) for at in starts]
        return np.concatenate(parts).reshape(tensor.shape)


def _uniform(name: str, indices: NDArray[Any]) -> NDArray[np.float64]:
    """In [0, 1), by SplitMix64's mixing of the index."""
    bits = np.atleast_1d(indices).astype(np.uint64) + np.uint64(zlib.crc32(name.encode()) << 32)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return np.reshape((bits >> np.uint64(11)) / 2**53, np.shape(indices))
