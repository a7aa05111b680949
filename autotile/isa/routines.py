"""Routines: functions of another compiler's library, known by the instructions that they issue."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from autotile.isa.program import Call, Pointer

Number: TypeAlias = int | np.generic
"""A Python integer, or a NumPy scalar of the float's own type."""


class ScalarUnit(Protocol):
    """What runs a routine: the executor, or the timer. All operands are numbers. On-chip pointers
    are into a buffer that spans its whole memory."""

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
    """What it issues depends on nothing but its arguments and what it loads and reads. Moving a
    view of global memory only moves the accesses to it."""

    @property
    def name(self) -> str: ...

    def may_write(self, position: int) -> bool:
        """Whether it might write through the view that is this argument."""

    def run(self, unit: ScalarUnit, args: Sequence[Number | Strided]) -> None: ...
