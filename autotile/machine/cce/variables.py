"""Declarations and assignments: which values the timer can follow, and which live in registers."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from autotile.base.integers import Int, Symbolic, Var, leaves
from autotile.errors import InputError
from autotile.machine.cce.aggregates import copied, listed, members, scalars
from autotile.machine.cce.evaluation import CEvaluator, SelectedVariable, Variable
from autotile.machine.cce.notes import Notes
from autotile.machine.cce.syntax import Node, c_ast
from autotile.machine.cce.types import Aggregate, CType, Floating, Integer, PointerTo
from autotile.machine.cce.values import Address, Real, Value
from autotile.machine.isa.intervals import Interval, bounds
from autotile.machine.isa.program import (
    BLOCK_IDX,
    GM,
    Assign,
    Buffer,
    If,
    Let,
    Literal,
    Pointer,
    Statement,
)


class Variables:
    def __init__(self, evaluator: CEvaluator, notes: Notes) -> None:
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
        ctype, value = evaluator.ctype(node), None
        if isinstance(ctype, Aggregate) or isinstance(node.init, c_ast.InitList):
            return self._declare_aggregate(node, ctype)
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

    def _declare_aggregate(self, node: Node, ctype: CType) -> list[Statement]:
        evaluator, statements = self._evaluator, list[Statement]()
        types, values = scalars(node.name, ctype), dict[str, Value]()
        if isinstance(node.init, c_ast.InitList):
            values = {name: 0 for name, one in types.items() if not isinstance(one, PointerTo)}
            items = listed(node.name, ctype, node.init)
            values |= {name: evaluator.value(item) for name, item in items}
        elif node.init:
            values = dict(copied(node.name, ctype, evaluator.value(node.init)))
        for name, one in members(node.name, ctype):
            evaluator.variables[name] = Variable(None, one)
        for name, value in values.items():
            held = self._as_member(name, self._arithmetic.cast(value, types[name]), statements)
            evaluator.variables[name] = Variable(held, types[name])
        return statements

    def assign_among(self, candidates: Sequence[SelectedVariable], value: Value) -> list[Statement]:
        if len(candidates) == 1:
            return self.assign(candidates[0].name, value)
        statements = self.into_registers(name for name, _ in candidates)
        # An assignment may change what the subscript reads, so only the first match takes place.
        chain: tuple[Statement, ...] = ()
        for name, condition in reversed(candidates):
            chain = (If(condition, tuple(self.assign(name, value)), chain),)
        return [*statements, *chain]

    def assign(self, name: str, value: Value) -> list[Statement]:
        old, statements = self._evaluator.variable(name), list[Statement]()
        if old.ctype is None:
            raise InputError(f"{name} cannot be assigned to")
        if isinstance(old.ctype, Aggregate):
            return [one for part in copied(name, old.ctype, value) for one in self.assign(*part)]
        value = self._arithmetic.cast(value, old.ctype)
        if not old.is_register:
            hold = self._named if name.isidentifier() else self._as_member
            self._rebind(name, old._replace(value=hold(name, value, statements)))
            return statements
        register, held = _varying_part(old.value), _contents(value)
        if not isinstance(register, Var) or held is None or not _suits(value, old.value, register):
            raise InputError(f"within a loop or a branch, {name} cannot take this value")
        return [Assign(register, held)]

    def into_registers(self, names: Iterable[str]) -> list[Statement]:
        """Before a loop or a branch that changes these variables."""
        variables, statements = self._evaluator.variables, list[Statement]()
        for whole in dict.fromkeys(names):
            if whole in variables:
                ctype = variables[whole].ctype
                for name in scalars(whole, ctype) if ctype else (whole,):
                    statements += self._into_register(name, variables[name])
        return statements

    def _into_register(self, name: str, old: Variable) -> list[Statement]:
        if old.is_register:
            return []
        register, held, value = Var(name), _contents(old.value), old.value
        if self._notes.is_printed and isinstance(held, Var) and held not in self._indices:
            register = held  # the printer declared it as one
        if isinstance(old.ctype, Integer):
            self._arithmetic.facts[register] = Interval(old.ctype.least, old.ctype.most)
        elif isinstance(old.ctype, Floating) and not getattr(value, "awaits_rounding", False):
            value = Real(register, old.ctype.dtype)
        if held is None and (
            old.value is not None or not isinstance(old.ctype, Integer | Floating)
        ):
            raise InputError(f"{name} cannot change within a loop or a branch")
        self._rebind(name, Variable(_with(value, register), old.ctype, is_register=True))
        return [] if held is None or held is register else [Assign(register, held)]

    def _as_member(self, name: str, value: Value, statements: list[Statement]) -> Value:
        """An expression in the counters stays as it is, so that a list of addresses can be read."""
        if self._indices.issuperset(leaves(_varying_part(value) or 0)):
            return value
        return self._named(name, value, statements)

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


def _varying_part(value: "Value | None") -> Int | None:
    if isinstance(value, Pointer | Address):
        return value.offset if isinstance(value, Pointer) else value.pointer.offset
    number = value.value if isinstance(value, Real) else value
    return number if isinstance(number, int | Symbolic) else None


def _contents(value: "Value | None") -> Int | Literal | None:
    """What a register holds of a value."""
    if isinstance(value, Real) and value.dtype and not isinstance(value.value, Symbolic):
        return Literal(value.value, value.dtype)
    return _varying_part(value)


def _suits(value: Value, old: "Value | None", register: Var) -> bool:
    """Whether the register, read as it was before, gives this value."""
    if isinstance(value, Real) and isinstance(old, Real) and not value.awaits_rounding:
        return True  # a narrower float converts exactly
    return _with(value, register) == old


def _with(value: "Value | None", var: Var) -> Value:
    """With `var` in place of the part that varies."""
    if isinstance(value, Pointer):
        return replace(value, offset=var)
    if isinstance(value, Address):
        return Address(replace(value.pointer, offset=var))
    return replace(value, value=var) if isinstance(value, Real) else var
