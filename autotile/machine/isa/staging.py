"""The ways of the cube's operands: from rows in GM to strips in L1, and from there to L0."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from autotile.base.aliases import Array, Numeric
from autotile.base.dtypes import BLOCK, F16, F32, U8, DType
from autotile.base.integers import ceil_div, maximum
from autotile.errors import ExecutionError
from autotile.machine.isa.copies import IN_BLOCKS, SID, copy_cost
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
    Special,
    require_zero,
)
from autotile.machine.isa.fractals import FRACTAL_BYTES, ROWS, fractals
from autotile.machine.isa.patterns import Blocks, Pattern, grid
from autotile.machine.isa.program import ALIGNMENTS, BT, GM, L0A, L0B, L1, Pipe
from autotile.machine.isa.transfers import Transfer
from autotile.machine.isa.words import Bits, Word
from autotile.machine.targets import Target

BIAS_UNIT = 64
"""Bytes in the unit of the bias table's lengths and gaps."""

FILL = Word(repeat=Bits(14, 0), blocks=Bits(30, 16), gap=Bits(46, 32))


@dataclass(frozen=True, eq=False)
class RowsToStrips(Operation):
    """Block k of row j goes to block `j * dst_row_stride + k * dst_strip_stride`. The other
    strides count elements."""

    cost_operands = ("src", "matrices", "rows", "columns", "src_pitch")

    def decode(self, arguments: Arguments) -> Action | None:
        matrices, rows, size = arguments["matrices"], arguments["rows"], arguments["src"].size
        length, pitch = arguments["columns"] * size, arguments["src_pitch"] * size
        if not (matrices and rows and length):
            return None
        matrix_blocks, rest = divmod(arguments["dst_matrix_stride"] * size, BLOCK)
        if rest and matrices > 1:
            raise ExecutionError("dst_matrix_stride is not whole blocks")
        strips = ceil_div(length, BLOCK)
        blocks = grid(
            U8,
            (matrices, matrix_blocks),
            (rows, arguments["dst_row_stride"]),
            (strips, arguments["dst_strip_stride"]),
        )
        starts = (matrix * arguments["src_matrix_stride"] * size for matrix in range(matrices))
        patterns = (Pattern(U8, rows, pitch, range(start, start + length)) for start in starts)

        def fill_blocks(*loaded: Array) -> tuple[Array]:
            filled = np.zeros((matrices, rows, strips * BLOCK), np.uint8)
            for matrix, values in zip(filled, loaded, strict=True):
                matrix[:, :length] = values
            return (filled,)

        reads = tuple(Access("src", pattern, size) for pattern in patterns)
        return Action(reads, (Access("dst", blocks),), fill_blocks)

    def transfer(self, arguments: Arguments) -> Transfer:
        rows, size = arguments["matrices"] * arguments["rows"], arguments["src"].size
        return Transfer(rows, arguments["columns"] * size, arguments["src_pitch"] * size)

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        """Scattering rows over strips is slower than a plain copy."""
        plain = copy_cost("load", arguments["requests"], target)
        rate = target["nd2nz.float32_rate" if arguments["src"] is F32 else "nd2nz.rate"]
        scattering = target["load.start_cycles"] + self.transfer(arguments).size / rate
        return Cost(maximum(plain.busy, scattering), plain.latency)


def feed_cost(size: Numeric, destination: str, target: Target) -> Cost:
    busy = target["l1.start_cycles"] + size / target[f"l1.to_{destination.lower()}_rate"]
    return Cost(busy, target["l1.latency_cycles"])


@dataclass(frozen=True, eq=False)
class OutOfL1(Operation):
    """A load from L1. Its time goes by the bytes that it writes, at the rate of the path to their
    memory."""

    def bytes_written(self, arguments: Arguments) -> Numeric:
        raise NotImplementedError

    @property
    def destination(self) -> str:
        return self.memory_of("dst")

    def written(self, blocks: Blocks) -> tuple[Access]:
        return (Access("dst", blocks, ALIGNMENTS[self.destination]),)

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        return feed_cost(self.bytes_written(arguments), self.destination, target)


@dataclass(frozen=True, eq=False)
class LoadFractals(OutOfL1):
    """load2d: a fractal for each repeat."""

    cost_operands = ("repeat",)

    def bytes_written(self, arguments: Arguments) -> Numeric:
        return arguments["repeat"] * FRACTAL_BYTES

    def decode(self, arguments: Arguments) -> Action:
        dtype, repeat = arguments["src"], arguments["repeat"]
        if arguments["transpose"] and dtype.size != 2:
            raise ExecutionError(f"it transposes 16-bit data only, not {dtype}")
        src = fractals(dtype, (repeat, arguments["src_stride"]), first=arguments["base"])
        dst = fractals(dtype, (repeat, 1 + arguments.get("dst_gap", 0)))

        def load(values: Array) -> tuple[Array]:
            return (
                values.reshape(-1, ROWS, ROWS).swapaxes(1, 2) if arguments["transpose"] else values,
            )

        return Action((Access("src", src),), self.written(dst), load)


@dataclass(frozen=True, eq=False)
class TransposeSquares(OutOfL1):
    """A square for each repeat: one fractal of 16-bit data, two of 8-bit data above each other, or
    two of 32-bit data side by side."""

    cost_operands = ("src", "repeat")

    def bytes_written(self, arguments: Arguments) -> Numeric:
        return arguments["repeat"] * _fractals_in_square(arguments["src"]) * FRACTAL_BYTES

    def decode(self, arguments: Arguments) -> Action:
        require_zero(arguments, "addr_mode")
        dtype, repeat = arguments["src"], arguments["repeat"]
        parts, side = _fractals_in_square(dtype), max(ROWS, dtype.lanes)
        squares = repeat, arguments["src_stride"] * parts
        src = fractals(dtype, squares, (parts, 1), first=arguments["base"] * parts)
        dst = fractals(
            dtype, (repeat, 1 + arguments["dst_gap"]), (parts, 1 + arguments["dst_fractal_gap"])
        )

        def transpose(values: Array) -> tuple[Array]:
            strips = values.reshape(repeat, -1, side, dtype.lanes)
            flipped = strips.swapaxes(1, 2).reshape(repeat, side, side).swapaxes(1, 2)
            return (flipped.reshape(repeat, side, -1, dtype.lanes).swapaxes(1, 2),)

        return Action((Access("src", src),), self.written(dst), transpose)


@dataclass(frozen=True, eq=False)
class LoadBias(OutOfL1):
    """A load into the bias table. `length` counts 64 bytes of the source, `src_gap` blocks, and
    `dst_gap` 64 bytes."""

    cost_operands = ("convert", "bursts", "length")

    def bytes_written(self, arguments: Arguments) -> Numeric:
        widening = 1 + arguments["convert"]
        return arguments["bursts"] * arguments["length"] * BIAS_UNIT * widening

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        return pointers["src"]

    def decode(self, arguments: Arguments) -> Action:
        source, bursts, unit = arguments["src"], arguments["bursts"], BIAS_UNIT // BLOCK
        if not bursts or not arguments["length"]:
            raise ExecutionError("bursts and length must be at least 1")
        if arguments["convert"] != (source is F16):
            raise ExecutionError(f"convert must be 1 for {F16}, and 0 for any other type")
        stored = F32 if arguments["convert"] else source
        read = arguments["length"] * unit
        written = read * stored.size // source.size
        src = grid(source, (bursts, read + arguments["src_gap"]), (read, 1))
        dst = grid(stored, (bursts, written + arguments["dst_gap"] * unit), (written, 1))
        return Action(
            (Access("src", src),),
            self.written(dst),
            lambda values: (values.astype(stored.numpy),),
        )


@dataclass(frozen=True, eq=False)
class FillL1(Operation):
    """Each repeat fills `blocks` with the scalar, and skips `gap`."""

    cost_operands = ("config",)

    def decode(self, arguments: Arguments) -> Action | None:
        repeat, blocks, gap = FILL.unpack(arguments["config"]).values()
        if not (repeat and blocks):
            return None
        dtype = arguments["dst"]
        filled = Access("dst", grid(dtype, (repeat, blocks + gap), (blocks, 1)))
        size = repeat * blocks * dtype.lanes
        return Action((), (filled,), lambda scalar: (np.full(size, scalar, dtype.numpy),))

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        repeat, blocks = (FILL.raw(field, arguments["config"]) for field in ("repeat", "blocks"))
        busy = target["l1.start_cycles"] + repeat * blocks * BLOCK / target["l1.fill_rate"]
        return Cost(busy, target["l1.latency_cycles"])


def _fractals_in_square(dtype: DType) -> int:
    return 1 if dtype.size == 2 else 2


def staging() -> Iterator[Instruction]:
    matrices: dict[str, OperandKind] = {
        "dst": PointerInto(L1),
        "src": PointerInto(GM),
        "sid": SID,
        "matrices": Field(12),
        "rows": Field(16, most=16384),
        "columns": Field(16),
        "src_matrix_stride": Field(16),
        "src_pitch": Field(16),
        "dst_strip_stride": Field(16),
        "dst_row_stride": Field(16),
        "dst_matrix_stride": Field(16),
    }
    for suffix in ("b8", "b16", "b32s"):
        yield RowsToStrips(f"copy_gm_to_cbuf_multi_nd2nz_{suffix}", Pipe.MTE2, matrices)

    fill: dict[str, OperandKind] = {"config": FILL, "scalar": Special.SCALAR}
    yield FillL1("create_cbuf_matrix", Pipe.MTE2, {"dst": PointerInto(L1), **fill})

    steps = {"base": Field(16), "repeat": Field(8), "src_stride": Field(16)}
    plain: dict[str, OperandKind] = {
        "dst_gap": Field(16, is_extra=True),
        "sid": SID,
        "transpose": Field(1),
        "addr_mode": Choice("addr_cal_mode_t", {0: "inc"}, is_extra=True, comes_with="dst_gap"),
    }
    squares = {"dst_gap": Field(16), "addr_mode": Field(1), "dst_fractal_gap": Field(16)}
    for name, memory in (("load_cbuf_to_ca", L0A), ("load_cbuf_to_cb", L0B)):
        pointers = {"dst": PointerInto(memory), "src": PointerInto(L1)}
        yield LoadFractals(name, Pipe.MTE1, {**pointers, **steps, **plain})
        yield TransposeSquares(f"{name}_transpose", Pipe.MTE1, {**pointers, **steps, **squares})

    pointers = {"dst": PointerInto(BT), "src": PointerInto(L1)}
    bursts = {"convert": Field(1), "bursts": Field(12), **IN_BLOCKS}
    yield LoadBias("copy_cbuf_to_bt", Pipe.MTE1, {**pointers, **bursts})
