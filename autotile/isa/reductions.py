"""Vector instructions that reduce each repeat, or each block of it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from autotile.dtypes import I32, U16, DType
from autotile.errors import ExecutionError
from autotile.isa.arithmetic import Function, tree_reduce
from autotile.isa.description import (
    Access,
    Action,
    Arguments,
    Choice,
    Field,
    Instruction,
    OperandKind,
)
from autotile.isa.patterns import BLOCKS_PER_REPEAT, Array, Pattern, scattered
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

VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX = range(4)
"""What `order` makes vcmax and vcmin write."""

_ORDER = Choice(
    "Order_t",
    dict(enumerate(("VALUE_INDEX", "INDEX_VALUE", "ONLY_VALUE", "ONLY_INDEX"))),
    is_extra=True,
)


@dataclass(frozen=True, eq=False)
class Reduction(VectorOperation):
    """`groups` results per repeat; `dst_repeat` counts that many elements."""

    function: Function
    identity: float
    groups: int

    def decode(self, arguments: Arguments) -> Action:
        if arguments.get("mode"):
            raise ExecutionError("only mode 0, which writes to UB, is modelled")
        dtype: DType = arguments["src"]
        lanes, width = enabled_lanes(arguments["mask"], dtype), lanes_per_repeat(dtype)
        columns = np.array(lanes)
        live_groups = np.unique(columns // (width // self.groups))

        def reduce(values: Array) -> tuple[Array]:
            if len(lanes) < width:
                values, enabled = np.full((len(values), width), self.identity, dtype.numpy), values
                values[:, columns] = enabled
            grouped = values.reshape(len(values), self.groups, -1)
            return (tree_reduce(self.function, dtype, grouped)[:, live_groups],)

        unit = self.groups * dtype.size
        pitch = arguments["dst_repeat"] * unit
        results = scattered(dtype, arguments["repeat"], pitch, live_groups.tolist())
        reads, writes = (lanes_of("src", arguments, lanes),), (Access("dst", results, unit),)
        return Action(reads, writes, reduce, may_share_start=True)


@dataclass(frozen=True, eq=False)
class Extremum(VectorOperation):
    """A value and its lane per repeat; `dst_repeat` counts whatever one repeat writes. That is
    documented for pairs, and a guess for a value or an index alone."""

    locate: Function

    def decode(self, arguments: Arguments) -> Action:
        dtype: DType = arguments["src"]
        lanes, order = enabled_lanes(arguments["mask"], dtype), arguments.get("order", VALUE_INDEX)
        raw = U16 if dtype.size == 2 and order != ONLY_INDEX else I32
        lane_numbers = np.array(lanes, raw.numpy)
        parts = {VALUE_INDEX: "vi", INDEX_VALUE: "iv", ONLY_VALUE: "v", ONLY_INDEX: "i"}[order]

        def find(values: Array) -> tuple[Array]:
            best = self.locate(values, axis=1, keepdims=True)
            value = np.take_along_axis(values, best, axis=1).view(f"u{dtype.size}")
            found = {"v": value, "i": lane_numbers[best]}
            return (np.hstack([found[part].astype(raw.numpy) for part in parts]),)

        unit = len(parts) * raw.size
        pitch = arguments["dst_repeat"] * unit
        results = Pattern(raw, arguments["repeat"], pitch, range(len(parts)))
        reads, writes = (lanes_of("src", arguments, lanes),), (Access("dst", results, unit),)
        return Action(reads, writes, find, may_share_start=True)


def reductions() -> Iterator[Instruction]:
    strides = dict.fromkeys(("dst_repeat", "src_block", "src_repeat"), Field(16))
    operands: dict[str, OperandKind] = {"dst": IN_UB, "src": IN_UB, "repeat": REPEAT, **strides}
    yield Reduction("vcadd", Pipe.V, operands | {"mode": MODE}, "vcadd", np.add, 0, 1)
    yield Reduction("vcgadd", Pipe.V, operands, "vcgadd", np.add, 0, BLOCKS_PER_REPEAT)
    yield Reduction("vcgmax", Pipe.V, operands, "vcgmax", np.maximum, -np.inf, BLOCKS_PER_REPEAT)
    yield Reduction("vcgmin", Pipe.V, operands, "vcgmax", np.minimum, np.inf, BLOCKS_PER_REPEAT)
    yield Extremum("vcmax", Pipe.V, operands | {"order": _ORDER}, "vcmax", np.argmax)
    yield Extremum("vcmin", Pipe.V, operands | {"order": _ORDER}, "vcmax", np.argmin)
