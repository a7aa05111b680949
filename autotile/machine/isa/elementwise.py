"""Vector instructions that work lane by lane: arithmetic, shifts and conversion."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BF16, BOOL, F16, F32, I8, I16, I32, I64, U8, DType
from autotile.errors import ExecutionError
from autotile.machine.isa import arithmetic
from autotile.machine.isa.arithmetic import Function, calculate
from autotile.machine.isa.control import CONTROL
from autotile.machine.isa.description import (
    Action,
    Arguments,
    Field,
    Instruction,
    OperandKind,
    Special,
)
from autotile.machine.isa.program import Pipe
from autotile.machine.isa.vector import (
    IN_UB,
    REPEAT,
    RowOperation,
    VectorOperation,
    counted_elements,
    enabled_lanes,
    lanes_of,
)

_ACCUMULATING = ("vadd", "vsub", "vmul", "vmax", "vmin")


@dataclass(frozen=True, eq=False)
class Arithmetic(VectorOperation):
    function: Function
    sources: tuple[str, ...]

    def decode(self, arguments: Arguments) -> Action:
        dtype = arguments["dst"]
        lanes = enabled_lanes(arguments["mask"], dtype)
        accumulates = self.name in _ACCUMULATING and not (
            arguments["dst_repeat"] and arguments["src1_repeat"]
        )
        return Action(
            tuple(lanes_of(source, arguments, lanes) for source in self.sources),
            (lanes_of("dst", arguments, lanes),),
            lambda *values: (calculate(self.function, dtype, *values),),
            accumulator="src1" if accumulates else None,
        )


@dataclass(frozen=True, eq=False)
class Fill(VectorOperation):
    def decode(self, arguments: Arguments) -> Action:
        lanes = enabled_lanes(arguments["mask"], arguments["dst"])
        return Action((), (lanes_of("dst", arguments, lanes),), lambda scalar: (scalar,))


@dataclass(frozen=True, eq=False)
class Conversion(VectorOperation):
    source: DType
    result: DType
    rounding: str

    registers = ("ctrl",)

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        for operand, expected in (("src", self.source), ("dst", self.result)):
            given = pointers[operand]
            if given is not expected and not (given is BOOL and expected.size == 1):
                raise ExecutionError(f"{operand} points at {given}, not {expected}")
        return self.source

    def decode(self, arguments: Arguments) -> Action:
        source, result = self.source, self.result
        lanes = enabled_lanes(arguments["mask"], source if source.size > result.size else result)
        wraps = not result.is_float and CONTROL.raw("wraps_integers", arguments["ctrl"] or 0)
        if wraps and source.is_float:
            raise ExecutionError("a conversion of floats that does not saturate is not modelled")

        def convert(values: Array) -> tuple[Array]:
            if wraps:
                return (values.astype(result.numpy),)
            return (arithmetic.convert(values, source, result, self.rounding),)

        return Action(
            (lanes_of("src", arguments, lanes, source),),
            (lanes_of("dst", arguments, lanes, result),),
            convert,
            may_share_start=True,
        )


@dataclass(frozen=True, eq=False)
class CopyLanes(RowOperation):
    def action(self, arguments: Arguments) -> Action | None:
        if (count := counted_elements(arguments)) == 0 or not arguments["repeat"]:
            return None
        lanes = tuple(range(count)) if count else enabled_lanes(arguments["mask"], arguments["dst"])
        reads, writes = ((lanes_of(side, arguments, lanes),) for side in ("src", "dst"))
        return Action(reads, writes, lambda values: (values,))


@dataclass(frozen=True, eq=False)
class Shift(VectorOperation):
    """A vector shift. With `round`, a signed shift to the right adds the last bit that it drops."""

    def decode(self, arguments: Arguments) -> Action:
        dtype, distance = arguments["dst"], arguments["distance"]
        if distance > 8 * dtype.size:
            raise ExecutionError(f"it shifts {dtype} by {distance} bits")
        lanes = enabled_lanes(arguments["mask"], dtype)
        half = (1 << distance) // 2 if arguments.get("round") and dtype.limits[0] < 0 else 0

        def shift(values: Array) -> tuple[Array]:
            wide = values.astype(np.int64)
            moved = wide << distance if self.name == "vshl" else (wide + half) >> distance
            return (moved.astype(dtype.numpy),)

        reads, writes = ((lanes_of(side, arguments, lanes),) for side in ("src", "dst"))
        return Action(reads, writes, shift)


def _strides(*operands: str, block: Field, repeat: Field) -> dict[str, OperandKind]:
    return {
        "repeat": REPEAT,
        **{f"{operand}_block": block for operand in operands},
        **{f"{operand}_repeat": repeat for operand in operands},
    }


def _relu(values: Array) -> Array:
    return np.asarray(np.maximum(values, 0))


SOURCES = {"src0": IN_UB, "src1": IN_UB} | _strides(
    "dst", "src0", "src1", block=Field(8), repeat=Field(8)
)
BINARY = {"dst": IN_UB} | SOURCES
_UNARY = {"dst": IN_UB, "src": IN_UB} | _strides(
    "dst", "src", block=Field(16), repeat=Field("unary_repeat_stride_bits")
)
_SCALAR = {"scalar": Special.SCALAR} | _strides(
    "dst", "src", block=Field("scalar_block_stride_bits"), repeat=Field(8)
)
WITH_SCALAR = {"dst": IN_UB, "src": IN_UB} | _SCALAR
_SHIFT: dict[str, OperandKind] = {
    "dst": IN_UB,
    "src": IN_UB,
    "distance": Field(32, most=32),
    **_UNARY,
}

# name: (what it computes, whose timing it has)
_BINARY_FUNCTIONS: Mapping[str, tuple[Function, str]] = {
    "vadd": (np.add, "vadd"),
    "vsub": (np.subtract, "vsub"),
    "vmul": (np.multiply, "vmul"),
    "vdiv": (np.divide, "vdiv"),
    "vmax": (np.maximum, "vmax"),
    "vmin": (np.minimum, "vmax"),
    "vand": (np.bitwise_and, "vand"),
    "vor": (np.bitwise_or, "vand"),
}
_UNARY_FUNCTIONS: Mapping[str, tuple[Function, str]] = {
    "vabs": (np.abs, "vabs"),
    "vrelu": (_relu, "vabs"),
    "vnot": (np.invert, "vabs"),
    "vexp": (arithmetic.exp, "vexp"),
    "vln": (arithmetic.log, "vln"),
    "vsqrt": (np.sqrt, "vsqrt"),
    "vrec": (arithmetic.reciprocal_estimate, "vrec"),
    "vrsqrt": (arithmetic.rsqrt_estimate, "vrec"),
}
_SCALAR_FUNCTIONS: Mapping[str, tuple[Function, str]] = {
    "vadds": (np.add, "vadds"),
    "vmuls": (np.multiply, "vmuls"),
    "vmaxs": (np.maximum, "vadds"),
    "vmins": (np.minimum, "vadds"),
}
_CONVERTED_TYPES = {
    "f16": F16,
    "f32": F32,
    "bf16": BF16,
    "s64": I64,
    "s32": I32,
    "s16": I16,
    "s8": I8,
    "u8": U8,
}


def elementwise() -> Iterator[Instruction]:
    for table, operands, sources in (
        (_BINARY_FUNCTIONS, BINARY, ("src0", "src1")),
        (_UNARY_FUNCTIONS, _UNARY, ("src",)),
        (_SCALAR_FUNCTIONS, WITH_SCALAR, ("src",)),
    ):
        for name, (function, timed_as) in table.items():
            yield Arithmetic(name, Pipe.V, operands, timed_as, function, sources)
    yield Arithmetic(
        "vaxpy", Pipe.V, WITH_SCALAR, "vaxpy", lambda x, y, a: a * x + y, ("src", "dst")
    )
    for name, fused in (("vmla", lambda x, y, z: x * y + z), ("vmadd", lambda x, y, z: x * z + y)):
        yield Arithmetic(name, Pipe.V, BINARY, "vmla", fused, ("src0", "src1", "dst"))
    far = {"dst_repeat": Field("unary_repeat_stride_bits", promised=255)}
    yield Fill("vector_dup", Pipe.V, {"dst": IN_UB} | _SCALAR | far, "vector_dup")

    yield CopyLanes("vcopy", Pipe.V, _UNARY, "vcopy")
    yield Shift("vshl", Pipe.V, _SHIFT, "vshl")
    yield Shift("vshr", Pipe.V, _SHIFT | {"round": Field(1)}, "vshl")

    # Every name that the scheme allows; a target lists the few that it has.
    for source, result, mode in product(_CONVERTED_TYPES, _CONVERTED_TYPES, ("", *"rafczo")):
        dtypes = _CONVERTED_TYPES[source], _CONVERTED_TYPES[result]
        name = f"vconv_{source}2{result}{mode}"
        yield Conversion(name, Pipe.V, _UNARY, "vconv", *dtypes, mode or "r")
