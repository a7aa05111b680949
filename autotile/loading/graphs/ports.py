"""How a model's tensors lie in a kernel's memory."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from autotile.base.dtypes import BOOL, F32, I8, I32, I64, U8, DType
from autotile.base.integers import ceil_div
from autotile.errors import InputError
from autotile.language.formulas.terms import Shape, Term
from autotile.loading.graphs.graph import GraphValue

Layout: TypeAlias = Literal["ND", "NC1HWC0", "FRACTAL_Z", "FRACTAL_NZ"]
C0 = 16

_INTEGERS = {"bool": BOOL, "int8": I8, "uint8": U8, "int16": I32, "int32": I32, "int64": I64}


def element_type(value: GraphValue, precision: DType = F32) -> DType:
    """Every float is of one precision."""
    if value.is_float:
        return precision
    if value.type not in _INTEGERS:
        raise InputError(f"tensors of type {value.type} are not supported")
    return _INTEGERS[value.type]


@dataclass(frozen=True)
class Port:
    """The tensor `value`, reshaped to `shape` and then packed in `layout`, with zeros to spare."""

    value: GraphValue
    shape: Shape
    layout: Layout = "ND"
    lanes: int = C0
    """1 for a single channel that is broadcast."""

    @property
    def packed_shape(self) -> Shape:
        if self.layout == "NC1HWC0":
            images, channels, *pixels = self.shape
            return images, ceil_div(channels, C0), *pixels, self.lanes
        if self.layout == "FRACTAL_Z":
            filters, channels, height, width = self.shape
            return ceil_div(channels, C0) * height * width, ceil_div(filters, C0), C0, C0
        if self.layout == "FRACTAL_NZ" and len(self.shape) == 1:  # a bias
            return (ceil_div(self.shape[0], C0) * C0,)
        if self.layout == "FRACTAL_NZ":
            *batch, rows, columns = self.shape
            return *batch, ceil_div(columns, C0), ceil_div(rows, C0), C0, C0
        return self.shape

    def term(self, name: str, precision: DType) -> Term:
        if 0 in self.shape:
            raise InputError("a tensor is empty")
        return Term(name, self.packed_shape, element_type(self.value, precision))


def plain(value: GraphValue) -> Port:
    return Port(value.root, value.shape)


@dataclass(frozen=True)
class Draft:
    """A workload's document, and the ports of its inputs and results, in order."""

    document: dict[str, Any]
    inputs: tuple[Port, ...]
    results: tuple[Port, ...]
    caveat: str | None = None
