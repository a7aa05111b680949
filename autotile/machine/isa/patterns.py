"""Which elements an instruction touches, relative to one of its pointers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK, DType
from autotile.errors import ExecutionError

BLOCKS_PER_REPEAT = 8

POISON = 0xFF
"""Every byte whose value is undefined: NaN in each float type."""

_MOST_BLOCKS = 1 << 20
"""Far more than any memory on a chip has, yet few enough to list."""


@dataclass(frozen=True, eq=False)
class Pattern:
    """An access pattern: `rows` repeats or bursts, `pitch` bytes apart. Each touches the elements
    at `lanes`."""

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
        return _as_integer(touched)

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


@dataclass(frozen=True, eq=False)
class Blocks:
    """Whole blocks, in any order. Their elements form an array of the shape of `numbers`, with
    the blocks along its last axis joined end to end."""

    dtype: DType
    numbers: Array

    @cached_property
    def start(self) -> int:
        return int(self.numbers.min()) * BLOCK if self.numbers.size else 0

    @cached_property
    def stop(self) -> int:
        return (int(self.numbers.max()) + 1) * BLOCK if self.numbers.size else 0

    @cached_property
    def block_bits(self) -> int:
        """One bit for each block touched, from `start` on."""
        return _as_integer(self._touched())

    @cached_property
    def bits(self) -> int:
        """One bit for each byte."""
        return _as_integer(self._touched().repeat(BLOCK))

    def _touched(self) -> Array:
        touched = np.zeros(self.stop // BLOCK, bool)
        touched[self.numbers] = True
        return touched[self.start // BLOCK :]


def _as_integer(bits: Array) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def grid(dtype: DType, *axes: tuple[int, int], first: int = 0) -> Blocks:
    """Each axis is a count and a stride in blocks."""
    if (blocks := math.prod(count for count, _ in axes)) > _MOST_BLOCKS:
        raise ExecutionError(f"it touches {blocks * BLOCK:,} bytes, more than any memory has")
    numbers = np.array(first)
    for count, stride in axes:
        numbers = np.add.outer(numbers, np.arange(count) * stride)
    return Blocks(dtype, numbers)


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
