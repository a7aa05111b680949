"""The table of instructions, which the executor, the timer and the printer all read."""

from collections.abc import Mapping
from functools import lru_cache

from autotile.errors import ExecutionError, suggest
from autotile.isa.copies import copies
from autotile.isa.description import Field, Instruction, OperandKind, Special
from autotile.isa.elementwise import elementwise
from autotile.isa.program import Pipe
from autotile.isa.reductions import reductions
from autotile.isa.shuffles import shuffles
from autotile.targets import Target

_FLAG = {"from": Special.PIPE, "to": Special.PIPE, "id": Special.EVENT}
_CONTROL: Mapping[str, Mapping[str, OperandKind]] = {
    "set_flag": _FLAG,
    "wait_flag": _FLAG,
    "pipe_barrier": {"pipe": Special.PIPE},
    "set_vector_mask": {"hi": Special.MASK, "lo": Special.MASK},
    "set_va_reg_sb": {"register": Special.VA_REGISTER, "addresses": Special.ADDRESSES},
    "set_atomic_none": {},
    "set_mask_norm": {},
}
_EXTRA_OPERANDS = {"mode": Field(2), "order": Field(2), "byte_mode": Field(1)}

INSTRUCTIONS: Mapping[str, Instruction] = {
    instruction.name: instruction
    for instruction in (
        *(Instruction(name, Pipe.S, operands) for name, operands in _CONTROL.items()),
        *copies(),
        *elementwise(),
        *reductions(),
        *shuffles(),
    )
}


@lru_cache(maxsize=4096)
def operands(name: str, target: Target) -> Mapping[str, OperandKind]:
    """The operands that an instruction takes on this chip, in the order of its C prototype."""
    if name not in INSTRUCTIONS:
        raise ExecutionError(f"unknown instruction {name!r}; {suggest(name, target.instructions)}")
    extras = target.extra_operands.get(name, ())
    return {**INSTRUCTIONS[name].operands, **{extra: _EXTRA_OPERANDS[extra] for extra in extras}}


@lru_cache(maxsize=4096)
def signature(name: str, target: Target) -> tuple[str, ...]:
    return tuple(operands(name, target))


@lru_cache(maxsize=4096)
def limit(name: str, operand: str, target: Target) -> int:
    """The largest value that a field holds."""
    kind = operands(name, target)[operand]
    if not isinstance(kind, Field):
        raise TypeError(f"{operand} of {name} is not an integer field")
    return kind.limit(target)
