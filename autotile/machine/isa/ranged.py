"""Programs that take sizes as scalar arguments, and what they do at given sizes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from autotile.base.integers import Int, Op, Var, evaluate
from autotile.base.ranges import Point, Ranges, at_sizes, holds
from autotile.machine.isa.program import (
    Addresses,
    Assign,
    Body,
    Buffer,
    Call,
    Element,
    ElementStore,
    For,
    If,
    Launch,
    Let,
    Pointer,
    Program,
    Statement,
)
from autotile.machine.isa.words import Packed


@dataclass(frozen=True)
class RangedLaunch(Launch):
    """Launched for `sizes` only, on `busy` blocks. Any more, up to `blocks`, idle."""

    sizes: Ranges
    busy: Int


def joined(programs: Sequence[Program], name: str) -> Program:
    """One program from those of a range's pieces, in ascending order."""
    last, launches = programs[-1], list[Launch]()
    for program in programs:
        tensors = zip(
            (*program.inputs, *program.outputs), (*last.inputs, *last.outputs), strict=True
        )
        rewriter = Rewriter(lambda value: value, dict(tensors))
        for launch in program.launches:
            body = rewriter.body(launch.body)
            launches.append(replace(launch, name=f"{name}_kernel{len(launches)}", body=body))
    workspaces = tuple(buffer for program in programs for buffer in program.workspaces)
    return Program(last.inputs, last.outputs, workspaces, tuple(launches))


def bound(program: Program, point: Point) -> Program:
    """What a program executes for these arguments: the same statements, with the values of their
    expressions. Each test of a size stays, and so does its cost."""
    tensors = {one: replace(one, size=at_sizes(one.size, point)) for one in program.arguments}
    launches = []
    for launch in program.launches:
        if isinstance(launch, RangedLaunch) and holds(launch.sizes, point):
            binder = _Binder({size: point[size.name] for size in launch.sizes}, tensors)
            blocks, body = evaluate(launch.busy, binder.values), binder.body(launch.body)
            launches.append(Launch(launch.name, blocks, launch.buffers, body, mix=launch.mix))
    groups = program.inputs, program.outputs, program.workspaces
    inputs, outputs, workspaces = (tuple(map(tensors.__getitem__, group)) for group in groups)
    return without_idle_workspaces(Program(inputs, outputs, workspaces, tuple(launches)))


def without_idle_workspaces(program: Program) -> Program:
    """Those of other pieces stay arguments, but hold nothing, and so take no room in L2."""
    if not program.workspaces:
        return program
    used = {buffer for launch in program.launches for buffer in buffers_used(launch)}
    kept = (one if one in used else replace(one, size=0) for one in program.workspaces)
    return replace(program, workspaces=tuple(kept))


def buffers_used(launch: Launch) -> set[Buffer]:
    visitor = Rewriter(lambda value: value, {})
    visitor.body(launch.body)
    return visitor.used


class Rewriter:
    """Applies `change` to every integer expression, and puts `buffers` in place of their keys."""

    def __init__(self, change: Callable[[Int], Int], buffers: Mapping[Buffer, Buffer]) -> None:
        self.change, self.buffers, self.used = change, buffers, set[Buffer]()

    def body(self, body: Body) -> Body:
        return tuple(map(self.statement, body))

    def statement(self, statement: Statement) -> Statement:
        match statement:
            case Call(name, args, line):
                return Call(name, tuple(map(self.operand, args)), line)
            case For(var, start, stop, body):
                start, stop = self.operand(start), self.operand(stop)
                is_empty = isinstance(start, int) and isinstance(stop, int) and start >= stop
                return For(var, start, stop, () if is_empty else self.body(body))
            case If(condition, then, otherwise):
                condition = self.operand(condition)
                if isinstance(condition, int):
                    then, otherwise = (then, ()) if condition else ((), otherwise)
                return If(condition, self.body(then), self.body(otherwise))
            case Let() | Assign():
                return replace(statement, value=self.operand(statement.value))
            case ElementStore(pointer, value, line):
                return ElementStore(self.operand(pointer), self.operand(value), line)
        return statement

    def operand(self, value: Any) -> Any:
        match value:
            case Op() | Var():
                return self.change(value)
            case Pointer(buffer, dtype, offset):
                self.used.add(buffer)
                return Pointer(self.buffers.get(buffer, buffer), dtype, self.operand(offset))
            case Addresses(base, offsets):
                return Addresses(self.operand(base), offsets)
            case Element(pointer):
                return Element(self.operand(pointer))
            case Packed():
                fields = {name: self.operand(one) for name, one in value.varying.items()}
                packed = value.layout.pack(**fields)
                if isinstance(packed, Packed):
                    return replace(packed, constant=packed.constant + value.constant)
                return packed + value.constant
        return value


class _Binder(Rewriter):
    def __init__(self, values: dict[Var, int], buffers: Mapping[Buffer, Buffer]) -> None:
        super().__init__(lambda value: evaluate(value, values), buffers)
        self.values = values

    def statement(self, statement: Statement) -> Statement:
        statement = super().statement(statement)
        if isinstance(statement, Let) and isinstance(statement.value, int):
            self.values[statement.var] = statement.value
        return statement
