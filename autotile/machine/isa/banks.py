"""UB's banks. Consecutive blocks lie in different groups, and a group serves one block a cycle."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from autotile.base.dtypes import BLOCK
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT

GROUPS = 16
STRIPE = GROUPS * BLOCK
"""Addresses this many bytes apart share a group."""

BANK_SPAN = 2048
"""Blocks of one group share a bank as well within each such stretch of UB."""

READ_WRITE_CYCLES = 1.75
"""Measured by the vendor's bank_conflict_ub example: 113 cycles for 64 repeats."""


class BlockWalk(NamedTuple):
    """The blocks that an operand visits."""

    first: int
    block_stride: int
    repeat_stride: int


@lru_cache(maxsize=4096)
def cycles_per_repeat(written: BlockWalk | None, *read: BlockWalk) -> float:
    """The mean over enough repeats for every pattern to come round."""
    busiest = max(_busiest_group(read), _busiest_group((written,) if written else ()))
    if written and any(_trips_over(written, source) for source in read):
        return max(busiest, READ_WRITE_CYCLES)
    return busiest


def _busiest_group(walks: tuple[BlockWalk, ...]) -> float:
    """Operands that are one and the same are read once."""
    return mean_busiest(*(BlockWalk(w.first % GROUPS, *w[1:]) for w in dict.fromkeys(walks)))


@lru_cache(maxsize=4096)
def mean_busiest(*walks: BlockWalk) -> float:
    def busiest(repeat: int) -> int:
        blocks = (
            first + repeat * repeat_stride + block * block_stride
            for first, block_stride, repeat_stride in walks
            for block in range(BLOCKS_PER_REPEAT if block_stride else 1)
        )
        return max(Counter(block % GROUPS for block in blocks).values(), default=1)

    # Operands that advance together meet the same way in every repeat.
    repeats = GROUPS if len({walk.repeat_stride for walk in walks}) > 1 else 1
    return sum(map(busiest, range(repeats))) / repeats


def _trips_over(written: BlockWalk, source: BlockWalk) -> bool:
    """A write that keeps step with a read, but is not whole repeats from it, meets it in a bank."""
    in_step = written[1:] == source[1:] == (1, BLOCKS_PER_REPEAT)
    same_banks = written.first // BANK_SPAN == source.first // BANK_SPAN
    return in_step and same_banks and (written.first - source.first) % BLOCKS_PER_REPEAT != 0
