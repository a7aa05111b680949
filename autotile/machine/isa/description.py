"""The description of an instruction: its operands, its accesses, its effect and its cost."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple, TypeAlias, cast

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK, DType
from autotile.errors import ExecutionError
from autotile.machine.isa.patterns import Blocks, Pattern
from autotile.machine.isa.program import Pipe
from autotile.machine.isa.transfers import Transfer
from autotile.machine.isa.words import Word
from autotile.machine.targets import Target

CMPMASK = "CMPMASK"
"""The register that carries one bit per lane from `vcmp` to `vsel`."""


@dataclass(frozen=True)
class Field:
    """An unsigned integer. Where chips differ, `bits` names a constant of the target."""

    bits: int | str
    most: int | None = None
    """Where the hardware takes less than the bits hold."""
    is_extra: bool = False
    """Whether only those chips take it that list it among their `extra_operands`."""
    promised: int | None = None
    """The most that the manual allows, where the vendor's own library goes further."""

    def limit(self, target: Target) -> int:
        if self.most is not None:
            return self.most
        return (1 << int(target[self.bits] if isinstance(self.bits, str) else self.bits)) - 1


@dataclass(frozen=True, eq=False)
class Choice:
    """A member of a C enumeration, to which no integer converts."""

    c_type: str
    names: Mapping[int, str]
    """Of each value that is modelled."""
    is_extra: bool = False
    comes_with: str | None = None
    """The extra operand that a chip lists for both, if it does not list this one."""


@dataclass(frozen=True)
class PointerInto:
    memory: str
    is_bits: bool = field(default=False, compare=False)
    """Whether C takes a pointer to the unsigned integers of the elements' width."""


class Special(Enum):
    SCALAR = auto()
    MASK = auto()
    PIPE = auto()
    EVENT = auto()
    VA_REGISTER = auto()
    VA_PAIR = auto()
    ADDRESSES = auto()


OperandKind: TypeAlias = Field | Choice | Word | PointerInto | Special


def is_extra(kind: OperandKind) -> bool:
    return isinstance(kind, Field | Choice) and kind.is_extra


Arguments: TypeAlias = Mapping[str, Any]
"""Operands by name, without their addresses: a field's value, or a pointer's element type.

A pair of VA registers `src` appears as `src_low` and `src_high`, each an element type with eight
offsets. `mask` is the vector mask, for an instruction that obeys it, and `mask_is_count` its mode.
Each register that it reads appears under its own name, as None until it has been set.
"""


def register(arguments: Arguments, name: str) -> int:
    if arguments[name] is None:
        raise ExecutionError(f"set_{name} has not been called")
    return int(arguments[name])


def require_zero(arguments: Arguments, *fields: str) -> None:
    for name in fields:
        if arguments.get(name):
            raise ExecutionError(f"{name} is {arguments[name]}, and only 0 is modelled")


class Access(NamedTuple):
    """An instruction's read or write. `operand` is a pointer, or else a memory, which is then
    addressed from its start."""

    operand: str
    pattern: Pattern | Blocks
    alignment: int = BLOCK


class Report(NamedTuple):
    """The value that an instruction leaves in a register, for `get_<register>()`."""

    register: str
    value: Callable[[Sequence[Array]], int]
    """Of the rows of its first read, and then of its tail's last row."""


@dataclass(frozen=True, eq=False)
class Action:
    """The effect of one call. `compute` takes an array for each read, then the scalar operand if
    there is one, and returns an array for each write. Between patterns of rows, row r of a result
    depends on rows r only."""

    reads: tuple[Access, ...]
    writes: tuple[Access, ...]
    compute: Callable[..., Sequence[Array]]
    accumulator: str | None = None
    """The operand, if any, that may read what an earlier repeat wrote."""
    may_share_start: bool = False
    """Whether a repeat may read and write different bytes from one address."""
    orders_its_pipe: bool = False
    """Whether what follows on its pipe sees its result without a barrier."""
    unit_flag: int = field(default=0, kw_only=True)
    """How it waits for the pieces of L0C that it touches."""
    tail: "Action | None" = None
    """The same with one more repeat and fewer lanes. Its last repeat alone runs, after these."""
    report: Report | None = None
    stands_for: "Callable[[Array], Action | None] | None" = None
    """Makes the real action from this one's only read."""


def indirect(read: Access, action: Callable[[Array], Action | None]) -> Action:
    """An action whose addresses are data. The real one lists that read again."""
    return Action((read,), (), lambda _: (), stands_for=action)


class Cost(NamedTuple):
    """The pipe is held for `busy` cycles, or for longer if its bytes in global memory are slow to
    come. The result is complete `latency` cycles after that."""

    busy: float
    latency: float


@dataclass(frozen=True, eq=False)
class Instruction:
    """On its own, an instruction that touches no memory, such as a flag or a register write."""

    name: str
    pipe: Pipe
    operands: Mapping[str, OperandKind]

    obeys_mask: ClassVar[bool] = False


@dataclass(frozen=True, eq=False)
class RegisterWrite(Instruction):
    """`set_<register>(config)`, which holds for all later instructions."""

    @property
    def register(self) -> str:
        return self.name.removeprefix("set_")


@dataclass(frozen=True, eq=False)
class Operation(Instruction):
    """An instruction that reads or writes memory."""

    cost_operands: ClassVar[tuple[str, ...]]
    """The operands that `transfer` and `cost` look at. The timer adds what it knows of the
    addresses: the `requests` of a transfer, or the `bank_cycles` of each repeat."""
    registers: ClassVar[tuple[str, ...]] = ()
    """Those that `decode` looks at."""

    def memory_of(self, pointer: str) -> str:
        return cast(PointerInto, self.operands[pointer]).memory

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        """The type that the pointers select, which the target must have for this instruction."""
        dtype, *others = dict.fromkeys(pointers.values())
        if others:
            raise ExecutionError(f"its pointers mix {dtype} and {others[0]}")
        return dtype

    def action(self, arguments: Arguments) -> Action | None:
        """What a call does. None if there is nothing to do."""
        return None if arguments.get("repeat") == 0 else self.decode(arguments)

    def decode(self, arguments: Arguments) -> Action | None:
        """The same, given that `repeat` is not 0 and that `mask` has a bit for each lane."""
        raise NotImplementedError

    def transfer(self, arguments: Arguments) -> Transfer:
        """What it moves, if it has an operand in global memory."""
        raise NotImplementedError

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        """The timer gives it numbers, and the lower bound arrays; so too with `transfer`."""
        raise NotImplementedError
