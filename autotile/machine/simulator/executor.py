"""Executes a program byte for byte, and refuses whatever would fault, hang or race on a chip."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from autotile.base.integers import Bindings
from autotile.errors import ExecutionError, InputError
from autotile.machine.isa.cores import cores_of
from autotile.machine.isa.patterns import Array
from autotile.machine.isa.program import (
    Assign,
    Body,
    Buffer,
    Call,
    Comment,
    For,
    If,
    Invoke,
    Launch,
    Let,
    Program,
    Statement,
    Store,
    While,
)
from autotile.machine.simulator.arguments import tensors_of
from autotile.machine.simulator.calls import CallCompiler
from autotile.machine.simulator.core import Core, Thunk
from autotile.machine.simulator.global_memory import GlobalMemory
from autotile.machine.simulator.leniency import Leniency
from autotile.machine.simulator.routines import RoutineRunner
from autotile.machine.simulator.tensors import DenseTensor, GlobalTensor, SparseTensor
from autotile.machine.targets import Target

__all__ = ["DenseTensor", "GlobalTensor", "SparseTensor", "execute", "run", "run_in_place"]

MOST_OPEN_TRIPS = 1 << 20
"""A `while` that goes on for longer is taken to hang."""


class Selection:
    """Which blocks of a launch run, and which trips of its loops. As it stands, all of them."""

    def blocks(self, every: range) -> Iterable[int]:
        return every

    def trips(self, loop: For, every: range, variables: Bindings) -> Iterable[int]:
        return every


def run(program: Program, target: Target, arrays: Sequence[Array]) -> list[Array]:
    """The flat outputs for one array per input. The arrays are left as they are."""
    if len(arrays) != len(program.inputs):
        raise InputError(f"the program takes {len(program.inputs)} inputs, not {len(arrays)}")
    initial = dict(zip(program.inputs, arrays, strict=True))
    tensors = {buffer: DenseTensor(buffer, initial.get(buffer)) for buffer in program.arguments}
    execute(program, target, tensors)
    for output in program.outputs:
        written = tensors[output].written
        if output not in initial and not written.all():
            raise ExecutionError(
                f"{output.name}[{written.argmin()}] is never written "
                f"({written.size - written.sum():,} of {written.size:,} elements are not)"
            )
    return [tensors[output].values for output in program.outputs]


def run_in_place(
    program: Program, target: Target, arrays: Sequence[Array], lenient: bool = False
) -> list[str]:
    """On one array for each argument, or for each but the workspaces. Returns the warnings."""
    tensors = tensors_of(program, arrays, fixed_sizes=not lenient)
    leniency = Leniency() if lenient else None
    execute(program, target, tensors, leniency)
    for buffer, array in zip(program.arguments, arrays, strict=False):
        if buffer in (*program.outputs, *program.workspaces):
            array[...] = tensors[buffer].values.view(array.dtype).reshape(array.shape)
    return leniency.warnings if leniency else []


def execute(
    program: Program,
    target: Target,
    tensors: Mapping[Buffer, GlobalTensor],
    leniency: Leniency | None = None,
    selections: Sequence[Selection] = (),
) -> None:
    """Run every launch, or else its own selection of each, on `tensors`, its arguments."""
    global_memory = GlobalMemory(program, tensors)
    with np.errstate(all="ignore"):
        for n, launch in enumerate(program.launches):
            core = Core(target, cores_of(launch, target).memories, global_memory, leniency)
            _run_launch(launch, core, selections[n] if selections else Selection())


def _run_launch(launch: Launch, core: Core, selection: Selection) -> None:
    block = 0
    core.global_memory.start_launch()
    try:
        body = _Compiler(core, selection).body(launch.body)
        for block in selection.blocks(range(launch.blocks)):
            core.start_block(block)
            body()
            if core.ordering.raised:
                raise ExecutionError(f"at its end: {next(iter(core.ordering.raised))} is left up")
    except ExecutionError as error:
        raise ExecutionError(f"launch {launch.name}, block {block}, {error}") from None


class _LocatedError(ExecutionError):
    """Already names its statement."""

    @classmethod
    def at(cls, statement: Statement, error: ExecutionError) -> ExecutionError:
        if isinstance(error, cls):
            return error
        match statement:
            case Call(name, _, line):
                return cls(f"line {line}, {name}: {error}" if line else f"{name}: {error}")
            case Invoke(routine, _, line):
                return cls(f"line {line}, {routine.name}: {error}")
            case Assign(_, _, line) if line:
                return cls(f"line {line}, a scalar load: {error}")
            case Store(_, _, line) if line:
                return cls(f"line {line}, a scalar store: {error}")
            case For(var) | While(var):
                return cls(f"the loop over {var}: {error}")
            case Let(var) | Assign(var):
                return cls(f"the value of {var}: {error}")
        return cls(f"{'a scalar store' if isinstance(statement, Store) else 'a branch'}: {error}")


class _Compiler:
    def __init__(self, core: Core, selection: Selection) -> None:
        self._core, self._calls, self._selection = core, CallCompiler(core), selection
        self._routines = RoutineRunner(core, self._calls)

    def body(self, body: Body) -> Thunk:
        compiled = []
        for statement in body:
            try:
                if not isinstance(statement, Comment):
                    compiled.append((statement, self._statement(statement)))
            except ExecutionError as error:
                raise _LocatedError.at(statement, error) from None

        def run_body() -> None:
            for statement, run_statement in compiled:
                try:
                    run_statement()
                except ExecutionError as error:
                    raise _LocatedError.at(statement, error) from None

        return run_body

    def _statement(self, statement: Statement) -> Thunk:
        core = self._core
        match statement:
            case Call():
                return self._calls.compile(statement)
            case Invoke():
                return self._routines.compile(statement)
            case While():
                return self._open_loop(statement)
            case For():
                return self._loop(statement)
            case If():
                condition = core.compile(statement.condition)
                then, otherwise = self.body(statement.then), self.body(statement.otherwise)
                return lambda: then() if condition() else otherwise()
            case Store():
                return core.compile_store(statement.pointer, statement.value)
            case Let(var) | Assign(var):
                value = core.compile(statement.value)
                return lambda: core.variables.__setitem__(var, value())
            case Comment():
                return lambda: None

    def _loop(self, loop: For) -> Thunk:
        start, stop = self._core.compile(loop.start), self._core.compile(loop.stop)
        variables, var, body = self._core.variables, loop.var, self.body(loop.body)

        def run_loop() -> None:
            for index in self._selection.trips(loop, range(start(), stop()), variables):
                variables[var] = index
                body()

        return run_loop

    def _open_loop(self, loop: While) -> Thunk:
        goes_on, body = self._core.compile(loop.condition), self.body(loop.body)

        def run_loop() -> None:
            for index in range(MOST_OPEN_TRIPS):
                if not goes_on():
                    return
                self._core.variables[loop.var] = index
                body()
            raise ExecutionError(f"it has not ended after {MOST_OPEN_TRIPS:,} trips")

        return run_loop
