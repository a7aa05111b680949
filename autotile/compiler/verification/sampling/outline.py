"""A launch, reduced to its loops, its accesses to global memory, and the work of executing it.

Work is counted in elements that the executor touches on chip; one takes it about 5 ns. The other
weights are what their events take in that unit.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias, cast

from autotile.base.integers import Bindings, Int, Symbolic, Var, evaluate, leaves
from autotile.errors import ExecutionError
from autotile.machine.isa.description import Access, Action, Operation, RegisterWrite
from autotile.machine.isa.instructions import INSTRUCTIONS
from autotile.machine.isa.operands import named_operands
from autotile.machine.isa.patterns import Blocks, Pattern
from autotile.machine.isa.program import (
    BLOCK_IDX,
    GM,
    Assign,
    Body,
    Buffer,
    Call,
    For,
    If,
    Let,
    Pointer,
)
from autotile.machine.isa.ranged import Rewriter
from autotile.machine.isa.words import Packed
from autotile.machine.targets import Target

STATEMENT, OPERATION, BLOCK_START = 500, 7000, 20_000
_COLD = 20_000
"""For the first run of a call, which decodes it and binds it to addresses."""
_LOADED, _STORED, _BURSTS = 6, 40, 4000
"""For each element in global memory, and for each pattern of them. A store also takes memory."""
_REPEAT = 300
"""For each repeat of an instruction whose elements are not known before it runs."""

_SHORT_LOOP = 8
_SHORT_STORE_LOOP = 256


@dataclass(eq=False)
class Site:
    """A call that loads or stores global memory. Its operands are in block and loop indices."""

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
        action = _action(self.operation, self.operands, variables)
        accesses = (*action.reads, *action.writes) if action else ()
        return [cast(Pattern, one.pattern) for one in accesses if one.operand == self.name]


@dataclass(eq=False)
class Outline:
    """`work` is that of its own statements, without those inside its loops and branches."""

    work: float = 0
    setup: float = 0
    """What its first run takes on top of that."""
    parts: list[Site | Loop | Branch] = field(default_factory=list)
    loaded: set[Buffer] = field(default_factory=set)
    """The on-chip buffers that loads fill, anywhere inside."""
    consumed: set[Buffer] = field(default_factory=set)
    """Those that instructions read."""
    sites: list[Site] = field(default_factory=list)

    def include(self, inner: Outline) -> None:
        self.loaded |= inner.loaded
        self.consumed |= inner.consumed
        self.sites += inner.sites


@dataclass(eq=False)
class Branch:
    condition: Int
    then: Outline
    otherwise: Outline


@dataclass(eq=False)
class Loop:
    source: For
    start: Int
    stop: Int
    body: Outline
    stores: bool
    is_tile_loop: bool
    """Whether each trip stores a part of its own, so that others may be left out."""
    accumulates: bool
    """Whether it consumes what it loads but stores nothing, as a long reduction does."""


_Operands: TypeAlias = Mapping[str, Any]


def outline_of(body: Body, target: Target) -> Outline:
    return _Outliner(target).body(body, {}, {BLOCK_IDX: 0})


def is_known(value: Int, variables: Bindings) -> bool:
    """It is not, if it depends on data."""
    return all(leaf in variables for leaf in leaves(value))


class _Outliner:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._registers: dict[str, Int] = {}

    def body(self, body: Body, names: dict[Var, Int], first: dict[Var, int]) -> Outline:
        """`names` are the `Let`s in scope, and `first` the indices of a loop's first trip."""
        outline, names = Outline(), dict(names)
        closed = Rewriter(lambda value: evaluate(value, names), {}).operand
        for statement in body:
            outline.work += STATEMENT
            match statement:
                case Let(var, value):
                    names[var] = closed(value)
                case Assign(var):
                    names.pop(var, None)
                case Call():
                    with suppress(ExecutionError):  # the executor says what is wrong, and where
                        given = named_operands(statement, self._target)
                        operands = {name: closed(value) for name, value in given.items()}
                        self._call(statement.name, operands, first, outline)
                case If(condition, then, otherwise):
                    sides = self.body(then, names, first), self.body(otherwise, names, first)
                    outline.parts.append(Branch(closed(condition), *sides))
                    for side in sides:
                        outline.include(side)
                case For(_, start, stop):
                    loop = self._loop(statement, closed(start), closed(stop), names, first)
                    outline.parts.append(loop)
                    outline.include(loop.body)
        return outline

    def _loop(
        self, loop: For, start: Int, stop: Int, names: dict[Var, Int], first: dict[Var, int]
    ) -> Loop:
        if not is_known(stop - start, first):
            return Loop(loop, start, stop, self.body(loop.body, names, first), False, False, False)
        body = self.body(loop.body, names, first | {loop.var: evaluate(start, first)})
        trips, stores = evaluate(stop - start, first), any(site.is_store for site in body.sites)
        is_tile_loop = stores and (bool(body.loaded) or trips > _SHORT_STORE_LOOP)
        accumulates = not stores and bool(body.loaded & body.consumed) and trips > _SHORT_LOOP
        return Loop(loop, start, stop, body, stores, is_tile_loop, accumulates)

    def _call(self, name: str, operands: _Operands, first: Bindings, outline: Outline) -> None:
        operation = INSTRUCTIONS[name]
        if isinstance(operation, RegisterWrite):
            self._registers[operation.register] = operands["config"]
        if not isinstance(operation, Operation):
            return
        operands = {**operands, **{one: self._registers.get(one) for one in operation.registers}}
        buffers = {key: one.buffer for key, one in operands.items() if isinstance(one, Pointer)}
        outer = next((key for key, buffer in buffers.items() if buffer.memory == GM), None)
        outline.work += self._work(operation, operands, outer, first)
        outline.setup += _COLD
        outline.consumed.update(buffer for key, buffer in buffers.items() if key != "dst")
        if outer:
            site = Site(operation, operands, outer)
            outline.parts.append(site)
            outline.sites.append(site)
            if not site.is_store:
                outline.loaded.add(buffers["dst"])

    def _work(
        self, operation: Operation, operands: _Operands, outer: str | None, first: Bindings
    ) -> float:
        repeat = operands.get("repeat", 1)
        repeats = evaluate(repeat, first) if is_known(repeat, first) else 1
        if not operation.obeys_mask:  # its patterns then depend on a register that is not followed
            with suppress(ExecutionError, KeyError):
                if action := _action(operation, operands, first):
                    return OPERATION + sum(_weighed(action, outer))
        return float(OPERATION + max(repeats, 0) * _REPEAT)


def _weighed(action: Action, outer: str | None) -> Iterator[float]:
    for accesses, weight in (action.reads, _LOADED), (action.writes, _STORED):
        for access in accesses:
            elements = _elements(access)
            yield _BURSTS + weight * elements if access.operand == outer else elements / 2


def _elements(access: Access) -> int:
    pattern = access.pattern
    if isinstance(pattern, Blocks):
        return pattern.numbers.size * pattern.dtype.lanes
    return pattern.rows * len(pattern.lanes)


def _action(operation: Operation, operands: _Operands, variables: Bindings) -> Action | None:
    at_point = Rewriter(lambda value: evaluate(value, variables), {}).operand
    arguments = {
        name: one.dtype if isinstance(one, Pointer) else at_point(one)
        for name, one in operands.items()
    }
    if any(isinstance(value, Symbolic) for value in arguments.values()):
        raise ExecutionError("its operands depend on data")
    return operation.action(arguments | {"mask": 0, "mask_is_count": False})
