"""The fixpipe's scales: one for a tensor in a register, or one for each column in its buffer."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK, F32, I8, U8, DType
from autotile.base.integers import ceil_div
from autotile.errors import ExecutionError
from autotile.machine.isa import arithmetic
from autotile.machine.isa.copies import IN_BLOCKS
from autotile.machine.isa.description import (
    Access,
    Action,
    Arguments,
    Cost,
    Field,
    Instruction,
    Operation,
    PointerInto,
    RegisterWrite,
    register,
)
from autotile.machine.isa.patterns import grid
from autotile.machine.isa.program import ALIGNMENTS, FB, L1, Pipe
from autotile.machine.isa.words import WORD_BITS, Bits, Word
from autotile.machine.targets import Target

SCALE = Word(
    float_bits=Bits(31, 0),
    shift=Bits(35, 32),
    is_shifted=Bits(36, 36),
    offset=Bits(45, 37, least=-256, most=255),
    is_signed=Bits(46, 46),
)
"""Integers may first be shifted right by `shift` + 1. Offset and sign are for 8-bit results."""

FPC = Word(relu_address=Bits(7, 0), scales_address=Bits(15, 8))
"""The addresses count `SCALES_UNIT` bytes."""

SCALES_UNIT = ALIGNMENTS[FB]

_KEPT_BITS = 0xFFFFE000
"""Only 10 bits of a scale's mantissa count."""


def scale_word(scale: float) -> int:
    """For a float result, with the scale rounded to the nearest that the fixpipe can hold."""
    half_a_step = (~_KEPT_BITS % 2**32 + 1) // 2
    return int(np.float32(scale).view(np.uint32)) + half_a_step & _KEPT_BITS


def column_scales(arguments: Arguments, columns: int) -> Access:
    first = FPC.unpack(register(arguments, "fpc"))["scales_address"] * SCALES_UNIT // BLOCK
    return Access(FB, grid(U8, (ceil_div(columns * WORD_BITS // 8, BLOCK), 1), first=first))


def scaled(values: Array, words: Array, result: DType) -> Array:
    """`words` are of the layout `SCALE`: one, or one for each column. Results saturate."""

    def field(name: str) -> Array:
        bits = SCALE.fields[name]
        return (words >> bits.low) % bits.modulus

    if values.dtype.kind == "i":
        values = values >> field("is_shifted") * (field("shift") + 1)
    scales = (field("float_bits") & _KEPT_BITS).astype(np.uint32).view(np.float32)
    products = values.astype(np.float32) * scales
    if result.is_float:
        return arithmetic.convert(products, F32, result, "r")
    if (field("is_signed") != (result is I8)).any():
        raise ExecutionError(f"bit 46 of a scale must be {int(result is I8)} for {result}")
    offsets = (field("offset") + 256) % 512 - 256
    return arithmetic.convert(np.rint(products) + offsets, F32, result, "r")


@dataclass(frozen=True, eq=False)
class LoadScales(Operation):
    """A load of fixpipe's scales. `length` and `dst_gap` count `SCALES_UNIT` bytes, and `src_gap`
    blocks."""

    cost_operands = ("bursts", "length")

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        return pointers["src"]

    def decode(self, arguments: Arguments) -> Action:
        bursts, unit = arguments["bursts"], SCALES_UNIT // BLOCK
        if not bursts or not (length := arguments["length"] * unit):
            raise ExecutionError("bursts and length must be at least 1")
        src = grid(U8, (bursts, length + arguments["src_gap"]), (length, 1))
        dst = grid(U8, (bursts, length + arguments["dst_gap"] * unit), (length, 1))
        return Action((Access("src", src),), (Access("dst", dst, SCALES_UNIT),), lambda x: (x,))

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        moved = arguments["bursts"] * arguments["length"] * SCALES_UNIT
        busy = target["l1.start_cycles"] + moved / target["l1.to_fb_rate"]
        return Cost(busy, target["l1.latency_cycles"])


def scaling() -> Iterator[Instruction]:
    pointers = {"dst": PointerInto(FB), "src": PointerInto(L1)}
    yield LoadScales("copy_cbuf_to_fbuf", Pipe.FIX, {**pointers, "bursts": Field(12), **IN_BLOCKS})
    yield RegisterWrite("set_quant_pre", Pipe.S, {"config": SCALE})
    yield RegisterWrite("set_fpc", Pipe.S, {"config": FPC})
