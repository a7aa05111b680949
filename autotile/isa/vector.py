"""What all vector instructions share: repeats of eight blocks, under a mask."""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from autotile.dtypes import F32, DType
from autotile.errors import ExecutionError
from autotile.isa.description import Access, Arguments, Cost, Field, Operation, PointerInto
from autotile.isa.patterns import BLOCKS_PER_REPEAT, strided
from autotile.isa.program import UB
from autotile.targets import Target

IN_UB = PointerInto(UB)
REPEAT = Field(8)
MODE = Field(2, is_extra=True)


@dataclass(frozen=True, eq=False)
class VectorOperation(Operation):
    timed_as: str
    """Whose slope and latency in the target apply."""

    obeys_mask: ClassVar[bool] = True
    cost_operands: ClassVar[tuple[str, ...]] = ("dst", "repeat")

    def repeats(self, arguments: Arguments) -> float:
        """How many times it pays the slope."""
        return float(arguments["repeat"])

    def slope(self, dtype: DType | None, target: Target) -> float:
        """Cycles for each repeat, if no bank is wanted twice."""
        wide = f"{self.timed_as}.float32_slope"
        return target[
            wide if dtype is F32 and wide in target.constants else f"{self.timed_as}.slope"
        ]

    def latency(self, target: Target) -> float:
        return target[f"{self.timed_as}.latency_cycles"]

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        each = max(self.slope(arguments.get("dst"), target), arguments["bank_cycles"])
        busy = max(each * self.repeats(arguments), target["vector.least_cycles"])
        return Cost(busy, self.latency(target))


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
