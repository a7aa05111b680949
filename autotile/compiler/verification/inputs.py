"""Data that suits how each input is used. It is a function of position, and takes no memory."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BOOL, I32, DType
from autotile.compiler.verification.sampling import ByteRanges
from autotile.language.tensors.graph import nodes, walk
from autotile.language.tensors.nodes import (
    COMPARISONS,
    Apply,
    Computation,
    Const,
    Expr,
    Position,
    Read,
    Stage,
    Tensor,
    lookups_in,
)
from autotile.language.tensors.primitives import PRIMITIVES
from autotile.language.workloads.values import UniformValues, Values

_RANGES = (
    ((-2, 2), (-1000, 1000)),
    ((0.25, 2), (1, 8)),
    ((0.05, 0.95), (0, 1)),
    ((-0.02, 0.02), (-3, 3)),
    ((1.5, 3), (1, 3)),
    ((-2, -0.25), (-8, -1)),
    ((64, 1000), (64, 1000)),
    ((0.001, 0.02), (0, 1)),
)
"""For floats and for integers, in the order in which they are tried."""

_MASKING_FACTOR = 1000
"""An input that is multiplied by so much is taken for a mask."""
_CHUNK = 2**16


@dataclass(frozen=True)
class Inputs:
    values: Mapping[Tensor, Values]
    foreground: Mapping[Tensor, ByteRanges] = field(default_factory=dict)
    """Of these tensors, only the elements in these regions have their values."""
    background: float = 0
    """What their other elements hold."""

    def __call__(self, tensor: Tensor, indices: Array) -> Array:
        values, dtype = self.values[tensor], tensor.dtype
        seed = zlib.crc32(tensor.name.encode())
        if (kept := self.foreground.get(tensor)) is None:
            return values.at(indices, tensor.size, dtype, seed)
        elements = np.full(len(indices), np.clip(self.background, *dtype.limits), dtype.numpy)
        inside = kept.meets(indices * dtype.size, dtype.size)
        elements[inside] = values.at(indices[inside], tensor.size, dtype, seed)
        return elements

    def whole(self, tensor: Tensor) -> Array:
        starts = range(0, tensor.size, _CHUNK)
        parts = [self(tensor, np.arange(at, min(at + _CHUNK, tensor.size))) for at in starts]
        return np.concatenate(parts).reshape(tensor.shape)


class _Mask(UniformValues):
    """Zeros and ones, in any dtype."""

    def at(self, indices: Array, size: int, dtype: DType, seed: int) -> Array:
        return super().at(indices, size, I32, seed).astype(dtype.numpy)


def candidates(computation: Computation, given: Mapping[str, Values]) -> Iterator[Inputs]:
    """Different data to try, the likeliest first. Those in `given` keep their values."""
    suited: dict[Tensor, Values] = {}
    positive: set[Tensor | None] = set()
    every = list(nodes(computation))
    for node in every:
        suited |= _suited_to_arithmetic(node)
        primitive = PRIMITIVES.get(node.op) if isinstance(node, Apply) else None
        if primitive and primitive.wants_positive is not None:
            positive.add(_input_of(node.operands[primitive.wants_positive]))
    suited |= _suited_to_gathers(every)
    suited |= {tensor: given[tensor.name] for tensor in computation.inputs if tensor.name in given}

    def usual(tensor: Tensor, ranges: tuple[tuple[float, float], ...]) -> UniformValues:
        if tensor.dtype is BOOL:
            return UniformValues(0, 1)
        if tensor in positive and ranges[0][0] < 0:
            ranges = _RANGES[1]
        return _interval(*ranges[not tensor.dtype.is_float], tensor.dtype)

    tried = []
    # What suits one use may not suit another, so the last tries are without it.
    for known in suited, {t: values for t, values in suited.items() if t.name in given}:
        for ranges in _RANGES:
            values = {t: known.get(t) or usual(t, ranges) for t in computation.inputs}
            if values not in tried:
                tried.append(values)
                yield Inputs(values)


def _suited_to_arithmetic(node: Expr) -> dict[Tensor, Values]:
    """Masks, and values on both sides of what they are compared with."""
    if not isinstance(node, Apply):
        return {}
    if node.op == "cast" and node.dtype is BOOL and (tensor := _input_of(node.args[0])):
        return {tensor: _Mask(0, 1)}
    suited: dict[Tensor, Values] = {}
    for one, other in (node.args, node.args[::-1]) if len(node.args) == 2 else ():
        if node.op in COMPARISONS and (tensor := _input_of(one)) and tensor.dtype is not BOOL:
            if values := _around(other, tensor.dtype, is_equality=node.op in ("eq", "ne")):
                suited[tensor] = values
        elif node.op == "mul":
            is_large = isinstance(other, Const) and other.value <= -_MASKING_FACTOR
            match _source(one):
                case Apply("sub", (Const(1), mask)) if tensor := _input_of(mask):
                    if is_large or not tensor.dtype.is_float:
                        suited[tensor] = _Mask(0, 1)
                case mask if is_large and (tensor := _input_of(mask)):
                    suited[tensor] = _Mask(0, 1)
    return suited


def _around(other: Expr, dtype: DType, is_equality: bool) -> Values | None:
    match _source(other):
        case Position(index) if not index.is_indirect:
            return _interval(index.bounds[0], index.bounds[1] + 1, dtype)
        case Const(value) if is_equality and dtype.is_float:
            return _Mask(value - 1, value + 1) if value in range(-100, 100) else None
        case Const(value) if np.isfinite(value):
            reach = 1 if is_equality else max(abs(value), 2)
            return _interval(value - reach, value + reach, dtype)
        case source if is_equality and _input_of(source) and not dtype.is_float:
            return UniformValues(0, 3)
    return None


def _suited_to_gathers(every: list[Expr]) -> dict[Tensor, Values]:
    """Indices that reach just past both ends of the shortest table that they look into."""
    lengths: dict[Tensor, int] = {}
    for read in (node for node in every if isinstance(node, Read)):
        for subscript, extent in zip(read.subscripts, read.tensor.shape, strict=True):
            for lookup in lookups_in(subscript):
                length = extent // max(abs(subscript.factor(lookup)), 1)
                for tensor in map(_input_of, walk([lookup.value])):
                    if tensor and not tensor.dtype.is_float:
                        lengths[tensor] = min(length, lengths.get(tensor, length))
    return {tensor: _interval(-1, length, tensor.dtype) for tensor, length in lengths.items()}


def _interval(low: float, high: float, dtype: DType) -> UniformValues:
    if dtype.limits[0] == 0 and high < 0:
        low, high = -high, -low
    low, high = np.clip([low, high], *dtype.limits).tolist()
    return UniformValues(low, high) if dtype.is_float else UniformValues(int(low), int(high))


def _source(node: Expr) -> Expr:
    """A value, before any casts and copies."""
    match node:
        case Apply("cast", (inner,)) | Read(Stage(body=inner)):
            return _source(inner)
    return node


def _input_of(node: Expr) -> Tensor | None:
    source = _source(node)
    return source.tensor if isinstance(source, Read) else None
