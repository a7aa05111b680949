"""Plan UB by liveness. Sizes are expressions in the knobs: the only model of a kernel's footprint,
evaluated at one point to place buffers, and over arrays to find the legal dims."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from autotile.integers import Bindings, Int, Var, evaluate, largest
from autotile.lowering.tiles.ops import (
    Alone,
    Chunks,
    Local,
    Map,
    Op,
    Ops,
    Tiles,
    View,
    When,
    views,
)

BUFFERS = Var("buffers")

ALIKE = 2.5
"""Buffers share a slot only if their sizes are within this factor, or a small one that lives long
would keep a large slot from the next large buffer."""


@dataclass(eq=False)
class Slot:
    """Room that holds each of `members` in turn."""

    members: list[Local] = field(default_factory=list)

    @property
    def is_streamed(self) -> bool:
        return self.members[0].stream is not None

    @property
    def copies(self) -> Int:
        return BUFFERS if self.is_streamed else 1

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
        return (
            f"{', '.join(local.name for local in self.members)}: {self.copies} x {self.size} bytes"
        )


def size_of(local: Local) -> Int:
    return (local.elements * local.needed + local.after) * local.dtype.size


def plan_memory(ops: Ops, typical: Bindings) -> tuple[Slot, ...]:
    """`typical` gives sizes by which to judge which buffers are alike."""
    lives = _Lives(ops)
    streams: dict[tuple[int, str, int], Slot] = {}
    taken = Counter[tuple[object, str]]()
    slots: list[Slot] = []
    weight = {local: evaluate(local.elements, typical) * local.dtype.size for local in lives.first}

    def mismatch(slot: Slot, local: Local) -> float:
        ratio: float = max(weight[member] for member in slot.members) / weight[local]
        return max(ratio, 1 / ratio)

    for local, born in lives.first.items():
        if local.stream:
            # Loops of one depth run one after another, so they stream through the same slots.
            loop = lives.loop[local], local.stream
            slot = streams.setdefault((local.level, local.stream, taken[loop]), Slot())
            taken[loop] += 1
        else:
            donors = lives.donors(local)
            inherited = [slot for slot in slots if slot.members[-1] in donors]
            free = [
                slot
                for slot in slots
                if lives.last[slot.members[-1]] < born and mismatch(slot, local) <= ALIKE
            ]
            slot = min(inherited or free, key=lambda s: mismatch(s, local), default=Slot())
            if not slot.members:
                slots.append(slot)
        slot.members.append(local)
    return (*streams.values(), *slots)


class _Lives:
    """When each buffer is first and last used, counted in operations."""

    def __init__(self, ops: Ops) -> None:
        self.first: dict[Local, int] = {}
        self.last: dict[Local, int] = {}
        self.loop: dict[Local, int] = {}
        self._maker: dict[Local, Op] = {}
        self._clock = count()
        self._visit(ops, -1)

    def _visit(self, ops: Ops, loop: int) -> None:
        for op in ops:
            now = next(self._clock)
            if isinstance(op, When | Alone):
                self._visit(op.body, loop)
            elif isinstance(op, Tiles | Chunks):
                self._visit(op.body, now)
                end = next(self._clock)
                # What a loop finds at its start, its next round needs too.
                self.last |= {local: end for local in _locals(op) if self.first[local] < now}
            else:
                for local in _locals(op):
                    if local not in self.first:
                        self.first[local], self.loop[local], self._maker[local] = now, loop, op
                    self.last[local] = now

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
