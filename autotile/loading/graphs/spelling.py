"""Spell one operator out in the nodes of simpler ones."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autotile.language.formulas.terms import common_shape
from autotile.loading.graphs.graph import GraphValue, Node

OPSET = 23
_MAY_BE_VIEWS = ("Cast", "Expand", "Reshape", "Transpose")


def literal(content: float | Sequence[float], type: str = "int64") -> GraphValue:
    array = np.array(content)
    return GraphValue(str(content), array.shape, type, True, array)


class Spelling:
    """What reads only constants is worked out before the model runs, and gets no node."""

    def __init__(self, name: str) -> None:
        self._name, self._nodes = name, list[Node]()
        self._numbers = itertools.count()

    @property
    def nodes(self) -> list[Node]:
        """One of them, which does work, stands for the operator."""
        main = min(self._nodes, key=lambda node: node.op in _MAY_BE_VIEWS, default=None)
        return [replace(n, name=self._name, stands_for=1) if n is main else n for n in self._nodes]

    def write(
        self, op: str, inputs: Sequence[GraphValue | None], *outputs: GraphValue, **attrs: Any
    ) -> None:
        if not outputs[0].is_constant:
            name = f"{self._name}/{len(self._nodes)}"
            self._nodes.append(Node(name, op, tuple(inputs), outputs, attrs, OPSET, stands_for=0))

    def new(
        self,
        op: str,
        *inputs: GraphValue,
        shape: Sequence[int] | None = None,
        type: str | None = None,
        **attrs: Any,
    ) -> GraphValue:
        """By default the inputs are broadcast, and the type is the first one's."""
        result = self.value(inputs, shape, type)
        self.write(op, inputs, result, **attrs)
        return result

    def value(
        self, inputs: Sequence[GraphValue], shape: Sequence[int] | None, type: str | None
    ) -> GraphValue:
        shape = common_shape(*(value.shape for value in inputs)) if shape is None else tuple(shape)
        is_constant = all(value.is_constant for value in inputs)
        name = f"{self._name}:{next(self._numbers)}"
        return GraphValue(name, shape, type or inputs[0].type, is_constant)

    def reshape(self, x: GraphValue, *shape: int) -> GraphValue:
        return self.new("Reshape", x, shape=shape)

    def transpose(self, x: GraphValue, *perm: int) -> GraphValue:
        return self.new("Transpose", x, shape=[x.shape[n] for n in perm], perm=perm)

    def cast(self, x: GraphValue, type: str) -> GraphValue:
        return x if x.type == type else self.new("Cast", x, type=type)
