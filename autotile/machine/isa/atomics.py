"""The sticky mode in which stores combine their values with those in global memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from autotile.base.dtypes import BF16, F16, F32, I8, I16, I32, DType
from autotile.errors import ExecutionError
from autotile.machine.isa.arithmetic import Function
from autotile.machine.isa.control import CONTROL
from autotile.machine.isa.description import Instruction
from autotile.machine.isa.program import Buffer, Pipe

ENABLING = ("set_ctrl", "set_atomic_add", "set_atomic_max", "set_atomic_min")

ATOMIC_TYPES: Mapping[str, DType] = {
    "f16": F16,
    "f32": F32,
    "bf16": BF16,
    "s32": I32,
    "s16": I16,
    "s8": I8,
}
ATOMIC_KINDS: Mapping[str, Function] = {"add": np.add, "max": np.maximum, "min": np.minimum}


class AtomicMode(NamedTuple):
    kind: str = "none"
    dtype: DType | None = None

    @property
    def is_on(self) -> bool:
        return self.kind != "none"

    @classmethod
    def of_control(cls, word: int) -> "AtomicMode":
        return cls("add" if CONTROL.unpack(word)["adds_float32"] else "none", F32)

    def combination(self, tensor: Buffer) -> Function | None:
        """What a store to this tensor makes of the old value and the new. None if it is plain."""
        if self.is_on and self.dtype is not tensor.dtype:
            raise ExecutionError(
                f"atomic {self.kind} is set for {self.dtype or 'no type'}, "
                f"but {tensor.name} holds {tensor.dtype}"
            )
        return ATOMIC_KINDS.get(self.kind)


@dataclass(frozen=True, eq=False)
class SetAtomic(Instruction):
    """Selects the mode's kind, or its type."""

    def applied_to(self, mode: AtomicMode) -> AtomicMode:
        choice = self.name.removeprefix("set_atomic_")
        if choice in ATOMIC_TYPES:
            return mode._replace(dtype=ATOMIC_TYPES[choice])
        return mode._replace(kind=choice)


def atomics() -> Iterator[Instruction]:
    for choice in ("none", *ATOMIC_KINDS, *ATOMIC_TYPES):
        yield SetAtomic(f"set_atomic_{choice}", Pipe.S, {})
