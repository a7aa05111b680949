"""The control register, whose bits select modes that hold for all later instructions."""

from collections.abc import Iterator
from dataclasses import dataclass

from autotile.errors import ExecutionError
from autotile.machine.isa.description import Instruction
from autotile.machine.isa.program import Pipe
from autotile.machine.isa.words import Bits, Word
from autotile.machine.targets import Target

CONTROL = Word(
    mask_is_count=Bits(56, 56), wraps_integers=Bits(59, 59), adds_float32=Bits(61, 60, most=1)
)
"""As far as it is modelled. Only the first generation switches atomic add here."""

COUNT_MODE = CONTROL.placed("mask_is_count", 1)
"""With this bit set, the low half of the vector mask is a number of elements."""


@dataclass(frozen=True, eq=False)
class SetMaskMode(Instruction):
    bit: int
    """What it makes of the control register's `COUNT_MODE`."""


def check_control(word: int, target: Target) -> None:
    modes = CONTROL.unpack(word)
    if modes["mask_is_count"] and not target.has("set_mask_count"):
        raise ExecutionError(f"{target} has no count mode for the mask")
    if modes["adds_float32"] and target.has("set_atomic_add"):
        raise ExecutionError(f"{target} switches atomic add by set_atomic_add, not by bit 60")


def control() -> Iterator[Instruction]:
    yield Instruction("set_ctrl", Pipe.S, {"config": CONTROL})
    yield SetMaskMode("set_mask_count", Pipe.S, {}, COUNT_MODE)
    yield SetMaskMode("set_mask_norm", Pipe.S, {}, 0)
