"""The grammar of instruction programs. It has the shape of CCE C, and means the same.

Program   := Launch...                      run one after another
Launch    := statement...                   run by each of its blocks
statement := Call | Invoke | For | While | If | Let | Assign | ElementStore | Comment

A mixed launch runs each block on a group: a cube core and the vector cores beside it. Its body is
one branch on `ON_CUBE`, as its C is one function that is compiled for each kind of core.

`Invoke` and `While` only come from Triton kernels.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from autotile.base.dtypes import DType
from autotile.base.integers import Int, Symbolic, Var

if TYPE_CHECKING:
    from autotile.machine.isa.routines import Routine

BLOCK_IDX = Var("block_idx")
SUB_BLOCK_IDX = Var("sub_block_idx")
"""Which of a group's vector cores this is, as `get_subblockid()` reads it. Elsewhere it is 0."""
ON_CUBE = Var("on_cube")
FFTS_BASE = Var("ffts_base")
"""The address of the cross-core flags, which the host passes after a mixed kernel's arguments."""
CTRL = Var("ctrl")
"""The control register, as `get_ctrl()` reads it."""

GM, UB, L1, L0A, L0B, L0C, BT = "GM", "UB", "L1", "L0A", "L0B", "L0C", "BT"
FB = "FB"
"""The fixpipe's buffer, which holds a scale for each column."""
CUBE_MEMORIES = (L1, L0A, L0B, L0C, BT, FB)
ALIGNMENTS = {UB: 32, L1: 32, L0A: 512, L0B: 512, L0C: 1024, BT: 64, FB: 128}
"""In bytes: an address that suits every instruction."""


class Pipe(StrEnum):
    S = "PIPE_S"
    V = "PIPE_V"
    M = "PIPE_M"
    MTE1 = "PIPE_MTE1"
    MTE2 = "PIPE_MTE2"
    MTE3 = "PIPE_MTE3"
    FIX = "PIPE_FIX"
    ALL = "PIPE_ALL"


@dataclass(frozen=True, slots=True, eq=False)
class Buffer:
    """A buffer of `size` bytes: a tensor in GM, or the range from `address` in an on-chip
    memory."""

    name: str
    memory: str
    dtype: DType
    size: int
    address: int = 0
    scattered: int = 0
    """The most bytes that are stored where data says. Such stores may meet, and either may win."""


@dataclass(slots=True)
class Pointer:
    """`(dtype*)buffer + offset`."""

    buffer: Buffer
    dtype: DType
    offset: Int = 0

    def __add__(self, elements: Int) -> Pointer:
        return Pointer(self.buffer, self.dtype, self.offset + elements)


@dataclass(slots=True)
class Addresses:
    """The eight addresses that fill a VA register: `base` plus each of `offsets` elements."""

    base: Pointer
    offsets: tuple[int, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Element(Symbolic):
    """`*pointer`: a load from UB or GM by the scalar unit."""

    pointer: Pointer


@dataclass(frozen=True, slots=True)
class Literal:
    """A scalar operand of a vector instruction."""

    value: float
    dtype: DType


@dataclass(frozen=True, slots=True, eq=False)
class ScalarOp(Symbolic):
    """An operation of `isa.scalar`, with a result of this type. It is assigned to a register."""

    name: str
    dtype: DType
    operands: tuple[Int | Literal, ...]


Operand: TypeAlias = Int | Pointer | Addresses | Literal | str
"""A `str` is a named constant, such as a pipe or `VA0`."""


@dataclass(slots=True, eq=False)
class Call:
    """An intrinsic, with its operands in the order of its C prototype."""

    name: str
    args: tuple[Operand, ...]
    line: int = 0
    """In the source, if it was read from one."""


@dataclass(frozen=True, slots=True, eq=False)
class Memref:
    """A view of memory, as a routine's argument. Sizes and strides count elements."""

    pointer: Pointer
    sizes: tuple[Int, ...]
    strides: tuple[Int, ...]
    room: Int | None = None
    """Bytes to the end of its allocation, if it may run past that. What lies beyond is junk."""


@dataclass(frozen=True, slots=True, eq=False)
class Payload:
    """A routine's scalar that goes into its results, and does not choose its instructions."""

    value: Int
    dtype: DType


@dataclass(slots=True, eq=False)
class Invoke:
    """A call of a library's routine. It stands for the instructions that the routine issues."""

    routine: Routine
    args: tuple[Memref | Payload | Literal | Int, ...]
    line: int = 0


@dataclass(slots=True, eq=False)
class While:
    """A loop on a condition. `var` counts its trips. It is timed once `simulator.steering` has made
    a `For` of it."""

    var: Var
    condition: Int
    body: Body


@dataclass(slots=True, eq=False)
class For:
    var: Var
    start: Int
    stop: Int
    body: Body


@dataclass(slots=True, eq=False)
class If:
    condition: Int
    then: Body
    otherwise: Body = ()


@dataclass(slots=True, eq=False)
class Let:
    """Names an expression in the block and loop indices, for the rest of the enclosing body."""

    var: Var
    value: Int


@dataclass(slots=True, eq=False)
class Assign:
    """Sets a register, for the rest of the enclosing body. The value may read memory, so the timer
    does not follow it: a branch on a register costs its dearer side."""

    var: Var
    value: Int | Literal
    line: int = 0


@dataclass(slots=True, eq=False)
class ElementStore:
    """`*pointer = value`: a store to UB or GM by the scalar unit."""

    pointer: Pointer
    value: Int | Literal
    line: int = 0


@dataclass(slots=True, eq=False)
class Comment:
    text: str


Statement: TypeAlias = Call | Invoke | For | While | If | Let | Assign | ElementStore | Comment
Body: TypeAlias = tuple[Statement, ...]


def inner_bodies(statement: Statement) -> tuple[Body, ...]:
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, For | While) else ()


def with_bodies(statement: Statement, bodies: Sequence[Body]) -> Statement:
    if isinstance(statement, If):
        return If(statement.condition, *bodies)
    return replace(statement, body=bodies[0]) if isinstance(statement, For | While) else statement


def walk(body: Body) -> Iterator[Statement]:
    for statement in body:
        yield statement
        for inner in inner_bodies(statement):
            yield from walk(inner)


class Mix(NamedTuple):
    """The cores of a group, as in `__mix__(1, 2)`."""

    cubes: int = 1
    vectors: int = 2


def on_units(cube: Body, vector: Body) -> Body:
    """The body of a mixed launch."""
    return (If(ON_CUBE, cube, vector),)


@dataclass(frozen=True)
class Launch:
    """One kernel function. `buffers` are on chip; all that the body points at are listed."""

    name: str
    blocks: int
    buffers: tuple[Buffer, ...]
    body: Body
    mix: Mix | None = field(default=None, kw_only=True)
    """Without one, a block runs on a single core, of the kind that its instructions need."""


@dataclass(frozen=True)
class Program:
    """Every launch takes the same arguments: the inputs, the outputs, then the workspaces.

    An output that overwrites an input is that input's buffer, and is passed once.
    """

    inputs: tuple[Buffer, ...]
    outputs: tuple[Buffer, ...]
    workspaces: tuple[Buffer, ...]
    launches: tuple[Launch, ...]

    @property
    def arguments(self) -> tuple[Buffer, ...]:
        return tuple(dict.fromkeys((*self.inputs, *self.outputs, *self.workspaces)))
