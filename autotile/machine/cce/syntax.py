"""From preprocessed CCE to a syntax tree, by way of the C99 that pycparser reads."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, TypeAlias

from pycparser import c_ast as c_ast  # type: ignore[import-untyped]
from pycparser import c_generator, c_parser

from autotile.machine.cce.expressions import ADDRESS_SPACES
from autotile.machine.cce.findings import SourceError
from autotile.machine.cce.types import NAMED_TYPES

Node: TypeAlias = Any

KERNEL_MARK = "_Noreturn"
"""The function specifier that stands in for `__global__`."""

CAST = "static_cast"
"""`static_cast<T>(x)` becomes the call `static_cast(sizeof(T), x)`, which binds as tightly."""

_PARENTHESES = r"\((?:[^()]|" * 4 + r"[^()]" + r")*\)" * 4
"""With up to three more pairs nested in them."""

_RESPELLINGS = {
    r'extern\s*"C"|\b__aicore__\b|\[\s*aicore\s*\]|\b__restrict(?:__)?\b': "",
    r"\b__(?:vector|cube)__\b": "",  # the instructions say which cores they need
    rf"\b__(?:mix|schedmode)__\s*{_PARENTHESES}": "",
    r"(?:\b\w+)?::": "",
    rf"\b(?:__attribute__|alignas)\s*{_PARENTHESES}": "",
    r"(?<=\benum)\s+(?:class|struct)\b": "",
    r"\b__global__\b": KERNEL_MARK,
    r"\bconstexpr\b": "const",
}
_CAST = re.compile(r"\b(?:static|reinterpret)_cast\s*<([\w\s*]+)>(\s*)\(")
_QUALIFIED = re.compile(
    rf"({'|'.join(ADDRESS_SPACES.values())})(\s+(?:(?:const|volatile)\s+)*)(\w+)"
)
_ENUM_BASE = re.compile(r"(\benum\s+\w+\s*):[\w ]+")
_TAG = re.compile(r"\b(?:struct|union|enum)\s+(\w+)\s*\{")
_COMPLAINT = re.compile(r"[^:]*:(\d+)(?::\d+)?: (.*)", re.DOTALL)


def parse(code: str) -> list[Node]:
    """The declarations. An address space is joined to its type's name, as in `__gm__half`."""
    plain = _CAST.sub(rf"{CAST}(sizeof(\1),\2", code)
    for pattern, spelling in _RESPELLINGS.items():
        plain = re.sub(pattern, lambda old, new=spelling: new + "\n" * old[0].count("\n"), plain)  # type: ignore[misc]
    plain = _ENUM_BASE.sub(r"\1", plain)
    types = [
        *NAMED_TYPES,
        *_tags_used_as_types(plain),
        *{space + name for space, _, name in _QUALIFIED.findall(plain)},
    ]
    plain = "".join(f"typedef int {name};" for name in types) + _QUALIFIED.sub(r"\2\1\3", plain)
    try:
        declarations: list[Node] = c_parser.CParser().parse(plain).ext
    except c_parser.ParseError as error:
        lines = code.rstrip().split("\n")
        found = _COMPLAINT.fullmatch(str(error))
        line = min(int(found[1]), len(lines)) if found else _failing_line(plain)
        text = _shortened(lines[line - 1].strip())
        raise SourceError(
            line, f"a syntax error, or an unknown type, at or before `{text}`"
        ) from None
    return declarations[len(types) :]


def _tags_used_as_types(code: str) -> set[str]:
    """C++ lets `struct Tag` be called `Tag`."""
    tags = set(_TAG.findall(code))
    bare = re.sub(r"\b(?:struct|union|enum)\s+\w+", "", code) if tags else ""
    return {tag for tag in tags if re.search(rf"\b{tag}\s+[A-Za-z_]|\({tag}\)", bare)}


def _failing_line(code: str) -> int:
    """Some of pycparser's complaints name no line: find the first that draws the same one."""

    def complaint(lines: list[str]) -> str:
        try:
            c_parser.CParser().parse("\n".join(lines))
        except c_parser.ParseError as error:
            return str(error)
        return ""

    lines = code.rstrip().split("\n")
    whole = complaint(lines)
    return bisect_left(range(len(lines)), True, key=lambda n: complaint(lines[:n]) == whole)


def quoted(node: Node) -> str:
    text = c_generator.CGenerator().visit(node).strip().split("\n")[0]
    return f"`{_shortened(text)}`"


def _shortened(text: str) -> str:
    return text if len(text) <= 100 else f"{text[:97]}..."


def statements_of(node: Node) -> list[Node]:
    if isinstance(node, c_ast.Compound):
        return node.block_items or []
    return [] if node is None else [node]


def as_assignment(node: Node) -> tuple[Node, str, Node] | None:
    """The target, the operator if any, and the value. `++i` is `i += 1`."""
    if isinstance(node, c_ast.Assignment):
        return node.lvalue, node.op.removesuffix("="), node.rvalue
    if isinstance(node, c_ast.UnaryOp) and node.op.endswith(("++", "--")):
        return node.expr, node.op[-1], c_ast.Constant("int", "1")
    return None


def name_of(node: Node) -> str | None:
    """The variable that an expression selects, as far as its first subscript."""
    match node:
        case c_ast.ID(name=name):
            return str(name)
        case c_ast.StructRef(name=whole, field=c_ast.ID(name=field)) if outer := name_of(whole):
            return outer if _has_subscript(whole) else f"{outer}.{field}"
        case c_ast.ArrayRef(name=whole) | c_ast.UnaryOp(op="*", expr=whole):
            return name_of(whole)
    return None


def _has_subscript(node: Node) -> bool:
    while isinstance(node, c_ast.StructRef):
        node = node.name
    return not isinstance(node, c_ast.ID)


def is_within(member: str, whole: str) -> bool:
    return member == whole or member.startswith((f"{whole}.", f"{whole}["))


def descendants(node: Node) -> Iterator[Node]:
    yield node
    for child in node:
        yield from descendants(child)


def names_in(node: Node) -> Iterator[str]:
    if isinstance(node, c_ast.ID | c_ast.StructRef) and not _has_subscript(node):
        yield str(name_of(node))
    else:
        for child in node:
            yield from names_in(child)


def assigned(node: Node) -> Iterator[Node]:
    """What a statement assigns to, but for the variables that it declares itself."""
    if isinstance(node, c_ast.FuncCall):
        return
    if isinstance(node, c_ast.Compound):
        declared = set()
        for inner in statements_of(node):
            if isinstance(inner, c_ast.Decl):
                declared.add(inner.name)
            yield from (one for one in assigned(inner) if _root(one) not in declared)
    elif isinstance(node, c_ast.For):
        yield from assigned(node.stmt)
        yield from assigned(node.init)
    elif isinstance(node, c_ast.DoWhile):
        yield from assigned(node.stmt)
    elif isinstance(node, c_ast.If):
        yield from assigned(node.iftrue)
        yield from assigned(node.iffalse)
    elif assignment := as_assignment(node):
        yield assignment[0]


def _root(node: Node) -> str:
    return (name_of(node) or "").partition(".")[0]
