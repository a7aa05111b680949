"""The integer expressions of a Triton workload: its `grid`, and arguments that follow a range.

They have Python's syntax, and are never evaluated as Python.
"""

import ast
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress

from autotile.base import fields, limits
from autotile.errors import InputError, suggest

_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[..., int]] = {
    "cdiv": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
}


def read_grid(spec: object) -> tuple[str, ...]:
    """Each axis's expression, in one spelling."""
    parts = map(fields.text, spec if isinstance(spec, list | tuple) else [spec])
    tree = _parsed(", ".join(parts))  # YAML splits `[cdiv(n, BLOCK)]` at the comma
    axes = tree.elts if isinstance(tree, ast.Tuple | ast.List) else [tree]
    if not 1 <= len(axes) <= 3:
        raise InputError(f"a grid has one to three axes, not {len(axes)}")
    return tuple(ast.unparse(_checked(axis)) for axis in axes)


def follows(value: object, *names: str) -> bool:
    """Whether `value` is an expression in some of `names`, and no others."""
    with suppress(InputError):
        return isinstance(value, str) and set() < names_in(value) <= {*names}
    return False


def names_in(expression: str) -> set[str]:
    nodes = ast.walk(_checked(_parsed(expression)))
    return {node.id for node in nodes if isinstance(node, ast.Name)}.difference(_FUNCTIONS)


def with_value(expression: str, name: str, value: int) -> str:
    class Substitution(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Constant(value) if node.id == name else node

    return ast.unparse(Substitution().visit(_parsed(expression)))


def evaluate(expression: str, values: Mapping[str, object]) -> int:
    integers = {name: value for name, value in values.items() if isinstance(value, int)}

    def value_of(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](value_of(left), value_of(right))
            case ast.Call(ast.Name(function), arguments):
                return _FUNCTIONS[function](*map(value_of, arguments))
        if (name := ast.unparse(node)) not in integers:
            raise InputError(f"{name!r} is no integer argument; {suggest(name, integers)}")
        return integers[name]

    try:
        return int(value_of(_checked(_parsed(expression))))
    except ZeroDivisionError:
        raise InputError(f"{expression} divides by 0") from None


def _parsed(text: str) -> ast.expr:
    limits.check("characters", len(text), limits.GRID_CHARACTERS)
    try:
        return ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError):
        raise fields.expected("integer expressions, such as `cdiv(n, BLOCK)`", text) from None


def _checked(node: ast.expr) -> ast.expr:
    match node:
        case ast.Name() | ast.Constant(int()):
            return node
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return ast.BinOp(_checked(left), op, _checked(right))
        case ast.Call(
            ast.Name(name) | ast.Attribute(ast.Name("triton"), name), [_, _, *more] as given, []
        ) if name in _FUNCTIONS and not (more and name == "cdiv"):
            return ast.Call(ast.Name(name), list(map(_checked, given)), [])
    raise InputError(
        f"`{ast.unparse(node)}` is not supported; use whole numbers, the arguments' names, "
        "+ - * // %, cdiv(a, b), min(a, b), max(a, b), vector_cores and cube_cores"
    )
