"""Which elements an instruction touches, relative to one of its pointers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autotile.dtypes import BLOCK, DType

Array: TypeAlias = NDArray[Any]

BLOCKS_PER_REPEAT = 8


@dataclass(frozen=True, eq=False)
class Pattern:
    """`rows` repeats or bursts, `pitch` bytes apart. Each touches the elements at `lanes`."""

    dtype: DType
    rows: int
    pitch: int
    lanes: range | tuple[int, ...]

    @cached_property
    def start(self) -> int:
        """The first byte touched."""
        first = self.lanes.start if isinstance(self.lanes, range) else min(self.lanes)
        return first * self.dtype.size

    @cached_property
    def width(self) -> int:
        """Bytes from the first that a row touches to the last."""
        stop = self.lanes.stop if isinstance(self.lanes, range) else max(self.lanes) + 1
        return stop * self.dtype.size - self.start

    @cached_property
    def stop(self) -> int:
        return self.start + (self.rows - 1) * self.pitch + self.width

    @cached_property
    def columns(self) -> slice | Array:
        """Picks the lanes out of rows that begin at `start`."""
        if isinstance(self.lanes, range):
            return slice(None)
        return np.array([lane - self.start // self.dtype.size for lane in self.lanes])

    @cached_property
    def row_bits(self) -> int:
        """One bit for each byte that the first row touches, from `start` on."""
        touched = np.zeros((self.width // self.dtype.size, self.dtype.size), bool)
        touched[self.columns] = True
        return int.from_bytes(np.packbits(touched, bitorder="little").tobytes(), "little")

    @cached_property
    def bits(self) -> int:
        """The same for all rows."""
        bits, covered = self.row_bits, 1
        while covered < self.rows:
            more = min(covered, self.rows - covered)
            bits |= bits << (more * self.pitch)
            covered += more
        return bits

    @cached_property
    def rows_overlap(self) -> bool:
        return self.bits.bit_count() < self.rows * self.row_bits.bit_count()


def scattered(dtype: DType, rows: int, pitch: int, lanes: Sequence[int]) -> Pattern:
    """A pattern over any lanes, which notices when they are consecutive."""
    run = range(lanes[0], lanes[0] + len(lanes))
    return Pattern(dtype, rows, pitch, run if list(lanes) == list(run) else tuple(lanes))


@lru_cache(maxsize=1024)
def strided(
    dtype: DType, lanes: tuple[int, ...], repeat: int, block_stride: int, repeat_stride: int
) -> Pattern:
    """The `lanes` of a vector operand, whose strides count blocks."""
    per_block = dtype.lanes
    offsets = [lane // per_block * block_stride * per_block + lane % per_block for lane in lanes]
    return scattered(dtype, repeat, repeat_stride * BLOCK, offsets)
