"""Vector instructions that move elements between lanes. None obeys the mask."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK, I32, U32, DType
from autotile.errors import ExecutionError
from autotile.machine.isa.description import (
    Access,
    Action,
    Arguments,
    Field,
    Instruction,
    PointerInto,
    Special,
)
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT, Pattern, scattered
from autotile.machine.isa.program import UB, Pipe
from autotile.machine.isa.vector import IN_UB, REPEAT, VectorOperation, lanes_of, lanes_per_repeat
from autotile.machine.isa.words import Bits, Word

EXTRACT = Word(field=Bits(18, 16, most=5), repeat=Bits(63, 56))
"""The config of vextract."""

RECORD, RECORDS_PER_REPEAT = 8, 16
"""Elements in a region proposal, and how many of them vextract takes at once."""

HALVES = ("low", "high")
"""The two registers of a VA pair."""


@dataclass(frozen=True, eq=False)
class BlockTranspose(VectorOperation):
    """Sixteen blocks are the rows of a matrix, and its columns fill sixteen other blocks. For
    8-bit elements those are halves of blocks."""

    obeys_mask = False

    def decode(self, arguments: Arguments) -> Action:
        def transpose(low: Array, high: Array) -> tuple[Array, Array]:
            rows = np.hstack((low, high)).reshape(len(low), 2 * BLOCKS_PER_REPEAT, -1)
            columns = rows.transpose(0, 2, 1).reshape(len(low), 2, -1)
            return columns[:, 0], columns[:, 1]

        reads, writes = (
            tuple(self._blocks(side, half, arguments) for half in HALVES) for side in ("src", "dst")
        )
        return Action(reads, writes, transpose)

    def _blocks(self, side: str, half: str, arguments: Arguments) -> Access:
        dtype, offsets = arguments[f"{side}_{half}"]
        if any(offset % dtype.lanes for offset in offsets):
            raise ExecutionError(f"the addresses of {side} are not all aligned to {BLOCK} bytes")
        repeat, stride = arguments["repeat"], arguments[f"{side}_repeat"]
        # The hardware's quirk: a lone repeat is moved by the stride before it runs.
        moved = stride * dtype.lanes if repeat == 1 else 0
        width = min(dtype.lanes, 2 * BLOCKS_PER_REPEAT)
        moved += arguments.get(f"{side}_upper", 0) * width
        lanes = [moved + offset + lane for offset in offsets for lane in range(width)]
        return Access(f"{side}_{half}", scattered(dtype, repeat, stride * BLOCK, lanes))


@dataclass(frozen=True, eq=False)
class TransposeSquare(VectorOperation):
    """One dense square of 16-bit elements."""

    obeys_mask = False
    cost_operands = ()

    def repeats(self, arguments: Arguments) -> float:
        return 1

    def decode(self, arguments: Arguments) -> Action:
        dtype: DType = arguments["src"]
        square = Pattern(dtype, 1, 0, range(dtype.lanes**2))
        return Action(
            (Access("src", square),),
            (Access("dst", square),),
            lambda values: (values.reshape(dtype.lanes, -1).T.flatten(),),
        )


@dataclass(frozen=True, eq=False)
class BroadcastToBlocks(VectorOperation):
    """Each repeat takes eight elements, and fills a block with each."""

    obeys_mask = False

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        dtype = super().element_type(pointers)
        return I32 if dtype is U32 else dtype  # targets list the types of tensors

    def decode(self, arguments: Arguments) -> Action:
        dtype: DType = arguments["src"]
        pitch = BLOCKS_PER_REPEAT * dtype.size
        elements = Pattern(dtype, arguments["repeat"], pitch, range(BLOCKS_PER_REPEAT))
        return Action(
            (Access("src", elements),),
            (lanes_of("dst", arguments, tuple(range(lanes_per_repeat(dtype)))),),
            lambda values: (np.repeat(values, dtype.lanes, axis=1),),
        )


@dataclass(frozen=True, eq=False)
class ExtractField(VectorOperation):
    """One field of each record, densely."""

    obeys_mask = False
    cost_operands = ("config",)

    def repeats(self, arguments: Arguments) -> float:
        return EXTRACT.raw("repeat", arguments["config"])

    def decode(self, arguments: Arguments) -> Action | None:
        dtype, config = arguments["src"], EXTRACT.unpack(arguments["config"])
        if not config["repeat"]:
            return None
        records, fields = (
            Pattern(dtype, config["repeat"], lanes * dtype.size, range(lanes))
            for lanes in (RECORDS_PER_REPEAT * RECORD, RECORDS_PER_REPEAT)
        )
        return Action(
            (Access("src", records),),
            (Access("dst", fields),),
            lambda values: (values[:, config["field"] :: RECORD],),
        )


def shuffles() -> Iterator[Instruction]:
    pairs = {"dst": Special.VA_PAIR, "src": Special.VA_PAIR}
    steps = {"repeat": REPEAT, "dst_repeat": Field(16), "src_repeat": Field(16)}
    for bits in (16, 32):
        yield BlockTranspose(f"scatter_vnchwconv_b{bits}", Pipe.V, pairs | steps, "vnchwconv")
    halves = {"dst_upper": Field(1), "src_upper": Field(1)}
    yield BlockTranspose("scatter_vnchwconv_b8", Pipe.V, pairs | steps | halves, "vnchwconv")
    unsigned = dict.fromkeys(("dst", "src"), PointerInto(UB, is_bits=True))
    yield TransposeSquare("vtranspose", Pipe.V, unsigned, "vnchwconv")
    yield ExtractField(
        "vextract", Pipe.V, {"dst": IN_UB, "src": IN_UB, "config": EXTRACT}, "vextract"
    )
    # No source gives the width of these strides: 8 bits is a guess.
    strides = {"dst_block": Field(8), "dst_repeat": Field(8), "repeat": REPEAT}
    yield BroadcastToBlocks("vbrcb", Pipe.V, {**unsigned, **strides}, "vector_dup")
