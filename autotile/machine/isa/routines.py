"""Routines: functions of another compiler's library, known by the instructions that they issue."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from autotile.base.dtypes import U8
from autotile.machine.isa.program import Buffer, Call, Pointer
from autotile.machine.targets import Target

Number: TypeAlias = int | np.generic
"""A Python integer, or a NumPy scalar of the float's own type."""


@cache
def whole_memory(memory: str, target: Target) -> Buffer:
    """The buffer that starts at address 0 of an on-chip memory, and spans it."""
    return Buffer(memory, memory, U8, target.memories[memory])


class ScalarUnit(Protocol):
    """The runner of a routine: the executor, or the timer. All operands are numbers. On-chip
    pointers are into `whole_memory`."""

    def issue(self, call: Call) -> None: ...

    def load(self, pointer: Pointer) -> Number: ...

    def store(self, pointer: Pointer, value: Number) -> None: ...

    def read(self, register: str) -> int:
        """What `get_<register>()` gives, for a register that an instruction's result sets."""


class Strided(NamedTuple):
    """A view of memory. Sizes and strides count elements."""

    pointer: Pointer
    sizes: tuple[int, ...]
    strides: tuple[int, ...]


class Routine(Protocol):
    """A library function that issues instructions. What it issues depends on nothing but its
    arguments and what it loads and reads. Moving a view of global memory only moves the accesses to
    it."""

    @property
    def name(self) -> str: ...

    def may_write(self, position: int) -> bool:
        """Whether it might write through the view that is this argument."""

    def run(self, unit: ScalarUnit, args: Sequence[Number | Strided]) -> None: ...
