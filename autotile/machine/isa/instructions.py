"""The table of instructions, which the executor, the timer and the printer all read."""

from collections.abc import Mapping
from functools import lru_cache

from autotile.errors import ExecutionError, suggest
from autotile.machine.isa.atomics import atomics
from autotile.machine.isa.comparisons import comparisons
from autotile.machine.isa.control import control
from autotile.machine.isa.copies import copies
from autotile.machine.isa.cross_core import cross_core
from autotile.machine.isa.description import (
    Choice,
    Field,
    Instruction,
    OperandKind,
    Special,
    is_extra,
)
from autotile.machine.isa.elementwise import elementwise
from autotile.machine.isa.gathers import gathers
from autotile.machine.isa.img2col import img2col
from autotile.machine.isa.mad import mad
from autotile.machine.isa.program import Pipe
from autotile.machine.isa.readout import readout
from autotile.machine.isa.reductions import reductions
from autotile.machine.isa.scaling import scaling
from autotile.machine.isa.shuffles import shuffles
from autotile.machine.isa.sorting import sorting
from autotile.machine.isa.staging import staging
from autotile.machine.targets import Target

_FLAG = {"from": Special.PIPE, "to": Special.PIPE, "id": Special.EVENT}
_CONTROL: Mapping[str, Mapping[str, OperandKind]] = {
    "set_flag": _FLAG,
    "wait_flag": _FLAG,
    "pipe_barrier": {"pipe": Special.PIPE},
    "set_vector_mask": {"hi": Special.MASK, "lo": Special.MASK},
    "set_va_reg_sb": {"register": Special.VA_REGISTER, "addresses": Special.ADDRESSES},
}

INSTRUCTIONS: Mapping[str, Instruction] = {
    instruction.name: instruction
    for instruction in (
        *(Instruction(name, Pipe.S, operands) for name, operands in _CONTROL.items()),
        *control(),
        *atomics(),
        *copies(),
        *elementwise(),
        *comparisons(),
        *reductions(),
        *gathers(),
        *sorting(),
        *shuffles(),
        *staging(),
        *img2col(),
        *mad(),
        *readout(),
        *scaling(),
        *cross_core(),
    )
}


@lru_cache(maxsize=4096)
def operands(name: str, target: Target) -> Mapping[str, OperandKind]:
    """The operands that an instruction takes on this chip, in the order of its C prototype."""
    if name not in INSTRUCTIONS:
        raise ExecutionError(f"unknown instruction {name!r}; {suggest(name, target.instructions)}")
    extras = target.extra_operands.get(name, ())
    return {
        operand: kind
        for operand, kind in INSTRUCTIONS[name].operands.items()
        if not is_extra(kind)
        or operand in extras
        or (isinstance(kind, Choice) and kind.comes_with in extras)
    }


@lru_cache(maxsize=4096)
def signature(name: str, target: Target) -> tuple[str, ...]:
    return tuple(operands(name, target))


@lru_cache(maxsize=4096)
def limit(name: str, operand: str, target: Target) -> int:
    """The largest value that our own kernels put in a field."""
    kind = operands(name, target)[operand]
    if not isinstance(kind, Field):
        raise TypeError(f"{operand} of {name} is not an integer field")
    return kind.promised or kind.limit(target)
