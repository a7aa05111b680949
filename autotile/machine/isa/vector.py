"""The base of all vector instructions: repeats of eight blocks, under a mask.

The mask has a bit for each lane of a repeat or, in count mode, is the number of elements in all.
An instruction is described for the first mode only: the second is whole repeats and a tail of it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

from autotile.base.dtypes import F32, DType
from autotile.base.integers import Int, ceil_div, maximum
from autotile.errors import ExecutionError
from autotile.machine.isa.description import (
    Access,
    Action,
    Arguments,
    Cost,
    Field,
    Operation,
    PointerInto,
)
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT, strided
from autotile.machine.isa.program import UB
from autotile.machine.isa.words import WORD_BITS
from autotile.machine.targets import Target

IN_UB = PointerInto(UB)
REPEAT = Field(8)

_MOST_COUNTED = 1 << 24
"""Far more elements than UB holds. A larger count is a mask of bits that was left behind."""


@dataclass(frozen=True, eq=False)
class VectorOperation(Operation):
    timed_as: str
    """Whose slope and latency in the target apply."""

    obeys_mask: ClassVar[bool] = True
    cost_operands: ClassVar[tuple[str, ...]] = ("dst", "repeat")

    def lanes_in_repeat(self, pointers: Mapping[str, DType]) -> int:
        """The elements that each repeat takes of a count."""
        return min(map(lanes_per_repeat, pointers.values()))

    def counted_repeats(self, count: Int, repeat: Int, lanes: int) -> Int:
        """How many times it pays the slope in count mode."""
        repeats: Int = ceil_div(count, lanes)
        return repeats

    def action(self, arguments: Arguments) -> Action | None:
        if not self.obeys_mask:
            return super().action(arguments)
        if (count := counted_elements(arguments)) is None:
            return super().action(arguments)
        pointers = {name: one for name, one in arguments.items() if isinstance(one, DType)}
        lanes = self.lanes_in_repeat(pointers)
        repeats, rest = divmod(count, lanes)

        def leading(enabled: int, repeat: int) -> Action | None:
            masked = {**arguments, "mask": (1 << enabled) - 1, "repeat": repeat}
            return self.decode(masked) if enabled and repeat else None

        whole, tail = leading(lanes, repeats), leading(rest, repeats + 1)
        return replace(whole, tail=tail) if whole else tail

    def repeats(self, arguments: Arguments) -> float:
        """How many times it pays the slope."""
        return float(arguments["repeat"])

    def slope(self, dtype: DType | None, target: Target) -> float:
        """Cycles for each repeat, if no bank is wanted twice."""
        wide = f"{self.timed_as}.float32_slope"
        return target[
            wide if dtype is F32 and wide in target.constants else f"{self.timed_as}.slope"
        ]

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        repeats, bank_cycles = self.repeats(arguments), arguments["bank_cycles"]
        return self.cost_of_repeats(repeats, arguments.get("dst"), bank_cycles, target)

    def cost_of_repeats(
        self, repeats: Any, dtype: DType | None, bank_cycles: Any, target: Target
    ) -> Cost:
        each = maximum(self.slope(dtype, target), bank_cycles)
        busy = maximum(each * repeats, target["vector.least_cycles"])
        return Cost(busy, target[f"{self.timed_as}.latency_cycles"])


@dataclass(frozen=True, eq=False)
class RowOperation(VectorOperation):
    """In count mode it keeps its `repeat`, and the count is the length of each."""

    def counted_repeats(self, count: Int, repeat: Int, lanes: int) -> Int:
        return repeat * super().counted_repeats(count, repeat, lanes)


def counted_elements(arguments: Arguments) -> int | None:
    """None if the mask has a bit for each lane."""
    if arguments["mask"] is None:
        raise ExecutionError("the vector mask has not been set")
    if not arguments["mask_is_count"]:
        return None
    count: int = arguments["mask"] % (1 << WORD_BITS)
    if count > _MOST_COUNTED:
        raise ExecutionError(f"in count mode, the mask asks for {count:,} elements")
    return count


def lanes_per_repeat(dtype: DType) -> int:
    return BLOCKS_PER_REPEAT * dtype.lanes


@lru_cache(maxsize=1024)
def enabled_lanes(mask: int, widest: DType) -> tuple[int, ...]:
    lanes = tuple(lane for lane in range(lanes_per_repeat(widest)) if mask >> lane & 1)
    if not lanes:
        raise ExecutionError(f"the mask is all zero in the lanes of {widest}")
    return lanes


def lanes_of(
    operand: str, arguments: Arguments, lanes: tuple[int, ...], dtype: DType | None = None
) -> Access:
    """The access of an operand that has a block stride and a repeat stride."""
    block_stride = arguments[f"{operand}_block"]
    if operand == "dst":
        block_stride = block_stride or 1  # as in AKG's functional model of the chip
    repeat, repeat_stride = arguments["repeat"], arguments[f"{operand}_repeat"]
    pattern = strided(dtype or arguments[operand], lanes, repeat, block_stride, repeat_stride)
    return Access(operand, pattern)
