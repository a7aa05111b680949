"""Vector instructions that work lane by lane: arithmetic, conversion, comparison and selection."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from autotile.dtypes import BF16, BOOL, F16, F32, I8, I32, U8, DType
from autotile.errors import ExecutionError
from autotile.isa import arithmetic
from autotile.isa.arithmetic import Function, calculate
from autotile.isa.description import (
    CMPMASK,
    Access,
    Action,
    Arguments,
    Field,
    Instruction,
    OperandKind,
    Special,
)
from autotile.isa.patterns import Array, Pattern, scattered
from autotile.isa.program import Pipe
from autotile.isa.vector import (
    IN_UB,
    MODE,
    REPEAT,
    VectorOperation,
    enabled_lanes,
    lanes_of,
    lanes_per_repeat,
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

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        for operand, expected in (("src", self.source), ("dst", self.result)):
            given = pointers[operand]
            if given is not expected and not (given is BOOL and expected.size == 1):
                raise ExecutionError(f"{operand} points at {given}, not {expected}")
        return self.source

    def decode(self, arguments: Arguments) -> Action:
        source, result = self.source, self.result
        lanes = enabled_lanes(arguments["mask"], source if source.size > result.size else result)
        return Action(
            (lanes_of("src", arguments, lanes, source),),
            (lanes_of("dst", arguments, lanes, result),),
            lambda values: (arithmetic.convert(values, source, result, self.rounding),),
            may_share_start=True,
        )


@dataclass(frozen=True, eq=False)
class Compare(VectorOperation):
    """Into CMPMASK."""

    function: Function

    def decode(self, arguments: Arguments) -> Action:
        lanes = enabled_lanes(arguments["mask"], arguments["src0"])
        return Action(
            _both_sources(arguments, lanes),
            (_compare_mask(arguments, lanes),),
            lambda left, right: (self.function(left, right),),
        )


@dataclass(frozen=True, eq=False)
class CompareToBits(Compare):
    """Into UB, densely, with the lowest lane in the lowest bit."""

    obeys_mask = False

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        return super().element_type({name: pointers[name] for name in ("src0", "src1")})

    def decode(self, arguments: Arguments) -> Action:
        lanes = lanes_per_repeat(arguments["src0"])
        packed = Pattern(U8, arguments["repeat"], lanes // 8, range(lanes // 8))
        return Action(
            _both_sources(arguments, tuple(range(lanes))),
            (Access("dst", packed),),
            lambda left, right: (np.packbits(self.function(left, right), 1, bitorder="little"),),
        )


@dataclass(frozen=True, eq=False)
class Select(VectorOperation):
    def decode(self, arguments: Arguments) -> Action:
        if arguments.get("mode"):
            raise ExecutionError("only mode 0, which reads CMPMASK, is modelled")
        lanes = enabled_lanes(arguments["mask"], arguments["dst"])
        return Action(
            (_compare_mask(arguments, lanes), *_both_sources(arguments, lanes)),
            (lanes_of("dst", arguments, lanes),),
            _select,
        )


def _select(chosen: Array, first: Array, second: Array) -> tuple[Array]:
    return (np.where(chosen, first, second),)


def _both_sources(arguments: Arguments, lanes: tuple[int, ...]) -> tuple[Access, Access]:
    return lanes_of("src0", arguments, lanes), lanes_of("src1", arguments, lanes)


def _compare_mask(arguments: Arguments, lanes: tuple[int, ...]) -> Access:
    """The model keeps a byte for each bit of the register."""
    return Access(CMPMASK, scattered(U8, arguments["repeat"], 0, lanes))


def _strides(*operands: str, block: Field, repeat: Field) -> dict[str, OperandKind]:
    return {
        "repeat": REPEAT,
        **{f"{operand}_block": block for operand in operands},
        **{f"{operand}_repeat": repeat for operand in operands},
    }


def _relu(values: Array) -> Array:
    return np.asarray(np.maximum(values, 0))


_SOURCES = {"src0": IN_UB, "src1": IN_UB} | _strides(
    "dst", "src0", "src1", block=Field(8), repeat=Field(8)
)
_BINARY = {"dst": IN_UB} | _SOURCES
_UNARY = {"dst": IN_UB, "src": IN_UB} | _strides(
    "dst", "src", block=Field(16), repeat=Field("unary_repeat_stride_bits")
)
_SCALAR = {"scalar": Special.SCALAR} | _strides(
    "dst", "src", block=Field("scalar_block_stride_bits"), repeat=Field(8)
)
_WITH_SCALAR = {"dst": IN_UB, "src": IN_UB} | _SCALAR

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
_CONVERTED_TYPES = {"f16": F16, "f32": F32, "bf16": BF16, "s32": I32, "s8": I8, "u8": U8}


def elementwise() -> Iterator[Instruction]:
    for table, operands, sources in (
        (_BINARY_FUNCTIONS, _BINARY, ("src0", "src1")),
        (_UNARY_FUNCTIONS, _UNARY, ("src",)),
        (_SCALAR_FUNCTIONS, _WITH_SCALAR, ("src",)),
    ):
        for name, (function, timed_as) in table.items():
            yield Arithmetic(name, Pipe.V, operands, timed_as, function, sources)
    yield Arithmetic(
        "vaxpy", Pipe.V, _WITH_SCALAR, "vaxpy", lambda x, y, a: a * x + y, ("src", "dst")
    )
    for name, fused in (("vmla", lambda x, y, z: x * y + z), ("vmadd", lambda x, y, z: x * z + y)):
        yield Arithmetic(name, Pipe.V, _BINARY, "vmla", fused, ("src0", "src1", "dst"))
    yield Fill("vector_dup", Pipe.V, {"dst": IN_UB} | _SCALAR, "vector_dup")

    for relation in ("eq", "ne", "lt", "gt", "le", "ge"):
        yield Compare(f"vcmp_{relation}", Pipe.V, _SOURCES, "vcmp", getattr(operator, relation))
        yield CompareToBits(
            f"vcmpv_{relation}", Pipe.V, _BINARY, "vcmp", getattr(operator, relation)
        )
    yield Select("vsel", Pipe.V, _BINARY | {"mode": MODE}, "vsel")

    # Every name that the scheme allows; a target lists the few that it has.
    for source, result, mode in product(_CONVERTED_TYPES, _CONVERTED_TYPES, ("", *"rafczo")):
        dtypes = _CONVERTED_TYPES[source], _CONVERTED_TYPES[result]
        name = f"vconv_{source}2{result}{mode}"
        yield Conversion(name, Pipe.V, _UNARY, "vconv", *dtypes, mode or "r")
