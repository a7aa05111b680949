"""Vector instructions that make a bit for each lane, or choose by one."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK, U8, DType
from autotile.errors import ExecutionError
from autotile.machine.isa.arithmetic import Function
from autotile.machine.isa.description import (
    CMPMASK,
    Access,
    Action,
    Arguments,
    Field,
    Instruction,
    indirect,
)
from autotile.machine.isa.elementwise import BINARY, SOURCES, WITH_SCALAR
from autotile.machine.isa.patterns import Pattern, scattered
from autotile.machine.isa.program import UB, Pipe
from autotile.machine.isa.vector import (
    IN_UB,
    VectorOperation,
    enabled_lanes,
    lanes_of,
    lanes_per_repeat,
)

BY_REGISTER, OR_CONSTANT, BY_ADDRESS = range(3)
"""The modes of vsel. The bits are in CMPMASK; or at src1, and CMPMASK holds the other value; or at
the address that CMPMASK holds."""

_REGISTER_BITS = 128
_ADDRESS_BITS = 32


@dataclass(frozen=True, eq=False)
class Compare(VectorOperation):
    """Into CMPMASK."""

    function: Function

    def decode(self, arguments: Arguments) -> Action:
        lanes = enabled_lanes(arguments["mask"], arguments["src0"])
        return Action(
            _both_sources(arguments, lanes),
            (_register(arguments["repeat"], lanes),),
            lambda left, right: (self.function(left, right),),
        )


@dataclass(frozen=True, eq=False)
class CompareToBits(Compare):
    """Into UB, densely, with the lowest lane in the lowest bit."""

    sources: tuple[str, ...]

    obeys_mask = False

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        return super().element_type({name: pointers[name] for name in self.sources})

    def decode(self, arguments: Arguments) -> Action:
        lanes = lanes_per_repeat(arguments[self.sources[0]])
        packed = Pattern(U8, arguments["repeat"], lanes // 8, range(lanes // 8))
        return Action(
            tuple(lanes_of(source, arguments, tuple(range(lanes))) for source in self.sources),
            (Access("dst", packed),),
            lambda left, right: (np.packbits(self.function(left, right), 1, bitorder="little"),),
            may_share_start=True,
        )


@dataclass(frozen=True, eq=False)
class SetCompareMask(VectorOperation):
    obeys_mask = False
    cost_operands = ()

    def repeats(self, arguments: Arguments) -> float:
        return 1

    def decode(self, arguments: Arguments) -> Action:
        return Action(
            (Access("src", Pattern(U8, 1, 0, range(_REGISTER_BITS // 8))),),
            (_register(1, tuple(range(_REGISTER_BITS))),),
            lambda packed: (np.unpackbits(packed, 1, bitorder="little"),),
        )


@dataclass(frozen=True, eq=False)
class Select(VectorOperation):
    """A bit of 1 picks src0. Bits in UB follow one another from repeat to repeat."""

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        return super().element_type({name: pointers[name] for name in ("dst", "src0")})

    def lanes_in_repeat(self, pointers: Mapping[str, DType]) -> int:
        return lanes_per_repeat(pointers["dst"])

    def action(self, arguments: Arguments) -> Action | None:
        act = super().action
        if arguments.get("mode") != BY_ADDRESS:
            return act(arguments)

        @lru_cache(maxsize=8)
        def at(address: int) -> Action | None:
            if address % BLOCK:
                raise ExecutionError(f"CMPMASK holds {address:,}, which is no address of a block")
            return act({**arguments, "address": address})

        held = _register(1, tuple(range(_ADDRESS_BITS)))
        return indirect(held, lambda bits: at(int(_packed(bits).view("<u4")[0, 0])))

    def decode(self, arguments: Arguments) -> Action:
        dtype, repeat, mode = arguments["dst"], arguments["repeat"], arguments.get("mode", 0)
        lanes = enabled_lanes(arguments["mask"], dtype)
        first, second = (lanes_of(name, arguments, lanes, dtype) for name in ("src0", "src1"))
        writes = (lanes_of("dst", arguments, lanes),)
        if mode == BY_REGISTER:
            reads = _register(repeat, lanes), first, second
            return Action(reads, writes, lambda *values: (np.where(*values),))
        start, columns = arguments.get("address", 0), np.array(lanes)
        bytes_used = range(start, start + lanes[-1] // 8 + 1)
        bits = Pattern(U8, repeat, lanes_per_repeat(dtype) // 8, bytes_used)

        def select(packed: Array, chosen: Array, other: Array, *_: Array) -> tuple[Array]:
            if mode == OR_CONSTANT:
                other = _packed(other).view(dtype.numpy)
            is_set = np.unpackbits(packed, 1, bitorder="little")[:, columns]
            return (np.where(is_set, chosen, other),)

        if mode == OR_CONSTANT:
            constant = _register(repeat, tuple(range(8 * dtype.size)))
            return Action((Access("src1", bits), first, constant), writes, select)
        address = _register(repeat, tuple(range(_ADDRESS_BITS)))
        return Action((Access(UB, bits), first, second, address), writes, select)


def _both_sources(arguments: Arguments, lanes: tuple[int, ...]) -> tuple[Access, Access]:
    return lanes_of("src0", arguments, lanes), lanes_of("src1", arguments, lanes)


def _register(repeat: int, bits: tuple[int, ...]) -> Access:
    """The model keeps a byte for each bit of CMPMASK."""
    return Access(CMPMASK, scattered(U8, repeat, 0, bits))


def _packed(bits: Array) -> Array:
    return np.packbits(bits, 1, bitorder="little")


def comparisons() -> Iterator[Instruction]:
    for relation in ("eq", "ne", "lt", "gt", "le", "ge"):
        test = getattr(operator, relation)
        yield Compare(f"vcmp_{relation}", Pipe.V, SOURCES, "vcmp", test)
        yield CompareToBits(f"vcmpv_{relation}", Pipe.V, BINARY, "vcmp", test, ("src0", "src1"))
        yield CompareToBits(f"vcmpvs_{relation}", Pipe.V, WITH_SCALAR, "vcmpvs", test, ("src",))
    yield SetCompareMask("set_cmpmask", Pipe.V, {"src": IN_UB}, "set_cmpmask")
    mode = Field(2, most=BY_ADDRESS, is_extra=True)
    yield Select("vsel", Pipe.V, BINARY | {"mode": mode}, "vsel")
