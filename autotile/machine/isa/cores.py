"""Which of a chip's cores run a launch."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from autotile.base.integers import Var
from autotile.errors import InputError
from autotile.machine.isa.description import PointerInto
from autotile.machine.isa.instructions import INSTRUCTIONS
from autotile.machine.isa.program import (
    BLOCK_IDX,
    CUBE_MEMORIES,
    L1,
    ON_CUBE,
    SUB_BLOCK_IDX,
    UB,
    Body,
    Call,
    If,
    Invoke,
    Launch,
    Memref,
    Mix,
    Statement,
    walk,
)
from autotile.machine.targets import Target

_INTO_CUBE = frozenset(map(PointerInto, CUBE_MEMORIES))
_CUBE_INSTRUCTIONS = frozenset(
    name
    for name, instruction in INSTRUCTIONS.items()
    for kind in instruction.operands.values()
    if isinstance(kind, PointerInto) and kind in _INTO_CUBE
)


MIXES = (Mix(1, 2), Mix(1, 1), Mix(1, 0), Mix(0, 1))

CoreKind: TypeAlias = Literal["joint", "vector", "cube"]


class CoreId(NamedTuple):
    """A core, for as long as it runs one block."""

    block: int
    kind: CoreKind
    sub_block: int

    @property
    def indices(self) -> dict[Var, int]:
        return {BLOCK_IDX: self.block, SUB_BLOCK_IDX: self.sub_block}

    @property
    def label(self) -> str:
        """Within its group, as the profiler has it."""
        return "aic" if self.kind == "cube" else f"aiv{self.sub_block}"

    def __str__(self) -> str:
        return f"vector core {self.sub_block}" if self.kind == "vector" else f"the {self.kind} core"


class Member(NamedTuple):
    """One of the cores that run a block."""

    kind: CoreKind
    sub_block: int
    memories: tuple[str, ...]
    body: Body

    def in_block(self, block: int) -> CoreId:
        return CoreId(block, self.kind, self.sub_block)


def members_of(launch: Launch, target: Target) -> tuple[Member, ...]:
    """The cube core comes first."""
    own = tuple(memory for memory in CUBE_MEMORIES if memory in target.memories)
    if launch.mix is None:
        is_separate = target.cube_is_separate
        if not any(map(_needs_cube, walk(launch.body))):
            return (Member("vector" if is_separate else "joint", 0, (UB,), launch.body),)
        if is_separate:
            return (Member("cube", 0, own, launch.body),)
        return (Member("joint", 0, (*own, UB), launch.body),)
    check_mix(launch.mix, target)
    cube, vector = bodies_of_units(launch)
    return (
        *[Member("cube", 0, own, cube)] * launch.mix.cubes,
        *(Member("vector", n, (UB,), vector) for n in range(launch.mix.vectors)),
    )


def check_mix(mix: Mix, target: Target) -> None:
    if not target.cube_is_separate:
        raise InputError(f"{target} has no separate cube and vector cores to mix in a launch")
    possible = [one for one in MIXES if one.vectors * target.cores <= target.vector_cores]
    if mix not in possible:
        listed = ", ".join(str(tuple(one)) for one in possible)
        raise InputError(f"the cube and vector cores of a group are {listed}, not {tuple(mix)}")


def bodies_of_units(launch: Launch) -> tuple[Body, Body]:
    """Of a mixed launch: the cube's, and the vector cores'."""
    match launch.body:
        case (If(condition, cube, vector),) if condition is ON_CUBE:
            return cube, vector
    raise ValueError(f"the body of the mixed launch {launch.name} is not made by on_units")


def cores_of(launch: Launch, target: Target) -> int:
    """How many of its blocks can run at once."""
    has_cube = any(L1 in member.memories for member in members_of(launch, target))
    return target.cores if has_cube else target.vector_cores


def core_kind(launch: Launch, target: Target) -> CoreKind | Literal["mixed"]:
    return "mixed" if launch.mix else members_of(launch, target)[0].kind


def called(body: Body) -> Iterator[str]:
    """The name of each call."""
    return (statement.name for statement in walk(body) if isinstance(statement, Call))


def _needs_cube(statement: Statement) -> bool:
    if isinstance(statement, Invoke):
        views = (arg for arg in statement.args if isinstance(arg, Memref))
        return any(view.pointer.buffer.memory in CUBE_MEMORIES for view in views)
    return isinstance(statement, Call) and statement.name in _CUBE_INSTRUCTIONS
