"""The part of a program that some of its variables depend on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from autotile.base.integers import Op, Var
from autotile.machine.isa.cross_core import SIGNAL, WAIT
from autotile.machine.isa.program import (
    GM,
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
    Memref,
    Payload,
    Pipe,
    Pointer,
    ScalarOp,
    Statement,
    While,
    inner_bodies,
    with_bodies,
)
from autotile.machine.isa.words import Packed

Name: TypeAlias = Var | Buffer

_DRAIN = Call("pipe_barrier", (Pipe.ALL,))


def names_in(*values: object) -> Iterator[Name]:
    """The variables and buffers that these operands mention."""
    for value in values:
        match value:
            case Var():
                yield value
            case Op(_, left, right):
                yield from names_in(left, right)
            case Pointer(buffer, _, offset):
                yield from (buffer, *names_in(offset))
            case Element(inner) | Payload(inner):
                yield from names_in(inner)
            case Memref(pointer, sizes, strides, room):
                yield from names_in(pointer, *sizes, *strides, room)
            case Packed(_, _, varying):
                yield from names_in(*varying.values())
            case ScalarOp(_, _, operands):
                yield from names_in(*operands)


def reads(statement: Statement) -> Iterator[Name]:
    """Not counting the statements within it."""
    match statement:
        case Let(_, value) | Assign(_, value) | If(value) | While(_, value):
            return names_in(value)
        case For(_, start, stop):
            return names_in(start, stop)
        case ElementStore(pointer, value):
            return names_in(pointer, value)
        case Invoke(_, args):
            return names_in(*args)
        case Call(name, args) if name in (SIGNAL, WAIT):
            return names_in(*args)
    return iter(())


def writes(statement: Statement) -> Iterator[Name]:
    if isinstance(statement, Let | Assign | For | While):
        yield statement.var
    yield from (pointer.buffer for pointer in written_pointers(statement))


def written_pointers(statement: Statement) -> Iterator[Pointer]:
    if isinstance(statement, ElementStore):
        yield statement.pointer
    elif isinstance(statement, Invoke):
        for position, arg in enumerate(statement.args):
            if isinstance(arg, Memref) and statement.routine.may_write(position):
                yield arg.pointer


def tensors_named(
    by: Callable[[Statement], Iterable[Name]], statements: Iterable[Statement]
) -> set[Buffer]:
    """The buffers in global memory among the statements' `reads`, say, or their `writes`."""
    names = (name for statement in statements for name in by(statement))
    return {name for name in names if isinstance(name, Buffer) and name.memory == GM}


class Dependences:
    """Of launches that touch memory by routines and by the scalar unit alone. Order is ignored: a
    name depends on every statement that may write it."""

    def __init__(self, bodies: Iterable[Body]) -> None:
        self._writers: dict[Name, list[Statement]] = {}
        self.around: dict[Statement, tuple[Statement, ...]] = {}
        """The loops and branches around each statement, outermost first."""
        for body in bodies:
            self._note(body, ())
        calls = (one for one in self.around if isinstance(one, Call))
        self._cross_core = [call for call in calls if call.name in (SIGNAL, WAIT)]

    def _note(self, body: Body, around: tuple[Statement, ...]) -> None:
        for statement in body:
            self.around[statement] = around
            for name in writes(statement):
                self._writers.setdefault(name, []).append(statement)
            for inner in inner_bodies(statement):
                self._note(inner, (*around, statement))

    def writers(self, name: Name) -> Sequence[Statement]:
        return self._writers.get(name, ())

    def needed_by(self, statements: Iterable[Statement]) -> set[Statement]:
        """These statements, and all that must run for them to do as they would."""
        needed, pending = set[Statement](), list(statements)
        while pending:
            if (statement := pending.pop()) not in needed:
                needed.add(statement)
                pending += self.around[statement]
                for name in reads(statement):
                    pending += self.writers(name)
                    if isinstance(name, Buffer) and name.memory == GM and self.writers(name):
                        pending += self._cross_core  # another core may have written it
        return needed


def sliced(body: Body, needed: set[Statement], after: Mapping[Statement, Statement]) -> Body:
    """Barriers take the place of the events. `after` adds a statement behind some; behind a loop's
    last statement, for a loop."""
    kept: list[Statement] = []
    for statement in body:
        if isinstance(statement, Call) and statement.name.startswith("set_atomic"):
            kept.append(statement)
        if statement not in needed:
            continue
        added = (after[statement],) if statement in after else ()
        if bodies := inner_bodies(statement):
            kept.append(with_bodies(statement, [sliced(b, needed, after) + added for b in bodies]))
        elif isinstance(statement, Invoke):
            kept += _DRAIN, statement, _DRAIN
        else:
            kept += statement, *added
    return tuple(kept)
