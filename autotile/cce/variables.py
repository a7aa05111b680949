"""Declarations and assignments: which values the timer can follow, and which live in registers."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from autotile.cce.evaluation import Evaluator, Variable
from autotile.cce.notes import Notes
from autotile.cce.syntax import Node, c_ast, quoted
from autotile.cce.types import Integer
from autotile.cce.values import Address, Real, Value
from autotile.errors import InputError
from autotile.integers import Int, Symbolic, Var, leaves
from autotile.isa.intervals import Interval, bounds
from autotile.isa.program import BLOCK_IDX, GM, Assign, Buffer, Let, Pointer, Statement


class Variables:
    def __init__(self, evaluator: Evaluator, notes: Notes) -> None:
        self._evaluator, self._arithmetic, self._notes = evaluator, evaluator.arithmetic, notes
        self._indices: set[Symbolic] = {BLOCK_IDX}
        """The counters, and the names for expressions in them."""
        self.buffers: list[Buffer] = []

    @contextmanager
    def scope(self) -> Iterator[None]:
        scopes = self._evaluator.variables.maps
        scopes.insert(0, {})
        yield
        del scopes[0]

    def count(self, counter: Var, start: Int, stop: Int) -> None:
        facts = self._arithmetic.facts
        facts[counter] = Interval(bounds(start, facts).least, bounds(stop, facts).most - 1)
        self._indices.add(counter)

    def declare(self, node: Node) -> list[Statement]:
        evaluator, statements = self._evaluator, list[Statement]()
        if isinstance(node.type, c_ast.ArrayDecl):
            evaluator.variables[node.name] = Variable(self._array(node))
            return statements
        ctype, value = evaluator.ctype(node), None
        if node.init:
            value = self._arithmetic.cast(evaluator.value(node.init), ctype)
            if isinstance(value, Pointer) and value.buffer.name == value.buffer.memory != GM:
                size = self._notes.buffer_size(node.coord.line, value.buffer.size)
                value = replace(value, buffer=replace(value.buffer, name=node.name, size=size))
                self.buffers.append(value.buffer)
            # The printer marks what the timer follows with `const`.
            may_follow = "const" in node.quals or not self._notes.is_printed
            value = self._named(node.name, value, statements, may_follow)
        evaluator.variables[node.name] = Variable(value, ctype)
        return statements

    def assign(self, name: str, value: Value) -> list[Statement]:
        old, statements = self._evaluator.variable(name), list[Statement]()
        if old.ctype is None:
            raise InputError(f"{name} cannot be assigned to")
        value = self._arithmetic.cast(value, old.ctype)
        if not old.is_register:
            self._rebind(name, old._replace(value=self._named(name, value, statements)))
            return statements
        register, number = _varying_part(old.value), _varying_part(value)
        if not isinstance(register, Var) or number is None or _with(value, register) != old.value:
            raise InputError(f"within a loop or a branch, {name} cannot take this value")
        return [Assign(register, number)]

    def into_registers(self, names: Iterable[str]) -> list[Statement]:
        """Before a loop or a branch that changes these variables."""
        statements: list[Statement] = []
        for name in dict.fromkeys(names):
            old = self._evaluator.variables.get(name)
            if old is None or old.is_register:
                continue
            register = Var(name)
            if isinstance(old.ctype, Integer):
                self._arithmetic.facts[register] = Interval(old.ctype.least, old.ctype.most)
            if (number := _varying_part(old.value)) is not None:
                statements.append(Assign(register, number))
            elif old.value is not None or not isinstance(old.ctype, Integer):
                raise InputError(f"{name} cannot change within a loop or a branch")
            self._rebind(name, Variable(_with(old.value, register), old.ctype, is_register=True))
        return statements

    def _named(
        self, name: str, value: Value, statements: list[Statement], may_follow: bool = True
    ) -> Value:
        """The value from here on, whatever becomes of the memory and registers that it reads."""
        number, var = _varying_part(value), Var(name)
        if number is None or (isinstance(value, Pointer | Address) and isinstance(number, int)):
            return value
        self._arithmetic.facts[var] = bounds(number, self._arithmetic.facts)
        if may_follow and self._indices.issuperset(leaves(number)):
            self._indices.add(var)
            statements.append(Let(var, number))
            return value if isinstance(number, int) else _with(value, var)
        statements.append(Assign(var, number))
        return _with(value, var)

    def _rebind(self, name: str, variable: Variable) -> None:
        next(scope for scope in self._evaluator.variables.maps if name in scope)[name] = variable

    def _array(self, node: Node) -> tuple[Value, ...]:
        evaluator, length = self._evaluator, node.type.dim
        items = node.init.exprs if isinstance(node.init, c_ast.InitList) else []
        if not items or (length and evaluator.integer(length) != len(items)):
            raise InputError(f"an array must list all its items: {quoted(node)}")
        ctype = evaluator.ctype(node.type.type)
        values = tuple(self._arithmetic.cast(evaluator.value(item), ctype) for item in items)
        numbers = (_varying_part(value) or 0 for value in values)
        if not all(self._indices.issuperset(leaves(number)) for number in numbers):
            raise InputError(f"an array's items may depend on counters only: {quoted(node)}")
        return values


def _varying_part(value: "Value | None") -> Int | None:
    if isinstance(value, Pointer | Address):
        return value.offset if isinstance(value, Pointer) else value.pointer.offset
    number = value.value if isinstance(value, Real) else value
    return number if isinstance(number, int | Symbolic) else None


def _with(value: "Value | None", var: Var) -> Value:
    """With `var` in place of the part that varies."""
    if isinstance(value, Pointer):
        return replace(value, offset=var)
    if isinstance(value, Address):
        return Address(replace(value.pointer, offset=var))
    return replace(value, value=var) if isinstance(value, Real) else var
