"""How large a kernel's tensors are, as far as its loads and stores tell."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, cast

from autotile.base.integers import Symbolic
from autotile.errors import ExecutionError
from autotile.machine.isa.description import Operation
from autotile.machine.isa.instructions import INSTRUCTIONS, signature
from autotile.machine.isa.intervals import Facts, Interval, bounds, given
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
    Launch,
    Let,
    Pointer,
    Statement,
)
from autotile.machine.targets import Target

UNKNOWN = 1 << 62
"""Bytes. An offset that is read from memory or from a register has no lower bound than this."""


class Reach(NamedTuple):
    tensor: Buffer
    is_store: bool
    stop: int
    """No byte from here on is touched."""
    line: int


def reaches(launch: Launch, target: Target) -> Iterator[Reach]:
    """One for each call that touches GM. Loops are not stepped through."""
    moving = (found for found in calls(launch) if any(map(_is_global, found[0].args[:2])))
    return (_reach(call, facts, target) for call, facts in moving)


def calls(launch: Launch) -> Iterator[tuple[Call, Facts]]:
    """Each call, with the bounds of the variables around it."""
    sub_blocks = Interval(0, max(launch.mix.vectors - 1, 0) if launch.mix else 0)
    indices: Facts = {BLOCK_IDX: Interval(0, launch.blocks - 1), SUB_BLOCK_IDX: sub_blocks}
    return _calls(launch.body, {**indices, ON_CUBE: Interval(0, 1)})


def _calls(body: Body, outer: Facts) -> Iterator[tuple[Call, Facts]]:
    facts = dict(outer)
    for statement in body:
        match statement:
            case Call():
                yield statement, facts
            case Let(var, value):
                facts[var] = bounds(value, facts)
            case For(var, start, stop, inner):
                facts[var] = Interval(bounds(start, facts).least, bounds(stop, facts).most - 1)
                yield from _calls(inner, facts)
            case If(condition, then, otherwise):
                yield from _calls(then, given(condition, True, facts))
                yield from _calls(otherwise, given(condition, False, facts))


def _is_global(operand: object) -> bool:
    return isinstance(operand, Pointer) and operand.buffer.memory == GM


def _reach(call: Call, facts: Facts, target: Target) -> Reach:
    is_store = _is_global(call.args[0])
    pointer = cast(Pointer, call.args[0 if is_store else 1])
    largest = [
        one.dtype if isinstance(one, Pointer) else bounds(cast(Symbolic, one), facts).most
        for one in call.args
    ]
    start = bounds(pointer.offset, facts).most * pointer.dtype.size
    span = _span(call.name, is_store, target, *largest)
    return Reach(pointer.buffer, is_store, start + span, call.line)


@lru_cache(maxsize=1024)
def _span(name: str, is_store: bool, target: Target, *operands: Any) -> int:
    operation = cast(Operation, INSTRUCTIONS[name])
    arguments = dict(zip(signature(name, target), operands, strict=True))
    try:
        action = operation.decode(arguments | dict.fromkeys(operation.registers, 1))
    except ExecutionError:
        return 0  # the executor refuses it, if it ever runs with these operands
    accesses = () if action is None else action.writes if is_store else action.reads
    return max((access.pattern.stop for access in accesses), default=0)


def with_tensors(body: Body, tensors: Mapping[Buffer, Buffer]) -> Body:
    """With each of these buffers in place of its key."""

    def changed(statement: Statement) -> Statement:
        match statement:
            case Call(_, args) if any(map(_is_global, args[:2])):
                return replace(statement, args=tuple(map(operand, args)))
            case Assign(_, Element(pointer)):
                return replace(statement, value=Element(operand(pointer)))
            case For():
                return replace(statement, body=with_tensors(statement.body, tensors))
            case If(condition, then, otherwise):
                return If(condition, with_tensors(then, tensors), with_tensors(otherwise, tensors))
        return statement

    def operand(value: Any) -> Any:
        return replace(value, buffer=tensors[value.buffer]) if _is_global(value) else value

    return tuple(map(changed, body))
