"""Calls the function that a workload names, and hands each of its launches on."""

import inspect
import math
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from autotile.base import fields
from autotile.base.aliases import Array
from autotile.errors import AutotileError, InputError, suggest
from autotile.language.workloads import grids
from autotile.language.workloads.triton import Scalar, TritonCall
from autotile.machine.targets import Target
from autotile.triton.diagnostics import place_of
from autotile.triton.failures import UserCodeError
from autotile.triton.host import card, importing
from autotile.triton.host.launching import CaughtLaunch, Interception, intercepted, jit_function
from autotile.triton.host.tensors import as_tensor
from autotile.triton.tunables import tunable_of

_LIBRARIES = ("autotile", "triton", "torch", "importlib", "unittest", "_pytest", "pluggy")


class _EscapeError(BaseException):
    """Carries an exception of ours past the user's `except Exception`."""


class Callee:
    """A jit kernel with its grid, or a host function."""

    def __init__(self, call: TritonCall, target: Target) -> None:
        self.call, self._target = call, target
        launched: list[object] = []

        def stop(launch: CaughtLaunch) -> None:
            launched.append(launch)
            raise importing.LaunchedError("it follows from a launch, which no import executes")

        sys.argv = [str(call.function.file), *call.argv]
        with (
            users_code(f"importing {call.function.file.name}"),
            intercepted(Interception(stop)),
        ):
            # A file may end by checking a launch's result, and no launch is executed here.
            self._function = importing.load(call.function, is_excused=lambda: bool(launched))
            self._jit = jit_function(self._function)
            if not self._jit:
                importing.require("torch", f"the host function {call.function.name}")
                card.start_projects()
        self._check()

    @property
    def defaults(self) -> dict[str, object]:
        """Of a host function's parameters."""
        parameters = () if self._jit else inspect.signature(self._function).parameters.values()
        return {one.name: one.default for one in parameters if one.default is not one.empty}

    @property
    def knobs(self) -> Mapping[str, Sequence[int]]:
        """Those that `tunable` declares."""
        declared = tunable_of(self._function)
        return declared.knobs if declared else {}

    def __call__(
        self,
        storages: Mapping[str, Array],
        arguments: Mapping[str, object],
        replacements: Mapping[str, object],
        on_launch: Callable[[CaughtLaunch], object],
    ) -> Any:
        """`arguments` take the place of the workload's. A jit kernel gives None."""

        def guarded(launch: CaughtLaunch) -> None:
            try:
                on_launch(launch)
            except Exception as error:
                raise _EscapeError(error) from None

        scalars = {name: _python(x) for name, x in self.call.attrs.items()} | dict(arguments)
        tensors = {name: as_tensor(storages[name], x) for name, x in self.call.tensors.items()}
        if self._jit:  # what the workload says holds against `triton.heuristics` too
            replacements = {**scalars, **replacements}
        with users_code(self.call.function.name), intercepted(Interception(guarded, replacements)):
            if not self._jit:
                sys.modules["torch"].default_generator.manual_seed(0)
                return self._function(**tensors, **scalars)
            self._function[self._grid](**tensors, **scalars)
        return None

    def _grid(self, arguments: Mapping[str, object]) -> tuple[int, ...]:
        cores = {"vector_cores": self._target.vector_cores, "cube_cores": self._target.cores}
        with fields.at("grid"):
            sizes = [grids.evaluate(axis, cores | dict(arguments)) for axis in self.call.grid or ()]
            if min(sizes) < 1:
                raise InputError(f"{sizes} has no programs")
        return tuple(sizes)

    def _check(self) -> None:
        name, given = self.call.function.name, self.call.args
        if self._jit and not self.call.grid:
            raise InputError(f"{name} is a jit kernel, so it needs a `grid`")
        if not self._jit and not callable(self._function):
            raise InputError(f"{name} is neither a jit kernel nor a function")
        if not self._jit and self.call.grid:
            raise InputError(f"grid: {name} is a host function, which chooses its own grids")
        signature = self._jit.signature if self._jit else inspect.signature(self._function)
        kinds = {one.kind for one in signature.parameters.values()}
        known = [*signature.parameters, *(card.launch_options() if self._jit else ())]
        for key in given if inspect.Parameter.VAR_KEYWORD not in kinds else ():
            if key not in known:
                raise InputError(
                    f"args: {name} takes no {key!r}; {suggest(key, signature.parameters)}"
                )
        for one in self._jit.params if self._jit else ():
            if not one.is_constexpr and _is_no_operand(value := given.get(one.name)):
                with fields.at(f"args: {one.name}"):
                    raise fields.expected("a number, or a tensor's {shape, dtype}", value)
        if self._function is self._jit or not self._jit:  # a wrapper may supply the rest
            missing = [
                one.name
                for one in signature.parameters.values()
                if one.default is one.empty and one.name not in given
                if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
            ]
            if missing:
                raise InputError(f"args: {name} also needs {', '.join(missing)}")


@contextmanager
def users_code(doing: str) -> Iterator[None]:
    """Whatever it raises becomes a message with the user's line."""
    try:
        yield
    except _EscapeError as escape:
        raise escape.args[0] from None
    except AutotileError:
        raise
    except BaseException as error:  # pytest's skip is no `Exception`, and Ctrl-C never comes here
        if not isinstance(error, Exception) and type(error).__module__.startswith("autotile."):
            raise  # a signal of ours
        frames = [
            one for one in traceback.extract_tb(error.__traceback__) if _is_users(one.filename)
        ]
        place = f" at {place_of(frames[-1].filename, frames[-1].lineno or 0)}" if frames else ""
        if isinstance(error, SystemExit):
            raise UserCodeError(f"{doing} called exit({error.code!r}){place}") from None
        kind = "" if isinstance(error, importing.MissingError) else f"{type(error).__name__}: "
        raise UserCodeError(f"{doing} failed{place}: {kind}{str(error)[:1000]}") from None


def _is_users(file: str) -> bool:
    modules = (sys.modules.get(name) for name in _LIBRARIES)
    homes = [Path(module.__file__).parent for module in modules if module and module.__file__]
    is_library = Path(file).parent == Path(inspect.getfile(contextmanager)).parent or any(
        map(Path(file).is_relative_to, homes)
    )
    return not (is_library or file.startswith("<"))


def _is_no_operand(value: object) -> bool:
    """Whether only a `constexpr` can take it. Later releases of Triton pass tuples too."""
    if isinstance(value, tuple):
        return not hasattr(sys.modules["triton.language"], "tuple")
    return isinstance(value, str) and isinstance(_python(value), str)


def _python(value: Scalar) -> object:
    if not isinstance(value, str):
        return value
    library, _, name = value.partition(".")
    if library == "tl":
        return getattr(sys.modules["triton.language"], "int1" if name == "bool" else name, value)
    if library == "torch":
        return getattr(sys.modules.get("torch"), name, value)
    return {"inf": math.inf, "-inf": -math.inf}.get(value, value)
