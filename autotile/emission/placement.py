"""Give the planned buffers their addresses."""

from collections.abc import Mapping
from dataclasses import dataclass

from autotile.errors import CapacityError
from autotile.integers import Bindings, evaluate
from autotile.isa.program import UB, Buffer
from autotile.lowering.tiles.memory import Slot, size_of
from autotile.lowering.tiles.ops import Local
from autotile.targets import Target


@dataclass(frozen=True)
class Place:
    buffer: Buffer
    slot: int
    """The bit of its slot."""
    first: int
    """Elements in front of its first."""
    pitch: int
    """Elements from one copy to the next; 0 if there is one copy."""


@dataclass(frozen=True)
class Placement:
    places: Mapping[Local, Place]
    streamed: Mapping[int, int]
    """For each level of loops, the bits of the slots that it streams through."""


def place(slots: tuple[Slot, ...], sizes: Bindings, target: Target) -> Placement:
    places: dict[Local, Place] = {}
    streamed: dict[int, int] = {}
    items, address = [], 0
    for n, slot in enumerate(slots):
        before, copies = evaluate(slot.before, sizes), evaluate(slot.copies, sizes)
        own = [before + evaluate(size_of(local), sizes) for local in slot.members]
        pitch = max(own)
        for local, size in zip(slot.members, own, strict=True):
            buffer = Buffer(
                f"{local.name}_ub", UB, local.dtype, (copies - 1) * pitch + size, address
            )
            width = local.dtype.size
            places[local] = Place(buffer, 1 << n, before // width, pitch // width * (copies > 1))
        if slot.is_streamed:
            level = slot.members[0].level
            streamed[level] = streamed.get(level, 0) | 1 << n
        if pitch:
            items.append((slot.name + f" ({copies} copies)" * (copies > 1), copies * pitch))
        address += copies * pitch
    if address > target.memories[UB]:
        raise CapacityError(UB, address, target.memories[UB], items)
    return Placement(places, streamed)
