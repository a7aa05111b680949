"""A script's tests, whose checks fail where a launch was not executed."""

import importlib.util
import sys
import unittest
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, Protocol

from autotile.triton.host.importing import after_import

_PYTEST_OPTIONS = ("--assert=plain", "-p", "no:cacheprovider", "-o", "addopts=", "--tb=no", "-q")


class Watcher(Protocol):
    has_launched: bool
    has_failed: bool

    def excuses(self) -> bool: ...

    def reporting(self, doing: str) -> AbstractContextManager[None]: ...


class Tests:
    """Their failures go to the watcher, and not into the status of whatever runs them."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def install(self) -> None:
        """A script may call `pytest.main` or `unittest.main` itself."""
        after_import("pytest", self._adapt_pytest)
        results: Any = unittest.TestResult
        results.addError = results.addFailure = self._add_failure
        results.addSubTest = lambda _, test, __, error: self._add_failure(test, error)

    def run(self, main: ModuleType) -> None:
        tests = {
            name: x
            for name, x in vars(main).items()
            if _is_case(x) or (name.lower().startswith("test") and callable(x))
        }
        if tests and importlib.util.find_spec("pytest"):
            with self._watcher.reporting("pytest"):
                sys.exit(importlib.import_module("pytest").main(sys.argv))
            return
        for name, test in tests.items():
            with self._watcher.reporting(name):
                if _is_case(test):
                    unittest.defaultTestLoader.loadTestsFromTestCase(test).run(
                        unittest.TestResult()
                    )
                else:
                    test()

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        self._report(node.name.partition("[")[0], call.excinfo.value)

    def _adapt_pytest(self) -> None:
        pytest: Any = sys.modules["pytest"]
        run: Callable[..., int] = pytest.main

        def main(args: Sequence[object] | None = None, plugins: Sequence[object] = ()) -> int:
            given = sys.argv[1:] if args is None else args
            status = run([*map(str, given), *_PYTEST_OPTIONS], [*plugins, self])
            return 0 if self._watcher.has_launched or self._watcher.has_failed else int(status)

        pytest.main = main

    def _add_failure(self, test: unittest.TestCase, error: Any) -> None:
        if error:  # a subtest that passes has none
            self._report(test.id().rpartition(".")[2], error[1])

    def _report(self, name: str, error: BaseException) -> None:
        is_check = isinstance(error, AssertionError) or not isinstance(error, Exception)
        if not (is_check and self._watcher.excuses()):
            with self._watcher.reporting(name):
                raise error if isinstance(error, Exception) else RuntimeError(error)


def _is_case(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, unittest.TestCase)
