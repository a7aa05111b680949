"""Plan on-chip memory by liveness. Sizes are expressions in the knobs: the only model of a kernel's
footprint, evaluated at one point to place buffers, and over arrays to find the legal dims."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple

from autotile.base.aliases import Numeric
from autotile.base.integers import Bindings, Int, evaluate, largest
from autotile.compiler.lowering.tiles.operands import BufferStream, Local, View
from autotile.compiler.lowering.tiles.ops import (
    DoubleBuffered,
    Loop,
    Map,
    Mixed,
    Op,
    Ops,
    SingleBlock,
    When,
    flattened,
    views,
)
from autotile.machine.isa.banks import STRIPE
from autotile.machine.isa.program import UB
from autotile.machine.targets import Target

ALIKE = 2.5
"""Buffers share a slot only if their sizes are within this factor, or a small one that lives long
would keep a large slot from the next large buffer."""


@dataclass(eq=False)
class Slot:
    """Room that holds each of `members` in turn."""

    members: list[Local] = field(default_factory=list)
    phase: int = 0
    """Which half of UB's bank groups it starts in, where there is room to choose."""

    @property
    def memory(self) -> str:
        return self.members[0].memory

    @property
    def stream(self) -> BufferStream | None:
        return self.members[0].stream

    @property
    def copies(self) -> Int:
        return self.stream.copies if self.stream else 1

    @cached_property
    def before(self) -> Int:
        """Bytes in front of every member's first element."""
        return largest(*(local.before * local.dtype.size for local in self.members))

    @cached_property
    def size(self) -> Int:
        """Bytes in one copy."""
        return self.before + largest(*map(size_of, self.members))

    @property
    def name(self) -> str:
        names = [local.name for local in self.members]
        return "/".join(names[:2]) + "/..." * (len(names) > 2)

    def __str__(self) -> str:
        names = ", ".join(local.name for local in self.members)
        return f"{names}: {self.copies} x {self.size} bytes of {self.memory}"


def size_of(local: Local) -> Int:
    return (local.elements * local.needed + local.after) * local.dtype.size


def plan_memory(ops: Ops, typical: Bindings) -> tuple[Slot, ...]:
    """`typical` gives sizes by which to judge which buffers are alike."""
    lives = _Lives(ops)
    streams: dict[object, Slot] = {}
    taken = Counter[object]()
    slots: list[Slot] = []
    weight = {local: evaluate(local.elements, typical) * local.dtype.size for local in lives.first}

    def mismatch(slot: Slot, local: Local) -> float:
        ratio: float = max(weight[member] for member in slot.members) / weight[local]
        return max(ratio, 1 / ratio)

    for local, born in lives.first.items():
        if local.stream:
            # Loops of one depth run one after another, so they stream through the same slots.
            kind = local.stream, local.role, local.memory
            slot = streams.setdefault((kind, taken[lives.iteration[local], kind]), Slot())
            taken[lives.iteration[local], kind] += 1
        else:
            donors = lives.donors(local)
            inherited = [slot for slot in slots if slot.members[-1] in donors]
            free = [
                slot
                for slot in slots
                if slot.memory == local.memory
                and lives.last[slot.members[-1]] < born
                and mismatch(slot, local) <= ALIKE
            ]
            slot = min(inherited or free, key=lambda s: mismatch(s, local), default=Slot())
            if not slot.members:
                slots.append(slot)
        slot.members.append(local)
    planned = (*streams.values(), *_lodge_widenings(slots, lives, weight))
    _alternate_phases(planned, ops)
    return planned


def _lodge_widenings(slots: list[Slot], lives: _Lives, weight: Mapping[Local, int]) -> list[Slot]:
    """8-bit values reach 32 bits in two steps, which take six times their room. A slot that holds
    nothing else moves into the largest that is idle meanwhile, however unlike: that never costs."""
    guests = [slot for slot in slots if all(map(lives.is_widening, slot.members))]
    kept = list(slots)
    for guest in reversed(guests):
        hosts = (
            slot
            for slot in slots
            if slot not in guests
            and slot.memory == guest.memory
            and not any(lives.overlap(a, b) for a in slot.members for b in guest.members)
        )
        if host := max(hosts, key=lambda s: max(weight[x] for x in s.members), default=None):
            host.members += guest.members
            kept.remove(guest)
    return kept


class Room(NamedTuple):
    """The place of a slot in its memory, in bytes."""

    address: Numeric
    pitch: Numeric
    """From one copy to the next."""


def rooms_of(slots: Sequence[Slot], sizes: Bindings, target: Target) -> dict[Slot, Room]:
    """One after another. Where UB has bytes to spare, every copy starts at its slot's phase."""
    measures = {s: [evaluate(x, sizes) for x in (s.before, s.size, s.copies)] for s in slots}
    in_ub = (measure for slot, measure in measures.items() if slot.memory == UB)
    padded = sum((size + STRIPE) * copies + STRIPE for _, size, copies in in_ub)
    rooms, ends = {}, Counter[str]()
    for slot, (before, size, copies) in measures.items():
        pads, end = (
            (padded <= target.memories[UB]) & (slot.memory == UB) & (size > 0),
            ends[slot.memory],
        )
        address = end + pads * ((slot.phase * STRIPE // 2 - end - before) % STRIPE)
        pitch = size + (pads & (copies > 1)) * (-size % STRIPE)
        rooms[slot], ends[slot.memory] = Room(address, pitch), address + copies * pitch
    return rooms


def _alternate_phases(slots: tuple[Slot, ...], ops: Ops) -> None:
    """Two sources are read in one cycle only if they start in opposite halves of the groups."""
    home = {local: slot for slot in slots for local in slot.members}
    partners: dict[Slot, list[Slot]] = {slot: [] for slot in slots}
    for op in (op for op in flattened(ops) if isinstance(op, Map)):
        bases = (view.base for view in op.sources if isinstance(view, View))
        sources = [home[base] for base in bases if isinstance(base, Local)]
        for left, right in zip(sources[::2], sources[1::2], strict=False):
            if left is not right:
                partners[left].append(right)
                partners[right].append(left)
    for slot in slots * 2:
        alike = sum(other.phase == slot.phase for other in partners[slot])
        slot.phase ^= 2 * alike > len(partners[slot])


class _Lives:
    """Live ranges: each buffer's first and last use, counted in operations."""

    def __init__(self, ops: Ops) -> None:
        self.first: dict[Local, int] = {}
        self.last: dict[Local, int] = {}
        self.iteration: dict[Local, int] = {}
        self._maker: dict[Local, Op] = {}
        self._clock = count()
        self._visit(ops, -1)
        end = next(self._clock)
        for local in (local for local in self.first if local.is_carried):
            self.first[local], self.last[local] = -1, end

    def _visit(self, ops: Ops, iteration: int) -> None:
        for op in ops:
            now = next(self._clock)
            if isinstance(op, When | SingleBlock | DoubleBuffered):
                self._visit(op.body, now if isinstance(op, DoubleBuffered) else iteration)
            elif isinstance(op, Loop | Mixed):
                self._visit(op.body, iteration)
                end = next(self._clock)
                # What a loop finds at its start, its next iteration needs too.
                self.last |= {local: end for local in _locals(op) if self.first[local] < now}
            else:
                for local in _locals(op):
                    if local not in self.first:
                        self.first[local], self.iteration[local], self._maker[local] = (
                            now,
                            iteration,
                            op,
                        )
                    self.last[local] = now

    def overlap(self, one: Local, other: Local) -> bool:
        return self.first[one] <= self.last[other] and self.first[other] <= self.last[one]

    def is_widening(self, local: Local) -> bool:
        """Whether it is cast from 8-bit values, at once or in steps."""
        op = self._maker[local]
        if not (isinstance(op, Map) and op.op == "cast" and op.dst.base is local):
            return False
        sources = (source for source in _locals(op) if source.dtype.size < local.dtype.size)
        return any(source.dtype.size == 1 or self.is_widening(source) for source in sources)

    def donors(self, local: Local) -> set[Local]:
        """The operands that `local` can be computed on top of."""
        op = self._maker[local]
        if not isinstance(op, Map) or op.dst.base is not local:
            return set()
        sources = [view for view in op.sources if isinstance(view, View)]

        def coincides(view: View) -> bool:
            same_place = (view.offset, view.strides) == (op.dst.offset, op.dst.strides)
            return same_place and view.dtype.size == local.dtype.size

        dying = {source for source in _locals(op) if self.last[source] == self.first[local]}
        return dying - {view.base for view in sources if not coincides(view)}


def _locals(op: Op) -> Iterator[Local]:
    return (view.base for view in views(op) if isinstance(view.base, Local))
