"""Collects a launch's statements, and names each integer where it is first needed."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from autotile.base.dtypes import BOOL, DType
from autotile.base.integers import OPERATORS, Int, Var
from autotile.machine.isa.intervals import Interval
from autotile.machine.isa.program import Assign, Let, Literal, Pointer, ScalarOp, Statement
from autotile.triton.hivm.linear import Atom, Linear
from autotile.triton.hivm.values import Float, MemrefValue

LARGEST_TREE = 400
"""A larger expression, such as a hash, goes to a register: the timer would unfold it as a tree."""


class ProgramBuilder:
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.depth = 0
        """The loops around the next statement."""
        self.line = 0
        self.variables: list[Var] = []
        """All that expressions have been given so far."""
        self._names = ChainMap[Linear, Var]()
        self._numbers = count()

    def emit(self, statement: Statement) -> None:
        self.statements.append(statement)

    @contextmanager
    def nested(self, is_loop: bool = False) -> Iterator[list[Statement]]:
        around = self.statements, self._names, self.depth
        self.statements, self._names = [], self._names.new_child()
        self.depth += is_loop
        yield self.statements
        self.statements, self._names, self.depth = around

    def fresh(self, stem: str) -> Var:
        return Var(f"{stem}{next(self._numbers)}")

    def variable(self, var: Var, bounds: Interval) -> Linear:
        self.variables.append(var)
        return Linear.of(Atom(var, bounds, self.depth))

    def register(self, value: Int | Literal, dtype: DType) -> Linear | Float:
        """What a register holds once it has been assigned `value`, and never again."""
        self.emit(Assign(var := self.fresh("r"), value, self.line))
        if dtype.is_float:
            return Float(var, dtype)
        return self.variable(var, Interval(*map(int, dtype.limits)))

    def computed(self, name: str, dtype: DType, *operands: Linear | Float) -> Linear | Float:
        return self.register(ScalarOp(name, dtype, tuple(map(self.operand, operands))), dtype)

    def tamed(self, value: Linear) -> Linear:
        if value.size <= LARGEST_TREE:
            return value
        self.emit(Assign(var := self.fresh("r"), self.integer(value), self.line))
        return self.variable(var, value.bounds)

    def operand(self, value: Linear | Float) -> Int | Literal:
        return value.operand if isinstance(value, Float) else self.integer(value)

    def pointer(self, region: MemrefValue, are_bits: bool = False) -> Pointer:
        """The library keeps truth values as bits."""
        offset = region.offset // 8 if are_bits and region.dtype is BOOL else region.offset
        elements = region.base // region.dtype.size + offset
        return Pointer(region.buffer, region.dtype, self.integer(elements))

    def integer(self, value: Linear) -> Int:
        if value in self._names:
            return self._names[value]
        total: Int = 0
        # What outer loops decide comes first, so that the timer finds it in one piece.
        for term, factor in sorted(value.terms.items(), key=lambda pair: pair[0].depth):
            total += self._term(term) * factor
        return self._named(value, total + value.constant)

    def _term(self, term: Atom) -> Int:
        if isinstance(term.form, Var):
            return term.form
        if (alone := Linear.of(term)) in self._names:
            return self._names[alone]
        op, left, right = term.form
        return self._named(alone, OPERATORS[op](self.integer(left), self.integer(right)))

    def _named(self, value: Linear, expression: Int) -> Int:
        if isinstance(expression, int | Var):
            return expression
        self._names[value] = var = self.fresh("v")
        self.emit(Let(var, expression))
        return var
