"""Operands as C expressions, with no more parentheses than they need."""

import math
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from autotile.base.dtypes import BF16, BOOL, F16, F32, I8, I16, I32, I64, U8, U16, U32
from autotile.base.integers import Op, Var
from autotile.machine.cce.names import CScope
from autotile.machine.isa.arithmetic import as_scalar
from autotile.machine.isa.program import (
    BLOCK_IDX,
    SUB_BLOCK_IDX,
    Element,
    Literal,
    Operand,
    Pointer,
)
from autotile.machine.isa.words import Packed

C_TYPES = {
    F16: "half",
    F32: "float",
    BF16: "bfloat16_t",
    I32: "int32_t",
    I8: "int8_t",
    U8: "uint8_t",
    BOOL: "int8_t",
    U16: "uint16_t",
    U32: "uint32_t",
    I16: "int16_t",
    I64: "int64_t",
}
ADDRESS_SPACES = {
    "GM": "__gm__",
    "UB": "__ubuf__",
    "L1": "__cbuf__",
    "L0A": "__ca__",
    "L0B": "__cb__",
    "L0C": "__cc__",
    "BT": "__biasbuf__",
    "FB": "__fbuf__",
}


class Binding(IntEnum):
    """Precedence: how tightly an expression holds together."""

    OR = auto()
    AND = auto()
    BITS = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    EQUALITY = auto()
    ORDER = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    CAST = auto()
    ATOM = auto()


_INFIX = {
    "||": Binding.OR,
    "&&": Binding.AND,
    "|": Binding.BITS,
    "^": Binding.BIT_XOR,
    "&": Binding.BIT_AND,
    "==": Binding.EQUALITY,
    "!=": Binding.EQUALITY,
    "<": Binding.ORDER,
    "<<": Binding.SHIFT,
    ">>": Binding.SHIFT,
    "+": Binding.SUM,
    "-": Binding.SUM,
    "*": Binding.PRODUCT,
    "//": Binding.PRODUCT,
    "%": Binding.PRODUCT,
}


class Code(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM

    def __str__(self) -> str:
        return self.text

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def cast(self, c_type: str) -> "Code":
        return Code(f"({c_type}){self.within(Binding.CAST)}", Binding.CAST)


def expression(value: Operand, scope: CScope) -> Code:
    match value:
        case int() if value >= 2**63:
            return Code("(uint64_t)-1", Binding.CAST) if value == 2**64 - 1 else word(value)
        case int():
            return Code(str(int(value)), Binding.CAST if value < 0 else Binding.ATOM)
        case Var() if value is SUB_BLOCK_IDX:
            return Code("get_subblockid()")
        case Var():
            return Code(value.name if value is BLOCK_IDX else scope.name(value, value.name))
        case Op():
            return _operator(value, scope)
        case Pointer():
            base = _base(value, scope)
            return base if value.offset == 0 else _infix(base, "+", value.offset, scope)
        case Element(pointer):
            base, offset = _base(pointer, scope), expression(pointer.offset, scope)
            return Code(f"{base.within(Binding.ATOM)}[{offset}]")
        case Packed():
            return _packed(value, scope)
        case Literal():
            return _literal(value)
    return Code(str(value))


def _base(pointer: Pointer, scope: CScope) -> Code:
    buffer = pointer.buffer
    name = Code(scope.name(buffer, buffer.name))
    if C_TYPES[pointer.dtype] == C_TYPES[buffer.dtype]:
        return name
    return name.cast(f"{ADDRESS_SPACES[buffer.memory]} {C_TYPES[pointer.dtype]}*")


def _operator(value: Op, scope: CScope) -> Code:
    left = expression(value.left, scope)
    if value.op in ("min", "max"):
        return Code(f"{value.op.upper()}({left}, {expression(value.right, scope)})")
    if _INFIX[value.op] >= Binding.SHIFT and not _is_wide(value.left) and not _is_wide(value.right):
        left = left.cast("int64_t")
    return _infix(left, value.op, value.right, scope)


def _is_wide(value: Operand) -> bool:
    """Whether C gives a value 64 bits or a float's range, so that arithmetic on it is safe."""
    match value:
        case Op("min" | "max", left, right):
            return _is_wide(left) or _is_wide(right)
        case Op(op):
            return _INFIX[op] >= Binding.SUM
        case Element(pointer):
            return pointer.dtype.is_float
    return isinstance(value, Var) or (isinstance(value, int) and value >= 2**63)


def _infix(left: Code, op: str, operand: Operand, scope: CScope) -> Code:
    if op == "+" and isinstance(operand, int) and operand < 0:
        op, operand = "-", -operand
    binding, right = _INFIX[op], expression(operand, scope)
    # a + (b - c) is a + b - c, for pointers too; a * (b / c) is not a * b / c.
    regroups = op in ("+", "&&", "||")
    right_text = right.within(binding if regroups else binding + 1)
    if binding is Binding.SHIFT:  # compilers warn of a sum there
        right_text = right.within(Binding.PRODUCT)
    return Code(f"{left.within(binding)} {'/' if op == '//' else op} {right_text}", binding)


def word(bits: int) -> Code:
    return Code(f"0x{bits:016X}ULL")


def _packed(value: Packed, scope: CScope) -> Code:
    parts = [word(value.constant).text] if value.constant else []
    for field, contents in value.varying.items():
        bits, code = value.layout.fields[field], expression(contents, scope)
        if bits.least < 0:
            code = code.cast(f"uint{bits.width}_t")  # or its sign would fill the fields above
        code = code.cast("uint64_t")
        parts.append(f"({code} << {bits.low})" if bits.low else code.text)
    return Code(" | ".join(parts), Binding.BITS)


def _literal(literal: Literal) -> Code:
    with np.errstate(over="ignore"):
        value = as_scalar(literal.value, literal.dtype)
    c_type = C_TYPES[literal.dtype]
    if not literal.dtype.is_float:
        return Code(str(int(value))).cast(c_type)
    if math.isnan(value):
        text = '__builtin_nanf("")'
    elif math.isinf(value):
        text = f"{'-' if value < 0 else ''}__builtin_inff()"
    else:
        text = f"{np.float32(value)!s}f"  # the fewest digits that give this float32 again
    number = Code(text, Binding.CAST)
    return number if literal.dtype is F32 else number.cast(c_type)
