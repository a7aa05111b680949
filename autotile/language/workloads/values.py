"""The key `values`: what a tensor holds, where that matters.

An element is a function of its position and a seed, so any part of a tensor can be had alone.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from autotile.base import fields
from autotile.base.aliases import Array
from autotile.base.dtypes import BOOL, DType
from autotile.base.ranges import Varying
from autotile.errors import InputError

_INFINITIES = {"inf": math.inf, "-inf": -math.inf}
"""As text, since JSON has no such numbers."""
_CHUNK = 2**16


class Values(ABC):
    @staticmethod
    def from_spec(spec: object, shape: tuple[int, ...], dtype: DType) -> Values:
        spec = fields.literal(spec)
        if isinstance(spec, Mapping):
            return _read_interval(spec, math.prod(shape), dtype)
        if isinstance(spec, list | tuple):
            return _read_list(spec, shape, dtype)
        return ConstantValues(_read_element(spec, dtype))

    @abstractmethod
    def to_spec(self) -> object: ...

    @abstractmethod
    def at(self, indices: Array, size: int, dtype: DType, seed: int) -> Array:
        """The elements at a vector of flat `indices`, in a tensor of `size` elements."""

    def draw(self, shape: tuple[int, ...], dtype: DType, rng: np.random.Generator) -> Array:
        """A whole tensor."""
        flat, seed = np.empty(math.prod(shape), dtype.numpy), int(rng.integers(2**32))
        for start in range(0, flat.size, _CHUNK):
            indices = np.arange(start, min(start + _CHUNK, flat.size))
            flat[start : start + _CHUNK] = self.at(indices, flat.size, dtype, seed)
        return flat.reshape(shape)


@dataclass(frozen=True)
class ConstantValues(Values):
    value: float

    def to_spec(self) -> object:
        return _element_spec(self.value)

    def at(self, indices: Array, size: int, dtype: DType, seed: int) -> Array:
        return np.full(len(indices), self.value, dtype.numpy)


@dataclass(frozen=True)
class Listed(Values):
    elements: tuple[float, ...]

    def to_spec(self) -> object:
        return list(map(_element_spec, self.elements))

    def at(self, indices: Array, size: int, dtype: DType, seed: int) -> Array:
        return self._array.take(indices).astype(dtype.numpy)

    @cached_property
    def _array(self) -> Array:
        return np.array(self.elements)


@dataclass(frozen=True)
class UniformValues(Values):
    """Drawn evenly. Both ends belong to it."""

    low: float
    high: float
    distinct: bool = False

    def to_spec(self) -> object:
        return {"min": self.low, "max": self.high} | ({"distinct": True} if self.distinct else {})

    def at(self, indices: Array, size: int, dtype: DType, seed: int) -> Array:
        if self.distinct:
            return self._distinct(indices, size, dtype, seed)
        width = self.high - self.low
        if dtype.is_float:
            return (self.low + _shares(indices, seed) * width).astype(dtype.numpy)
        steps = (_shares(indices, seed) * (width + 1)).astype(np.uint64).astype(np.int64)
        return (steps + int(self.low)).astype(dtype.numpy)

    def count(self, dtype: DType) -> int:
        """How many different values of `dtype` it has."""
        return _rank(self.high, dtype) - _rank(self.low, dtype) + 1

    def _distinct(self, indices: Array, size: int, dtype: DType, seed: int) -> Array:
        """Floats are evenly spaced if the type is fine enough to keep them apart."""
        if dtype.is_float:
            step, end = (self.high - self.low) / max(size - 1, 1), max(-self.low, self.high)
            if step > float(dtype.numpy.type(end)) - float(_ranked(_rank(end, dtype) - 2, dtype)):
                return (self.low + _shuffled(indices, size, seed) * step).astype(dtype.numpy)
        return _ranked(_rank(self.low, dtype) + _shuffled(indices, self.count(dtype), seed), dtype)


def _shares(indices: Array, seed: int) -> Array:
    """A number in [0, 1) for each index, by SplitMix64's mixing."""
    bits = indices.astype(np.uint64)
    bits += np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits >>= np.uint64(11)
    return bits.view(np.int64) * 2.0**-53


def _shuffled(indices: Array, count: int, seed: int) -> NDArray[np.int64]:
    """Permutes `range(count)`, by permuting the next power of two until an index is inside."""
    width = max((count - 1).bit_length(), 2)
    mask, shift = np.uint64(2**width - 1), np.uint64((width + 1) // 2)
    places, outside = indices.astype(np.uint64), np.arange(len(indices))
    while len(outside):
        bits = places[outside]
        for factor in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
            bits = (bits + np.uint64(seed)) * np.uint64(factor) & mask
            bits ^= bits >> shift
        places[outside] = bits
        outside = outside[bits > np.uint64(count - 1)]
    return places.view(np.int64)


def _rank(value: float, dtype: DType) -> int:
    """Numbers the values of a type in order, with 0 for zero."""
    if not dtype.is_float:
        return int(value)
    magnitude = int(np.array(abs(value), dtype.numpy).view(f"u{dtype.size}"))
    return -magnitude if value < 0 else magnitude


def _ranked(ranks: Array | int, dtype: DType) -> Array:
    if not dtype.is_float:
        return np.asarray(ranks).astype(dtype.numpy)
    magnitudes = np.asarray(np.abs(ranks)).astype(f"u{dtype.size}").view(dtype.numpy)
    return np.where(np.less(ranks, 0), -magnitudes, magnitudes)


def _read_interval(spec: object, size: int, dtype: DType) -> UniformValues:
    entries = fields.mapping(spec, ("min", "max", "distinct"), required=("min", "max"))
    low, high = (
        fields.entry(entries, end, lambda value: _read_finite(value, dtype))
        for end in ("min", "max")
    )
    if low > high:
        raise InputError(f"min {low} is above max {high}")
    interval = UniformValues(low, high, fields.optional(entries, "distinct", fields.boolean, False))
    if interval.distinct and interval.count(dtype) < size:
        raise InputError(
            f"distinct: the tensor has {size:,} elements, but {dtype} has only "
            f"{interval.count(dtype):,} values from {low} to {high}"
        )
    return interval


def _read_list(
    items: list[object] | tuple[object, ...], shape: tuple[int, ...], dtype: DType
) -> Listed:
    if any(isinstance(item, list | tuple) for item in items):
        raise InputError("expected one flat list of all elements, row after row, not nested lists")
    if varying := [extent for extent in shape if isinstance(extent, Varying)]:
        raise InputError(
            f"a list cannot fill a shape in which {varying[0]} varies; give one number, or "
            "`{min, max}`"
        )
    if len(items) != (size := math.prod(shape)):
        raise InputError(f"the list has {len(items):,} elements, but {list(shape)} has {size:,}")
    elements = []
    for n, item in enumerate(items):
        with fields.at(f"element {n}"):
            elements.append(_read_element(item, dtype))
    return Listed(tuple(elements))


def _read_element(value: object, dtype: DType) -> float:
    if dtype.is_float and str(value).lower() in _INFINITIES:
        return _INFINITIES[str(value).lower()]
    return _read_finite(value, dtype)


def _read_finite(value: object, dtype: DType) -> float:
    if dtype is BOOL:
        return int(fields.boolean(value))
    number = fields.number(value) if dtype.is_float else fields.integer(value)
    least, most = dtype.limits
    if not least <= number <= most:
        raise InputError(f"{number} is outside {dtype}, which holds {least} to {most}")
    return number


def _element_spec(value: float) -> float | str:
    return str(value) if math.isinf(value) else value
