"""The state of the core that runs a block, and its scalar unit."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BOOL, U8, DType
from autotile.base.integers import OPERATORS, Int, Op, Symbolic, Var
from autotile.errors import ExecutionError
from autotile.machine.isa.arithmetic import as_scalar
from autotile.machine.isa.atomics import AtomicMode
from autotile.machine.isa.control import COUNT_MODE
from autotile.machine.isa.cores import CoreId
from autotile.machine.isa.description import Report
from autotile.machine.isa.patterns import Pattern
from autotile.machine.isa.program import (
    CTRL,
    FFTS_BASE,
    GM,
    L0C,
    UB,
    Buffer,
    Element,
    Literal,
    Pipe,
    Pointer,
    ScalarOp,
)
from autotile.machine.isa.routines import Number
from autotile.machine.isa.scalar import scalar_operation
from autotile.machine.isa.unit_flag import UnitFlag
from autotile.machine.isa.words import Packed
from autotile.machine.simulator.counters import unmixed
from autotile.machine.simulator.flags import CrossCoreFlags, UnitFlags, fractals_of
from autotile.machine.simulator.global_memory import GlobalMemory
from autotile.machine.simulator.leniency import Leniency
from autotile.machine.simulator.local_memory import BoundAction, LocalMemory, Place
from autotile.machine.simulator.ordering import Hazard, Ordering
from autotile.machine.targets import Target

Thunk: TypeAlias = Callable[[], Any]
"""An expression or a statement, compiled once to run many times."""

_FFTS_BASE = 0xFF75_0000
"""Any address will do for the host's."""


class AddressList(NamedTuple):
    """The contents of a VA register."""

    place: Place
    dtype: DType
    offsets: tuple[int, ...]


class _Variables(dict[Var, Any]):
    def __missing__(self, var: Var) -> Any:
        raise ExecutionError(f"the variable {var} has no value")


class Core:
    def __init__(
        self,
        target: Target,
        memories: Sequence[str],
        global_memory: GlobalMemory,
        leniency: Leniency | None,
    ) -> None:
        self.target, self.leniency = target, leniency
        self.global_memory = global_memory
        self.memory = LocalMemory(target, memories)
        self.variables = _Variables()
        self.mask: int | None = None
        self.address_lists: dict[str, AddressList] = {}
        self.registers: dict[str, int] = {}
        self._reports: dict[str, tuple[Pipe, int, Callable[[], int]]] = {}
        self.atomic = AtomicMode()
        self.meaningful: int | None = None
        """While a routine runs, the bytes of its arguments. It rounds its reads up beyond them, and
        those lanes are junk whoever else writes them."""
        self._is_dirty = False

    def start_block(self, core: CoreId, flags: CrossCoreFlags | None) -> None:
        """Only a mixed launch has `flags`."""
        self.variables.clear()
        self.variables.update({**core.indices, CTRL: 0, FFTS_BASE: _FFTS_BASE})
        self.atomic = AtomicMode()
        self.ordering = Ordering(core, self.global_memory.epochs)
        self._flags, self._unit_flags = flags, UnitFlags(self.ordering)
        self.mask = None
        self.address_lists.clear()
        self.registers.clear()
        self._reports.clear()
        if self._is_dirty:
            self.memory.poison()
            self._is_dirty = False

    def end_block(self) -> None:
        if self.ordering.raised:
            raise ExecutionError(f"at its end: {next(iter(self.ordering.raised))} is left up")
        if self._unit_flags.full:
            raise ExecutionError("at its end: a unit flag is left up, as part of L0C is not stored")

    @property
    def cross_core_flags(self) -> CrossCoreFlags:
        if self._flags is None:
            raise unmixed()
        return self._flags

    @property
    def mask_is_count(self) -> bool:
        return bool(self.variables[CTRL] & COUNT_MODE)

    def access(
        self, pipe: Pipe, reads: int, writes: int, buffers: Sequence[Buffer], line: int = 0
    ) -> None:
        """Announce the bytes, all within `buffers`, that an instruction is about to touch."""
        self._is_dirty = True
        if self.meaningful is not None and pipe is not Pipe.S:
            reads &= self.meaningful
        # The vendor's library takes it that the vector unit reads before its next write lands.
        reads_in_order = self.meaningful is not None and pipe is Pipe.V
        hazard = self.ordering.access(pipe, reads, writes, reads_in_order)
        if hazard and self.leniency and self.leniency.excuses(hazard, pipe, self.ordering, line):
            hazard = self.ordering.access(pipe, reads, writes, reads_in_order)
        if hazard:
            raise ExecutionError(self._describe(hazard, pipe, buffers))

    def access_by_unit_flag(self, pipe: Pipe, step: BoundAction, line: int) -> None:
        """As `access`, for an instruction that first waits for its part of L0C."""
        fractals = fractals_of(self.memory.within(L0C, step.reads | step.writes))
        self._unit_flags.wait(pipe, fractals)
        self.access(pipe, step.reads, step.writes, step.buffers, line)
        if step.action.unit_flag == UnitFlag.FLIP:
            self._unit_flags.flip(pipe, fractals)

    def report(self, pipe: Pipe, report: Report, rows: Sequence[Array]) -> None:
        """Set a register by the latest instruction. Its value is worked out if it is ever read."""
        epoch = self.ordering.current(pipe)
        self._reports[report.register] = pipe, epoch, lambda: report.value(rows)

    def read(self, register: str) -> int:
        if register not in self._reports:
            raise ExecutionError(f"get_{register} reads what no instruction has set")
        pipe, epoch, value = self._reports[register]
        if self.ordering.last_complete(pipe, before=Pipe.S) < epoch:
            raise ExecutionError(f"RAW hazard: no flag orders get_{register} after {pipe}")
        return value()

    def compile(self, value: int | Symbolic | Literal) -> Thunk:
        if isinstance(value, Var):
            variables = self.variables
            return lambda: variables[value]
        if isinstance(value, Op):
            return self._compile_operator(value)
        if isinstance(value, Packed):
            return self._compile_word(value)
        if isinstance(value, Element):
            pointer, offset = value.pointer, self.compile(value.pointer.offset)
            return lambda: self.load(pointer.buffer, pointer.dtype, offset())
        if isinstance(value, ScalarOp):
            function = scalar_operation(value.name, value.dtype)
            operands = [*map(self.compile, value.operands)]
            return lambda: function(*[operand() for operand in operands])
        constant = as_scalar(value.value, value.dtype) if isinstance(value, Literal) else value
        return lambda: constant

    def compile_store(self, pointer: Pointer, value: Int | Literal) -> Thunk:
        compute, offset = self.compile(value), self.compile(pointer.offset)
        return lambda: self.store(pointer.buffer, pointer.dtype, offset(), compute())

    def load(self, buffer: Buffer, dtype: DType, offset: int) -> Number:
        if buffer.memory == GM:
            start = offset * dtype.size
            raw = self.global_memory.load(self.ordering, Pipe.S, buffer, start, _one(dtype))[0]
        else:
            raw = self._cell(buffer, dtype, offset, is_store=False)
        value: np.generic = raw.view(np.uint8 if dtype is BOOL else dtype.numpy)[0]
        return value if dtype.is_float else cast(int, value.item())

    def store(self, buffer: Buffer, dtype: DType, offset: int, value: Number) -> None:
        raw = np.array([as_scalar(value, U8 if dtype is BOOL else dtype)]).view(np.uint8)
        if buffer.memory != GM:
            self._cell(buffer, dtype, offset, is_store=True)[:] = raw
            return
        self.access(Pipe.S, 0, 0, ())
        start = offset * dtype.size
        if self.global_memory.store(self.ordering, Pipe.S, buffer, start, _one(dtype), raw[None]):
            raise ExecutionError(f"it stores past the end of {buffer.name}")
        self.ordering.barrier(Pipe.S)

    def _compile_operator(self, value: Op) -> Thunk:
        left, right = self.compile(value.left), self.compile(value.right)
        if value.op == "&&":
            return lambda: bool(left() and right())
        if value.op == "||":
            return lambda: bool(left() or right())
        function, constant = _OPERATORS[value.op], value.right
        if isinstance(constant, int):
            return lambda: function(left(), constant)
        return lambda: function(left(), right())

    def _compile_word(self, word: Packed) -> Thunk:
        fields = [(field, self.compile(value)) for field, value in word.varying.items()]
        return lambda: word.constant + sum(word.layout.placed(name, one()) for name, one in fields)

    def _cell(self, buffer: Buffer, dtype: DType, offset: int, is_store: bool) -> Array:
        """An element on the chip, as an array of one."""
        if buffer.memory != UB:
            raise ExecutionError(f"scalar access to {buffer.name}, which is not in {UB} or {GM}")
        size = dtype.size
        address = self.memory.address(Place(buffer, offset * size), 0, size, size)
        bits = ((1 << size) - 1) << self.memory.position(UB, address)
        self.access(Pipe.S, 0 if is_store else bits, bits if is_store else 0, (buffer,))
        return self.memory.bytes[UB][address : address + size]

    def _describe(self, hazard: Hazard, pipe: Pipe, buffers: Sequence[Buffer]) -> str:
        earlier = "read" if hazard.kind == "WAR" else "write"
        cure = "barrier" if hazard.earlier_pipe is pipe else "flag"
        return (
            f"{hazard.kind} hazard on {self.memory.describe(hazard.position, buffers)}: "
            f"no {cure} orders {pipe} after an earlier {earlier} on {hazard.earlier_pipe}"
        )


@cache
def _one(dtype: DType) -> Pattern:
    return Pattern(U8, 1, 0, range(dtype.size))


def _remainder(dividend: int, divisor: int) -> int:
    if divisor <= 0 or (dividend < 0 and dividend % divisor):
        raise ExecutionError(f"it divides {dividend} by {divisor}; both must be positive")
    return dividend % divisor


_OPERATORS: Mapping[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda dividend, divisor: (dividend - _remainder(dividend, divisor)) // divisor,
    "%": _remainder,
    "min": min,
    "max": max,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
    **{op: OPERATORS[op] for op in ("&", "|", "^", "<<", ">>")},
}
