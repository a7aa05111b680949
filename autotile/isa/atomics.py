"""The sticky mode in which stores add onto global memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from autotile.dtypes import BF16, F16, F32, I8, I32, DType
from autotile.errors import ExecutionError
from autotile.isa.control import CONTROL
from autotile.isa.description import Instruction
from autotile.isa.program import Buffer, Pipe

ENABLING = ("set_ctrl", "set_atomic_add")

ATOMIC_TYPES: Mapping[str, DType] = {"f16": F16, "f32": F32, "bf16": BF16, "s32": I32, "s8": I8}


class AtomicMode(NamedTuple):
    is_on: bool = False
    dtype: DType | None = None

    @classmethod
    def of_control(cls, word: int) -> "AtomicMode":
        return cls(bool(CONTROL.unpack(word)["adds_float32"]), F32)

    def adds(self, tensor: Buffer) -> bool:
        """Whether a store to this tensor adds."""
        if self.is_on and self.dtype is not tensor.dtype:
            raise ExecutionError(
                f"atomic add is set for {self.dtype or 'no type'}, "
                f"but {tensor.name} holds {tensor.dtype}"
            )
        return self.is_on


@dataclass(frozen=True, eq=False)
class SetAtomic(Instruction):
    """Switches the mode, or else selects its type."""

    choice: bool | DType

    def applied_to(self, mode: AtomicMode) -> AtomicMode:
        if isinstance(self.choice, bool):
            return mode._replace(is_on=self.choice)
        return mode._replace(dtype=self.choice)


def atomics() -> Iterator[Instruction]:
    choices: dict[str, bool | DType] = {"none": False, "add": True, **ATOMIC_TYPES}
    for suffix, choice in choices.items():
        yield SetAtomic(f"set_atomic_{suffix}", Pipe.S, {}, choice)
