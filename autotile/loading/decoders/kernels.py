"""Descriptions of kernels whose sizes may be dynamic, and their workload documents."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from autotile.base.dtypes import DType
from autotile.loading.decoders.steps import DynamicSize, Extent

_LASTING = ("table", "gamma", "b", "w", "bias", "column_scale", "cache", "k_cache", "v_cache")
"""The operands that are weights or the KV cache. A whole step has passed through L2 since they
were last read, whereas the kernel before has just written the others."""


class Operand(NamedTuple):
    dtype: DType
    shape: tuple[Extent, ...]
    values: object = None

    def spec(self) -> dict[str, object]:
        shape = [n.name if isinstance(n, DynamicSize) else n for n in self.shape]
        held = {} if self.values is None else {"values": self.values}
        return {"shape": shape, "dtype": self.dtype.value, **held}


@dataclass(frozen=True)
class LayerKernel:
    name: str
    op: str
    inputs: Mapping[str, Operand]
    attrs: Mapping[str, object] = field(default_factory=dict)
    compute: str | None = None
    outputs: Mapping[str, Operand] = field(default_factory=dict)
    overwrites: str | None = None
    """The input that its one output takes the place of."""

    def document(self) -> dict[str, object]:
        operands = *self.inputs.values(), *self.outputs.values()
        spans = (n for operand in operands for n in operand.shape if isinstance(n, DynamicSize))
        in_place = {"overwrites": self.overwrites} if self.overwrites else {}
        document = {
            "op": self.op,
            "inputs": {name: operand.spec() for name, operand in self.inputs.items()},
            "ranges": {span.name: [span.least, span.most] for span in spans},
            "attrs": dict(self.attrs),
            "cache": {name: "cold" if name in _LASTING else "warm" for name in self.inputs},
            "compute": self.compute,
            "outputs": {name: operand.spec() | in_place for name, operand in self.outputs.items()},
        }
        return {key: value for key, value in document.items() if value}


def indices(dtype: DType, shape: tuple[Extent, ...], limit: int, distinct: bool = False) -> Operand:
    """Numbers from 0 up to `limit`."""
    return Operand(dtype, shape, {"min": 0, "max": limit - 1, "distinct": distinct})
