"""Compiles a body into a function that runs it on one core."""

from collections.abc import Callable, Iterable, Iterator
from typing import cast

from autotile.base.integers import Bindings
from autotile.errors import ExecutionError
from autotile.machine.isa.cores import called
from autotile.machine.isa.cross_core import WAIT
from autotile.machine.isa.program import (
    Assign,
    Body,
    Call,
    Comment,
    ElementStore,
    For,
    If,
    Invoke,
    Let,
    Statement,
    While,
)
from autotile.machine.simulator.calls import CallCompiler
from autotile.machine.simulator.core import Core, Thunk
from autotile.machine.simulator.routines import RoutineRunner

Resumable = Callable[[], Iterator[int]]
"""Runs until it has to wait for a cross-core flag, and yields that flag."""

MOST_OPEN_TRIPS = 1 << 20
"""A `while` that goes on for longer is taken to hang."""


class Selection:
    """Which blocks of a launch run, and which trips of its loops. As it stands, all of them."""

    def blocks(self, every: range) -> Iterable[int]:
        return every

    def trips(self, loop: For, every: range, variables: Bindings) -> Iterable[int]:
        return every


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
            case ElementStore(_, _, line) if line:
                return cls(f"line {line}, a scalar store: {error}")
            case For(var) | While(var):
                return cls(f"the loop over {var}: {error}")
            case Let(var) | Assign(var):
                return cls(f"the value of {var}: {error}")
        return cls(
            f"{'a scalar store' if isinstance(statement, ElementStore) else 'a branch'}: {error}"
        )


class BodyCompiler:
    def __init__(self, core: Core, selection: Selection) -> None:
        self._core, self._calls, self._selection = core, CallCompiler(core), selection
        self._routines = RoutineRunner(core, self._calls)

    def resumable(self, body: Body) -> Resumable:
        """Only the statements that may wait pay for being generators."""
        waits = {statement for statement in body if WAIT in called((statement,))}
        compiled = self._each(
            body, lambda one: self._waiting(one) if one in waits else self._statement(one)
        )

        def run_body() -> Iterator[int]:
            for statement, run_statement in compiled:
                try:
                    if statement in waits:
                        yield from run_statement()
                    else:
                        run_statement()
                except ExecutionError as error:
                    raise _LocatedError.at(statement, error) from None

        return run_body

    def body(self, body: Body) -> Thunk:
        compiled = self._each(body, self._statement)

        def run_body() -> None:
            for statement, run_statement in compiled:
                try:
                    run_statement()
                except ExecutionError as error:
                    raise _LocatedError.at(statement, error) from None

        return run_body

    def _each(
        self, body: Body, compile: Callable[[Statement], Thunk]
    ) -> list[tuple[Statement, Thunk]]:
        compiled = list[tuple[Statement, Thunk]]()
        for statement in body:
            try:
                if not isinstance(statement, Comment):
                    compiled.append((statement, compile(statement)))
            except ExecutionError as error:
                raise _LocatedError.at(statement, error) from None
        return compiled

    def _waiting(self, statement: Statement) -> Resumable:
        if isinstance(statement, For | While):
            trips, body = self._trips(statement), self.resumable(statement.body)
            return lambda: (flag for _ in trips() for flag in body())
        if isinstance(statement, If):
            return self._branch(statement, self.resumable)
        return self._calls.compile_wait(cast(Call, statement))

    def _statement(self, statement: Statement) -> Thunk:
        core = self._core
        match statement:
            case Call():
                return self._calls.compile(statement)
            case Invoke():
                return self._routines.compile(statement)
            case For() | While():
                return self._loop(statement)
            case If():
                return self._branch(statement, self.body)
            case ElementStore():
                return core.compile_store(statement.pointer, statement.value)
            case Let(var) | Assign(var):
                value = core.compile(statement.value)
                return lambda: core.variables.__setitem__(var, value())
            case Comment():
                return lambda: None

    def _branch(self, branch: If, compile: Callable[[Body], Thunk]) -> Thunk:
        condition = self._core.compile(branch.condition)
        then, otherwise = compile(branch.then), compile(branch.otherwise)
        return lambda: then() if condition() else otherwise()

    def _loop(self, loop: For | While) -> Thunk:
        trips, body = self._trips(loop), self.body(loop.body)

        def run_loop() -> None:
            for _ in trips():
                body()

        return run_loop

    def _trips(self, loop: For | While) -> Callable[[], Iterator[None]]:
        """Yields with the loop's variable set for each trip."""
        variables, var = self._core.variables, loop.var
        indices = self._counted(loop) if isinstance(loop, For) else self._open(loop)

        def trips() -> Iterator[None]:
            for index in indices():
                variables[var] = index
                yield

        return trips

    def _counted(self, loop: For) -> Callable[[], Iterable[int]]:
        start, stop = self._core.compile(loop.start), self._core.compile(loop.stop)
        return lambda: self._selection.trips(loop, range(start(), stop()), self._core.variables)

    def _open(self, loop: While) -> Callable[[], Iterable[int]]:
        goes_on = self._core.compile(loop.condition)

        def indices() -> Iterator[int]:
            for index in range(MOST_OPEN_TRIPS):
                if not goes_on():
                    return
                yield index
            raise ExecutionError(f"it has not ended after {MOST_OPEN_TRIPS:,} trips")

        return indices
