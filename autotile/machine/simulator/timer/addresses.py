"""What timing can know of an address without following the loops around it."""

from collections.abc import Mapping

from autotile.base.dtypes import BLOCK
from autotile.base.integers import OPERATORS, Int, Op, Var
from autotile.machine.isa.program import Pointer
from autotile.machine.isa.transfers import LINE


class AddressAnalysis:
    def __init__(self, lets: Mapping[Var, Int]) -> None:
        self._lets = lets
        self._firsts: dict[Var, int] = {}

    def alignment(self, pointer: Pointer) -> int:
        """A power of two, up to a line, that always divides the address. Tensors start on lines."""
        return min(self._divisor(pointer.offset) * pointer.dtype.size, LINE)

    def first_block(self, pointer: Pointer) -> int:
        return (pointer.buffer.address + self.first(pointer.offset) * pointer.dtype.size) // BLOCK

    def first(self, value: Int) -> int:
        """Its value when every index, and all data, is 0."""
        if isinstance(value, int):
            return value
        if isinstance(value, Op):
            left, right = self.first(value.left), self.first(value.right)
            return OPERATORS[value.op](left, right) if right or value.op not in ("//", "%") else 0
        if not isinstance(value, Var) or value not in self._lets:
            return 0
        if value not in self._firsts:
            self._firsts[value] = self.first(self._lets[value])
        return self._firsts[value]

    def _divisor(self, value: Int) -> int:
        if isinstance(value, int):
            return (value | LINE) & -(value | LINE)
        if isinstance(value, Op) and value.op == "*":
            return self._divisor(value.left) * self._divisor(value.right)
        if isinstance(value, Op) and value.op in ("+", "-", "%", "min", "max"):
            return min(self._divisor(value.left), self._divisor(value.right))
        if isinstance(value, Op) and value.op == "&":
            return max(self._divisor(value.left), self._divisor(value.right))
        if isinstance(value, Var) and value in self._lets:
            return self._divisor(self._lets[value])
        return 1
