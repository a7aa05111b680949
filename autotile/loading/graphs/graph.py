"""A model's nodes and tensors, with every shape that could be inferred."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from autotile.base.dtypes import F32
from autotile.errors import InputError
from autotile.language.formulas.terms import Shape

UNSUPPORTED = "this operator is not supported"
NO_SHAPE = "a shape could not be inferred"


@dataclass(frozen=True, eq=False)
class GraphValue:
    name: str
    known_shape: Shape | None
    type: str
    """As ONNX names it, in lower case."""
    is_constant: bool = False
    """Whether it is fixed before the model runs, as a weight is."""
    array: np.ndarray | None = field(default=None, repr=False)
    """The elements of a small constant."""
    base: GraphValue | None = None
    """The tensor whose memory a view shares."""

    @property
    def shape(self) -> Shape:
        if self.known_shape is None:
            raise InputError(NO_SHAPE)
        return self.known_shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def root(self) -> GraphValue:
        return self.base or self

    @property
    def is_float(self) -> bool:
        return self.type in ("float", "float16", "bfloat16", "double")

    def viewed(self, shape: Sequence[int]) -> GraphValue:
        if tuple(shape) == self.root.known_shape:
            return self.root
        return GraphValue(
            self.name, tuple(shape), self.type, self.is_constant, self.array, self.root
        )


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    op: str
    inputs: tuple[GraphValue | None, ...]
    """None for an optional input that is left out. Those that subgraphs capture come last."""
    outputs: tuple[GraphValue, ...]
    attrs: Mapping[str, Any]
    opset: int
    fault: str | None = None
    """Why it cannot be read at all. No later step looks inside such a node."""
    stands_for: int = 1
    """How many of the file's nodes, now that rewrites have split and joined them."""

    @property
    def operands(self) -> list[GraphValue]:
        return [value for value in self.inputs if value]

    @property
    def x(self) -> GraphValue:
        return self.operands[0]

    @property
    def y(self) -> GraphValue:
        return self.outputs[0]

    def optional(self, position: int) -> GraphValue | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def argument(self, name: str, position: int, default: Any = None) -> Any:
        """What early opsets give as an attribute, and later ones as an input."""
        if not (value := self.optional(position)):
            return self.attrs.get(name, default)
        if value.array is None:
            raise InputError(f"the value of {name!r} is not known before the model runs")
        return value.array.ravel().tolist()

    def axis(self, default: int) -> int:
        return int(self.attrs.get("axis", default)) % max(1, len(self.x.shape))


Readers: TypeAlias = dict[GraphValue, list[Node | None]]
"""Who reads each tensor, or a view of it. None stands for the model's caller."""


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    """Those that have work to do when the model runs, each after the nodes that it reads."""
    outputs: tuple[GraphValue, ...]

    def readers(self) -> Readers:
        readers: Readers = {}
        for node in self.nodes:
            for value in node.operands:
                readers.setdefault(value.root, []).append(node)
        for value in self.outputs:
            readers.setdefault(value.root, []).append(None)
        return readers


def shortest(number: float) -> float:
    """A float32 in its fewest digits, as its author wrote it."""
    if not isinstance(number, float) or not math.isfinite(number):
        return number
    _, largest = F32.limits
    if abs(number) >= largest:  # its shortest form lies just outside the range
        return math.copysign(largest, number)
    return float(str(np.float32(number)))
