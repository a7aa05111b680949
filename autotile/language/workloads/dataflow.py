"""Which of a jit kernel's tensors can steer it, as far as its source tells."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator

_ADDRESSING = ("load", "store", "gather", "make_block_ptr", "advance", "atomic_")


def steering_parameters(kernel: ast.FunctionDef) -> set[str]:
    """Those from which it may load an address, a mask, a bound or a condition.

    It errs towards too many: whatever reaches another function counts.
    """
    sources: defaultdict[str, list[ast.AST]] = defaultdict(list)
    for node in ast.walk(kernel):
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for name in _names(ast.walk(target)):
                    sources[name].append(node.value)

    def upstream(roots: Iterable[ast.AST]) -> set[ast.AST]:
        found, waiting = set[ast.AST](), list(roots)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                is_name = isinstance(node, ast.Name)
                waiting += sources[ast.unparse(node)] if is_name else ast.iter_child_nodes(node)
        return found

    reached = upstream(use for line in kernel.body for use in _steering_uses(line))
    reads = (node for node in reached if isinstance(node, ast.Call) and _may_load(node))
    return _names(upstream(reads))


def _steering_uses(statement: ast.stmt) -> Iterator[ast.AST]:
    for node in ast.walk(statement):
        match node:
            case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.For(_, test):
                yield test
            case ast.Call(_, arguments, keywords) if (name := _builtin(node)) is not None:
                if name.startswith(_ADDRESSING):
                    is_storing = name.startswith(("store", "atomic_"))
                    yield from (x for n, x in enumerate(arguments) if not (is_storing and n == 1))
                    yield from (one for one in keywords if one.arg not in ("value", "val"))
            case ast.Call():
                yield node


def _may_load(call: ast.Call) -> bool:
    name = _builtin(call)
    return name is None or name.startswith(("load", "atomic_"))


def _builtin(call: ast.Call) -> str | None:
    """The name of the function of Triton's that it calls, if it surely is one."""
    match call.func:
        case ast.Attribute(ast.Name("tl") | ast.Attribute(ast.Name("tl")), name):
            return None if "slice" in name or "element" in name else name
        case ast.Attribute(_, "to" | "reshape" as name):
            return name
        case ast.Name("float" | "int" | "max" | "min" | "range" as name):
            return name
    return None


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name)}
