"""Reads a kernel, with a function for each unit that it uses, for one grid and its arguments."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from autotile.base.dtypes import BOOL, U8
from autotile.base.integers import Int, ceil_div
from autotile.errors import InputError
from autotile.machine.isa import cross_core
from autotile.machine.isa.cross_core import Mode
from autotile.machine.isa.intervals import Interval
from autotile.machine.isa.program import (
    BLOCK_IDX,
    GM,
    SUB_BLOCK_IDX,
    Body,
    Buffer,
    Call,
    Element,
    ElementStore,
    Invoke,
    Launch,
    Literal,
    Memref,
    Mix,
    Payload,
    Pipe,
    Pointer,
    on_units,
    walk,
)
from autotile.machine.simulator.slicing import tensors_named, writes
from autotile.machine.targets import Target
from autotile.triton.hivm import control
from autotile.triton.hivm.arithmetic import extended_product, scalar_result
from autotile.triton.hivm.builder import ProgramBuilder
from autotile.triton.hivm.linear import ONE, ZERO, Linear, wrapped
from autotile.triton.hivm.memrefs import alias_sets, axes_of, element, view_results
from autotile.triton.hivm.syntax import MlirBlock, MlirOp, Ssa, parse_module
from autotile.triton.hivm.values import Float, MemrefValue, Value, bits_of, dtype_of, memref_type
from autotile.triton.library import atomic_calls, control_call, routine

_MODES = {"INTER_BLOCK": Mode.CHIP, "INTER_SUBBLOCK": Mode.VECTORS, "INTRA_BLOCK": Mode.GROUP}

_LOCK = "the chip lacks this atomic, so the compiler makes blocks take a lock: that is not modelled"

_NO_INSTRUCTION = ("annotation.mark", "llvm.intr.assume", "memref.assume_alignment")


def read_launch(
    text: str,
    grid: tuple[int, int, int],
    arguments: Sequence[Pointer | int | float],
    target: Target,
) -> Launch:
    """`arguments` are those that the kernel was not specialised for, in order."""
    try:
        return _launch_of(parse_module(text), grid, arguments, target)
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        # Operations are taken to be well formed, which another release may mean otherwise.
        raise InputError(
            f"cannot read this compiler's HIVM ({error!r:.100}); the one that the triton extra "
            "installs is known to work"
        ) from error


def _launch_of(
    module: MlirOp,
    grid: tuple[int, int, int],
    arguments: Sequence[Pointer | int | float],
    target: Target,
) -> Launch:
    functions, blocks = module.regions[0][0].operations, math.prod(grid)
    entries = [op for op in functions if "hacc.entry" in op.attributes]
    _refuse_printing(entries)
    name = entries[0].attribute(r'sym_name = "(.*?)(?:_mix_ai[cv])?"')
    size = _host_constant(functions, "infer_workspace_shape") * blocks
    workspace = Buffer(f"{name}_workspace", GM, U8, size)
    mix = _mix(functions, entries, module.attribute(r"module_core_type<(\w+)>"))
    bodies: dict[bool, Body] = {True: (), False: ()}
    buffers: list[Buffer] = []
    for entry in entries:
        reader = _HivmReader(entry, blocks, mix, target)
        bodies[reader.is_cube] = reader.body(workspace, [*arguments, *grid])
        buffers += reader.buffers
    body = on_units(bodies[True], bodies[False]) if mix else bodies[True] + bodies[False]
    return Launch(name, blocks, tuple(buffers), body, mix=mix)


def _refuse_printing(entries: Sequence[MlirOp]) -> None:
    for op in (op for entry in entries for op in entry.walk()):
        if op.name == "func.call" and op.attribute(r"callee = @(\w+)").startswith("print_"):
            raise InputError(f"line {op.line}: tl.device_print is not modelled; tune without it")


def _host_constant(functions: Sequence[MlirOp], kind: str) -> int:
    """What the host function of this kind returns; 0 if there is none."""
    for function in functions:
        if f"host_func_type<{kind}_function>" in function.attributes:
            value, *rest = function.regions[0][0].operations
            if value.name != "arith.constant" or len(rest) > 1:
                raise InputError(f"{kind} depends on the arguments, which is not modelled")
            return int(value.attribute(r"value = (\d+)"))
    return 0


def _mix(functions: Sequence[MlirOp], entries: Sequence[MlirOp], unit: str) -> Mix | None:
    if unit == "MIX":
        # The task type's last digit is the number of vector cores for each cube.
        return Mix(1, _host_constant(functions, "infer_task_type") % 10 or 1)
    if any(op.name == "hivm.hir.sync_block_set" for entry in entries for op in entry.walk()):
        return Mix(1, 0) if unit == "AIC" else Mix(0, 1)
    return None


def written(launch: Launch) -> set[Buffer]:
    """The tensors that it may write, with its workspace if it has one."""
    return tensors_named(writes, walk(launch.body))


class _LineError(InputError):
    """Already names its line."""


class _HivmReader:
    def __init__(self, function: MlirOp, blocks: int, mix: Mix | None, target: Target) -> None:
        self._function, self._blocks, self._mix = function, blocks, mix
        self.is_cube = "func_core_type<AIC>" in function.attributes
        self._target, self._builder = target, ProgramBuilder()
        self._block_idx = self._builder.variable(BLOCK_IDX, Interval(0, blocks - 1))
        self._sub_blocks = mix.vectors if mix and not self.is_cube else 1
        self._sub_block_idx = ZERO
        if self._sub_blocks > 1:
            last = self._sub_blocks - 1
            self._sub_block_idx = self._builder.variable(SUB_BLOCK_IDX, Interval(0, last))
        self._values: dict[Ssa, Value] = {}
        self._aliases = alias_sets(function)
        self._spans: dict[Ssa, Buffer] = {}
        self._allocations: dict[MlirOp, Buffer] = {}
        self._visiting: set[MlirBlock] = set()

    @property
    def buffers(self) -> list[Buffer]:
        return [buffer for buffer in self._allocations.values() if buffer.size]

    def body(self, workspace: Buffer, arguments: Sequence[Pointer | int | float]) -> Body:
        """The launcher passes the flags' address, a lock and the workspace before `arguments`."""
        entry = self._function.regions[0][0]
        flags, _, *own = entry.arguments
        self._values[flags] = ZERO  # only ever handed on, and `set_base` stands for that
        for parameter, argument in zip(own, (Pointer(workspace, U8), *arguments), strict=True):
            self._values[parameter] = _argument(parameter.type, argument)
        for parameter in own:
            tensors = (self._values.get(alias) for alias in self._aliases.get(parameter, ()))
            if len({tensor.buffer for tensor in tensors if isinstance(tensor, MemrefValue)}) > 1:
                raise InputError("a pointer that may lie in either of two tensors is not modelled")
        self._block(entry, ())
        return tuple(self._builder.statements)

    def _block(self, block: MlirBlock, arguments: Sequence[Value]) -> Sequence[Value]:
        """Returns what it yields."""
        if block in self._visiting:
            raise InputError("a loop made of jumps is not modelled")
        self._visiting.add(block)
        self._values.update(zip(block.arguments, arguments, strict=False))
        *operations, last = block.operations
        for op in operations:
            try:
                self._builder.line = op.line or self._builder.line
                self._values.update(zip(op.results, self._results(op), strict=True))
            except _LineError:
                raise
            except InputError as error:
                raise _LineError(f"line {self._builder.line}: {error}") from None
        yielded = self._jump(last) if last.successors else self._operands(last)
        self._visiting.remove(block)
        return yielded

    def _jump(self, op: MlirOp) -> Sequence[Value]:
        """An early return leaves jumps. What follows one is read again for each way there."""
        operands = self._operands(op)
        if op.name == "cf.br":
            return self._block(op.successors[0], operands)
        then, otherwise = op.successors
        split = 1 + len(then.arguments)
        return control.branch(
            self._builder,
            cast(Linear, operands[0]),
            (),
            lambda _: self._block(then, operands[1:split]),
            lambda _: self._block(otherwise, operands[split:]),
        )

    def _operands(self, op: MlirOp) -> list[Value]:
        try:
            return [self._values[operand] for operand in op.operands]
        except KeyError:
            raise InputError(_LOCK) from None

    def _results(self, op: MlirOp) -> Sequence[Value]:
        if op.name in _NO_INSTRUCTION:
            return ()
        builder, operands = self._builder, self._operands(op)
        integers = cast(Sequence[Linear], operands)
        regions = [partial(self._region, region) for region in op.regions]
        match op.name:
            case "func.call":
                return self._invoke(op, operands)
            case "scf.for":
                return control.for_loop(builder, operands, op.results, *regions)
            case "scf.while":
                return control.while_loop(builder, operands, op.results, *regions)
            case "scf.if":
                return control.branch(builder, integers[0], op.results, *regions)
            case "scope.scope":
                return regions[0](())
            case "hivm.hir.pointer_cast":
                return [self._allocated(op, integers)]
            case "arith.mulsi_extended" | "arith.mului_extended":
                return extended_product(builder, op, integers)
            case "memref.load":
                cell = element(cast(MemrefValue, operands[0]), integers[1:])
                return [builder.register(Element(builder.pointer(cell)), cell.dtype)]
            case "memref.store":
                value = builder.operand(cast(Linear | Float, operands[0]))
                cell = element(cast(MemrefValue, operands[1]), integers[2:])
                builder.emit(ElementStore(builder.pointer(cell), value, builder.line))
                return ()
        results = view_results(op, operands)
        if results is None and (scalar := scalar_result(builder, op, operands)) is not None:
            return [scalar]
        return self._intrinsic(op, integers) if results is None else results

    def _region(self, blocks: Sequence[MlirBlock], arguments: Sequence[Value]) -> Sequence[Value]:
        return self._block(blocks[0], arguments) if blocks else ()

    def _intrinsic(self, op: MlirOp, operands: Sequence[Linear]) -> Sequence[Value]:
        builder, name = self._builder, op.name.removeprefix("hivm.hir.")

        def call(name: str, *args: Pipe | Linear) -> None:
            given = (builder.integer(arg) if isinstance(arg, Linear) else arg for arg in args)
            builder.emit(Call(name, tuple(given), builder.line))

        def pipe(attribute: str) -> Pipe:
            return Pipe(op.attribute(rf"\b{attribute} = #hivm.pipe<(\w+)>"))

        def flag() -> Int:
            if "static_flag_id" in op.attributes:
                return int(op.attribute(r"static_flag_id = (\d+)"))
            return builder.integer(operands[0])

        match name:
            case "get_block_idx":
                return [self._block_idx]
            case "get_block_num":
                return [Linear(self._blocks)]
            case "get_sub_block_idx":
                return [self._sub_block_idx]
            case "get_sub_block_num":
                return [Linear(self._sub_blocks)]
            case "set_ffts_base_addr":
                builder.emit(cross_core.set_base())
            case "sync_block_set":
                modes = (mode for word, mode in _MODES.items() if word in op.attributes)
                signal = cross_core.signal(pipe("tpipe"), flag(), next(modes, Mode.GROUP))
                builder.emit(replace(signal, line=builder.line))
            case "sync_block_wait":
                builder.emit(replace(cross_core.wait(flag()), line=builder.line))
            case "set_flag" | "wait_flag":
                event = operands[0] if operands else Linear(int(op.attribute(r"EVENT_ID(\d+)")))
                call(name, pipe("set_pipe"), pipe("wait_pipe"), event)
            case "pipe_barrier":
                call(name, pipe("pipe"))
            case "set_mask_norm":
                call(name)
            case "set_atomic":
                kind = op.attribute(r"atomic_kind<(\w+)>")
                dtype = None if kind == "NONE" else dtype_of(op.attribute(r"= ([a-z]+\d+)[,}]"))
                builder.statements += atomic_calls(kind, dtype)
            case "set_ctrl":
                bit, is_set = op.attribute(r"idx = (\d+)"), op.attribute(r"enable = (\w+)")
                builder.emit(control_call(int(bit), is_set == "true"))
            case _:
                raise InputError(f"the operation {op.name} is not modelled")
        return ()

    def _allocated(self, op: MlirOp, operands: Sequence[Linear]) -> MemrefValue:
        """Allocations that may alias share a buffer, which spans their memory: the library's
        accesses are rounded up, and the vendor's compiler has left room for that."""
        kind, line = memref_type(op.results[0].type), self._builder.line
        if kind.memory == GM:
            raise InputError("a pointer that is made from an integer is not modelled")
        address, *given = operands
        sizes, strides = axes_of(kind, iter(given))
        name, first = f"line {line}", self._aliases[op.results[0]][0]
        if first not in self._spans:
            self._spans[first] = Buffer(name, kind.memory, U8, self._target.memories[kind.memory])
        elements = (sizes[0] * strides[0]).bounds.most if sizes else 1
        size = ceil_div(elements, 8) if kind.dtype is BOOL else elements * kind.dtype.size
        self._allocations[op] = Buffer(name, kind.memory, kind.dtype, size, address.bounds.least)
        return MemrefValue(self._spans[first], kind.dtype, address, ZERO, sizes, strides, size)

    def _invoke(self, op: MlirOp, operands: Sequence[Value]) -> Sequence[Value]:
        builder, name = self._builder, op.attribute(r"callee = @(\w+)")
        if op.results:
            raise InputError(f"the function {name} is not modelled")
        if name.startswith("mma_tile"):
            operands = _with_parity_of_trip(operands)
        moves_data = any(
            isinstance(one, MemrefValue) and one.buffer.memory == GM for one in operands
        )

        def argument(value: Value, kind: str) -> Memref | Payload | Int | Literal:
            if isinstance(value, MemrefValue):
                sizes, strides = (map(builder.integer, x) for x in (value.sizes, value.strides))
                room = None if value.room is None else builder.integer(value.room)
                return Memref(builder.pointer(value, are_bits=True), (*sizes,), (*strides,), room)
            operand = builder.operand(value)
            is_shape = isinstance(value, Linear) and (
                self.is_cube or (moves_data and kind == "index")
            )
            if is_shape or isinstance(operand, int | Literal):
                return operand
            return Payload(operand, dtype_of(kind))

        args = map(argument, operands, (operand.type for operand in op.operands))
        callee = routine(name, self.is_cube, self._target, is_mixed=self._mix is not None)
        builder.emit(Invoke(callee, tuple(args), builder.line))
        return ()


def _with_parity_of_trip(operands: Sequence[Value]) -> Sequence[Value]:
    """A product takes its loop's trip, or -1, only to alternate between two buffers. With the
    parity in its place, the timer sees that every other trip is the same."""
    *first, trip, event, other_event, unit_flag = operands
    if isinstance(trip, Linear) and trip.bounds.least >= 0:
        return *first, trip % 2, event, other_event, unit_flag
    return operands


def _argument(kind: str, given: Pointer | int | float) -> Value:
    if isinstance(given, Pointer):
        dtype, start = memref_type(kind).dtype, cast(int, given.offset) * given.dtype.size
        size = Linear((given.buffer.size - start) // dtype.size)
        return MemrefValue(given.buffer, dtype, Linear(start), ZERO, (size,), (ONE,))
    if (dtype := dtype_of(kind)).is_float:
        return Float(Literal(float(given), dtype), dtype)
    return wrapped(Linear(int(given)), bits_of(kind))
