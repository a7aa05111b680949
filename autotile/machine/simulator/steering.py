"""Settles the branches, bounds and lengths that depend on data, so that a program can be timed.

Only what leads to them is executed. The values that it gives then stand in the program as tables.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from autotile.base.aliases import Array
from autotile.base.integers import Bindings, Int, LoadedValue, Var, evaluate, leaves
from autotile.errors import InputError
from autotile.machine.isa.cores import bodies_of_units
from autotile.machine.isa.program import (
    BLOCK_IDX,
    GM,
    ON_CUBE,
    SUB_BLOCK_IDX,
    Assign,
    Body,
    Buffer,
    Call,
    Element,
    For,
    If,
    Invoke,
    Launch,
    Let,
    Pointer,
    Program,
    Statement,
    While,
    inner_bodies,
    on_units,
    walk,
    with_bodies,
)
from autotile.machine.isa.routines import Number, ScalarUnit, Strided
from autotile.machine.simulator.executor import DenseTensor, Selection, execute
from autotile.machine.simulator.leniency import Liberties
from autotile.machine.simulator.slicing import (
    Dependences,
    names_in,
    reads,
    sliced,
    tensors_named,
    written_pointers,
)
from autotile.machine.simulator.timer.addresses import AddressAnalysis
from autotile.machine.simulator.timer.routines import shape_of
from autotile.machine.targets import Target

Contents = Callable[[Buffer], Array | None]
"""What a tensor holds at the start; None if nobody has said."""


def steered(
    program: Program, target: Target, contents: Contents, with_addresses: bool = False
) -> tuple[Program, frozenset[Buffer]]:
    """The program to time, and the tensors whose contents went into it. A branch on a tensor
    without contents stays, and costs its dearer side. `with_addresses` also settles where stores
    to global memory go, if it can."""
    dependences = Dependences(launch.body for launch in program.launches)
    arrays: dict[Buffer, Array | None] = {}
    followed: set[Statement] = set()
    for sources, is_optional in _steering(dependences, with_addresses):
        needed = dependences.needed_by(sources)
        tensors = tensors_named(reads, needed)
        for tensor in tensors.intersection(program.inputs).difference(arrays):
            arrays[tensor] = contents(tensor)
        if not (unknown := [one.name for one in tensors if arrays.get(one, ()) is None]):
            followed.update(sources)
        elif not is_optional:
            raise InputError(f"a loop bound or a length depends on {min(unknown)}: give its values")
    tensors = tensors_named(reads, dependences.needed_by(followed))
    return with_tables(program, target, followed, arrays.get), frozenset(
        tensors.intersection(arrays)
    )


def with_tables(
    program: Program, target: Target, followed: Collection[Statement], contents: Contents
) -> Program:
    """With a table in place of each of these assignments, and of these loops' trips."""
    if not followed:
        return program
    dependences = Dependences(launch.body for launch in program.launches)
    records = {one: _Record(one, dependences.around[one]) for one in followed}
    probes = {statement: record.probe for statement, record in records.items()}
    for launch in program.launches:
        for statement, values in _plain_loads(launch, followed, dependences, contents):
            records[statement].note_each_block(values)
            del probes[statement]
    if needed := dependences.needed_by(probes):
        execute(
            _with_bodies(program, lambda body: sliced(body, needed, probes)),
            target,
            {tensor: _holding(tensor, contents(tensor)) for tensor in tensors_named(reads, needed)},
            Liberties(),
        )
    return _with_bodies(program, lambda body: _settled(body, records))


def _plain_loads(
    launch: Launch, followed: Collection[Statement], dependences: Dependences, contents: Contents
) -> Iterator[tuple[Statement, Array]]:
    """Those that every block makes once, of a tensor that nothing writes, and what they give.
    Thousands of blocks then need not be executed for them."""
    known: dict[Var, Array | int] = {BLOCK_IDX: np.arange(launch.blocks)}
    for statement in launch.body:
        match statement:
            case Let(var, value) if known.keys() >= set(leaves(value)):
                with np.errstate(divide="ignore"):
                    known[var] = evaluate(value, known)
            case Assign(_, Element(Pointer(tensor, dtype, offset))) if statement in followed:
                is_plain = tensor.memory == GM and tensor.dtype is dtype and not dtype.is_float
                if (
                    not is_plain
                    or dependences.writers(tensor)
                    or set(leaves(offset)) - known.keys()
                ):
                    continue
                array, at = (
                    contents(tensor),
                    np.broadcast_to(evaluate(offset, known), launch.blocks),
                )
                if array is not None and at.min() >= 0 and at.max() < array.size:
                    yield statement, array.ravel().view(dtype.numpy)[at]


class AsWritten(Selection):
    """A selection that was made in the steered launch, for the launch itself."""

    def __init__(self, selection: Selection, steered: Launch) -> None:
        self._selection = selection
        self._loops = {one.var: one for one in walk(steered.body) if isinstance(one, For)}

    def blocks(self, every: range) -> Iterable[int]:
        return self._selection.blocks(every)

    def trips(self, loop: For, every: range, variables: Bindings) -> Iterable[int]:
        return self._selection.trips(self._loops[loop.var], every, variables)


def _holding(tensor: Buffer, array: Array | None) -> DenseTensor:
    return DenseTensor(tensor, None if array is None else array.ravel().view(tensor.dtype.numpy))


def _with_bodies(program: Program, change: Callable[[Body], Body]) -> Program:
    def changed(launch: Launch) -> Body:
        return (
            on_units(*map(change, bodies_of_units(launch))) if launch.mix else change(launch.body)
        )

    launches = (replace(launch, body=changed(launch)) for launch in program.launches)
    return replace(program, launches=tuple(launches))


def _steering(
    dependences: Dependences, with_addresses: bool
) -> Iterator[tuple[set[Statement], bool]]:
    """The assignments that a statement's time depends on, and whether it can do without them."""
    lets = {one.var: one.value for one in dependences.around if isinstance(one, Let)}
    addresses, found = AddressAnalysis(lets), dict[object, set[Statement]]()

    def assignments(*values: object) -> set[Statement]:
        for var in (names := set(names_in(*values))).difference(found):
            own = set[Statement](w for w in dependences.writers(var) if isinstance(w, Assign))
            found[var] = assignments(lets[var]) if var in lets else own
        return {assignment for var in names for assignment in found[var]}

    for statement in dependences.around:
        match statement:
            case While():
                yield {statement}, False
            case For(_, start, stop):
                yield assignments(start, stop), False
            case If(condition):
                yield assignments(condition), True
            case Call(_, args):
                yield assignments(*args), False
            case Invoke():
                yield assignments(*shape_of(statement, addresses)), False
        if with_addresses:
            stores = (one for one in written_pointers(statement) if one.buffer.memory == GM)
            yield assignments(*(pointer.offset for pointer in stores)), True


class _Record:
    """A routine that notes a register's value, or the trips of a loop so far, wherever it runs."""

    name = "record"

    def __init__(self, statement: Statement, around: Sequence[Statement]) -> None:
        assert isinstance(statement, Assign | While)
        is_mixed = any(isinstance(one, If) and one.condition is ON_CUBE for one in around)
        loops = (one.var for one in around if isinstance(one, For | While))
        self._indices = (BLOCK_IDX, *[SUB_BLOCK_IDX] * is_mixed, *loops)
        self._table: dict[tuple[int, ...], int] = {}
        self._is_loop = isinstance(statement, While)
        self.probe = Invoke(self, (statement.var + self._is_loop, *self._indices))

    def may_write(self, position: int) -> bool:
        return False

    def run(self, unit: ScalarUnit, args: Sequence[Number | Strided]) -> None:
        value, *indices = cast(Sequence[int], args)
        self._table[tuple(indices)] = int(value)

    def note_each_block(self, values: Array) -> None:
        self._table = {(block,): int(value) for block, value in enumerate(values.tolist())}

    def value(self) -> Int:
        """In as few indices as tell its values apart. A loop that made no trip left no entry."""
        indices, table = list(self._indices), self._table
        for axis in () if self._is_loop else reversed(range(len(indices))):
            fewer = {key[:axis] + key[axis + 1 :]: value for key, value in table.items()}
            if all(fewer[key[:axis] + key[axis + 1 :]] == value for key, value in table.items()):
                del indices[axis]
                table = fewer
        return LoadedValue(table, tuple(indices)) if indices else table.get((), 0)


def _settled(body: Body, records: dict[Statement, _Record]) -> Body:
    statements: list[Statement] = []
    for statement in body:
        record = records.get(statement)
        if bodies := inner_bodies(statement):
            statement = with_bodies(statement, [_settled(inner, records) for inner in bodies])
        if record and isinstance(statement, While):
            statement = For(statement.var, 0, record.value(), statement.body)
        elif record and isinstance(statement, Assign):
            # The assignment stays for what it costs.
            statements.append(Assign(Var(statement.var.name), statement.value, statement.line))
            statement = Let(statement.var, record.value())
        statements.append(statement)
    return tuple(statements)
