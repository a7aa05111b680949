"""The state of the core that runs a block, and its scalar unit."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from autotile.dtypes import BOOL, U8, DType
from autotile.errors import ExecutionError
from autotile.integers import OPERATORS, Int, Op, Symbolic, Var
from autotile.isa.arithmetic import as_scalar
from autotile.isa.atomics import AtomicMode
from autotile.isa.control import COUNT_MODE
from autotile.isa.patterns import Array
from autotile.isa.program import BLOCK_IDX, CTRL, UB, Buffer, Element, Literal, Pipe, Pointer
from autotile.isa.words import Packed
from autotile.simulator.global_memory import GlobalMemory
from autotile.simulator.leniency import Leniency
from autotile.simulator.local_memory import LocalMemory, Place
from autotile.simulator.ordering import Hazard
from autotile.targets import Target

Thunk: TypeAlias = Callable[[], Any]
"""An expression or a statement, compiled once to run many times."""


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
        self.atomic = AtomicMode()
        self._is_dirty = False

    def start_block(self, block: int) -> None:
        self.variables.clear()
        self.variables.update({BLOCK_IDX: block, CTRL: 0})
        self.atomic = AtomicMode()
        self.ordering = self.global_memory.start_block(block)
        self.mask = None
        self.address_lists.clear()
        self.registers.clear()
        if self._is_dirty:
            self.memory.poison()
            self._is_dirty = False

    @property
    def mask_is_count(self) -> bool:
        return bool(self.variables[CTRL] & COUNT_MODE)

    def access(
        self, pipe: Pipe, reads: int, writes: int, buffers: Sequence[Buffer], line: int = 0
    ) -> None:
        """Announce the bytes, all within `buffers`, that an instruction is about to touch."""
        self._is_dirty = True
        hazard = self.ordering.access(pipe, reads, writes)
        if hazard and self.leniency and self.leniency.excuses(hazard, pipe, self.ordering, line):
            hazard = self.ordering.access(pipe, reads, writes)
        if hazard:
            raise ExecutionError(self._describe(hazard, pipe, buffers))

    def compile(self, value: int | Symbolic | Literal) -> Thunk:
        if isinstance(value, Var):
            variables = self.variables
            return lambda: variables[value]
        if isinstance(value, Op):
            return self._compile_operator(value)
        if isinstance(value, Packed):
            return self._compile_word(value)
        if isinstance(value, Element):
            cell = self._compile_cell(value.pointer, is_store=False)
            return (lambda: cell()[0]) if value.pointer.dtype.is_float else lambda: cell().item()
        constant = as_scalar(value.value, value.dtype) if isinstance(value, Literal) else value
        return lambda: constant

    def compile_store(self, pointer: Pointer, value: Int | Literal) -> Thunk:
        compute, cell = self.compile(value), self._compile_cell(pointer, is_store=True)

        def store() -> None:
            cell()[0] = as_scalar(compute(), pointer.dtype)

        return store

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

    def _compile_cell(self, pointer: Pointer, is_store: bool) -> Callable[[], Array]:
        """The element under a pointer, as an array of one."""
        buffer, offset, size = pointer.buffer, self.compile(pointer.offset), pointer.dtype.size
        if buffer.memory != UB:
            raise ExecutionError(f"scalar access to {buffer.name}, which is not in {UB}")
        dtype = U8 if pointer.dtype is BOOL else pointer.dtype

        def cell() -> Array:
            address = self.memory.address(Place(buffer, offset() * size), 0, size, size)
            bits = ((1 << size) - 1) << self.memory.position(UB, address)
            self.access(Pipe.S, 0 if is_store else bits, bits if is_store else 0, (buffer,))
            return self.memory.bytes[UB][address : address + size].view(dtype.numpy)

        return cell

    def _describe(self, hazard: Hazard, pipe: Pipe, buffers: Sequence[Buffer]) -> str:
        earlier = "read" if hazard.kind == "WAR" else "write"
        cure = "barrier" if hazard.earlier_pipe is pipe else "flag"
        return (
            f"{hazard.kind} hazard on {self.memory.describe(hazard.position, buffers)}: "
            f"no {cure} orders {pipe} after an earlier {earlier} on {hazard.earlier_pipe}"
        )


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
