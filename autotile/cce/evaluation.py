"""Reads expressions and types."""

import math
from collections import ChainMap
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from autotile.cce.expressions import ADDRESS_SPACES
from autotile.cce.findings import Warnings
from autotile.cce.names import CONSTANTS
from autotile.cce.syntax import CAST, Node, c_ast, quoted
from autotile.cce.types import SCALAR_TYPES, CType, Floating, Integer, PointerTo, canonical
from autotile.cce.values import Arithmetic, Real, Stray, Value, integer, rounded
from autotile.dtypes import F32
from autotile.errors import InputError
from autotile.integers import Int, equal, maximum, minimum
from autotile.isa.operands import VA_REGISTERS
from autotile.isa.program import BLOCK_IDX, CTRL, UB, Element, Pipe, Pointer

_INFINITY, _NAN = Real(math.inf, F32), Real(math.nan, F32)
_PREDEFINED: Mapping[str, Value] = {
    **{name: name for name in (*Pipe, *VA_REGISTERS)},
    **{f"EVENT_ID{number}": number for number in range(8)},
    **CONSTANTS,
    "false": 0,
    "true": 1,
    "INFINITY": _INFINITY,
    "NAN": _NAN,
    "block_idx": BLOCK_IDX,
}
_MEMORIES = {space: memory for memory, space in ADDRESS_SPACES.items()}


class Variable(NamedTuple):
    value: "Value | None"
    ctype: CType | None = None
    is_register: bool = False
    """Whether a loop or a branch changes it, so that its value is kept as the kernel runs."""


class Evaluator:
    def __init__(self, arithmetic: Arithmetic, warnings: Warnings) -> None:
        self.arithmetic, self.warnings = arithmetic, warnings
        self.variables = ChainMap({name: Variable(one) for name, one in _PREDEFINED.items()})
        self._typedefs: dict[str, tuple[str | None, str, int]] = {}
        self._elements: dict[Hashable, Element] = {}

    def value(self, node: Node) -> Value:
        match node:
            case c_ast.Constant():
                return _constant(node)
            case c_ast.ID():
                if (value := self.variable(node.name).value) is None:
                    raise InputError(f"{node.name} has no value here")
                return value
            case c_ast.BinaryOp():
                left, right = self.value(node.left), self.value(node.right)
                return self.arithmetic.binary(node.op, left, right)
            case c_ast.Cast():
                return self.arithmetic.cast(self.value(node.expr), self.ctype(node.to_type))
            case c_ast.ArrayRef() if isinstance(items := self.value(node.name), tuple):
                return self._item(items, self.integer(node.subscript))
            case c_ast.ArrayRef() | c_ast.UnaryOp(op="*"):
                return self.load(self.place(node))
            case c_ast.UnaryOp(op="&"):
                return self.place(node.expr)
            case c_ast.UnaryOp(op="sizeof", expr=c_ast.Typename()):
                return _size_of(self.ctype(node.expr))
            case c_ast.UnaryOp(op="+" | "-"):
                return self.arithmetic.binary("*", self.value(node.expr), int(f"{node.op}1"))
            case c_ast.UnaryOp(op="~"):
                return -1 - self.integer(node.expr)
            case c_ast.UnaryOp(op="!"):
                return integer(equal(self.integer(node.expr), 0))
            case c_ast.TernaryOp():
                sides = self.value(node.iftrue), self.value(node.iffalse)
                return self.arithmetic.choose(self.integer(node.cond), *sides)
            case c_ast.FuncCall(name=c_ast.ID()):
                return self._built_in(node)
        raise InputError(f"cannot read {quoted(node)}")

    def integer(self, node: Node) -> Int:
        return integer(self.value(node))

    def variable(self, name: str) -> Variable:
        try:
            return self.variables[name]
        except KeyError:
            raise InputError(f"unknown name {name!r}") from None

    def place(self, node: Node) -> Pointer | Stray:
        """Where `p[i]` or `*p` is."""
        place = None
        if isinstance(node, c_ast.ArrayRef) and not isinstance(
            base := self.value(node.name), tuple
        ):
            place = self.arithmetic.binary("+", base, self.value(node.subscript))
        elif isinstance(node, c_ast.UnaryOp) and node.op == "*":
            place = self.value(node.expr)
        if not isinstance(place, Pointer | Stray):
            raise InputError(f"{quoted(node)} is not an element of a buffer")
        return place

    def load(self, place: Pointer | Stray) -> Value:
        """Equal loads are one object, so that `a < b ? a : b` is seen to be a minimum."""
        pointer = in_ub(place)
        key = pointer.buffer, pointer.dtype, pointer.offset
        element = self._elements.setdefault(key, Element(pointer))
        return Real(element, pointer.dtype) if pointer.dtype.is_float else element

    def ctype(self, node: Node) -> CType:
        memory, name, depth = self._spelling(node)
        if depth == 1:
            return PointerTo(memory, name)
        if depth or memory or name not in SCALAR_TYPES:
            raise InputError(f"cannot read the type of {quoted(node)}")
        return SCALAR_TYPES[name]

    def define_type(self, typedef: Node) -> None:
        self._typedefs[typedef.name] = self._spelling(typedef.type)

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

    def _item(self, items: tuple[Value, ...], index: Int) -> Value:
        if isinstance(index, int) and not 0 <= index < len(items):
            raise InputError(f"the array has {len(items)} items, and none at {index}")
        chosen = items[-1]
        for position, item in enumerate(items[:-1]):
            chosen = self.arithmetic.choose(equal(index, position), item, chosen)
        return chosen

    def _built_in(self, call: Node) -> Value:
        match call.name.name, call.args.exprs if call.args else []:
            case name, [c_ast.UnaryOp(op="sizeof", expr=to), operand] if name == CAST:
                return self.arithmetic.cast(self.value(operand), self.ctype(to))
            case "get_imm", [address]:
                return self.integer(address)
            case "get_block_idx" | "get_block_num" as name, []:
                return self.value(c_ast.ID(name.removeprefix("get_")))
            case "get_ctrl", []:
                return CTRL
            case "sbitset0" | "sbitset1" as name, [word, position]:
                bit = integer(self.arithmetic.binary("<<", 1, self.value(position)))
                op, operand = ("|", bit) if name == "sbitset1" else ("&", -1 - bit)
                return self.arithmetic.binary(op, self.value(word), operand)
            case "get_status", []:
                self.warnings.add(
                    call.coord.line, "get_status() reads as 0: no overflow is flagged"
                )
                return 0
            case "min" | "max" as name, [left, right]:
                pick = minimum if name == "min" else maximum
                return integer(pick(self.integer(left), self.integer(right)))
            case "__builtin_inff", []:
                return _INFINITY
            case "__builtin_nanf", [_]:
                return _NAN
        raise InputError(f"unknown function in {quoted(call)}")


def in_ub(place: Pointer | Stray) -> Pointer:
    if isinstance(place, Stray):
        raise InputError("the pointer has no address space")
    if place.buffer.memory != UB:
        raise InputError(f"scalar access to {place.buffer.name}, which is not in {UB}")
    return place


def _constant(node: Node) -> Value:
    text = node.value.lower()
    if node.type.endswith("int"):
        digits = text.rstrip("ul")
        return int(digits, 8 if digits.isdecimal() and digits.startswith("0") else 0)
    if node.type in ("float", "double"):
        digits = text.removesuffix("f")
        number = float.fromhex(digits) if "x" in digits else float(digits)
        return rounded(number, F32 if node.type == "float" else None)
    raise InputError(f"cannot read {quoted(node)}")


def _size_of(ctype: CType) -> int:
    if isinstance(ctype, Integer):
        return max(ctype.bits // 8, 1)
    return ctype.dtype.size if isinstance(ctype, Floating) and ctype.dtype else 8
