"""Whether a call's operands suit its instruction, on one chip."""

from collections.abc import Iterable, Mapping
from typing import Any

from autotile.base.dtypes import F32, DType
from autotile.base.integers import Symbolic
from autotile.errors import ExecutionError
from autotile.machine.isa.description import Choice, Field, Operation, PointerInto, Special
from autotile.machine.isa.instructions import operands
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT
from autotile.machine.isa.program import UB, Addresses, Call, Literal, Pipe, Pointer
from autotile.machine.isa.words import Word
from autotile.machine.targets import Target

VA_REGISTERS = tuple(f"VA{number}" for number in range(8))
VA_PAIRS = dict(zip(VA_REGISTERS[::2], VA_REGISTERS[1::2], strict=True))
_PIPES = tuple(Pipe)


def named_operands(call: Call, target: Target) -> dict[str, Any]:
    kinds = operands(call.name, target)
    if not target.has(call.name):
        raise ExecutionError(f"{target} has no such instruction")
    if len(call.args) != len(kinds):
        raise ExecutionError(
            f"it takes {len(kinds)} operands on {target} ({', '.join(kinds)}), not {len(call.args)}"
        )
    for (name, kind), value in zip(kinds.items(), call.args, strict=True):
        if not _is_of_kind(value, kind):
            shown = f"a pointer into {value.buffer.memory}" if isinstance(value, Pointer) else value
            raise ExecutionError(f"{name} cannot be {shown}")
    return dict(zip(kinds, call.args, strict=True))


def check_type(operation: Operation, pointers: Mapping[str, DType], target: Target) -> None:
    dtype = operation.element_type(pointers)
    if not target.has(operation.name, dtype):
        raise ExecutionError(f"{target} does not have it for {dtype}")


def scalar_type(operands: Iterable[object]) -> DType:
    """A scalar operand has the type of the call's last pointer."""
    return [F32, *(one.dtype for one in operands if isinstance(one, Pointer))][-1]


def check_range(field: str, value: int, kind: object, target: Target) -> None:
    if isinstance(kind, Field) and not 0 <= value <= kind.limit(target):
        raise ExecutionError(
            f"field overflow: {field} is {value:,}, outside 0 to {kind.limit(target):,}"
        )
    if isinstance(kind, Choice) and value not in kind.names:
        modelled = ", ".join(map(str, kind.names))
        raise ExecutionError(f"{field} is {value}, and only these are modelled: {modelled}")
    if kind is Special.EVENT and not 0 <= value < target.event_ids:
        raise ExecutionError(f"event id {value} is outside 0 to {target.event_ids - 1}")
    if isinstance(kind, Word):
        kind.unpack(value)


def _is_of_kind(value: object, kind: object) -> bool:
    match kind:
        case PointerInto(memory):
            return isinstance(value, Pointer) and value.buffer.memory == memory
        case Special.SCALAR:
            return isinstance(value, int | Symbolic | Literal)
        case Special.PIPE:
            return value in _PIPES
        case Special.VA_REGISTER:
            return value in VA_REGISTERS
        case Special.VA_PAIR:
            return value in tuple(VA_PAIRS)
        case Special.ADDRESSES:
            return (
                isinstance(value, Addresses)
                and value.base.buffer.memory == UB
                and len(value.offsets) == BLOCKS_PER_REPEAT
            )
    return isinstance(value, int | Symbolic)
