"""Vector instructions that reduce each repeat, or each block of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK, I32, U16, DType
from autotile.machine.isa.arithmetic import Function, calculate, tree_reduce
from autotile.machine.isa.description import (
    Access,
    Action,
    Arguments,
    Choice,
    Field,
    Instruction,
    OperandKind,
    Report,
)
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT, Pattern, scattered
from autotile.machine.isa.program import Pipe
from autotile.machine.isa.vector import (
    IN_UB,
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
    """A reduction across lanes. `groups` results per repeat; `dst_repeat` counts that many
    elements. In mode 1 the results go to an accumulator instead. That it adds them in order, and in
    their own type, is a guess."""

    function: Function
    identity: float
    groups: int | None
    """None for one in each two lanes."""

    def decode(self, arguments: Arguments) -> Action:
        dtype: DType = arguments["src"]
        lanes, width = enabled_lanes(arguments["mask"], dtype), lanes_per_repeat(dtype)
        columns, groups = np.array(lanes), self.groups or width // 2
        live_groups = np.unique(columns // (width // groups))

        def reduce(values: Array) -> tuple[Array]:
            if values.shape[1] < width:
                values, enabled = np.full((len(values), width), self.identity, dtype.numpy), values
                values[:, columns[: enabled.shape[1]]] = enabled
            grouped = values.reshape(len(values), groups, -1)
            return (tree_reduce(self.function, dtype, grouped)[:, live_groups],)

        def accumulated(parts: Sequence[Array]) -> int:
            total = np.zeros(1, dtype.numpy)
            for term in np.vstack([reduce(part)[0] for part in parts]):
                total = calculate(self.function, dtype, total, term)
            return _bits(total)

        reads = (lanes_of("src", arguments, lanes),)
        if arguments.get("mode"):
            return Action(reads, (), lambda _: (), report=Report("acc_val", accumulated))
        unit = groups * dtype.size
        pitch = arguments["dst_repeat"] * unit
        results = scattered(dtype, arguments["repeat"], pitch, live_groups.tolist())
        return Action(
            reads, (Access("dst", results, min(unit, BLOCK)),), reduce, may_share_start=True
        )


@dataclass(frozen=True, eq=False)
class Extremum(VectorOperation):
    """A value and its lane per repeat; `dst_repeat` counts whatever one repeat writes. Chips that
    take an `order` also keep the best of all repeats, with its place among all their lanes."""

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

        def best_of_all(rows: Sequence[Array]) -> int:
            values = np.concatenate([part.ravel() for part in rows])
            repeat, column = divmod(best := int(self.locate(values)), len(lanes))
            return _bits(values[best:]) | (repeat * lanes_per_repeat(dtype) + lanes[column]) << 32

        report = Report("max_min_cnt", best_of_all) if "order" in arguments else None
        unit = len(parts) * raw.size
        pitch = arguments["dst_repeat"] * unit
        results = Pattern(raw, arguments["repeat"], pitch, range(len(parts)))
        reads, writes = (lanes_of("src", arguments, lanes),), (Access("dst", results, unit),)
        return Action(reads, writes, find, may_share_start=True, report=report)


def _bits(values: Array) -> int:
    """Of the first."""
    return int(values.view(f"u{values.itemsize}")[0])


def reductions() -> Iterator[Instruction]:
    strides = dict.fromkeys(("dst_repeat", "src_block", "src_repeat"), Field(16))
    operands: dict[str, OperandKind] = {"dst": IN_UB, "src": IN_UB, "repeat": REPEAT, **strides}
    mode = Field(1, is_extra=True)
    yield Reduction("vcadd", Pipe.V, operands | {"mode": mode}, "vcadd", np.add, 0, 1)
    yield Reduction("vcpadd", Pipe.V, operands, "vcpadd", np.add, 0, None)
    yield Reduction("vcgadd", Pipe.V, operands, "vcgadd", np.add, 0, BLOCKS_PER_REPEAT)
    yield Reduction("vcgmax", Pipe.V, operands, "vcgmax", np.maximum, -np.inf, BLOCKS_PER_REPEAT)
    yield Reduction("vcgmin", Pipe.V, operands, "vcgmax", np.minimum, np.inf, BLOCKS_PER_REPEAT)
    yield Extremum("vcmax", Pipe.V, operands | {"order": _ORDER}, "vcmax", np.argmax)
    yield Extremum("vcmin", Pipe.V, operands | {"order": _ORDER}, "vcmax", np.argmin)
