"""What tile operations work on: a tile's directions, buffers on chip, and views of memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from autotile.base.dtypes import BOOL, U8, DType
from autotile.base.integers import Int, Var, evaluate, leaves
from autotile.base.ranges import Range, Varying
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa.program import GM, UB


@dataclass(frozen=True, eq=False)
class Dim:
    """One direction of a tile."""

    name: str
    size: Int
    most: int
    """What `size` never exceeds."""
    origin: Int = 0
    """Where the tile starts along its axis."""
    anchor: Int = 0
    """Where the first tile of its class starts. Guards cut all tiles of a class alike."""
    tile: Int = 0
    """The size of a full tile: the knob."""
    borrows: Int = 0
    """Whether the last tile takes elements from the one before it."""


@dataclass(frozen=True, slots=True, eq=False)
class Count(Var):
    """The size of a tile along an axis with a dynamic extent."""

    room: Int
    """What buffers are laid out for, so that their strides stay constants."""
    step: int = 1
    """It divides the extent at every size."""
    is_last: Var = field(default_factory=lambda: Var("is_last"))


def room_for(size: Int) -> Int:
    rooms: dict[Var, Int] = {
        leaf: leaf.room if isinstance(leaf, Count) else leaf.most
        for leaf in leaves(size)
        if isinstance(leaf, Count | Range)
    }
    return evaluate(size, rooms) if rooms else size


def size_along(name: str, extent: Int, tile: Int) -> Var:
    if isinstance(extent, Varying):
        return Count(f"{name}.size", tile, extent.step)
    return Var(f"{name}.size")


def whole_dim(axis: Axis) -> Dim:
    if isinstance(axis.extent, Varying):
        most = axis.most
        return Dim(axis.name, size_along(axis.name, axis.extent, most), most, tile=most)
    return Dim(axis.name, axis.extent, axis.extent, tile=axis.extent)


def variable_dim(axis: Axis) -> Dim:
    at, first, tile, borrows = (Var(f"{axis}.{n}") for n in ("at", "first", "tile", "borrows"))
    size = size_along(axis.name, axis.extent, tile)
    return Dim(axis.name, size, axis.most, at, first, tile, borrows)


class BufferStream(NamedTuple):
    """Double buffers: two or more copies, used in turn, so that pipes work on different tiles."""

    level: int
    """Higher for those that change copies more often."""
    copies: Int


@dataclass(eq=False)
class Local:
    """A buffer on chip."""

    name: str
    dtype: DType
    elements: Int
    memory: str = UB
    needed: Int = 1
    """0 for tile sizes at which nothing uses it."""
    before: Int = 0
    after: Int = 0
    scope: BufferStream | None = None
    """The stream of the loop that it belongs to."""
    role: str | None = None
    """Such as "in" or "out", if it is one of that stream's buffers."""
    padding: Int = 0
    """The elements that only round its rows up."""
    is_carried: bool = False
    """Whether it keeps its contents from one trip of a loop to the next."""

    @property
    def stream(self) -> BufferStream | None:
        return self.scope if self.role else None


@dataclass(frozen=True, eq=False)
class View:
    """Elements at `offset + sum(position * stride)`. On chip, all strides but the last are whole
    blocks; the last is 1, or 0 where one block of equal elements stands for a row."""

    base: Local | Tensor
    dtype: DType
    offset: Int
    strides: tuple[Int, ...]

    @property
    def memory(self) -> str:
        return self.base.memory if isinstance(self.base, Local) else GM


@dataclass(frozen=True)
class Scalar:
    value: Int | float


def storage(dtype: DType) -> DType:
    return U8 if dtype is BOOL else dtype
