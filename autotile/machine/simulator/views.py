"""An instruction's accesses at their addresses, and the overlaps that it may have among them."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, product
from typing import TypeAlias

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK
from autotile.errors import ExecutionError
from autotile.machine.isa.description import Action
from autotile.machine.isa.patterns import Blocks, Pattern
from autotile.machine.isa.program import Buffer

_ALL = slice(None)
_BLOCK = np.dtype((np.void, BLOCK))


class RowView:
    """`bits` is its set of bytes, and `address` where in `memory` the first of them is."""

    def __init__(
        self, operand: str, buffer: Buffer, bits: int, pattern: Pattern, memory: Array, address: int
    ) -> None:
        self.operand, self.buffer, self.bits = operand, buffer, bits
        self.pattern, self.address, self.repeats = pattern, address, pattern.rows
        dtype = pattern.dtype
        shape, strides = (pattern.rows, pattern.width // dtype.size), (pattern.pitch, dtype.size)
        self._rows: Array = np.ndarray(shape, dtype.numpy, memory, address, strides)
        self._columns = pattern.columns

    def read(self, rows: slice = _ALL) -> Array:
        return self._rows[rows, self._columns]

    def write(self, values: Array, rows: slice = _ALL) -> None:
        self._rows[rows, self._columns] = values


class BlockView:
    def __init__(
        self, operand: str, buffer: Buffer, bits: int, pattern: Blocks, memory: Array, address: int
    ) -> None:
        self.operand, self.buffer, self.bits = operand, buffer, bits
        self.pattern, self.repeats = pattern, len(pattern.numbers)
        self._blocks = memory.view(_BLOCK)[address // BLOCK :]
        self._numbers = (
            pattern.numbers - pattern.start // BLOCK if pattern.start else pattern.numbers
        )

    def read(self, rows: slice = _ALL) -> Array:
        return self._blocks.take(self._numbers[rows]).view(self.pattern.dtype.numpy)

    def write(self, values: Array, rows: slice = _ALL) -> None:
        """`values` may have any shape that lists the elements in order."""
        self._blocks.put(self._numbers[rows], values.ravel().view(np.uint8).view(_BLOCK))


View: TypeAlias = RowView | BlockView


def order_matters(
    action: Action, sources: Sequence[View], results: Sequence[View], may_alias: bool
) -> bool:
    """Whether the repeats must run one by one. Refuses the overlaps that no order would settle,
    unless it `may_alias`: each repeat then reads before it writes."""
    matters = any(one.bits & other.bits for one, other in combinations(results, 2))
    for result in results:
        if isinstance(result, RowView):
            matters |= result.pattern.rows_overlap
        elif result.pattern.block_bits.bit_count() < result.pattern.numbers.size:
            raise ExecutionError(f"its strides make it write a block of {result.buffer.name} twice")
    for source, result in product(sources, results):
        if not source.bits & result.bits:
            continue
        if isinstance(source, RowView) and isinstance(result, RowView):
            matters |= _check_aliasing(action, source, result, may_alias)
        elif source.operand != result.operand:
            raise ExecutionError(f"illegal aliasing: {result.operand} overlaps {source.operand}")
    return matters


def _check_aliasing(action: Action, source: RowView, result: RowView, may_alias: bool) -> bool:
    """Whether a repeat reads what an earlier one wrote, which only an accumulator may."""
    distance = source.address - result.address
    partly, carried = _overlap(source.pattern, result.pattern, distance, action.may_share_start)
    if may_alias:
        return carried
    if partly:
        raise ExecutionError(
            f"illegal aliasing: within a repeat, {result.operand} and {source.operand} "
            "are neither identical nor disjoint"
        )
    if carried and source.operand != action.accumulator:
        raise ExecutionError(
            f"illegal aliasing: {source.operand} reads what an earlier repeat wrote"
        )
    return carried


@lru_cache(maxsize=1024)
def _overlap(
    source: Pattern, result: Pattern, distance: int, may_share_start: bool
) -> tuple[bool, bool]:
    """Whether some repeat overlaps itself in part, and whether one reads an earlier result."""
    if source is result and distance == 0:
        return False, result.rows_overlap
    if distance >= result.stop - result.start or -distance >= source.stop - source.start:
        return False, False
    same_start_is_safe = may_share_start or (
        source.dtype is result.dtype and source.lanes == result.lanes
    )
    partly = carried = False
    written = 0
    for repeat in range(result.rows):
        read_at = max(distance, 0) + repeat * source.pitch
        write_at = max(-distance, 0) + repeat * result.pitch
        reads, writes = source.row_bits << read_at, result.row_bits << write_at
        same_start = read_at - source.start == write_at - result.start
        partly |= bool(reads & writes) and not (same_start and same_start_is_safe)
        carried |= bool(reads & written)
        written |= writes
    return partly, carried
