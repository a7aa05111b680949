"""Local arrays and structs. Each member is a variable of its own, named like `tile.sizes[1]`."""

from collections import deque
from collections.abc import Iterator

from autotile.errors import InputError
from autotile.machine.cce.syntax import Node, c_ast, quoted
from autotile.machine.cce.types import Aggregate, CType
from autotile.machine.cce.values import Value


def members(name: str, ctype: CType) -> Iterator[tuple[str, CType]]:
    """The variable itself and all that is in it, at any depth."""
    yield name, ctype
    if isinstance(ctype, Aggregate):
        for selector, inner in ctype.members.items():
            yield from members(name + selector, inner)


def scalars(name: str, ctype: CType) -> dict[str, CType]:
    return {inner: one for inner, one in members(name, ctype) if not isinstance(one, Aggregate)}


def copied(name: str, ctype: CType, value: Value) -> Iterator[tuple[str, Value]]:
    """What each scalar of the variable gets of a value."""
    if not isinstance(ctype, Aggregate):
        yield name, value
    elif isinstance(value, tuple) and len(value) == len(ctype.members):
        for (selector, inner), item in zip(ctype.members.items(), value, strict=True):
            yield from copied(name + selector, inner, item)
    else:
        raise InputError(f"{name} cannot take this value")


def listed(name: str, ctype: CType, braces: Node) -> Iterator[tuple[str, Node]]:
    """The scalars that a list in braces names, each with its expression."""
    items = deque(braces.exprs)
    yield from _taken(name, ctype, items)
    if items:
        raise InputError(f"{name} has no place for {quoted(items[0])}")


def _taken(name: str, ctype: CType, items: deque[Node]) -> Iterator[tuple[str, Node]]:
    """A member without braces of its own takes as many of the items as it needs."""
    inner_types = ctype.members if isinstance(ctype, Aggregate) else {"": ctype}
    for selector, inner in inner_types.items():
        if not items:
            return
        if isinstance(items[0], c_ast.NamedInitializer):
            if [f".{quoted(part)[1:-1]}" for part in items[0].name] != [selector]:
                continue  # C++ names the members in their order
            items[0] = items[0].expr
        if isinstance(items[0], c_ast.InitList):
            yield from listed(name + selector, inner, items.popleft())
        elif isinstance(inner, Aggregate):
            yield from _taken(name + selector, inner, items)
        else:
            yield name + selector, items.popleft()
