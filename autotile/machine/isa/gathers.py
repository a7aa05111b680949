"""Vector instructions that pick elements: by their addresses, or by a pattern of bits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK, F32, U8, U32, DType
from autotile.base.integers import ceil_div
from autotile.errors import ExecutionError
from autotile.machine.isa.description import (
    Access,
    Action,
    Arguments,
    Field,
    Instruction,
    OperandKind,
    PointerInto,
    Report,
    indirect,
)
from autotile.machine.isa.patterns import Pattern, scattered
from autotile.machine.isa.program import UB, Pipe
from autotile.machine.isa.vector import (
    IN_UB,
    REPEAT,
    RowOperation,
    VectorOperation,
    counted_elements,
    enabled_lanes,
    lanes_per_repeat,
)
from autotile.machine.targets import Target

_KEPT = {1: (0, 2), 2: (1, 2), 3: (0, 4), 4: (1, 4), 5: (2, 4), 6: (3, 4), 7: (0, 1)}
"""The first lane that each fixed pattern keeps, and the step to the next."""


@dataclass(frozen=True, eq=False)
class Gather(VectorOperation):
    """A vector gather. `src` has the address in UB of each lane's element, in bytes after
    `base`."""

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        return pointers["dst"]

    def lanes_in_repeat(self, pointers: Mapping[str, DType]) -> int:
        return lanes_per_repeat(pointers["dst"])

    def slope(self, dtype: DType | None, target: Target) -> float:
        return super().slope(F32 if dtype and dtype.size == 4 else dtype, target)

    def action(self, arguments: Arguments) -> Action | None:
        dtype: DType = arguments["dst"]
        width, count = lanes_per_repeat(dtype), counted_elements(arguments)
        if count is None:
            starts = np.arange(arguments["repeat"]) * width
            elements = np.add.outer(starts, enabled_lanes(arguments["mask"], dtype)).ravel()
        else:
            elements = np.arange(count)
        if not len(elements):
            return None
        places = elements // width * arguments["dst_repeat"] * dtype.lanes + elements % width
        offsets, results = _listed("src", U32, elements), _listed("dst", dtype, places)

        def gather(given: Array) -> Action:
            addresses = given[0].astype(np.int64) + arguments["base"]
            if (addresses % dtype.size).any():
                raise ExecutionError(f"an address in src is not aligned to {dtype.size} bytes")
            reads = _listed(UB, dtype, addresses // dtype.size), offsets
            return Action(reads, (results,), lambda values, _: (values,), may_share_start=True)

        return indirect(offsets, gather)


@dataclass(frozen=True, eq=False)
class Compress(RowOperation):
    """The lanes that `pattern` keeps, or with 0 the bits at src1, go densely to dst. It ignores a
    mask of bits."""

    def action(self, arguments: Arguments) -> Action | None:
        dtype, repeat = arguments["dst"], arguments["repeat"]
        count = counted_elements(arguments) if arguments["mask_is_count"] else None
        length = lanes_per_repeat(dtype) if count is None else count
        if not (repeat and length):
            return None
        lanes = np.arange(length)
        in_repeat = lanes // dtype.lanes * arguments["src0_block"] * dtype.lanes
        starts = np.arange(repeat) * arguments["src0_repeat"] * dtype.lanes
        elements = np.add.outer(starts, in_repeat + lanes % dtype.lanes)
        if arguments["pattern"]:
            first, step = _KEPT[arguments["pattern"]]
            return _compressed(dtype, elements[:, first::step].ravel())
        pitch = arguments["src1_repeat"] * BLOCK
        bits = Access("src1", Pattern(U8, repeat, pitch, range(ceil_div(length, 8))))

        def by_bits(packed: Array) -> Action:
            is_kept = np.unpackbits(packed, 1, length, "little").astype(bool)
            return _compressed(dtype, elements[is_kept], bits)

        return indirect(bits, by_bits)


def _compressed(dtype: DType, elements: Array, *also_read: Access) -> Action:
    report = Report("rsvd_cnt", lambda _: len(elements))
    if not len(elements):
        return Action(also_read, (), lambda *_: (), report=report)
    return Action(
        (_listed("src0", dtype, elements), *also_read),
        (Access("dst", Pattern(dtype, 1, 0, range(len(elements)))),),
        lambda values, *_: (values,),
        may_share_start=True,
        report=report,
    )


def _listed(operand: str, dtype: DType, elements: Array) -> Access:
    return Access(operand, scattered(dtype, 1, 0, elements.tolist()))


def gathers() -> Iterator[Instruction]:
    unsigned = PointerInto(UB, is_bits=True)
    by_address: dict[str, OperandKind] = {
        "dst": unsigned,
        "src": IN_UB,
        "base": Field(32),
        "dst_repeat": Field(12),
        "repeat": REPEAT,
    }
    yield Gather("vgather", Pipe.V, by_address, "vgather")
    by_pattern: dict[str, OperandKind] = {
        **dict.fromkeys(("dst", "src0", "src1"), unsigned),
        "repeat": Field(16),
        "src0_block": Field(8),
        "pattern": Field(3),
        "src0_repeat": Field(16),
        "src1_repeat": Field(8),
    }
    yield Compress("vreducev2", Pipe.V, by_pattern, "vreducev2")
