"""Catches Triton's launches, after its own binder has specialised them as it would on a card."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

from autotile.triton.compiler import Specialisation
from autotile.triton.knobs import MULTIBUFFER


@dataclass(frozen=True)
class CaughtLaunch:
    function: Any
    """The `JITFunction`."""
    kernel: Specialisation
    grid: tuple[int, int, int]
    given: Mapping[str, Any]
    """Every parameter's value, and the launch's options."""
    configs: Sequence[Mapping[str, Any]]
    """Those of the `triton.autotune` around it. The first is the one in use."""
    outermost: Any
    """What was launched: the function, or the last wrapper around it."""
    passed: Mapping[str, Any]
    """What the caller gave it."""
    grid_given: Any
    """Numbers, or a function of the arguments."""

    @property
    def arguments(self) -> dict[str, Any]:
        """Those that are passed at run time."""
        constants = self.kernel.source.constants
        return {name: self.given[name] for name in self.function.arg_names if name not in constants}

    @property
    def constexprs(self) -> dict[str, Any]:
        """With `multibuffer`, which is replaced as they are."""
        named = {one.name: self.given[one.name] for one in self.function.params if one.is_constexpr}
        return named | {MULTIBUFFER: bool(self.kernel.options[MULTIBUFFER])}


@dataclass
class Interception:
    """What becomes of launches. Nothing is compiled or executed unless `on_launch` does it."""

    on_launch: Callable[[CaughtLaunch], object]
    replacements: Mapping[str, object] = field(default_factory=dict)
    """For any kernel's constexprs of these names, and for `multibuffer`."""


_interceptions = [Interception(lambda launch: None)]
_bound_launches: list[Callable[[Specialisation, tuple[int, int, int]], object]] = []
_bind: Callable[..., Any]


@contextmanager
def intercepted(interception: Interception) -> Iterator[None]:
    _interceptions.append(interception)
    try:
        yield
    finally:
        _interceptions.pop()


def install() -> None:
    import triton
    from triton.runtime import Autotuner, Heuristics, JITFunction, KernelInterface

    global _bind
    _bind = JITFunction.run
    triton.compiler.compile = _Binary
    JITFunction.run = Autotuner.run = Heuristics.run = _launch
    KernelInterface.__getitem__ = lambda self, grid: partial(_launch, self, grid=grid, warmup=False)


def jit_function(kernel: Any) -> Any:
    """The one inside any wrappers, or None."""
    from triton.runtime import JITFunction

    while kernel is not None and not isinstance(kernel, JITFunction):
        kernel = vars(kernel).get("fn") if hasattr(kernel, "__dict__") else None
    return kernel


def _launch(kernel: Any, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
    """Goes through the wrappers itself: an autotuner would time its configs, and a project's cache
    of binaries would hide the next trial's replacements. Any other wrapper runs as it is."""
    from triton.runtime import Autotuner, Heuristics

    interception, function = _interceptions[-1], jit_function(kernel)
    if function is None:
        return kernel.run(*args, grid=grid, warmup=warmup, **kwargs)
    names = [MULTIBUFFER, *(one.name for one in function.params if one.is_constexpr)]
    replaced = {name: x for name, x in interception.replacements.items() if name in names}
    positional = dict(zip(function.arg_names, args, strict=False))
    given, configs, outermost = positional | kwargs | replaced, [], kernel
    while kernel is not function:
        if isinstance(kernel, Autotuner):
            kernel.nargs = positional
            choices = kernel.prune_configs(kwargs)
            configs, kernel.best_config = [one.all_kwargs() for one in choices], choices[0]
            given = configs[0] | given
            if choices[0].pre_hook:
                choices[0].pre_hook(given)
        elif isinstance(kernel, Heuristics):
            for name, heuristic in kernel.values.items():
                given[name] = replaced[name] if name in replaced else heuristic(dict(given))
        elif not hasattr(kernel, "kernel_cache"):
            named = {name: value for name, value in given.items() if name not in positional}
            return kernel.run(*map(given.get, positional), grid=grid, warmup=warmup, **named)
        kernel = kernel.fn
    if len(args) > len(positional):
        raise TypeError(f"{function.__name__} takes {len(positional)} arguments, not {len(args)}")
    given = {one.name: one.default for one in function.params if one.has_default} | given
    if missing := [name for name in function.arg_names if name not in given]:
        raise TypeError(f"{function.__name__} is launched without {', '.join(missing)}")
    _bound_launches.append(
        lambda specialised, sizes: interception.on_launch(
            CaughtLaunch(
                function, specialised, sizes, given, configs, outermost, positional | kwargs, grid
            )
        )
    )
    try:
        _bind(function, grid=grid, warmup=warmup, **given)
    finally:
        _bound_launches.pop()
    own = {name: value for name, value in given.items() if name not in replaced}
    settings = own | positional | kwargs
    passed = [one.name for one in function.params if not one.is_constexpr]
    return _Compiled(function, {name: x for name, x in settings.items() if name not in passed})


class _Binary:
    """What `JITFunction.run` takes for a compiled kernel."""

    function = packed_metadata = None

    def __init__(self, source: Any, target: Any, options: Mapping[str, Any]) -> None:
        self._kernel = Specialisation(source, target, {**options, "stream": None})

    def launch_metadata(self, *_: object) -> None:
        """Only a profiler wants any."""

    def _init_handles(self) -> None:
        """There is no card to load it on."""

    def run(self, x: int, y: int, z: int, *_: object) -> None:
        if x and y and z:
            _bound_launches[-1](self._kernel, (int(x), int(y), int(z)))


class _Compiled(_Binary):
    """What a launch returns. Host code may keep it, and launch it without its constexprs."""

    n_regs = n_spills = 0
    metadata = SimpleNamespace(shared=1)

    def __init__(self, function: Any, settings: Mapping[str, Any]) -> None:
        self._function, self._settings = function, settings

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        names = [one.name for one in self._function.params if not one.is_constexpr]

        def launch(*args: Any, stream: object = None) -> Any:
            named = self._function.arg_names if len(args) > len(names) else names
            given = {**self._settings, **dict(zip(named, args, strict=False))}
            return _launch(self._function, grid=grid, warmup=False, **given)

        return launch
