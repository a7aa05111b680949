"""The scalar unit's loads and stores of UB, in bulk: a routine's loop may make 100,000 of them."""

from collections import defaultdict
from typing import cast

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BOOL, U8, DType
from autotile.errors import ExecutionError
from autotile.machine.isa.arithmetic import as_scalar
from autotile.machine.isa.program import UB, Buffer, Pipe
from autotile.machine.isa.routines import Number
from autotile.machine.simulator.core import Core


class ScalarAccesses:
    """Each takes effect at once. They are checked for races together, by `announce`, which is due
    before the next instruction. Indices count elements from UB's start."""

    def __init__(self, core: Core, whole: Buffer) -> None:
        self._core, self._whole = core, whole
        self._elements: dict[DType, Array] = {}
        self._loaded: defaultdict[DType, list[int]] = defaultdict(list)
        self._stored: defaultdict[DType, list[int]] = defaultdict(list)

    def load(self, dtype: DType, index: int) -> Number:
        elements = self._array(dtype, index)
        self._loaded[dtype].append(index)
        return cast(Number, elements[index] if dtype.is_float else elements.item(index))

    def store(self, dtype: DType, index: int, value: Number) -> None:
        elements = self._array(dtype, index)
        self._stored[dtype].append(index)
        try:
            elements[index] = value
        except OverflowError:
            elements[index] = as_scalar(value, dtype)

    def announce(self) -> None:
        if self._loaded or self._stored:
            reads, writes = self._bits(self._loaded), self._bits(self._stored)
            self._core.access(Pipe.S, reads, writes, (self._whole,))
            # The library flags them to the vector unit alone, whichever pipe comes next.
            self._core.ordering.drain(Pipe.S)

    def _array(self, dtype: DType, index: int) -> Array:
        if not 0 <= index < self._whole.size // dtype.size:
            raise ExecutionError(f"a scalar access to address {index * dtype.size:,} is outside UB")
        if dtype not in self._elements:
            stored = U8 if dtype is BOOL else dtype
            self._elements[dtype] = self._core.memory.bytes[UB].view(stored.numpy)
        return self._elements[dtype]

    def _bits(self, accesses: dict[DType, list[int]]) -> int:
        bits = 0
        while accesses:
            dtype, indices = accesses.popitem()
            first = min(indices)
            touched = np.zeros((max(indices) - first + 1, dtype.size), bool)
            touched[np.array(indices) - first] = True
            packed = int.from_bytes(np.packbits(touched, bitorder="little").tobytes(), "little")
            bits |= packed << self._core.memory.position(UB, first * dtype.size)
        return bits
