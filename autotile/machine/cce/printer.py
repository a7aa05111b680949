"""Prints a program as CCE C, with a function for each launch."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from autotile.base.dtypes import U8, U16, U32
from autotile.base.integers import Int, Symbolic, leaves
from autotile.machine.cce.expressions import ADDRESS_SPACES, C_TYPES, Binding, expression, word
from autotile.machine.cce.names import UNIT_MACROS, CScope
from autotile.machine.cce.notes import (
    argument_note,
    blocks_note,
    buffer_note,
    dispatch_note,
    header_note,
)
from autotile.machine.isa.cores import bodies_of_units, core_kind
from autotile.machine.isa.description import Choice, OperandKind, PointerInto, Special
from autotile.machine.isa.instructions import INSTRUCTIONS, operands
from autotile.machine.isa.operands import scalar_type
from autotile.machine.isa.program import (
    BT,
    CUBE_MEMORIES,
    FFTS_BASE,
    Addresses,
    Assign,
    Body,
    Buffer,
    Call,
    Comment,
    Element,
    ElementStore,
    For,
    If,
    Launch,
    Let,
    Operand,
    Pointer,
    Program,
    Statement,
)
from autotile.machine.isa.ranged import RangedLaunch
from autotile.machine.isa.words import AddressWord, Word
from autotile.machine.targets import Target

_INDENT = "  "
_ADDRESSES_PER_LINE = 2
_AICORE = ("#ifndef __aicore__", "#define __aicore__ [aicore]", "#endif")
"""A `.cce` file must define it, and an `.asc` file finds it defined."""
_CORE_QUALIFIERS = {
    "joint": "",
    "vector": "__vector__ ",
    "cube": "__cube__ ",
    "mixed": "__mix__({}, {}) ",
}
_UNSIGNED = {dtype.size: dtype for dtype in (U8, U16, U32)}
_MACROS = {
    "MIN(": "#define MIN(a, b) ((a) < (b) ? (a) : (b))",
    "MAX(": "#define MAX(a, b) ((a) < (b) ? (b) : (a))",
}


def print_program(program: Program, target: Target) -> str:
    """The line before each function is `// blocks: N`, which gives the blocks to launch. With
    `ranges`, it also gives the sizes at which to launch it."""
    scope = CScope()
    ranged = (launch.sizes for launch in program.launches if isinstance(launch, RangedLaunch))
    scalars = []
    for size, *parts in zip(*ranged, strict=True):
        scalars.append(f"int64_t {scope.declare(size, size.name)}")
        for part in parts:
            scope.alias(part, size)
    if any(launch.mix for launch in program.launches):
        scalars.append(f"uint64_t {scope.declare(FFTS_BASE, FFTS_BASE.name)}")
    names = [scope.declare(number, launch.name) for number, launch in enumerate(program.launches)]
    parameters = [
        f"{2 * _INDENT}{_pointer_type(buffer)} __restrict__ {scope.declare(buffer, buffer.name)}"
        f"{',' if scalars or buffer is not program.arguments[-1] else ''}"
        f"  // {argument_note(buffer, program, scope)}"
        for buffer in program.arguments
    ] + ([2 * _INDENT + ", ".join(scalars)] if scalars else [])
    functions = [
        "\n".join(_function(launch, name, parameters, CScope(scope), target))
        for launch, name in zip(program.launches, names, strict=True)
    ]
    macros = [macro for use, macro in _MACROS.items() if any(use in text for text in functions)]
    header = "\n".join((*_comment(header_note(target.name)), *_AICORE, *macros))
    return "\n\n".join((header, *functions)) + "\n"


def _function(
    launch: Launch, name: str, parameters: list[str], scope: CScope, target: Target
) -> Iterator[str]:
    if isinstance(launch, RangedLaunch):
        yield f"// {dispatch_note(launch, scope)}"
    else:
        yield f"// {blocks_note(launch.blocks)}"
    kind = core_kind(launch, target)
    qualifier = _CORE_QUALIFIERS[kind].format(*launch.mix or ())
    yield f'extern "C" {qualifier}__global__ __aicore__ void {name}('
    yield from parameters
    yield ") {"
    if launch.mix is None:
        yield from _unit(launch.buffers, launch.body, scope, target)
    else:
        for macro, body in zip(UNIT_MACROS, bodies_of_units(launch), strict=True):
            is_cube = macro == UNIT_MACROS[0]
            own = [one for one in launch.buffers if (one.memory in CUBE_MEMORIES) == is_cube]
            yield f"#ifdef {macro}"
            yield from _unit(own, body, CScope(scope), target)
            yield "#endif"
    yield "}"


def _unit(buffers: Sequence[Buffer], body: Body, scope: CScope, target: Target) -> Iterator[str]:
    for buffer in buffers:
        c_type = _pointer_type(buffer)
        declaration = f"{c_type} {scope.declare(buffer, buffer.name)}"
        address = f"({c_type})get_imm({buffer.address})"
        yield f"{_INDENT}{declaration} = {address};  // {buffer_note(buffer, scope)}"
    yield from _block(body, scope, target)


def _pointer_type(buffer: Buffer) -> str:
    return f"{ADDRESS_SPACES[buffer.memory]} {C_TYPES[buffer.dtype]}*"


def _block(body: Body, outer: CScope, target: Target) -> Iterator[str]:
    scope = CScope(outer)
    for statement in body:
        for line in _statement(statement, scope, target):
            yield _INDENT + line


def _statement(statement: Statement, scope: CScope, target: Target) -> Iterator[str]:
    """Every variable is an int64_t: the scalar unit has 64 bits, and GM offsets need them."""
    match statement:
        case Call():
            yield from _call(statement, scope, target)
        case For(var, start, stop, body):
            first, bound = expression(start, scope), expression(stop, scope).within(Binding.SUM)
            inner = CScope(scope)
            index = inner.declare(var, var.name)
            yield f"for (int64_t {index} = {first}; {index} < {bound}; ++{index}) {{"
            yield from _block(body, inner, target)
            yield "}"
        case If(condition, then, otherwise):
            yield f"if ({expression(condition, scope)}) {{"
            yield from _block(then, scope, target)
            if otherwise:
                yield "} else {"
                yield from _block(otherwise, scope, target)
            yield "}"
        case Assign(var, Symbolic() as value) if var in leaves(value):
            yield f"{scope.name(var, var.name)} = {expression(value, scope)};"
        case Let(var, value) | Assign(var, value):
            code = expression(value, scope)
            qualifier = "const " if isinstance(statement, Let) else ""
            c_type = "int64_t"
            if isinstance(value, Element) and value.pointer.dtype.is_float:
                c_type = C_TYPES[value.pointer.dtype]
            yield f"{qualifier}{c_type} {scope.declare(var, var.name)} = {code};"
        case ElementStore(pointer, value):
            yield f"{expression(Element(pointer), scope)} = {expression(value, scope)};"
        case Comment(text):
            yield from _comment(text)


def _call(call: Call, scope: CScope, target: Target) -> Iterator[str]:
    is_known = call.name in INSTRUCTIONS
    kinds = dict(enumerate(operands(call.name, target).values())) if is_known else {}
    texts = []
    for position, operand in enumerate(call.args):
        if isinstance(operand, Addresses):
            texts.append(scope.declare(call, f"{call.args[0]}_addresses".lower()))
            yield from _address_array(texts[-1], operand, scope)
        elif isinstance(kind := kinds.get(position), AddressWord):
            texts.append(scope.declare(call, "lists"))
            yield from _pointer_array(texts[-1], kind.addresses(cast(Int, operand)), call, scope)
        else:
            texts.append(_operand(operand, kinds.get(position), call, scope))
    yield f"{call.name}({', '.join(texts)});"


def _operand(operand: Operand, kind: OperandKind | None, call: Call, scope: CScope) -> str:
    code = expression(operand, scope)
    match kind, operand, call.args[0]:
        case Special.EVENT, int(), _:
            return f"EVENT_ID{operand}"
        case Special.EVENT, _, _:
            return code.cast("event_t").text
        case Special.MASK, int(bits), _:
            return "(uint64_t)-1" if bits % 2**64 == 2**64 - 1 else f"{bits % 2**64:#x}ULL"
        case Special.MASK, _, _:
            return code.cast("uint64_t").text
        case Special.SCALAR, int() | Symbolic(), Pointer():
            return code.cast(C_TYPES[scalar_type(call.args)]).text
        case Word(), int(bits), _ if bits:
            return word(bits).text
        case Choice(names=names), int(number), _ if number in names:
            return names[number]
        case Choice(c_type), _, _:
            return code.cast(c_type).text
        case PointerInto(is_bits=True), Pointer(dtype=dtype), _:
            return expression(replace(operand, dtype=_UNSIGNED[dtype.size]), scope).text
        case PointerInto(memory), _, _ if memory == BT:
            return code.cast("uint64_t").text  # the intrinsic takes a plain address
    return code.text


def _address_array(name: str, addresses: Addresses, scope: CScope) -> Iterator[str]:
    items = [
        expression(addresses.base + offset, scope).cast("uint64_t").text
        for offset in addresses.offsets
    ]
    yield f"uint64_t {name}[{len(items)}] = {{"
    for first in range(0, len(items), _ADDRESSES_PER_LINE):
        yield f"{2 * _INDENT}{', '.join(items[first : first + _ADDRESSES_PER_LINE])},"
    yield "};"


def _pointer_array(name: str, addresses: list[Int], call: Call, scope: CScope) -> Iterator[str]:
    c_type = f"__ubuf__ {C_TYPES[scalar_type(call.args)]}*"
    yield f"{c_type} {name}[{len(addresses)}] = {{"
    for address in addresses:
        yield f"{2 * _INDENT}({c_type})get_imm({expression(address, scope)}),"
    yield "};"


def _comment(text: str) -> Iterator[str]:
    for line in text.splitlines():
        visible = "".join(character if character.isprintable() else " " for character in line)
        # A final backslash, even spelt as a trigraph, would swallow the next line of code.
        yield re.sub(r"(\\|\?\?/|\s)+$", "", f"// {visible}")
