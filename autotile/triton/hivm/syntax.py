"""MLIR's generic form, which has one operation on each line.

A general parser (xDSL) takes longer over a kernel than the vendor's compiler does.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from autotile.errors import InputError

DYNAMIC = -(1 << 63)
"""In a list of static sizes, the place of an operand."""

_OPERATION = re.compile(r'(?:(%\w+)(?::\d+)? = )?"([\w.]+)"\(([^)]*)\)(?:\[([^\]]*)\])?(.*)')
_ARGUMENT = re.compile(r"(%\w+): (.+?) loc\(")
_LINE = re.compile(r'":(\d+):\d+')


@dataclass(slots=True, eq=False)
class Ssa:
    """A value that is defined once."""

    type: str


@dataclass(slots=True, eq=False)
class MlirBlock:
    arguments: list[Ssa] = field(default_factory=list)
    operations: list[MlirOp] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class MlirOp:
    name: str
    operands: list[Ssa]
    successors: list[MlirBlock]
    attributes: str = ""
    results: list[Ssa] = field(default_factory=list)
    regions: list[list[MlirBlock]] = field(default_factory=list)
    line: int = 0
    """In the kernel's own source: for a function that it calls, that of the call."""

    def attribute(self, pattern: str) -> str:
        if not (found := re.search(pattern, self.attributes)):
            raise InputError(f"{self.name} lacks an attribute of the form {pattern}")
        return found[1]

    def array(self, name: str) -> list[int]:
        return [int(n) for n in re.findall(r"-?\d+", self.attribute(name + r" = array<i\d+(.*?)>"))]

    def walk(self) -> Iterator[MlirOp]:
        yield self
        for region in self.regions:
            for block in region:
                for operation in block.operations:
                    yield from operation.walk()


def parse_module(text: str) -> MlirOp:
    lines = (line.strip() for line in text.splitlines())
    return _Parser(lines).operation(next((x for x in lines if x.startswith('"')), ""), {})


class _Parser:
    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._values: dict[str, Ssa] = {}

    def operation(self, line: str, labels: dict[str, MlirBlock]) -> MlirOp:
        if not (found := _OPERATION.fullmatch(line)):
            raise InputError(f"the compiler's output is not in MLIR's generic form: {line[:80]}")
        result, name, operands, successors, rest = found.groups("")
        names = [operand for operand in operands.split(", ") if operand]
        if unknown := [name for name in names if name not in self._values]:
            raise InputError(f"the compiler's output uses {unknown[0][:80]} before it defines it")
        operation = MlirOp(
            name,
            [self._values[name] for name in names],
            [labels.setdefault(label, MlirBlock()) for label in successors.split(", ") if label],
        )
        while rest.endswith("{"):
            region, closing = self._region()
            operation.regions.append(region)
            rest += closing
        head, _, location = rest.partition(" loc(")
        operation.attributes, _, signature = head.rpartition(" : (")
        operation.results = [Ssa(one) for one in split_types(signature.rpartition(") -> ")[2])]
        operation.line = int((_LINE.findall(location) or [0])[-1])
        for number, value in enumerate(operation.results):
            self._values[f"{result}#{number}" if len(operation.results) > 1 else result] = value
        return operation

    def _region(self) -> tuple[list[MlirBlock], str]:
        """Its blocks, and the line that closes it."""
        blocks: list[MlirBlock] = []
        labels: dict[str, MlirBlock] = {}
        while not (line := next(self._lines, "")).startswith("}"):
            if label := re.match(r"\^\w+", line):
                blocks.append(labels.setdefault(label[0], MlirBlock()))
                for name, kind in _ARGUMENT.findall(line):
                    self._values[name] = Ssa(kind)
                    blocks[-1].arguments.append(self._values[name])
            else:
                blocks = blocks or [MlirBlock()]
                blocks[-1].operations.append(self.operation(line, labels))
        return blocks, line


@lru_cache(maxsize=4096)
def split_types(types: str) -> tuple[str, ...]:
    parts, depth = [""], 0
    for character in types.strip("()"):
        depth += (character == "<") - (character == ">")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return tuple(part.strip() for part in parts if part)
