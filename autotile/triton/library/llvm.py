"""LLVM IR as text: its functions, and how its types lie in memory."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from autotile.errors import InputError

_NOISE = re.compile(r", ![\w.]+ !\d+| +; preds = .*")
_SPACE = re.compile(r"ptr addrspace\((\d+)\)")
_CAST_CONSTANT = re.compile(r"(?:inttoptr|addrspacecast) \(\w+ (-?\d+) to \w+\)")
_HEAD = re.compile(r"define [^@]*@([\w.$]+)\((.*)\)[^()]*\{")
_BRACKETS = {**dict.fromkeys("([{<", 1), **dict.fromkeys(")]}>", -1)}
_SIZES = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "half": 2, "bfloat": 2, "float": 4}
_POINTER_SIZE = 8


class Typed(NamedTuple):
    """An operand or a parameter. The type of a pointer into address space 6 is `ptr6`."""

    type: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Typed":
        words = text.split()  # attributes stand between the two
        return cls(words[0], words[-1])


class LlvmFunction(NamedTuple):
    parameters: tuple[Typed, ...]
    blocks: Mapping[str, list[str]]
    """The instructions under each label, the entry first."""

    @classmethod
    def parse(cls, text: str) -> "LlvmFunction":
        text = re.sub(r"\n    |\n  (?=\])", " ", _simplified(text))  # a switch takes several lines
        head, *lines = filter(None, text.splitlines()[:-1])
        match = _HEAD.match(head)
        if not match or not lines[0].endswith(":"):
            raise InputError(f"cannot read the library's {head}")
        blocks: dict[str, list[str]] = {}
        for line in lines:
            if line.startswith(" "):
                blocks[next(reversed(blocks))].append(line.strip())
            else:
                blocks["%" + line.removesuffix(":")] = []
        return cls(tuple(map(Typed.parse, split(match[2]))), blocks)


class TypeLayout(NamedTuple):
    size: int
    alignment: int
    members: tuple[tuple[int, str], ...] = ()
    """The offset and type of each member of a structure, or of an array's first element."""


class Types(dict[str, TypeLayout]):
    """The layout of any type, given the module's named structures."""

    def __init__(self, definitions: str) -> None:
        self._named = dict(line.split(" = type ") for line in _simplified(definitions).splitlines())

    def __missing__(self, name: str) -> TypeLayout:
        return self.setdefault(name, self._lay_out(self._named.get(name, name)))

    def _lay_out(self, text: str) -> TypeLayout:
        if array := re.fullmatch(r"\[(\d+) x (.*)\]", text):
            element = self[array[2]]
            return TypeLayout(int(array[1]) * element.size, element.alignment, ((0, array[2]),))
        if structure := re.fullmatch(r"(<?)\{(.*)\}>?", text):
            end, widest, members = 0, 1, []
            for member in split(structure[2]):
                alignment = 1 if structure[1] else self[member].alignment
                end += -end % alignment
                members.append((end, member))
                end, widest = end + self[member].size, max(widest, alignment)
            return TypeLayout(end + -end % widest, widest, tuple(members))
        size = _POINTER_SIZE if text.startswith("ptr") else _SIZES[text]
        return TypeLayout(size, size)


def functions_of(module: str) -> dict[str, str]:
    """The text of each function that a module defines."""
    texts = (piece[: piece.index("\n}") + 2] for piece in re.split(r"\n(?=define )", module)[1:])
    return {text[text.index("@") + 1 :].partition("(")[0]: text for text in texts}


def structures_of(module: str) -> str:
    return "\n".join(re.findall(r"^%.* = type .*", module, re.MULTILINE))


def split(text: str) -> list[str]:
    """At the commas that are in no brackets."""
    parts: list[str] = []
    depth = 0
    for piece in text.split(",") if text.strip() else ():
        parts.append(f"{parts.pop()},{piece}" if depth else piece)
        depth += sum(piece.count(bracket) * step for bracket, step in _BRACKETS.items())
    return [part.strip() for part in parts]


def _simplified(text: str) -> str:
    """Without metadata, and with one word for each pointer's type and for each constant."""
    text, casts = _SPACE.sub(r"ptr\1", _NOISE.sub("", text)), 1
    while casts:
        text, casts = _CAST_CONSTANT.subn(r"\1", text)
    return text
