"""A launch, reduced to its loops, its accesses to global memory, and the work of executing it.

Work is counted in elements that the executor touches on chip; one takes it about 5 ns. The other
weights are what their events take in that unit.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias, cast

from autotile.base.integers import Bindings, Int, LoadedValue, Op, Var, evaluate, leaves
from autotile.compiler.emission.tile_loops import CarryingIndex
from autotile.compiler.verification.sampling.sites import AccessSite, CallSite, ViewSite, action_at
from autotile.errors import ExecutionError
from autotile.machine.isa.cross_core import SIGNAL, WAIT
from autotile.machine.isa.description import Access, Action, Operation, RegisterWrite
from autotile.machine.isa.instructions import INSTRUCTIONS
from autotile.machine.isa.operands import named_operands
from autotile.machine.isa.patterns import Blocks
from autotile.machine.isa.program import (
    BLOCK_IDX,
    GM,
    SUB_BLOCK_IDX,
    Assign,
    Body,
    Buffer,
    Call,
    Element,
    ElementStore,
    For,
    If,
    Invoke,
    Let,
    Literal,
    Memref,
    Payload,
    Pointer,
    Statement,
    While,
    walk,
)
from autotile.machine.isa.ranged import Rewriter
from autotile.machine.isa.words import Packed
from autotile.machine.simulator.slicing import Name, reads, writes
from autotile.machine.simulator.timer.addresses import AddressAnalysis
from autotile.machine.simulator.timer.routines import expansion, shape_of
from autotile.machine.targets import Target

STATEMENT, OPERATION, BLOCK_START = 500, 7000, 20_000
_COLD = 20_000
"""For the first run of a call, which decodes it and binds it to addresses."""
_LOADED, _STORED, _BURSTS = 6, 40, 4000
"""For each element in global memory, and for each pattern of them. A store also takes memory."""
_REPEAT = 300
"""For each repeat of an instruction whose elements are not known before it runs."""

_ISSUED, _SCALAR_ACCESS = 5000, 1000
"""For each call that a routine issues, and each element that its scalar loops touch."""

_ELEMENT = 1700
"""For a statement that loads or stores one."""

_SHORT_LOOP = 8
_SHORT_STORE_LOOP = 256


@dataclass(eq=False)
class Outline:
    """A body's loads, stores, loops and branches. `work` is that of its own statements, without
    those inside its loops and branches."""

    work: float = 0
    setup: float = 0
    """What its first run takes on top of that."""
    parts: list[AccessSite | OutlinedLoop | Branch] = field(default_factory=list)
    loaded: set[Buffer] = field(default_factory=set)
    """The on-chip buffers that loads fill, anywhere inside."""
    consumed: set[Buffer] = field(default_factory=set)
    """Those that instructions read."""
    sites: list[AccessSite] = field(default_factory=list)
    flags: list[Int] = field(default_factory=list)
    """The ids in its own cross-core signals and waits, without those in its loops and branches."""

    def add(self, site: AccessSite) -> None:
        self.parts.append(site)
        self.sites.append(site)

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
class OutlinedLoop:
    source: For
    start: Int
    stop: Int
    body: Outline
    stores: bool
    is_tile_loop: bool
    """Whether each trip stores a part of its own, so that others may be left out."""
    accumulates: bool
    """Whether it consumes what it loads into a total, as a long reduction or a scan does."""
    twin: OutlinedLoop | None = None
    """In a mixed launch, the other unit's loop over the same tiles. Both run the same trips."""
    period: int = 1
    """Trips are left out in whole rounds of so many, which keeps the order of a ring's slots."""


_Operands: TypeAlias = Mapping[str, Any]


def outline_of(body: Body, target: Target) -> Outline:
    return _Outliner(body, target).body(body, {}, {BLOCK_IDX: 0, SUB_BLOCK_IDX: 0})


def _is_counter(statement: Statement) -> bool:
    """Such as a ring's slot. It only counts the trips that run, whichever those are."""
    match statement:
        case Assign(var, Op("%", Op("+", counted, 1), int())):
            return counted is var
    return False


def is_known(value: Int, variables: Bindings) -> bool:
    """It is not, if it depends on data."""
    return all(leaf in variables or isinstance(leaf, LoadedValue) for leaf in leaves(value))


class _Outliner:
    def __init__(self, whole: Body, target: Target) -> None:
        self._target, self._mentions = target, _mentions(whole)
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
                case Assign(var, value):
                    if isinstance(value, Element):
                        _outline_element(closed(value.pointer), False, outline)
                    names.pop(var, None)
                case ElementStore(pointer):
                    _outline_element(closed(pointer), True, outline)
                case Invoke():
                    _outline_routine(_closed_routine(statement, closed), first, outline)
                case While(_, _, inner):
                    unknown = For(statement.var, 0, Var("trips"), inner)
                    outline.parts.append(loop := self._loop(unknown, 0, unknown.stop, names, first))
                    outline.include(loop.body)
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
    ) -> OutlinedLoop:
        if not is_known(stop - start, first):
            return OutlinedLoop(
                loop, start, stop, self.body(loop.body, names, first), False, False, False
            )
        body = self.body(loop.body, names, first | {loop.var: _typical(start, first)})
        trips, stores = _typical(stop - start, first), any(site.is_store for site in body.sites)
        is_long = bool(body.loaded) or trips > _SHORT_STORE_LOOP
        is_scan = isinstance(loop.var, CarryingIndex)
        is_tile_loop = stores and is_long and not (is_scan or self._carries_state(loop))
        is_serial = is_scan or not stores
        accumulates = is_serial and bool(body.loaded & body.consumed) and trips > _SHORT_LOOP
        return OutlinedLoop(loop, start, stop, body, stores, is_tile_loop, accumulates)

    def _carries_state(self, loop: For) -> bool:
        """Whether it changes a register, or a routine's buffer, that is used outside it too."""
        inside = _mentions(loop.body)
        changes = (
            one for one in walk(loop.body) if isinstance(one, Assign | Invoke | ElementStore)
        )
        return any(
            inside[name] < self._mentions[name]
            for statement in changes
            if not _is_counter(statement)
            for name in writes(statement)
            if not (isinstance(name, Buffer) and name.memory == GM)
        )

    def _call(self, name: str, operands: _Operands, first: Bindings, outline: Outline) -> None:
        operation = INSTRUCTIONS[name]
        if isinstance(operation, RegisterWrite):
            self._registers[operation.register] = operands["config"]
        if name in (SIGNAL, WAIT):
            flag = operands["config" if name == SIGNAL else "id"]
            outline.flags.append(flag.as_sum() if isinstance(flag, Packed) else flag)
        if not isinstance(operation, Operation):
            return
        operands = {**operands, **{one: self._registers.get(one) for one in operation.registers}}
        buffers = {key: one.buffer for key, one in operands.items() if isinstance(one, Pointer)}
        outer = next((key for key, buffer in buffers.items() if buffer.memory == GM), None)
        outline.work += self._work(operation, operands, outer, first)
        outline.setup += _COLD
        outline.consumed.update(buffer for key, buffer in buffers.items() if key != "dst")
        if outer:
            outline.add(site := CallSite(operation, operands, outer))
            if not site.is_store:
                outline.loaded.add(buffers["dst"])

    def _work(
        self, operation: Operation, operands: _Operands, outer: str | None, first: Bindings
    ) -> float:
        repeat = operands.get("repeat", 1)
        repeats = _typical(repeat, first) if is_known(repeat, first) else 1
        if not operation.obeys_mask:  # its patterns then depend on a register that is not followed
            with suppress(ExecutionError, KeyError, ZeroDivisionError):
                if action := action_at(operation, operands, first):
                    return OPERATION + sum(_weighed(action, outer))
        return float(OPERATION + max(repeats, 0) * _REPEAT)


def _typical(value: Int, first: Bindings) -> Any:
    """On a first trip that is never made, as in an empty group of rows, a divisor may be 0."""
    try:
        return evaluate(value, first)
    except ZeroDivisionError:
        return 1


def _mentions(body: Body) -> Counter[Name]:
    return Counter(name for one in walk(body) for name in (*reads(one), *writes(one)))


def _outline_element(pointer: Pointer, is_store: bool, outline: Outline) -> None:
    outline.work += _ELEMENT
    if pointer.buffer.memory == GM:
        outline.work += _BURSTS
        outline.add(ViewSite(pointer, is_store))


def _closed_routine(invoke: Invoke, closed: Callable[[Any], Any]) -> Invoke:
    def argument(arg: Memref | Payload | Literal | Int) -> Memref | Payload | Literal | Int:
        if isinstance(arg, Memref):
            sizes, strides = (tuple(map(closed, axes)) for axes in (arg.sizes, arg.strides))
            return Memref(closed(arg.pointer), sizes, strides)
        return arg if isinstance(arg, Payload | Literal) else closed(arg)

    return Invoke(invoke.routine, tuple(map(argument, invoke.args)))


def _outline_routine(invoke: Invoke, first: Bindings, outline: Outline) -> None:
    """Its work is that of its first trip."""

    def at_first(value: Int) -> int:
        return int(evaluate(value, first)) if is_known(value, first) else 1

    addresses = AddressAnalysis({})
    with suppress(ExecutionError):  # the executor says what is wrong, and where
        for step in expansion(invoke, addresses, [*map(at_first, shape_of(invoke, addresses))]):
            is_loop = isinstance(step, For)
            outline.work += _SCALAR_ACCESS * cast(Any, step).stop if is_loop else _ISSUED
    outline.setup += _COLD
    views = {n: arg for n, arg in enumerate(invoke.args) if isinstance(arg, Memref)}
    on_chip = {view.pointer.buffer for view in views.values() if view.pointer.buffer.memory != GM}
    for position, view in views.items():
        weight, is_store = 0.5, invoke.routine.may_write(position)
        if view.pointer.buffer.memory == GM:
            outline.add(ViewSite(view.pointer, is_store, view.sizes, view.strides))
            outline.loaded |= set() if is_store else on_chip
            weight = _STORED if is_store else _LOADED
        outline.work += weight * max(math.prod(map(at_first, view.sizes)), 0)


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
