"""Give the planned buffers their addresses."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from autotile.errors import CapacityError
from autotile.integers import Bindings, evaluate, round_up
from autotile.isa.banks import STRIPE
from autotile.isa.program import UB, Buffer
from autotile.lowering.tiles.memory import Slot, can_stagger, size_of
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
    streamed: dict[int, int] = defaultdict(int)
    taken: dict[str, list[tuple[str, int]]] = defaultdict(list)
    ends, is_roomy = Counter[str](), can_stagger(slots, sizes, target)
    for n, slot in enumerate(slots):
        memory, address = slot.memory, ends[slot.memory]
        before, copies = evaluate(slot.before, sizes), evaluate(slot.copies, sizes)
        own = [before + evaluate(size_of(local), sizes) for local in slot.members]
        pitch = max(own)
        if is_roomy and memory == UB and pitch:
            address += (slot.phase * STRIPE // 2 - address - before) % STRIPE
            pitch = round_up(pitch, STRIPE) if copies > 1 else pitch
        ends[memory] = address + copies * pitch
        for local, size in zip(slot.members, own, strict=True):
            name, width = f"{local.name}_{memory.lower()}", local.dtype.size
            buffer = Buffer(name, memory, local.dtype, (copies - 1) * pitch + size, address)
            places[local] = Place(buffer, 1 << n, before // width, pitch // width * (copies > 1))
        if slot.stream:
            streamed[slot.stream.level] |= 1 << n
        if pitch:
            taken[memory].append((slot.name + f" ({copies} copies)" * (copies > 1), copies * pitch))
    for memory, buffers in taken.items():
        if (needed := sum(size for _, size in buffers)) > target.memories[memory]:
            raise CapacityError(memory, needed, target.memories[memory], buffers)
    return Placement(places, streamed)
