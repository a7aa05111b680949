"""Ring buffers in global memory, the only route between a cube core and its vector cores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from autotile.base.integers import Int, Var, round_up
from autotile.compiler.lowering.tiles.builder import Builder
from autotile.compiler.lowering.tiles.ops import AwaitPeer, SetRegister, SignalPeer
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa.program import BLOCK_IDX, Pipe
from autotile.machine.isa.transfers import LINE


@dataclass(frozen=True, eq=False)
class Ring(Tensor):
    """A ring buffer: a workspace in which each block has `slots` slots, of one row-major tile."""

    axes: tuple[Axis, ...]
    tile: tuple[Int, ...]
    slots: Int

    @staticmethod
    def of(tensor: Tensor, tile: Mapping[Axis, Int], slots: Int) -> Ring:
        """The ring that takes the place of `tensor`."""
        return Ring(f"{tensor.name} ring", (), tensor.dtype, (*tile,), (*tile.values(),), slots)

    @cached_property
    def head(self) -> Var:
        """The register that holds the producer's slot."""
        return Var(f"{self.name} head")

    @cached_property
    def tail(self) -> Var:
        """The register that holds the consumer's slot."""
        return Var(f"{self.name} tail")

    @cached_property
    def pitches(self) -> dict[Axis, Int]:
        pitches: dict[Axis, Int] = {self.axes[-1]: 1}
        pitch = round_up(self.tile[-1], self.dtype.lanes)
        for axis, size in zip(self.axes[-2::-1], self.tile[-2::-1], strict=True):
            pitches, pitch = {axis: pitch, **pitches}, pitch * size
        return pitches

    @cached_property
    def slot_size(self) -> Int:
        """In elements. Every slot starts on a cache line."""
        size: Int = round_up(self.pitches[self.axes[0]] * self.tile[0], LINE // self.dtype.size)
        return size

    def start(self, *, is_store: bool) -> Int:
        return (BLOCK_IDX * self.slots + (self.head if is_store else self.tail)) * self.slot_size


@dataclass(frozen=True)
class Channel:
    """Rings that one unit fills together for the other, and the cross-core flags that count their
    full and their free slots. It needs no `free` where other flags imply that a slot is."""

    rings: Sequence[Ring]
    pipe: Pipe
    """The one that stores into the rings."""
    full: int
    free: int | None = None

    def open_producer(self, builder: Builder) -> None:
        builder.emit(*(SetRegister(ring.head, 0) for ring in self.rings))

    def open_consumer(self, builder: Builder) -> None:
        builder.emit(*(SetRegister(ring.tail, 0) for ring in self.rings))
        builder.emit(*(SignalPeer(flag, Pipe.MTE2) for flag in self._credits))

    def close_producer(self, builder: Builder) -> None:
        """A launch leaves every counter at 0."""
        builder.emit(*map(AwaitPeer, self._credits))

    @contextmanager
    def producing(self, builder: Builder) -> Iterator[None]:
        builder.emit(*map(AwaitPeer, self._credits[:1]))
        yield
        builder.emit(SignalPeer(self.full, self.pipe))
        advance(builder, self.rings, is_store=True)

    @contextmanager
    def consuming(self, builder: Builder) -> Iterator[None]:
        builder.emit(AwaitPeer(self.full))
        yield
        builder.emit(*(SignalPeer(flag, Pipe.MTE2) for flag in self._credits[:1]))
        advance(builder, self.rings, is_store=False)

    @property
    def _credits(self) -> list[int]:
        """The free flag, once for each slot."""
        if self.free is None:
            return []
        slots = self.rings[0].slots
        assert isinstance(slots, int)
        return [self.free] * slots


def advance(builder: Builder, rings: Sequence[Ring], *, is_store: bool) -> None:
    for ring in rings:
        slot = ring.head if is_store else ring.tail
        builder.emit(SetRegister(slot, (slot + 1) % ring.slots))
