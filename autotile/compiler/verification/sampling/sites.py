"""The statements that load or store global memory, with operands in block and loop indices."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from operator import mul
from typing import Any, TypeAlias, cast

from autotile.base.dtypes import U8
from autotile.base.integers import Bindings, Int, Symbolic, evaluate
from autotile.errors import ExecutionError
from autotile.machine.isa.description import Action, Operation
from autotile.machine.isa.patterns import Pattern
from autotile.machine.isa.program import Pointer
from autotile.machine.isa.ranged import Rewriter
from autotile.machine.isa.words import Packed


@dataclass(eq=False)
class CallSite:
    """An instruction."""

    operation: Operation
    operands: Mapping[str, Any]
    name: str
    """Of the operand that points at global memory."""

    @property
    def pointer(self) -> Pointer:
        return cast(Pointer, self.operands[self.name])

    @property
    def is_store(self) -> bool:
        return self.name != "src"

    @property
    def varying(self) -> list[Int]:
        """What its patterns depend on."""
        symbolic = (one for one in self.operands.values() if isinstance(one, Symbolic))
        groups = (one.varying.values() if isinstance(one, Packed) else [one] for one in symbolic)
        return [value for group in groups for value in group]

    def patterns(self, variables: Bindings) -> list[Pattern]:
        action = action_at(self.operation, self.operands, variables)
        accesses = (*action.reads, *action.writes) if action else ()
        return [cast(Pattern, one.pattern) for one in accesses if one.operand == self.name]


@dataclass(eq=False)
class ViewSite:
    """A view that a routine moves or, without axes, an element that the scalar unit does."""

    pointer: Pointer
    is_store: bool
    sizes: tuple[Int, ...] = ()
    strides: tuple[Int, ...] = ()

    @property
    def varying(self) -> list[Int]:
        return [one for one in (*self.sizes, *self.strides) if isinstance(one, Symbolic)]

    def patterns(self, variables: Bindings) -> list[Pattern]:
        size, first = self.pointer.dtype.size, 0
        axes: list[tuple[int, int]] = []
        for count, stride in zip(self.sizes, self.strides, strict=True):
            trips, pitch = int(evaluate(count, variables)), int(evaluate(stride, variables)) * size
            if trips <= 0:
                return []
            first += min(pitch, 0) * (trips - 1)
            axes += [(abs(pitch), trips)] if trips > 1 and pitch else []
        axes.sort()
        while axes and axes[0][0] == size:
            size *= axes.pop(0)[1]
        pitch, rows = axes.pop(0) if axes else (0, 1)
        places = itertools.product(*(range(trips) for _, trips in axes))
        starts = (first + sum(map(mul, place, (pitch for pitch, _ in axes))) for place in places)
        return [Pattern(U8, rows, pitch, range(start, start + size)) for start in starts]


AccessSite: TypeAlias = CallSite | ViewSite


def action_at(
    operation: Operation, operands: Mapping[str, Any], variables: Bindings
) -> Action | None:
    at_point = Rewriter(lambda value: evaluate(value, variables), {}).operand
    arguments = {
        name: one.dtype if isinstance(one, Pointer) else at_point(one)
        for name, one in operands.items()
    }
    if any(isinstance(value, Symbolic) for value in arguments.values()):
        raise ExecutionError("its operands depend on data")
    return operation.action(arguments | {"mask": 0, "mask_is_count": False})
