"""Which of a chip's cores run a launch."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from autotile.machine.isa.description import PointerInto
from autotile.machine.isa.instructions import INSTRUCTIONS
from autotile.machine.isa.program import (
    CUBE_MEMORIES,
    UB,
    Body,
    Call,
    Invoke,
    Launch,
    Memref,
    Statement,
    walk,
)
from autotile.machine.targets import Target

_CUBE_INSTRUCTIONS = frozenset(
    name
    for name, instruction in INSTRUCTIONS.items()
    if any(PointerInto(memory) in instruction.operands.values() for memory in CUBE_MEMORIES)
)


class Cores(NamedTuple):
    number: int
    memories: tuple[str, ...]
    """Those of each core that the launch can reach."""


def cores_of(launch: Launch, target: Target) -> Cores:
    """The cube cores if any instruction needs them, and otherwise the vector cores."""
    if not any(map(_needs_cube, walk(launch.body))):
        return Cores(target.vector_cores, (UB,))
    own = tuple(memory for memory in CUBE_MEMORIES if memory in target.memories)
    return Cores(target.cores, own if target.cube_is_separate else (*own, UB))


def core_kind(launch: Launch, target: Target) -> Literal["joint", "vector", "cube"]:
    if not target.cube_is_separate:
        return "joint"
    return "vector" if UB in cores_of(launch, target).memories else "cube"


def called(body: Body) -> Iterator[str]:
    """The name of each call."""
    return (statement.name for statement in walk(body) if isinstance(statement, Call))


def _needs_cube(statement: Statement) -> bool:
    if isinstance(statement, Invoke):
        views = (arg for arg in statement.args if isinstance(arg, Memref))
        return any(view.pointer.buffer.memory in CUBE_MEMORIES for view in views)
    return isinstance(statement, Call) and statement.name in _CUBE_INSTRUCTIONS
