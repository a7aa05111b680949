"""Runs a library's routines on the core, instruction by instruction."""

from collections.abc import Callable, Hashable
from typing import cast

from autotile.base.integers import Var
from autotile.errors import ExecutionError
from autotile.machine.isa.program import (
    GM,
    Addresses,
    Call,
    Invoke,
    Literal,
    Memref,
    Operand,
    Payload,
    Pointer,
)
from autotile.machine.isa.routines import Number, Strided
from autotile.machine.simulator.calls import CallCompiler
from autotile.machine.simulator.core import Core, Thunk

_MOST_SITES = 4096


class RoutineRunner:
    """The `ScalarUnit` of the executor."""

    def __init__(self, core: Core, calls: CallCompiler) -> None:
        self._core, self._calls = core, calls
        self._offset, self._scalar = Var("offset"), Var("scalar")
        self._sites: dict[Hashable, Thunk] = {}

    def compile(self, invoke: Invoke) -> Thunk:
        args = [self._argument(arg) for arg in invoke.args]
        return lambda: invoke.routine.run(self, [arg() for arg in args])

    def issue(self, call: Call) -> None:
        """Calls that differ only in a scalar, or in their place in a tensor, are compiled once."""
        variables = self._core.variables
        args: list[Operand] = []
        key: list[Hashable] = [call.name]
        for arg in call.args:
            if isinstance(arg, Literal):
                variables[self._scalar], arg = arg.value, self._scalar
            elif isinstance(arg, Pointer) and arg.buffer.memory == GM:
                variables[self._offset] = arg.offset
                arg = Pointer(arg.buffer, arg.dtype, self._offset)
            args.append(arg)
            key.append(_hashable(arg))
        try:
            if not (site := self._sites.get(found := tuple(key))):
                if len(self._sites) >= _MOST_SITES:
                    self._sites.clear()
                site = self._sites[found] = self._calls.compile(Call(call.name, tuple(args)))
            site()
        except ExecutionError as error:
            raise ExecutionError(f"{call.name}: {error}") from None

    def load(self, pointer: Pointer) -> Number:
        return self._core.load(pointer.buffer, pointer.dtype, cast(int, pointer.offset))

    def store(self, pointer: Pointer, value: Number) -> None:
        self._core.store(pointer.buffer, pointer.dtype, cast(int, pointer.offset), value)

    def read(self, register: str) -> int:
        return self._core.read(register)

    def _argument(self, arg: object) -> Callable[[], Number | Strided]:
        compile = self._core.compile
        if not isinstance(arg, Memref):
            return compile(arg.value if isinstance(arg, Payload) else cast(int, arg))
        buffer, dtype, offset = arg.pointer.buffer, arg.pointer.dtype, compile(arg.pointer.offset)
        sizes, strides = ([*map(compile, axes)] for axes in (arg.sizes, arg.strides))
        return lambda: Strided(
            Pointer(buffer, dtype, offset()),
            tuple([size() for size in sizes]),
            tuple([stride() for stride in strides]),
        )


def _hashable(arg: Operand) -> Hashable:
    if isinstance(arg, Pointer):
        return arg.buffer, arg.dtype, arg.offset
    return (_hashable(arg.base), arg.offsets) if isinstance(arg, Addresses) else arg
