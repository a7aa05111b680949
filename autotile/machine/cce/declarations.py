"""Reads the type of a declaration or a cast."""

from collections.abc import Callable, Iterator

from autotile.base.integers import Int
from autotile.errors import InputError
from autotile.machine.cce.expressions import ADDRESS_SPACES
from autotile.machine.cce.syntax import Node, c_ast, descendants, quoted
from autotile.machine.cce.types import SCALAR_TYPES, Aggregate, CType, PointerTo, canonical

_MEMORIES = {space: memory for memory, space in ADDRESS_SPACES.items()}
_MOST_MEMBERS = 1 << 16


class TypeReader:
    def __init__(self, integer: Callable[[Node], Int]) -> None:
        """`integer` reads an array's length, or the value of an enumeration's member."""
        self._integer = integer
        self._typedefs: dict[str, tuple[str | None, str, int]] = {}
        self._definitions: dict[str, Node] = {}
        """Of the structs, enumerations and array types, by name."""

    def read(self, node: Node) -> CType:
        inner = self._defined(node)
        if isinstance(inner, c_ast.Enum):
            return SCALAR_TYPES["int64_t"]
        if isinstance(inner, c_ast.Struct | c_ast.ArrayDecl):
            return self._aggregate(inner, getattr(node, "init", None))
        memory, name, depth = self._spelling(node)
        if depth == 1:
            return PointerTo(memory, name)
        if depth or memory or name not in SCALAR_TYPES:
            raise InputError(f"cannot read the type of {quoted(node)}")
        return SCALAR_TYPES[name]

    def _aggregate(self, node: Node, initial: Node) -> Aggregate:
        if isinstance(node, c_ast.Struct):
            fields = node.decls
            if not fields or any(field.bitsize or not field.name for field in fields):
                raise InputError(f"cannot read the members of {quoted(node)}")
            aggregate = Aggregate({f".{field.name}": self.read(field) for field in fields})
        else:
            length = self._integer(node.dim) if node.dim else len(getattr(initial, "exprs", ()))
            if not isinstance(length, int) or not 1 <= length <= _MOST_MEMBERS:
                raise InputError(f"an array's length is a constant from 1 to {_MOST_MEMBERS:,}")
            aggregate = Aggregate(
                dict.fromkeys(map("[{}]".format, range(length)), self.read(node.type))
            )
        if aggregate.count > _MOST_MEMBERS:
            raise InputError(f"an array or a struct holds at most {_MOST_MEMBERS:,} values")
        return aggregate

    def define(self, declaration: Node) -> Iterator[tuple[str, Int]]:
        """Learns the types that it spells out or names, and gives each member of an enumeration."""
        for node in descendants(declaration.type):
            if isinstance(node, c_ast.Struct) and node.decls:
                self._definitions[node.name] = node
            elif isinstance(node, c_ast.Enum) and node.values:
                self._definitions[node.name] = node
                number: Int = -1
                for member in node.values.enumerators:
                    number = self._integer(member.value) if member.value else number + 1
                    yield member.name, number
        if isinstance(declaration, c_ast.Typedef):
            named = self._defined(declaration.type)
            if isinstance(named, c_ast.Struct | c_ast.Enum | c_ast.ArrayDecl):
                self._definitions[declaration.name] = named
            else:
                self._typedefs[declaration.name] = self._spelling(declaration.type)

    def _defined(self, node: Node) -> Node:
        """The type of a declaration, with its definition in place of a name."""
        while isinstance(node, c_ast.Decl | c_ast.Typename | c_ast.TypeDecl):
            node = node.type
        if isinstance(node, c_ast.IdentifierType):
            return self._definitions.get(node.names[0], node)
        if isinstance(node, c_ast.Struct) and not node.decls:
            return self._definitions.get(node.name, node)
        return node

    def _spelling(self, node: Node) -> tuple[str | None, str, int]:
        """The memory, the name of the innermost type, and the number of stars."""
        if isinstance(node, c_ast.Decl | c_ast.Typename | c_ast.TypeDecl | c_ast.PtrDecl):
            memory, name, depth = self._spelling(node.type)
            return memory, name, depth + isinstance(node, c_ast.PtrDecl)
        if not isinstance(node, c_ast.IdentifierType):
            return None, "", 2
        name, memory = canonical(node.names), None
        if space := next(filter(name.startswith, _MEMORIES), None):
            name, memory = canonical([name.removeprefix(space)]), _MEMORIES[space]
        if name in self._typedefs:
            own, name, depth = self._typedefs[name]
            return memory or own, name, depth
        return memory, name, 0
