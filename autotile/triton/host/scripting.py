"""Runs a user's benchmark or test, and writes down what it launches as it goes."""

import ast
import json
import os
import random
import sys
import sysconfig
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from autotile.errors import AutotileError, InputError
from autotile.language.workloads.sources import import_root
from autotile.machine.targets import Target
from autotile.triton.compiler import Compiler
from autotile.triton.host import card, importing, serving
from autotile.triton.host.calling import users_code
from autotile.triton.host.checks import CheckGuarding, Checks
from autotile.triton.host.describing import Description, LaunchDescription, TunableDescription
from autotile.triton.host.launching import CaughtLaunch, Interception, intercepted
from autotile.triton.host.memory import Memory
from autotile.triton.host.testing import Tests
from autotile.triton.scripts import Script
from autotile.triton.tunables import Tunable

MOST_EXECUTED_ELEMENTS = 2**18
MOST_EXECUTIONS = 2
"""Of one kernel on one set of shapes."""

_PROJECTS = ("vllm_ascend", "sgl_kernel_npu", "flag_gems")
"""Installed or not, these load CANN's libraries when they are imported."""


def run(script: Script, target: Target, compiler: Compiler, log: Path) -> None:
    """Each finding is a line of JSON in `log`, so that none is lost however the script ends."""
    serving.install(target)
    watcher = _Watcher(script, target, compiler, log)
    Tunable.calling = watcher.on_call
    Checks.install(watcher.excuses)
    (tests := Tests(watcher)).install()
    sys.argv = [str(script.file), *script.arguments]
    file = script.file.resolve()
    sys.path[:0] = [str(file.parent), str(import_root(file))]
    sys.path.append(os.getcwd())
    sys.meta_path.insert(0, _UsersFinder())
    random.seed(0)  # the same data make the same workloads, so a second run resumes
    np.random.seed(0)
    with intercepted(Interception(watcher.on_launch)):
        card.AFTER_PYTORCH.append(lambda: _prepare_pytorch(watcher))
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__file__ = str(file)
        main.__package__ = ".".join(file.parent.relative_to(import_root(file)).parts)
        with watcher.reporting(script.file.name):
            _ScriptLoader("__main__", file, lambda: False, is_above=False).exec_module(main)
        if not (watcher.has_launched or watcher.has_failed):
            tests.run(main)


class _Watcher:
    def __init__(self, script: Script, target: Target, compiler: Compiler, log: Path) -> None:
        self._script, self._target, self._compiler, self._log = script, target, compiler, log
        self._seen, self._written, self._executions = set[str](), set[str](), Counter[str]()
        self._in_tunable = self.has_launched = self.has_failed = False

    def on_call(self, tunable: Tunable, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Its launches are its own workload's, unless it can have none."""
        was_inside, given = self._in_tunable, tunable.arguments(args, kwargs)
        self._in_tunable = was_inside or self._describe(
            tunable.function.__qualname__,
            lambda: TunableDescription(tunable, given, [*self._script.knobs]),
        )
        try:
            return tunable.with_defaults(args, kwargs)
        finally:
            self._in_tunable = was_inside

    def on_launch(self, launch: CaughtLaunch) -> None:
        self.has_launched = True
        if not self._in_tunable:
            named = [*self._script.knobs]
            self._describe(
                launch.kernel.name, lambda: LaunchDescription(launch, named, self._target)
            )
        with suppress(AutotileError):  # tuning will say so
            self._execute_if_steering(launch)

    def excuses(self) -> bool:
        if self.has_launched:
            name = self._script.file.name
            self._write(note=f"{name}'s checks are passed over: its launches are not executed")
        return self.has_launched

    @contextmanager
    def reporting(self, doing: str) -> Iterator[None]:
        try:
            with users_code(doing), _exiting():
                yield
        except AutotileError as error:
            self.has_failed = True
            self._write(failure=str(error))

    def _describe(self, name: str, describe: Callable[[], Description]) -> bool:
        try:
            description = describe()
            if description.signature not in self._seen:
                self._seen.add(description.signature)
                self._write(document=description.document())
        except InputError as error:
            self._write(note=f"{name} is skipped: {error}")
            return False
        return True

    def _execute_if_steering(self, launch: CaughtLaunch) -> None:
        """A small launch that writes integers may make the indices of the next."""
        tensors = [x for x in launch.arguments.values() if hasattr(x, "is_floating_point")]
        if all(one.is_floating_point() for one in tensors):
            return
        key = repr([launch.kernel.name, *(one.shape for one in tensors)])
        self._executions[key] += 1
        is_small = sum(one.numel() for one in tensors) <= MOST_EXECUTED_ELEMENTS
        if is_small and self._executions[key] <= MOST_EXECUTIONS:
            memory = Memory({}, self._compiler, self._target)
            program = memory.compile(launch).program
            if not all(buffer.dtype.is_float for buffer in program.outputs):
                memory.execute(program)

    def _write(self, **finding: object) -> None:
        if (line := json.dumps(finding)) not in self._written:
            self._written.add(line)
            with self._log.open("a") as file:
                print(line, file=file)


@contextmanager
def _exiting() -> Iterator[None]:
    try:
        yield
    except SystemExit as exit:
        if exit.code:
            raise


def _prepare_pytorch(watcher: _Watcher) -> None:
    from autotile.triton.host.pytorch import Poisoning

    torch: Any = sys.modules["torch"]
    torch.default_generator.manual_seed(0)
    Poisoning().__enter__()
    allclose = torch.allclose
    torch.allclose = lambda *args, **kwargs: allclose(*args, **kwargs) or watcher.excuses()


class _GuardedLoader(importing.StatementLoader):
    def parsed(self) -> ast.Module:
        tree: ast.Module = CheckGuarding().visit(super().parsed())
        return tree


class _ScriptLoader(_GuardedLoader):
    def excuses(self, statement: ast.stmt, error: BaseException) -> bool:
        """A library may be missing, as long as it is not used."""
        return isinstance(statement, ast.Import | ast.ImportFrom) and isinstance(error, Exception)


class _UsersFinder:
    """The user's modules get the same care as a kernel's project."""

    def __init__(self) -> None:
        kinds = ("stdlib", "purelib", "platlib")
        self._installed = [Path(sysconfig.get_path(kind)) for kind in kinds]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        spec, top = PathFinder.find_spec(name, path), name.partition(".")[0]
        if not (spec and isinstance(spec.loader, SourceFileLoader)) or top == "autotile":
            return None
        file = Path(spec.loader.path)
        is_installed = any(map(file.is_relative_to, self._installed)) or any(
            part.endswith("-packages") for part in file.parts
        )
        if is_installed and top not in _PROJECTS:
            return None
        spec.loader = _GuardedLoader(name, file, lambda: True, is_above=False)
        return spec
