"""One core's on-chip memories, and instructions bound to addresses in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK, U8
from autotile.errors import ExecutionError
from autotile.machine.isa.description import CMPMASK, Access, Action
from autotile.machine.isa.patterns import POISON, Blocks
from autotile.machine.isa.program import BT, CUBE_MEMORIES, FB, UB, Buffer
from autotile.machine.simulator.views import BlockView, RowView, View, order_matters
from autotile.machine.targets import Target

_COMPARE_MASK_BYTES = 128


class Place(NamedTuple):
    buffer: Buffer
    offset: int  # bytes


@dataclass(frozen=True, slots=True)
class BoundAction:
    """An action at its addresses, checked and ready to run any number of times."""

    action: Action
    sources: tuple[View, ...]
    results: tuple[View, ...]
    buffers: tuple[Buffer, ...]
    reads: int
    writes: int
    is_serial: bool
    """Whether the order of its repeats matters."""
    tail: "BoundAction | None"
    """For the action's tail. Its bytes are among `reads` and `writes`."""

    @property
    def repeats(self) -> int:
        return (self.results or self.sources)[0].repeats

    def reported_rows(self) -> list[Array]:
        """A copy of what the action's report is made of."""
        rows = [view.read() for view in self.sources[:1]]
        if self.tail:
            rows.append(self.tail.sources[0].read(slice(self.repeats, None)))
        return [part.copy() for part in rows]

    def read(self) -> list[Array]:
        return [view.read() for view in self.sources]

    def write(self, values: Sequence[Array]) -> None:
        for view, value in zip(self.results, values, strict=True):
            view.write(value)

    def run(self, *scalars: Any) -> None:
        if self.is_serial:
            for repeat in range(self.repeats):
                self._run_repeat(repeat, scalars)
        else:
            self.write(self.action.compute(*self.read(), *scalars))
        if self.tail:
            self.tail._run_repeat(self.repeats, scalars)

    def _run_repeat(self, repeat: int, scalars: Sequence[Any]) -> None:
        row = slice(repeat, repeat + 1)
        values = self.action.compute(*[view.read(row) for view in self.sources], *scalars)
        for view, value in zip(self.results, values, strict=True):
            view.write(value, row)


class LocalMemory:
    """One set of bits describes any access, as the memories lie end to end in it. A bit stands for
    a byte, but in the cube's memories, which are larger and never split a block, for a block."""

    def __init__(self, target: Target, memories: Sequence[str]) -> None:
        self._target = target
        sizes = {CMPMASK: _COMPARE_MASK_BYTES} | {name: target.memories[name] for name in memories}
        self.bytes = {name: np.full(size, POISON, np.uint8) for name, size in sizes.items()}
        self._first_bits, bits = {}, 0
        for name, size in sizes.items():
            self._first_bits[name] = bits
            bits += size // _bytes_per_bit(name)
        self.everything = (1 << bits) - 1
        self._implicit = {
            name: Place(Buffer(name, name, U8, sizes[name]), 0)
            for name in (CMPMASK, FB, BT, UB)
            if name in sizes
        }

    def poison(self) -> None:
        for memory in self.bytes.values():
            memory.fill(POISON)

    def address(self, place: Place, start: int, stop: int, alignment: int) -> int:
        """Where the bytes from `start` to `stop` after `place` begin, if they may be touched."""
        buffer, offset = place
        if buffer.memory not in self.bytes:
            kind = "vector" if UB in self.bytes else "cube"
            raise ExecutionError(
                f"it runs on the {kind} cores of {self._target}, "
                f"which have no {buffer.memory} to hold {buffer.name}"
            )
        if (buffer.address + offset) % alignment:
            raise ExecutionError(
                f"{buffer.name} + {offset:,} bytes, at address {buffer.address + offset:,}, "
                f"is not aligned to {alignment} bytes"
            )
        start, stop = offset + start, offset + stop
        if start < stop and (start < 0 or stop > buffer.size):
            raise ExecutionError(
                f"bytes {start:,} to {stop:,} are outside {buffer.name}, which has {buffer.size:,}"
            )
        start, stop = buffer.address + start, buffer.address + stop
        if start < 0 or stop > len(self.bytes[buffer.memory]):
            raise ExecutionError(
                f"addresses {start:,} to {stop:,}, in {buffer.name}, are outside {buffer.memory}, "
                f"which has {len(self.bytes[buffer.memory]):,} bytes"
            )
        return start

    def position(self, memory: str, address: int) -> int:
        """The bit that stands for an address."""
        return self._first_bits[memory] + address // _bytes_per_bit(memory)

    def span(self, memory: str, start: int, stop: int) -> int:
        """The bits of those addresses from `start` to `stop` that the memory has."""
        start, stop = max(start, 0), min(stop, len(self.bytes[memory]))
        if start >= stop:
            return 0
        return (2 << self.position(memory, stop - 1)) - (1 << self.position(memory, start))

    def within(self, memory: str, bits: int) -> int:
        """Those of the bits that stand for one memory, counted from its start."""
        count = len(self.bytes[memory]) // _bytes_per_bit(memory)
        return bits >> self._first_bits[memory] & (1 << count) - 1

    def describe(self, position: int, buffers: Sequence[Buffer]) -> str:
        """Name the byte at a position that lies in one of `buffers`."""
        offsets = (
            (one, (position - self._first_bits[one.memory]) * _bytes_per_bit(one.memory))
            for one in buffers
        )
        return next(
            f"byte {offset - buffer.address:,} of {buffer.name}"
            for buffer, offset in offsets
            if 0 <= offset - buffer.address < buffer.size
        )

    def bind(
        self, action: Action, places: Mapping[str, Place], may_alias: bool = False
    ) -> BoundAction:
        """Operands without a place are in global memory, unless no pointer names them at all."""
        places = {**self._implicit, **places}
        sources, results = (
            tuple(self._view(one, places[one.operand]) for one in side if one.operand in places)
            for side in (action.reads, action.writes)
        )
        reads, writes = _union(sources), _union(results)
        tail = self.bind(action.tail, places, may_alias) if action.tail else None
        if tail:
            reads, writes = reads | tail.reads, writes | tail.writes
        is_serial = order_matters(action, sources, results, may_alias)
        buffers = tuple(view.buffer for view in sources + results)
        return BoundAction(action, sources, results, buffers, reads, writes, is_serial, tail)

    def _view(self, access: Access, place: Place) -> View:
        pattern, buffer = access.pattern, place.buffer
        address = self.address(place, pattern.start, pattern.stop, access.alignment)
        memory, position = self.bytes[buffer.memory], self.position(buffer.memory, address)
        if isinstance(pattern, Blocks):
            bits = pattern.block_bits if buffer.memory in CUBE_MEMORIES else pattern.bits
            return BlockView(access.operand, buffer, bits << position, pattern, memory, address)
        return RowView(access.operand, buffer, pattern.bits << position, pattern, memory, address)


def _bytes_per_bit(memory: str) -> int:
    return BLOCK if memory in CUBE_MEMORIES else 1


def _union(views: Sequence[View]) -> int:
    return reduce(or_, [view.bits for view in views]) if views else 0
