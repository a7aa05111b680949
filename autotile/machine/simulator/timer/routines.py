"""The instructions that a library's routine issues, as far as they do not depend on data."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import cast

from autotile.base.dtypes import BLOCK
from autotile.base.integers import Int, Var
from autotile.machine.isa.arithmetic import as_scalar
from autotile.machine.isa.program import (
    GM,
    Body,
    Call,
    ElementStore,
    For,
    Invoke,
    Literal,
    Memref,
    Payload,
    Pointer,
    Statement,
)
from autotile.machine.isa.routines import Number, Strided
from autotile.machine.simulator.timer.addresses import AddressAnalysis


def shape_of(invoke: Invoke, addresses: AddressAnalysis) -> Iterator[Int]:
    """What decides the instructions: sizes, strides, modes, and on-chip places within a block."""
    for arg in invoke.args:
        if isinstance(arg, Memref):
            yield from (*arg.sizes, *arg.strides)
            pointer = arg.pointer
            is_aligned = pointer.buffer.memory == GM or addresses.alignment(pointer) >= BLOCK
            yield 0 if is_aligned else pointer.offset % pointer.dtype.lanes
        elif not isinstance(arg, Payload | Literal):
            yield arg


def expansion(invoke: Invoke, addresses: AddressAnalysis, shape: Sequence[int]) -> Body:
    """With its operands where they lie on the first trip, and with zeros for all data."""
    given, tracer = iter(shape), _Tracer()

    def argument(arg: Memref | Payload | Literal | Int) -> Number | Strided:
        if isinstance(arg, Literal):
            return cast(Number, as_scalar(arg.value, arg.dtype))
        if isinstance(arg, Payload):
            return as_scalar(1, arg.dtype) if arg.dtype.is_float else 1
        if not isinstance(arg, Memref):
            return next(given)
        sizes, strides = (tuple(islice(given, len(arg.sizes))) for _ in range(2))
        buffer, dtype, within_block = arg.pointer.buffer, arg.pointer.dtype, next(given)
        if buffer.memory == GM:
            offset = addresses.alignment(arg.pointer) // dtype.size
        else:
            offset = addresses.first_block(arg.pointer) * dtype.lanes + within_block
        return Strided(Pointer(buffer, dtype, offset), sizes, strides)

    invoke.routine.run(tracer, [*map(argument, invoke.args)])
    return tuple(tracer.statements)


class _Tracer:
    """The `ScalarUnit` of the timer. Accesses in a row become a loop, and loads count as stores."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self._loop, self._memory = For(Var("access"), 0, 0, ()), ""

    def issue(self, call: Call) -> None:
        self.statements.append(call)

    def load(self, pointer: Pointer) -> Number:
        self.store(pointer, 0)
        return as_scalar(0, pointer.dtype) if pointer.dtype.is_float else 0

    def store(self, pointer: Pointer, value: Number) -> None:
        if pointer.buffer.memory != self._memory or self.statements[-1] is not self._loop:
            self._loop = For(self._loop.var, 0, 0, (ElementStore(pointer, 0),))
            self._memory = pointer.buffer.memory
            self.statements.append(self._loop)
        self._loop.stop += 1

    def read(self, register: str) -> int:
        return 0
