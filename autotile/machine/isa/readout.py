"""The ways out of L0C: to UB, or through the fixpipe to GM."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BF16, BLOCK, F16, F32, I8, I32, U8, DType
from autotile.base.integers import ceil_div
from autotile.errors import ExecutionError
from autotile.machine.isa import arithmetic, fractals
from autotile.machine.isa.copies import IN_BLOCKS, SID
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
    register,
)
from autotile.machine.isa.fractals import RESULT_ROW, ROWS
from autotile.machine.isa.patterns import Pattern, grid
from autotile.machine.isa.program import GM, L0C, UB, Pipe
from autotile.machine.isa.scaling import column_scales, scaled
from autotile.machine.isa.transfers import Transfer
from autotile.machine.isa.unit_flag import unit_flag_of
from autotile.machine.isa.words import Bits, Word
from autotile.machine.targets import Target

_ALIGNMENT = RESULT_ROW * BLOCK

ND_PARA = Word(matrices=Bits(15, 0), src_stride=Bits(31, 16), dst_stride=Bits(47, 32))


class Finish(NamedTuple):
    """The conversion of results on their way out of L0C. `name` is the constant that selects it in
    C."""

    name: str
    narrows_to: DType | None = None
    relu: bool = False
    scales: Literal["tensor", "column"] | None = None
    source: DType = F32
    """What it narrows."""

    def check(self, arguments: Arguments) -> None:
        source, stored = arguments["src"], arguments["dst"]
        expected = (self.source, self.narrows_to) if self.narrows_to else (source, source)
        if (source, I8 if stored is U8 else stored) != expected:
            raise ExecutionError(f"{self.name} does not make {stored} of {source}")

    def apply(self, values: Array, stored: DType, scales: Array | None = None) -> Array:
        if self.relu:
            values = np.maximum(values, 0)
        if scales is not None:
            return scaled(values, scales, stored)
        return arithmetic.convert(values, F32, stored, "r") if self.narrows_to else values


_MODES = {
    0: Finish("CRMODE_NONE"),
    1: Finish("CRMODE_F32toF16_NONE", F16),
    2: Finish("CRMODE_F32toF16_RELU", F16, relu=True),
    5: Finish("CRMODE_NONE_RELU", relu=True),
}
_QUANTS = {
    0: Finish("NoQuant"),
    1: Finish("F322F16", F16),
    8: Finish("VREQ8", I8, scales="column", source=I32),
    9: Finish("REQ8", I8, scales="tensor", source=I32),
    10: Finish("VDEQF16", F16, scales="column", source=I32),
    11: Finish("DEQF16", F16, scales="tensor", source=I32),
    16: Finish("F322BF16", BF16),
    23: Finish("VQF322B8_PRE", I8, scales="column"),
    24: Finish("QF322B8_PRE", I8, scales="tensor"),
}
"""The numbers of the modes that scale are unverified. Source has their names."""


@dataclass(frozen=True, eq=False)
class Readout(Operation):
    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        return pointers["src"]


@dataclass(frozen=True, eq=False)
class ReadoutToUb(Readout):
    """A copy from L0C to UB. `length` and `src_gap` count fractals, and `dst_gap` blocks."""

    cost_operands = ("bursts", "length")

    def decode(self, arguments: Arguments) -> Action:
        finish, bursts, stored = _MODES[arguments["mode"]], arguments["bursts"], arguments["dst"]
        finish.check(arguments)
        if not bursts or not arguments["length"]:
            raise ExecutionError("bursts and length must be at least 1")
        read, skipped = (arguments[name] * ROWS * RESULT_ROW for name in ("length", "src_gap"))
        lanes = arguments["length"] * ROWS * ROWS
        src = grid(arguments["src"], (bursts, read + skipped), (read, 1))
        pitch = lanes * stored.size + arguments["dst_gap"] * BLOCK
        dst = Pattern(stored, bursts, pitch, range(lanes))
        reads, writes = (Access("src", src, _ALIGNMENT),), (Access("dst", dst),)
        return Action(reads, writes, lambda values: (finish.apply(values, stored),))

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        read = arguments["length"] * ROWS * RESULT_ROW * BLOCK
        burst = target["move.burst_cycles"] + read / target["l0c.to_ub_rate"]
        return Cost(arguments["bursts"] * burst, target["move.latency_cycles"])


@dataclass(frozen=True, eq=False)
class Fixpipe(Readout):
    """Fixpipe's copy out of L0C. With `nz2nd` it stores rows, `dst_stride` elements apart.
    Otherwise it stores whole strips, `dst_stride` blocks apart, of 16 columns or with
    `channel_split` of 8."""

    cost_operands = ("dst", "n", "m", "dst_stride", "channel_split", "nz2nd")
    registers = ("nd_para", "quant_pre", "fpc")

    def decode(self, arguments: Arguments) -> Action | None:
        m, n, is_rows = arguments["m"], arguments["n"], arguments["nz2nd"]
        finish = _QUANTS[arguments["quant"]]._replace(relu=arguments["relu"])
        finish.check(arguments)
        if not (m and n):
            return None
        if arguments["src_stride"] % ROWS:
            raise ExecutionError(f"src_stride is not a multiple of {ROWS}")
        if arguments["channel_split"] and (is_rows or arguments["dst"] is not F32):
            raise ExecutionError(f"channel_split is for strips of {F32} only")
        if arguments["dst"].size == 1 and not is_rows:
            raise ExecutionError("8-bit results are modelled with nz2nd only")
        if is_rows and ND_PARA.unpack(register(arguments, "nd_para"))["matrices"] != 1:
            raise ExecutionError("nz2nd is modelled for one matrix only")
        rows, length, pitch = self.transfer(arguments)
        bursts = Pattern(U8, rows, pitch, range(length))
        if rows > 1 and pitch < length:
            raise ExecutionError("dst_stride is so small that its bursts overlap")
        columns = n if is_rows else _strip_width(arguments) * rows

        src = fractals.result(arguments["src"], m, n, arguments["src_stride"])
        reads, scale = [Access("src", src, _ALIGNMENT)], None
        if finish.scales == "column":
            reads.append(column_scales(arguments, columns))
        elif finish.scales:
            scale = np.array([register(arguments, "quant_pre")], np.int64)

        def store(values: Array, table: Array | None = None) -> tuple[Array]:
            scales = scale if table is None else table.ravel().view(np.int64)[:columns]
            matrix = finish.apply(values[:, :columns], arguments["dst"], scales)
            if is_rows:
                return (matrix,)
            return (matrix.reshape(m, bursts.rows, -1).swapaxes(0, 1).reshape(bursts.rows, -1),)

        writes = (Access("dst", bursts),)
        return Action(tuple(reads), writes, store, unit_flag=unit_flag_of(arguments))

    def transfer(self, arguments: Arguments) -> Transfer:
        m, n, stride = arguments["m"], arguments["n"], arguments["dst_stride"]
        size = arguments["dst"].size
        if arguments["nz2nd"]:
            return Transfer(m, n * size, stride * size)
        width = _strip_width(arguments)
        return Transfer(ceil_div(n, width), m * width * size, stride * BLOCK)

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        requesting = arguments["requests"] * target["fixpipe.request_cycles"]
        return Cost(target["store.start_cycles"] + requesting, target["store.latency_cycles"])


def _strip_width(arguments: Arguments) -> int:
    return ROWS // 2 if arguments["channel_split"] else ROWS


def _choice(c_type: str, finishes: Mapping[int, Finish]) -> Choice:
    return Choice(c_type, {number: finish.name for number, finish in finishes.items()})


def readout() -> Iterator[Instruction]:
    source: dict[str, OperandKind] = {"src": PointerInto(L0C), "sid": SID}
    to_ub = {**source, "bursts": Field(12), **IN_BLOCKS, "mode": _choice("ConvRelu_t", _MODES)}
    yield ReadoutToUb("copy_matrix_cc_to_ubuf", Pipe.V, {"dst": PointerInto(UB), **to_ub})
    to_gm = {
        **source,
        "n": Field(12),
        "m": Field(16),
        "dst_stride": Field(32),
        "src_stride": Field(16),
        "unit_flag": Field(2),
        "quant": _choice("QuantMode_t", _QUANTS),
        **dict.fromkeys(("relu", "channel_split", "nz2nd"), Field(1)),
    }
    yield Fixpipe("copy_matrix_cc_to_gm", Pipe.FIX, {"dst": PointerInto(GM), **to_gm})
    yield RegisterWrite("set_nd_para", Pipe.S, {"config": ND_PARA})
