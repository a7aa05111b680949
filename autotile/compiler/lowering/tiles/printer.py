"""Tile programs as text: an operation on each line, with its fields named."""

from dataclasses import fields

from autotile.compiler.lowering.tiles.operands import BufferStream, Dim, Local, Scalar, View
from autotile.compiler.lowering.tiles.ops import (
    DoubleBuffered,
    Length,
    LoadWindows,
    NdToNz,
    Nested,
    Op,
    Ops,
    ScalarLoad,
    ScalarStore,
    SingleBlock,
    Slide,
)

_MNEMONICS: dict[type, str] = {
    DoubleBuffered: "turn",
    NdToNz: "fractalize",
    LoadWindows: "unfold",
    SingleBlock: "alone",
    ScalarLoad: "fetch",
    ScalarStore: "put",
}


def mnemonic(op: Op) -> str:
    """An operation's name in printed tile programs and in a kernel's comments."""
    return _MNEMONICS.get(type(op), type(op).__name__.lower())


def print_ops(ops: Ops, indent: str = "") -> str:
    lines = []
    for op in ops:
        lines.append(" ".join([indent + mnemonic(op), *_named(op)]))
        if isinstance(op, Nested) and op.body:
            lines.append(print_ops(op.body, indent + "  "))
    return "\n".join(lines)


def _named(record: Op | Slide) -> list[str]:
    """Fields that are absent, or at their defaults, are left out."""
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return [
        f"{field.name}={_text(value)}"
        for field, value in values
        if field.name != "body" and value is not None and value != field.default
    ]


def _text(value: object) -> str:
    match value:
        case Length(_, tensor, address, extra):
            return f"{tensor.name}[{address}] + {extra}"
        case View(base, _, offset, strides):
            memory = base.memory if isinstance(base, Local) else "GM"
            return f"{memory}.{base.name}[offset={offset}, strides={_text(strides)}]"
        case Scalar(number):
            return str(number).removesuffix(".0")  # 1 and 1.0 are interned as whichever came first
        case Dim(name):
            return name
        case Slide():
            return f"({', '.join(_named(value))})"
        case BufferStream(level, copies):
            return f"(level={level}, copies={copies})"
        case tuple():
            return f"({', '.join(map(_text, value))})"
    return str(value)
