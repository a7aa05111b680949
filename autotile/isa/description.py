"""What there is to know of an instruction: its operands, its accesses, its effect and its cost."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple, TypeAlias

from autotile.dtypes import BLOCK, DType
from autotile.errors import ExecutionError
from autotile.isa.patterns import Array, Pattern
from autotile.isa.program import Pipe
from autotile.targets import Target

CMPMASK = "CMPMASK"
"""The register that carries one bit per lane from `vcmp` to `vsel`."""


@dataclass(frozen=True)
class Field:
    """An unsigned integer. Where chips differ, `bits` names a constant of the target."""

    bits: int | str

    def limit(self, target: Target) -> int:
        return (1 << int(target[self.bits] if isinstance(self.bits, str) else self.bits)) - 1


@dataclass(frozen=True)
class PointerInto:
    memory: str


class Special(Enum):
    SCALAR = auto()
    MASK = auto()
    PIPE = auto()
    EVENT = auto()
    VA_REGISTER = auto()
    VA_PAIR = auto()
    ADDRESSES = auto()


OperandKind: TypeAlias = Field | PointerInto | Special

Arguments: TypeAlias = Mapping[str, Any]
"""Operands by name, without their addresses: a field's value, or a pointer's element type.

A pair of VA registers `src` appears as `src_low` and `src_high`, each an element type with eight
offsets. `mask` is the vector mask, for an instruction that obeys it.
"""


class Access(NamedTuple):
    operand: str
    pattern: Pattern
    alignment: int = BLOCK


@dataclass(frozen=True, eq=False)
class Action:
    """`compute` takes one array of rows for each read, then the scalar operand if there is one. It
    returns one for each write, and row r of its results depends on row r of its arguments only."""

    reads: tuple[Access, ...]
    writes: tuple[Access, ...]
    compute: Callable[..., Sequence[Array]]
    accumulator: str | None = None
    """The operand, if any, that may read what an earlier repeat wrote."""
    may_share_start: bool = False
    """Whether a repeat may read and write different bytes from one address."""


class Cost(NamedTuple):
    """The pipe is held for `busy` cycles, and for as long as `gm_bytes` take at the rate of
    wherever they are. The result is complete `latency` cycles after that."""

    busy: float
    latency: float
    gm_bytes: int = 0


@dataclass(frozen=True, eq=False)
class Instruction:
    """On its own, an instruction that touches no memory, such as a flag or a register write."""

    name: str
    pipe: Pipe
    operands: Mapping[str, OperandKind]

    obeys_mask: ClassVar[bool] = False


@dataclass(frozen=True, eq=False)
class Operation(Instruction):
    """An instruction that reads or writes memory."""

    cost_operands: ClassVar[tuple[str, ...]]
    """The fields that `cost` looks at."""

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        """The type that the pointers select, which the target must have for this instruction."""
        dtype, *others = dict.fromkeys(pointers.values())
        if others:
            raise ExecutionError(f"its pointers mix {dtype} and {others[0]}")
        return dtype

    def decode(self, arguments: Arguments) -> Action:
        raise NotImplementedError

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        raise NotImplementedError
