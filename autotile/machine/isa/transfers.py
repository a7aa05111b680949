"""How a copy reaches global memory: as requests, each an aligned power of two up to a line.

Half or a quarter of a line counts as three quarters of a request, and anything shorter as a whole
one. So a row of 448 bytes takes 2.5 where one of 512 takes one. Lengths and alignments may be
arrays, so that a whole search space can be costed at once.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from autotile.base.aliases import Array, Numeric
from autotile.base.dtypes import BLOCK

LINE = 512


class Transfer(NamedTuple):
    """A copy's bytes in global memory: `rows` runs of `length` bytes, `pitch` bytes from one start
    to the next."""

    rows: Numeric
    length: Numeric
    pitch: Numeric

    @property
    def size(self) -> Numeric:
        return self.rows * self.length

    def requests(self, alignment: Numeric) -> Numeric:
        """The mean over all starts that are a multiple of `alignment`."""
        rows, length, pitch = self
        # Rows that follow one another share their requests only if none straddles a line.
        joins = (pitch == length) & (length & (length - 1) == 0) & (length >= BLOCK)
        length = length + joins * (rows - 1) * length
        rows = rows - joins * (rows - 1)
        starts = alignment | LINE | pitch * (rows > 1)
        lines = (length // LINE - 1) * (length >= LINE)
        return rows * (lines + _mean_requests()[_LOG2[starts & -starts], length - lines * LINE])


_LOG2 = np.log2(np.maximum(np.arange(LINE + 1), 1)).astype(np.int64)


@cache
def _mean_requests() -> Array:
    """By the logarithm of the alignment, and the length up to two lines."""
    per_line = LINE // BLOCK
    pieces = np.zeros((3 * per_line + 2, 3 * per_line + 2), np.float32)  # by first block and end
    for end in range(len(pieces)):
        for first in reversed(range(end)):
            fitting = 1 << (end - first).bit_length() - 1
            aligned = (first | per_line) & -(first | per_line)
            blocks = min(fitting, aligned)
            weight = 0.75 if per_line // blocks in (2, 4) else 1
            pieces[first, end] = weight + pieces[first + blocks, end]
    # Starts within one block cost the same up to any stop, so its first two stand for the rest.
    start: Array = (np.arange(0, LINE, BLOCK)[:, None] + [0, 1]).reshape(-1, 1)
    stop: Array = np.arange(3 * LINE)
    ragged_ends = (start % BLOCK > 0).astype(np.int8) + (stop % BLOCK > 0)
    whole = -(-start // BLOCK), stop // BLOCK
    by_stop = np.where(whole[0] > whole[1], 1, pieces[whole] + ragged_ends)
    every = np.arange(LINE)
    stand_ins = every // BLOCK * 2 + (every % BLOCK > 0)
    counts = sliding_window_view(by_stop, 2 * LINE, axis=1)[stand_ins, every]
    counts[:, 0] = 0
    means = np.array([counts[:: 1 << log].mean(0, float) for log in range(LINE.bit_length())])
    # Knowing less of an address never makes a copy cheaper.
    return np.maximum.accumulate(means[::-1])[::-1]
