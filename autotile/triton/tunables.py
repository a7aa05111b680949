"""`@autotile.tunable`. A kernel library imports this, so it imports the rest of us late."""

import functools
import inspect
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeVar, cast

from autotile.errors import AutotileWarning, InputError, suggest

F = TypeVar("F", bound=Callable[..., Any])

MOST_REMEMBERED = 2**16
"""Calls that differ, for each function. An argument such as a seed would fill any table."""

_PLAIN = frozenset({int, float, bool, str, type(None)})


def tunable(
    *, db: str | os.PathLike[str] | None = None, **knobs: Iterable[int]
) -> Callable[[F], F]:
    """Declare a host function's knobs, each with its candidates: `tunable(ROWS=range(1, 129))`.

    A call that passes none of them gets those of the winner for its shapes, dtypes and scalars.
    `db` is a database or a JSON export, by default `$AUTOTILE_DB`. Nothing is tuned or compiled.
    Whatever keeps a winner from being found leaves the function's defaults, with one warning.
    """

    def decorate(function: F) -> F:
        declared = Tunable(function, knobs, db)

        @functools.wraps(function)
        def filled(*args: Any, **kwargs: Any) -> Any:
            return Tunable.calling(declared, args, kwargs)

        vars(filled)["tunable"] = declared
        return cast(F, filled)

    return decorate


class Tunable:
    def __init__(
        self,
        function: Callable[..., Any],
        knobs: Mapping[str, Iterable[int]],
        db: str | os.PathLike[str] | None,
    ) -> None:
        if not inspect.isfunction(function):
            raise InputError(
                "tunable goes on a host function; for a jit kernel, on the one that launches it"
            )
        self.function, self.db, self.signature = function, db, inspect.signature(function)
        self.knobs = {name: self._candidates(name, values) for name, values in knobs.items()}
        self._remembered: dict[object, Mapping[str, int]] = {}
        self._winners: Callable[[Mapping[str, Any]], Mapping[str, int]] | None = None
        self._warned, self._reading = set[str](), threading.Lock()

    def with_stored_dims(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        key = *map(_form, args), *kwargs, *map(_form, kwargs.values()), len(args)
        if (dims := self._remembered.get(key)) is None:
            if len(self._remembered) >= MOST_REMEMBERED:
                self._remembered.clear()
            dims = self._remembered[key] = self._looked_up(args, kwargs)
        return self.function(*args, **kwargs, **dims)

    def with_defaults(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return self.function(*args, **kwargs)

    calling: Callable[["Tunable", Sequence[Any], Mapping[str, Any]], Any] = with_stored_dims
    """The process that tunes puts another in its place: there the defaults are the baseline."""

    def arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Those that a call passes, by name."""
        named = dict(self.signature.bind(*args, **kwargs).arguments)
        for one in self.signature.parameters.values():
            if one.kind is one.VAR_KEYWORD:
                named |= named.pop(one.name, {})
        return named

    def warn(self, cause: str, message: str) -> None:
        if cause not in self._warned:
            self._warned.add(cause)
            text = f"autotile: {self.function.__qualname__}: {message}"
            code = self.function.__code__
            warnings.warn_explicit(text, AutotileWarning, code.co_filename, code.co_firstlineno)

    def _looked_up(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Mapping[str, int]:
        try:
            given = self.arguments(args, kwargs)
        except TypeError:
            return {}  # the call itself will say what is wrong
        if given.keys() & self.knobs:
            return {}  # a winner's knobs were verified only together
        try:
            with self._reading:
                if self._winners is None:
                    self._winners = lambda given: {}  # a store that fails is not asked again
                    from autotile.triton.winners import ServedWinners

                    self._winners = ServedWinners(self).dims_for
            return self._winners(given)
        except Exception as error:  # serving must not stop
            self.warn("defaults", f"{error}; its defaults apply")
            return {}

    def _candidates(self, name: str, values: Iterable[int]) -> Sequence[int]:
        where = f"tunable {self.function.__qualname__}"
        if not (parameter := self.signature.parameters.get(name)):
            raise InputError(
                f"{where} takes no {name!r}; {suggest(name, self.signature.parameters)}"
            )
        if parameter.kind is parameter.POSITIONAL_ONLY or not isinstance(parameter.default, int):
            raise InputError(f"{where}: {name} must be a keyword whose default is a whole number")
        if isinstance(values, range) and values and min(values[0], values[-1]) >= 0:
            return values
        listed = list(values) if isinstance(values, Iterable) else []
        if not listed or not all(isinstance(one, Integral) and one >= 0 for one in listed):
            raise InputError(f"{where}: {name} needs a range or a list of whole numbers")
        return list(map(int, listed))


def tunable_of(function: object) -> Tunable | None:
    found = getattr(function, "__dict__", {}).get("tunable")
    return found if isinstance(found, Tunable) else None


def _form(value: Any) -> object:
    """All of an argument that can decide its winner."""
    if type(value) in _PLAIN:
        return value
    if getattr(value, "ndim", 0) or hasattr(value, "stride"):
        try:
            strides = value.stride() if hasattr(value, "stride") else value.strides
            return value.shape, value.dtype, strides
        except (AttributeError, RuntimeError, TypeError):  # a sparse tensor, or no tensor
            return type(value)
    if isinstance(value, list | tuple):
        return tuple(map(_form, value))
    is_value = type(value).__module__.partition(".")[0] in ("numpy", "torch", "triton")
    return str(value) if is_value else type(value)
