"""Copies in bursts, among GM, UB and L1."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from autotile.base.aliases import Array, Numeric
from autotile.base.dtypes import BLOCK, U8, DType
from autotile.base.integers import round_up
from autotile.errors import ExecutionError
from autotile.machine.isa.description import (
    Access,
    Action,
    Arguments,
    Choice,
    Cost,
    Field,
    Instruction,
    OperandKind,
    Operation,
    PointerInto,
    RegisterWrite,
)
from autotile.machine.isa.patterns import POISON, Pattern, grid
from autotile.machine.isa.program import GM, L1, UB, Pipe
from autotile.machine.isa.transfers import Transfer
from autotile.machine.isa.words import Bits, Word
from autotile.machine.targets import Target

SID = Field(4)
IN_BLOCKS = {"length": Field(16), "src_gap": Field(16), "dst_gap": Field(16)}
_BYTE_MODE = Choice("bm_t", {0: "BM_DISABLE", 1: "BM_ENABLE"}, is_extra=True)


def copy_cost(way: str, requests: Numeric, target: Target) -> Cost:
    """`way` is "load" or "store"."""
    busy = target[f"{way}.start_cycles"] + requests * target[f"{way}.request_cycles"]
    return Cost(busy, target[f"{way}.latency_cycles"])


@dataclass(frozen=True, eq=False)
class BurstCopy(Operation):
    """Lengths and gaps count blocks."""

    cost_operands = ("bursts", "length", "src_gap", "dst_gap", "byte_mode")
    gm_gap_bytes: ClassVar[int] = BLOCK

    def burst_bytes(self, arguments: Arguments) -> int:
        return int(arguments["length"]) * (1 if arguments.get("byte_mode") else BLOCK)

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        return pointers["src"]

    def is_global(self, side: str) -> bool:
        return self.memory_of(side) == GM

    def decode(self, arguments: Arguments) -> Action:
        if arguments.get("byte_mode") and arguments["bursts"] > 1:
            raise ExecutionError("byte_mode is modelled for a single burst only")
        length = self.burst_bytes(arguments)
        src, dst = (
            self.access(side, arguments, length, length + arguments[f"{side}_gap"] * BLOCK)
            for side in ("src", "dst")
        )
        return Action((src,), (dst,), lambda bursts: (bursts,))

    def access(self, side: str, arguments: Arguments, length: int, pitch: int) -> Access:
        if not arguments["bursts"] or not arguments["length"]:
            raise ExecutionError("bursts and length must be at least 1")
        if self.memory_of(side) == L1:
            return Access(
                side, grid(U8, (arguments["bursts"], pitch // BLOCK), (length // BLOCK, 1))
            )
        pattern = Pattern(U8, arguments["bursts"], pitch, range(length))
        return Access(side, pattern, arguments[side].size if self.is_global(side) else BLOCK)

    def transfer(self, arguments: Arguments) -> Transfer:
        length, gap = self.burst_bytes(arguments), "src_gap" if self.is_global("src") else "dst_gap"
        return Transfer(arguments["bursts"], length, length + arguments[gap] * self.gm_gap_bytes)

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        if self.pipe is not Pipe.V:
            way = "load" if self.pipe is Pipe.MTE2 else "store"
            return copy_cost(way, arguments["requests"], target)
        burst = target["move.burst_cycles"] + self.burst_bytes(arguments) / target["move.rate"]
        return Cost(arguments["bursts"] * burst, target["move.latency_cycles"])


@dataclass(frozen=True, eq=False)
class ExactCopy(BurstCopy):
    """Lengths and GM gaps count bytes. In UB every burst starts a block, and gaps count blocks."""

    gm_gap_bytes = 1
    registers = ("mov_pad_val",)

    def burst_bytes(self, arguments: Arguments) -> int:
        return int(arguments["length"])

    def decode(self, arguments: Arguments) -> Action:
        length, size = arguments["length"], arguments["src"].size
        left, right = arguments["left_pad"] * size, arguments["right_pad"] * size
        if length % size:
            raise ExecutionError(f"length {length} is not whole elements of {size} bytes")
        most_padding = BLOCK if self.is_global("src") else 0
        if max(left, right) > most_padding:
            raise ExecutionError(f"it pads at most {most_padding} bytes on each side")
        filled = round_up(left + length + right, BLOCK)

        def in_gm(side: str) -> Access:
            return self.access(side, arguments, length, length + arguments[f"{side}_gap"])

        def in_ub(side: str, touched: int) -> Access:
            return self.access(side, arguments, touched, filled + arguments[f"{side}_gap"] * BLOCK)

        def fill_blocks(bursts: Array) -> tuple[Array]:
            rows = np.full((len(bursts), filled), POISON, np.uint8)
            if (left or right) and arguments["mov_pad_val"] is not None:
                rows.view(f"u{size}")[:] = arguments["mov_pad_val"] % (1 << 8 * size)
            rows[:, left : left + length] = bursts
            if not left and not right:
                rows[:, length:] = np.tile(bursts[:, :size], (filled - length) // size)
            return (rows,)

        if self.is_global("dst"):
            return Action((in_ub("src", length),), (in_gm("dst"),), lambda bursts: (bursts,))
        return Action((in_gm("src"),), (in_ub("dst", filled),), fill_blocks)


@dataclass(frozen=True, eq=False)
class StagingCopy(BurstCopy):
    """A copy between UB and L1. The chips that have both paths give them one rate."""

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        moved = arguments["bursts"] * self.burst_bytes(arguments)
        busy = target["l1.start_cycles"] + moved / target["l1.to_ub_rate"]
        return Cost(busy, target["l1.latency_cycles"])


def copies() -> Iterator[Instruction]:
    yield RegisterWrite("set_mov_pad_val", Pipe.S, {"config": Word(element=Bits(63, 0))})
    paths: dict[str, tuple[Pipe, str, str, dict[str, OperandKind]]] = {
        "gm_to_ubuf": (Pipe.MTE2, GM, UB, {}),
        "ubuf_to_gm": (Pipe.MTE3, UB, GM, {"byte_mode": _BYTE_MODE}),
        "ubuf_to_ubuf": (Pipe.V, UB, UB, {}),
        "ubuf_to_cbuf": (Pipe.MTE3, UB, L1, {}),
        "cbuf_to_ubuf": (Pipe.MTE1, L1, UB, {}),
        "cbuf_to_gm": (Pipe.MTE3, L1, GM, {}),
        "gm_to_cbuf": (Pipe.MTE2, GM, L1, {"pad_mode": Choice("pad_t", {0: "PAD_NONE"})}),
    }
    common = {"sid": SID, "bursts": Field(12)}
    in_bytes = {
        "length": Field(21),
        "left_pad": Field(6),  # a guess: the fewest bits that hold 32
        "right_pad": Field(6),
        "src_gap": Field(32),
        "dst_gap": Field(32),
    }
    for path, (pipe, source, destination, last) in paths.items():
        pointers = {"dst": PointerInto(destination), "src": PointerInto(source)}
        kind = StagingCopy if {source, destination} == {UB, L1} else BurstCopy
        yield kind(f"copy_{path}", pipe, {**pointers, **common, **IN_BLOCKS, **last})
        if {source, destination} == {GM, UB}:
            for bits in (8, 16, 32):
                name = f"copy_{path}_align_b{bits}"
                yield ExactCopy(name, pipe, {**pointers, **common, **in_bytes})
