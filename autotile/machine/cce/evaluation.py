"""Reads expressions."""

import math
from collections import ChainMap
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from autotile.base.dtypes import F32
from autotile.base.integers import Int, both, equal, maximum, minimum
from autotile.errors import InputError
from autotile.machine.cce.declarations import TypeReader
from autotile.machine.cce.findings import Warnings
from autotile.machine.cce.names import CONSTANTS
from autotile.machine.cce.syntax import CAST, Node, c_ast, name_of, quoted
from autotile.machine.cce.types import (
    Aggregate,
    CType,
    Floating,
    Integer,
)
from autotile.machine.cce.values import CArithmetic, Real, Stray, Value, integer, rounded
from autotile.machine.isa.operands import VA_REGISTERS
from autotile.machine.isa.program import BLOCK_IDX, CTRL, GM, UB, Element, Pipe, Pointer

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
    "get_subblockid": 0,
    "get_subblockdim": 1,
}


class Variable(NamedTuple):
    value: "Value | None"
    ctype: CType | None = None
    is_register: bool = False
    """Whether a loop or a branch changes it, so that its value is kept as the kernel runs."""
    fault: str | None = None
    """Why its declaration could not be read, which matters only if it is used."""


class SelectedVariable(NamedTuple):
    """A variable that an expression selects, if the condition holds."""

    name: str
    condition: Int = 1


class CEvaluator:
    def __init__(self, arithmetic: CArithmetic, warnings: Warnings, is_printed: bool) -> None:
        self._is_printed = is_printed
        self.arithmetic, self.warnings = arithmetic, warnings
        self.variables = ChainMap({name: Variable(one) for name, one in _PREDEFINED.items()})
        self._types = TypeReader(self.integer)
        self._elements: dict[Hashable, Element] = {}

    def value(self, node: Node) -> Value:
        match node:
            case c_ast.Constant():
                return _constant(node)
            case c_ast.ID():
                return self._value_of(node.name)
            case c_ast.BinaryOp():
                left, right = self.value(node.left), self.value(node.right)
                return self.arithmetic.binary(node.op, left, right)
            case c_ast.Cast():
                return self.arithmetic.cast(self.value(node.expr), self.ctype(node.to_type))
            case _ if candidates := self.candidates(node):
                chosen = self._value_of(candidates[-1].name)
                for name, condition in candidates[:-1]:
                    chosen = self.arithmetic.choose(condition, self._value_of(name), chosen)
                return chosen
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
            variable = self.variables[name]
        except KeyError:
            raise InputError(f"unknown name {name!r}") from None
        if variable.fault:
            raise InputError(f"{name} cannot be used: {variable.fault}")
        return variable

    def _value_of(self, name: str) -> Value:
        value, ctype, *_ = self.variable(name)
        if isinstance(ctype, Aggregate):
            return tuple(self._value_of(name + selector) for selector in ctype.members)
        if value is None:
            raise InputError(f"{name} has no value here")
        return value

    def candidates(self, node: Node) -> list[SelectedVariable]:
        """Several if a subscript varies, and none if the expression is no variable or member."""
        match node:
            case c_ast.ID():
                return [SelectedVariable(node.name)]
            case c_ast.StructRef(type="."):
                whole = node.name
            case c_ast.ArrayRef(name=whole) | c_ast.UnaryOp(op="*", expr=whole):
                pass
            case _:
                return []
        wholes = self.candidates(whole)
        ctype = self.variable(wholes[0].name).ctype if wholes else None
        if not isinstance(ctype, Aggregate):
            return []
        if isinstance(node, c_ast.StructRef):
            selected = [SelectedVariable(f".{node.field.name}")]
        elif isinstance(index := self.subscript(node), int):
            selected = [SelectedVariable(f"[{index}]")]
        else:
            selected = [
                SelectedVariable(f"[{n}]", equal(index, n)) for n in range(len(ctype.members))
            ]
        if selected[0].name not in ctype.members:
            raise InputError(f"there is no {wholes[0].name}{selected[0].name}")
        return [
            SelectedVariable(name + selector, condition if outer == 1 else both(outer, condition))
            for name, outer in wholes
            for selector, condition in selected
        ]

    def subscript(self, node: Node) -> Int:
        return self.integer(node.subscript) if isinstance(node, c_ast.ArrayRef) else 0

    def changed_by(self, target: Node) -> str | None:
        """The variable that an assignment changes, all or part of. None for a store to memory."""
        name = name_of(target)
        if isinstance(target, c_ast.ID | c_ast.StructRef) or not name or name not in self.variables:
            return name
        return name if isinstance(self.variables[name].ctype, Aggregate) else None

    def place(self, node: Node) -> Pointer | Stray:
        """Where `p[i]` or `*p` is."""
        place = None
        if self.candidates(node):
            raise InputError(f"the address of the variable {quoted(node)} is not modelled")
        if isinstance(node, c_ast.ArrayRef):
            place = self.arithmetic.binary("+", self.value(node.name), self.value(node.subscript))
        elif isinstance(node, c_ast.UnaryOp) and node.op == "*":
            place = self.value(node.expr)
        if not isinstance(place, Pointer | Stray):
            raise InputError(f"{quoted(node)} is not an element of a buffer")
        return place

    def load(self, place: Pointer | Stray) -> Value:
        """Equal loads are one object, so that `a < b ? a : b` is seen to be a minimum."""
        if self._is_printed and isinstance(place, Pointer) and place.buffer.memory == GM:
            return Element(place)  # such as a group's end, which goes straight to a register
        pointer = in_ub(place)
        key = pointer.buffer, pointer.dtype, pointer.offset
        element = self._elements.setdefault(key, Element(pointer))
        return Real(element, pointer.dtype) if pointer.dtype.is_float else element

    def ctype(self, node: Node) -> CType:
        return self._types.read(node)

    def define_types(self, declaration: Node) -> None:
        for name, number in self._types.define(declaration):
            self.variables[name] = Variable(number)

    def _built_in(self, call: Node) -> Value:
        match call.name.name, call.args.exprs if call.args else []:
            case name, [c_ast.UnaryOp(op="sizeof", expr=to), operand] if name == CAST:
                return self.arithmetic.cast(self.value(operand), self.ctype(to))
            case "get_imm", [address]:
                return self.integer(address)
            case "get_block_idx" | "get_block_num" as name, []:
                return self.value(c_ast.ID(name.removeprefix("get_")))
            case "get_subblockid" | "get_subblockdim" as name, []:
                return self.value(c_ast.ID(name))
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
    if isinstance(ctype, Aggregate):
        raise InputError("the size of an array or a struct is not modelled")
    if isinstance(ctype, Integer):
        return max(ctype.bits // 8, 1)
    return ctype.dtype.size if isinstance(ctype, Floating) and ctype.dtype else 8
