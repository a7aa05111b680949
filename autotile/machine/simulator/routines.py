"""Runs a library's routines on the core, instruction by instruction."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import NamedTuple, cast

from autotile.base.integers import Var
from autotile.errors import ExecutionError
from autotile.machine.isa.program import (
    GM,
    L1,
    UB,
    Addresses,
    Call,
    Invoke,
    Literal,
    Memref,
    Operand,
    Payload,
    Pointer,
)
from autotile.machine.isa.routines import Number, Strided, whole_memory
from autotile.machine.simulator.calls import CallCompiler
from autotile.machine.simulator.core import Core, Thunk
from autotile.machine.simulator.scalar_accesses import ScalarAccesses

_MOST_SITES = 4096
_MOST_MASKS = 256


class _Extent(NamedTuple):
    memory: str
    start: int
    stop: int


class RoutineRunner:
    """The `ScalarUnit` of the executor."""

    def __init__(self, core: Core, calls: CallCompiler) -> None:
        self._core, self._calls = core, calls
        self._offset, self._scalar = Var("offset"), Var("scalar")
        self._sites: dict[Hashable, Thunk] = {}
        self._ub = whole_memory(UB, core.target) if UB in core.memory.bytes else None
        self._scalars = ScalarAccesses(core, whole_memory(UB, core.target))
        self._extents: tuple[_Extent, ...] = ()
        self._meaningful = lru_cache(_MOST_MASKS)(self._bits_within)

    def compile(self, invoke: Invoke) -> Thunk:
        args = [self._argument(arg) for arg in invoke.args]
        rooms = {
            position: None if arg.room is None else self._core.compile(arg.room)
            for position, arg in enumerate(invoke.args)
            if isinstance(arg, Memref) and arg.pointer.buffer.memory != GM
        }

        def run() -> None:
            given = [arg() for arg in args]
            self._extents = tuple([_extent(cast(Strided, given[n]), rooms[n]) for n in rooms])
            self._core.meaningful = self._meaningful(*self._extents)
            invoke.routine.run(self, given)
            self._scalars.announce()
            self._core.meaningful = None

        return run

    def issue(self, call: Call) -> None:
        """Calls that differ only in a scalar, or in their place in a tensor, are compiled once."""
        self._scalars.announce()
        variables = self._core.variables
        args: list[Operand] = []
        key: list[Hashable] = [call.name]
        for arg in call.args:
            if isinstance(arg, Literal):
                variables[self._scalar], arg = arg.value, self._scalar
            elif isinstance(arg, Pointer) and arg.buffer.memory == GM:
                variables[self._offset] = arg.offset
                arg = Pointer(arg.buffer, arg.dtype, self._offset)
            elif isinstance(arg, Pointer) and arg.buffer.memory == L1:
                # A load of one matrix may run on into the other.
                at = cast(int, arg.offset) * arg.dtype.size
                own = (
                    one for one in self._extents if one.memory != L1 or one.start <= at < one.stop
                )
                self._core.meaningful = self._meaningful(*own)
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
        if pointer.buffer is self._ub:
            return self._scalars.load(pointer.dtype, cast(int, pointer.offset))
        return self._core.load(pointer.buffer, pointer.dtype, cast(int, pointer.offset))

    def store(self, pointer: Pointer, value: Number) -> None:
        if pointer.buffer is self._ub:
            self._scalars.store(pointer.dtype, cast(int, pointer.offset), value)
        else:
            self._core.store(pointer.buffer, pointer.dtype, cast(int, pointer.offset), value)

    def read(self, register: str) -> int:
        return self._core.read(register)

    def _bits_within(self, *extents: _Extent) -> int:
        """Of these ranges, and of all memories that hold no argument."""
        bits = -1
        for memory in {extent.memory for extent in extents}:
            bits &= ~self._core.memory.span(memory, 0, self._core.target.memories[memory])
        for extent in extents:
            bits |= self._core.memory.span(*extent)
        return bits & self._core.memory.everything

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


def _extent(view: Strided, room: Thunk | None) -> _Extent:
    buffer, size = view.pointer.buffer, view.pointer.dtype.size
    start = buffer.address + cast(int, view.pointer.offset) * size
    last = sum((count - 1) * stride for count, stride in zip(view.sizes, view.strides, strict=True))
    reach = (last + 1) * size * all(view.sizes)
    return _Extent(buffer.memory, start, start + (min(reach, room()) if room else reach))


def _hashable(arg: Operand) -> Hashable:
    if isinstance(arg, Pointer):
        return arg.buffer, arg.dtype, arg.offset
    return (_hashable(arg.base), arg.offsets) if isinstance(arg, Addresses) else arg
