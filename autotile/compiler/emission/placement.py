"""Give the planned buffers their addresses."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from autotile.base.integers import Bindings, evaluate
from autotile.compiler.lowering.tiles.memory import Slot, rooms_of, size_of
from autotile.compiler.lowering.tiles.operands import Local
from autotile.errors import CapacityError
from autotile.machine.isa.program import Buffer
from autotile.machine.targets import Target


@dataclass(frozen=True)
class Allocation:
    buffer: Buffer
    slot: int
    """The bit of its slot."""
    first: int
    """Elements in front of its first."""
    pitch: int
    """Elements from one copy to the next; 0 if there is one copy."""


@dataclass(frozen=True)
class Placement:
    places: Mapping[Local, Allocation]
    streamed: Mapping[int, int]
    """For each level of loops, the bits of the slots that it streams through."""


def place(slots: tuple[Slot, ...], sizes: Bindings, target: Target) -> Placement:
    places: dict[Local, Allocation] = {}
    streamed: dict[int, int] = defaultdict(int)
    taken: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for n, (slot, (address, pitch)) in enumerate(rooms_of(slots, sizes, target).items()):
        memory, before, copies = (
            slot.memory,
            *(evaluate(x, sizes) for x in (slot.before, slot.copies)),
        )
        own = [before + evaluate(size_of(local), sizes) for local in slot.members]
        for local, size in zip(slot.members, own, strict=True):
            name, width = f"{local.name}_{memory.lower()}", local.dtype.size
            buffer = Buffer(name, memory, local.dtype, (copies - 1) * pitch + size, address)
            places[local] = Allocation(
                buffer, 1 << n, before // width, pitch // width if copies > 1 else 0
            )
        if slot.stream:
            streamed[slot.stream.level] |= 1 << n
        if pitch:
            taken[memory].append(
                (f"{slot.name} ({copies} copies)" if copies > 1 else slot.name, copies * pitch)
            )
    for memory, buffers in taken.items():
        if (needed := sum(size for _, size in buffers)) > target.memories[memory]:
            raise CapacityError(memory, needed, target.memories[memory], buffers)
    return Placement(places, streamed)
