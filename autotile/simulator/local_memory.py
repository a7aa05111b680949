"""One core's on-chip memory, and instructions bound to addresses in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from autotile.dtypes import U8
from autotile.errors import ExecutionError
from autotile.isa.copies import POISON
from autotile.isa.description import CMPMASK, Access, Action
from autotile.isa.patterns import Array, Pattern
from autotile.isa.program import UB, Buffer
from autotile.targets import Target


class Place(NamedTuple):
    buffer: Buffer
    offset: int  # bytes


COMPARE_MASK = Place(Buffer(CMPMASK, CMPMASK, U8, 128), 0)


class Window(NamedTuple):
    """An access at its address. `rows[:, columns]` are the elements that it touches."""

    operand: str
    buffer: Buffer
    address: int
    pattern: Pattern
    rows: Array
    columns: slice | Array


@dataclass(frozen=True, slots=True)
class Step:
    """An action at its addresses, checked and ready to run any number of times."""

    action: Action
    sources: tuple[Window, ...]
    results: tuple[Window, ...]
    buffers: tuple[Buffer, ...]
    reads: int
    writes: int
    is_serial: bool
    """Whether the order of its repeats matters."""

    def read(self) -> list[Array]:
        return [window.rows[:, window.columns] for window in self.sources]

    def write(self, values: Sequence[Array]) -> None:
        for window, value in zip(self.results, values, strict=True):
            window.rows[:, window.columns] = value

    def run(self, *scalars: Any) -> None:
        if not self.is_serial:
            self.write(self.action.compute(*self.read(), *scalars))
            return
        for repeat in range(len(self.results[0].rows)):
            row = slice(repeat, repeat + 1)
            sources = [window.rows[row, window.columns] for window in self.sources]
            values = self.action.compute(*sources, *scalars)
            for window, value in zip(self.results, values, strict=True):
                window.rows[row, window.columns] = value


class LocalMemory:
    """The memories lie end to end, so that one set of bytes can describe any access."""

    def __init__(self, target: Target) -> None:
        self._sizes = {CMPMASK: COMPARE_MASK.buffer.size, UB: target.memories[UB]}
        self._bases = {CMPMASK: 0, UB: COMPARE_MASK.buffer.size}
        self.bytes = np.full(sum(self._sizes.values()), POISON, np.uint8)

    def poison(self) -> None:
        self.bytes.fill(POISON)

    def address(self, place: Place, start: int, stop: int, alignment: int) -> int:
        """Where the bytes from `start` to `stop` after `place` begin, if they may be touched."""
        buffer, offset = place
        if (buffer.address + offset) % alignment:
            raise ExecutionError(
                f"{buffer.name} + {offset:,} bytes, at address {buffer.address + offset:,}, "
                f"is not aligned to {alignment} bytes"
            )
        start, stop = offset + start, offset + stop
        if start < 0 or stop > buffer.size:
            raise ExecutionError(
                f"bytes {start:,} to {stop:,} are outside {buffer.name}, which has {buffer.size:,}"
            )
        start, stop = buffer.address + start, buffer.address + stop
        if start < 0 or stop > self._sizes[buffer.memory]:
            raise ExecutionError(
                f"addresses {start:,} to {stop:,}, in {buffer.name}, are outside {buffer.memory}, "
                f"which has {self._sizes[buffer.memory]:,} bytes"
            )
        return self._bases[buffer.memory] + start

    def describe(self, address: int, buffers: Sequence[Buffer]) -> str:
        """Name a byte that lies in one of `buffers`."""
        offsets = ((buffer, address - self._bases[buffer.memory]) for buffer in buffers)
        return next(
            f"byte {offset - buffer.address:,} of {buffer.name}"
            for buffer, offset in offsets
            if 0 <= offset - buffer.address < buffer.size
        )

    def bind(self, action: Action, places: Mapping[str, Place]) -> Step:
        """Operands without a place are in global memory."""
        sources, results = (
            tuple(self._window(one, places[one.operand]) for one in side if one.operand in places)
            for side in (action.reads, action.writes)
        )
        reads, writes = _bits(sources), _bits(results)
        is_serial = any(window.pattern.rows_overlap for window in results)
        if len(results) > 1:
            is_serial |= writes.bit_count() < sum(w.pattern.bits.bit_count() for w in results)
        if reads & writes:
            for source in sources:
                for result in results:
                    is_serial |= _check_aliasing(action, source, result)
        buffers = tuple(window.buffer for window in sources + results)
        return Step(action, sources, results, buffers, reads, writes, is_serial)

    def _window(self, access: Access, place: Place) -> Window:
        pattern, dtype = access.pattern, access.pattern.dtype
        address = self.address(place, pattern.start, pattern.stop, access.alignment)
        shape, strides = (pattern.rows, pattern.width // dtype.size), (pattern.pitch, dtype.size)
        rows: Array = np.ndarray(shape, dtype.numpy, self.bytes, address, strides)
        return Window(access.operand, place.buffer, address, pattern, rows, pattern.columns)


def _bits(windows: Sequence[Window]) -> int:
    sets = [window.pattern.bits << window.address for window in windows]
    return reduce(or_, sets) if sets else 0


def _check_aliasing(action: Action, source: Window, result: Window) -> bool:
    """Whether a repeat reads what an earlier one wrote, which only an accumulator may."""
    distance = source.address - result.address
    partly, carried = _overlap(source.pattern, result.pattern, distance, action.may_share_start)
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
