"""The state of one run of a routine: its stack, and the registers that it writes in pieces."""

from collections.abc import Mapping
from functools import cache
from itertools import repeat
from typing import Any, NoReturn, cast

import numpy as np

from autotile.base.dtypes import BLOCK, DType
from autotile.errors import ExecutionError
from autotile.machine.isa.program import GM, L0A, L0B, L0C, L1, UB, Buffer, Call, Operand, Pointer
from autotile.machine.isa.routines import Number, ScalarUnit, whole_memory
from autotile.machine.targets import Target
from autotile.triton.library.scalars import DTYPES

MEMORIES = {1: GM, 2: L1, 3: L0A, 4: L0B, 5: L0C, 6: UB}
"""By address space. The generic one, 0, is the stack."""

NULL_PAGE = 256
"""An absent operand is a null pointer, which the library reads through on paths that it ignores."""

STACK_BYTES = 32768

MOST_TRIPS = 1 << 23
"""Of all its loops together: some forty for each byte of UB."""

_TENSOR_BITS = 52
"""An address in GM is the middle of a range this wide, which is its tensor's, plus an offset."""

_FORMATS: Mapping[str, Any] = {"i8": "b", "i16": "h", "i32": "i", "i64": "q"}


class Stack(dict[str, Any]):
    """The same bytes, as an array of each type."""

    def __init__(self) -> None:
        self.bytes = memoryview(bytearray(STACK_BYTES))

    def __missing__(self, kind: str) -> Any:
        if kind in _FORMATS:
            return self.setdefault(kind, self.bytes.cast(_FORMATS[kind]))
        return self.setdefault(kind, np.frombuffer(self.bytes, DTYPES[kind].numpy))


class Machine:
    def __init__(self, unit: ScalarUnit, target: Target) -> None:
        self.unit, self.target = unit, target
        self.stack = Stack()
        self.take_trip = repeat(None, MOST_TRIPS).__next__
        self.control = 0
        self.edited_bits = 0
        """Those of the control register that were set or cleared since it was last written."""
        self.mask_halves: dict[int, int] = {}
        self.address_lists: dict[int, list[int]] = {}
        self.unsent_lists: set[int] = set()
        self._memories = _memories_of(target)
        self._tensors: list[Buffer] = []

    def issue(self, name: str, *operands: Operand) -> None:
        self.unit.issue(Call(name, operands))

    def trap(self) -> NoReturn:
        raise ExecutionError("the library traps on these operands")

    def address(self, pointer: Pointer) -> tuple[int, int]:
        """A base address, and the elements after it. On chip the base starts a block."""
        buffer, size = pointer.buffer, pointer.dtype.size
        offset = cast(int, pointer.offset) * size
        if buffer.memory != GM:
            address = buffer.address + offset
            return address - address % BLOCK, address % BLOCK // size
        if buffer not in self._tensors:
            self._tensors.append(buffer)
        return ((2 * self._tensors.index(buffer) + 3) << (_TENSOR_BITS - 1)) + offset, 0

    def pointer(self, memory: str, dtype: DType, address: int) -> Pointer:
        if memory == GM:
            number, address = divmod(address, 1 << _TENSOR_BITS)
            if not 0 < number <= len(self._tensors):
                raise ExecutionError("the library follows an address that is in no tensor")
            buffer, address = self._tensors[number - 1], address - (1 << (_TENSOR_BITS - 1))
        else:
            buffer = self._memories[memory]
        if address % dtype.size:
            raise ExecutionError(f"byte {address:,} of {buffer.name} is not aligned for {dtype}")
        return Pointer(buffer, dtype, address // dtype.size)

    def load(self, space: int, kind: str, address: int) -> Number:
        return self.unit.load(self.pointer(MEMORIES[space], DTYPES[kind], address))

    def store(self, space: int, kind: str, address: int, value: Number) -> None:
        self.unit.store(self.pointer(MEMORIES[space], DTYPES[kind], address), value)


@cache
def _memories_of(target: Target) -> Mapping[str, Buffer]:
    return {memory: whole_memory(memory, target) for memory in target.memories}
