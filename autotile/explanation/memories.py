"""The map of buffers in each on-chip memory."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

from autotile.base.integers import Int, Symbolic, Var, evaluate, leaves
from autotile.errors import ExecutionError
from autotile.explanation.subjects import ExplainedKernel
from autotile.machine.cce.extents import calls
from autotile.machine.isa.description import Operation, Special
from autotile.machine.isa.instructions import INSTRUCTIONS, operands
from autotile.machine.isa.intervals import bounds
from autotile.machine.isa.program import GM, UB, Buffer, Launch, Pointer, Program
from autotile.machine.targets import Target

_ALL_LANES = (1 << 128) - 1


@dataclass(frozen=True)
class MemorySpan:
    """Bytes that hold each of these buffers in turn, with all their copies."""

    buffers: list[str]
    address: int
    size: int


@dataclass(frozen=True)
class MemoryMap:
    capacity: int
    used: int
    """Up to the end of the last span."""
    spans: list[MemorySpan]


def memory_maps(program: Program, target: Target, *, is_sized: bool) -> dict[str, MemoryMap]:
    """Each memory that is used, in the launch that needs most of it. Other people's sources give
    only where a buffer starts; unless `is_sized`, it ends where its instructions can reach."""
    maps: dict[str, MemoryMap] = {}
    for launch in program.launches:
        sizes = {one: one.size for one in launch.buffers} if is_sized else _reached(launch, target)
        for memory, capacity in target.memories.items():
            spans = list(_spans({one: size for one, size in sizes.items() if one.memory == memory}))
            used = spans[-1].address + spans[-1].size if spans else 0
            if used > (maps[memory].used if memory in maps else 0):
                maps[memory] = MemoryMap(capacity, used, spans)
    return {memory: maps[memory] for memory in target.memories if memory in maps}


def ub_padding(subject: ExplainedKernel) -> int:
    """The bytes that hold no element of a full tile, in the launch that needs most of UB."""
    tilings = (stage.tiling for stage in subject.design.stages(subject.kernel.dims))
    launches = ((launch, tiling.sizes) for tiling in tilings for launch in tiling.plan.launches)
    launch, sizes = max(launches, key=lambda pair: pair[0].footprint(UB, pair[1]))

    def in_first_tile(size: Int) -> int:
        return int(
            evaluate(size, {leaf: 0 for leaf in leaves(size) if isinstance(leaf, Var)} | {**sizes})
        )

    data = 0
    for slot in (slot for slot in launch.slots if slot.memory == UB):
        held = ((one.elements - one.padding) * one.needed * one.dtype.size for one in slot.members)
        data += evaluate(slot.copies, sizes) * max(map(in_first_tile, held))
    return int(launch.footprint(UB, sizes) - data)


def _spans(sizes: Mapping[Buffer, int]) -> Iterator[MemorySpan]:
    """One for each address at which buffers start. It ends where the next starts, at the latest."""
    starting: dict[int, list[Buffer]] = defaultdict(list)
    for buffer in sizes:
        starting[buffer.address].append(buffer)
    starts, end = sorted(starting), 0
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        here = starting[start]
        end = max(end, *(start + sizes[buffer] for buffer in here))
        names = (buffer.name.removesuffix(f"_{buffer.memory.lower()}") for buffer in here)
        yield MemorySpan(list(dict.fromkeys(names)), start, min(end, following or end) - start)


def _reached(launch: Launch, target: Target) -> dict[Buffer, int]:
    sizes: dict[Buffer, int] = defaultdict(int)
    for call, facts in calls(launch):
        kinds = operands(call.name, target)
        if not isinstance(INSTRUCTIONS[call.name], Operation) or Special.VA_PAIR in kinds.values():
            continue
        given = dict(zip(kinds, call.args, strict=True))
        largest = [
            one.dtype
            if isinstance(one, Pointer)
            else 0
            if kinds[name] is Special.SCALAR
            else bounds(cast(Symbolic, one), facts).most
            for name, one in given.items()
        ]
        for operand, stop in _stops(call.name, target, *largest):
            pointer = given.get(operand)
            if isinstance(pointer, Pointer) and (buffer := pointer.buffer).memory != GM:
                stop += bounds(pointer.offset, facts).most * pointer.dtype.size
                sizes[buffer] = max(sizes[buffer], min(stop, buffer.size))
    return sizes


@lru_cache(maxsize=4096)
def _stops(name: str, target: Target, *values: Any) -> list[tuple[str, int]]:
    """How far past each pointer an instruction reaches, with every lane on."""
    operation = cast(Operation, INSTRUCTIONS[name])
    arguments = dict(zip(operands(name, target), values, strict=True))
    try:
        action = operation.decode(
            arguments | dict.fromkeys(operation.registers, 1) | {"mask": _ALL_LANES}
        )
    except ExecutionError:
        return []
    accesses = (*action.reads, *action.writes) if action else ()
    return [(access.operand, access.pattern.stop) for access in accesses]
