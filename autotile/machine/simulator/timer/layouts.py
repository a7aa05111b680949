"""Which operands of a call affect its time, and the work that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from autotile.base.dtypes import DType
from autotile.machine.isa.banks import BlockWalk, cycles_per_repeat
from autotile.machine.isa.description import Operation, PointerInto, Special
from autotile.machine.isa.instructions import INSTRUCTIONS, operands
from autotile.machine.isa.program import GM
from autotile.machine.simulator.timer.addresses import AddressAnalysis
from autotile.machine.simulator.timer.tree import Flow, Stream, Work
from autotile.machine.targets import Target

Place: TypeAlias = tuple[Stream, int] | float
"""A transfer's stream and alignment, or else the cycles that UB's banks need for each repeat."""

Strided: TypeAlias = tuple[int, int, int]
"""A pointer, its block stride and its repeat stride."""


@dataclass(frozen=True, eq=False)
class OperandLayout:
    """Positions among a call's operands."""

    operation: Operation
    names: tuple[str, ...]
    """Of the pointers, whose types matter, and then of the fields."""
    pointers: tuple[int, ...]
    fields: tuple[int, ...]
    tensor: int | None
    scalar: int | None
    unit_flag: int | None
    written: Strided | None
    read: tuple[Strided, ...]

    def bank_cycles(self, args: Sequence[Any], addresses: AddressAnalysis) -> float:
        """As the operands lie on the first trip of the loops around the call."""

        def walk(operand: Strided) -> BlockWalk:
            pointer, block, repeat = operand
            first = addresses.first_block(args[pointer])
            return BlockWalk(first, addresses.first(args[block]), addresses.first(args[repeat]))

        return cycles_per_repeat(self.written and walk(self.written), *map(walk, self.read))

    def work(self, place: Place, values: Sequence[int | DType]) -> Work:
        arguments: dict[str, Any] = dict(zip(self.names, values, strict=True))
        if not isinstance(place, tuple):
            return Work(self.operation, arguments | {"bank_cycles": place}, {})
        (stream, alignment), transfer = place, self.operation.transfer(arguments)
        flow = Flow(transfer.size, float(transfer.requests(alignment)))
        return Work(self.operation, arguments | {"requests": flow.requests}, {stream: flow})


@lru_cache(maxsize=4096)
def layout_of(name: str, target: Target) -> OperandLayout | None:
    """None for an instruction that touches no memory."""
    kinds, operation = operands(name, target), INSTRUCTIONS[name]
    if not isinstance(operation, Operation):
        return None
    at = {name: position for position, name in enumerate(kinds)}
    timed = [n for n in operation.cost_operands if n in at and not isinstance(kinds[n], Special)]
    pointers = [name for name in timed if isinstance(kinds[name], PointerInto)]
    fields = [name for name in timed if name not in pointers]
    by_kind = {kind: position for position, kind in enumerate(kinds.values())}
    strided = {
        name: (at[name], at[f"{name}_block"], at[f"{name}_repeat"])
        for name in kinds
        if f"{name}_block" in at and f"{name}_repeat" in at
    }
    return OperandLayout(
        operation,
        (*pointers, *fields),
        tuple(at[name] for name in pointers),
        tuple(at[name] for name in fields),
        tensor=by_kind.get(PointerInto(GM)),
        scalar=by_kind.get(Special.SCALAR),
        unit_flag=at.get("unit_flag"),
        written=strided.pop("dst", None),
        read=tuple(strided.values()),
    )
