"""A script's own checks of its results, which fail where a launch was not executed."""

import ast
import builtins
from collections.abc import Callable
from dataclasses import dataclass
from types import TracebackType
from typing import Self

_NAME = "__autotile_checks__"
_EXITS = ("exit", "quit", "sys.exit", "pytest.fail")


_NO_VERDICTS = (
    *(StopIteration, LookupError, AttributeError, TypeError, ImportError, OSError),
    NotImplementedError,
)
"""They steer a program, or tell of something other than a wrong result."""


@dataclass(frozen=True)
class Checks:
    """The context of each statement that may be a check."""

    is_excused: Callable[[], bool]
    is_verdict: bool
    """Whether the statement is a `raise` or an exit. Any other fails only by an assertion."""

    @classmethod
    def install(cls, is_excused: Callable[[], bool]) -> None:
        setattr(builtins, _NAME, (cls(is_excused, False), cls(is_excused, True)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> bool:
        has_failed = _is_failure(error) if self.is_verdict else isinstance(error, AssertionError)
        return has_failed and self.is_excused()


def _is_failure(error: BaseException | None) -> bool:
    if isinstance(error, SystemExit):
        return bool(error.code)
    is_pytests = type(error).__name__ == "Failed"
    return is_pytests or (isinstance(error, Exception) and not isinstance(error, _NO_VERDICTS))


class CheckGuarding(ast.NodeTransformer):
    """Puts `Checks` around an assertion, a call, and a `raise` or an exit under a condition.
    Triton reads a kernel from its file, so kernels stay as they are."""

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return _guarded(node, is_verdict=False)

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        return _guarded(node, is_verdict=False) if isinstance(node.value, ast.Call) else node

    def visit_If(self, node: ast.If) -> ast.stmt:
        is_main = "__name__" in ast.unparse(node.test)
        node.body, node.orelse = (
            [
                _guarded(one, is_verdict=True) if _ends(one) and not is_main else self.visit(one)
                for one in branch
            ]
            for branch in (node.body, node.orelse)
        )
        return node


def _ends(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(function)):
            return ast.unparse(function) in _EXITS
    return isinstance(statement, ast.Raise)


def _guarded(statement: ast.stmt, is_verdict: bool) -> ast.stmt:
    context = ast.Subscript(ast.Name(_NAME, ast.Load()), ast.Constant(int(is_verdict)), ast.Load())
    guarded = ast.With([ast.withitem(context)], [statement])
    return ast.fix_missing_locations(ast.copy_location(guarded, statement))
