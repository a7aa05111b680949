"""How a tile lies in UB, and which region of a tensor it covers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from autotile.base.dtypes import BLOCK, DType
from autotile.base.integers import Int, maximum, minimum
from autotile.base.ranges import Varying
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Guard
from autotile.compiler.lowering.tiles.operands import Count, Dim, Local, View, storage
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Tensor

UNIT = Dim("1", 1, 1)
"""Stands in for the contiguous direction of a tile that has none."""

SHORT_ROW = 2 * BLOCK
"""Ragged rows under this many bytes are copied as one run, and sorted out in UB."""

LONGEST_HALO = 512
"""Every tile whose halo crosses an edge is a class of its own, so halos are limited."""


@dataclass(frozen=True)
class TileValue:
    """A tile in UB.

    It is *regular* if its `run` is one dim with stride 1 that starts on a block, which is what
    vector instructions need, and a *splat* if it has no run: each row is then one block of equal
    elements.
    """

    buffer: Local
    rows: Mapping[Dim, Int]
    """Strides that are whole blocks."""
    run: Mapping[Dim, int]
    offset: Int = 0
    aligned: bool = True

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def dims(self) -> list[Dim]:
        return [dim for dim in (*self.rows, *self.run) if dim is not UNIT]

    @property
    def lanes(self) -> Dim | None:
        """The contiguous dim of a regular value."""
        regular = self.aligned and list(self.run.values()) == [1]
        return next(iter(self.run)) if regular else None

    def stride(self, dim: Dim) -> Int:
        return self.run[dim] if dim in self.run else self.rows.get(dim, 0)

    def view(self, dims: Iterable[Dim], shift: Int = 0) -> View:
        return View(self.buffer, self.dtype, self.offset + shift, tuple(map(self.stride, dims)))


@dataclass(frozen=True)
class Leg:
    """One direction of a region. The dims of a sliding window share a leg, and so its halo."""

    steps: Mapping[Dim, int]
    stride: Any = 1
    """Elements of global memory in one step. In a ring, an expression in the knobs."""
    low: int | None = None
    high: int | None = None
    """The positions that exist, where the region can pass them."""

    def length(self, sizes: Mapping[Dim, Int] | None = None) -> Int:
        sizes = sizes or {}
        return sum(abs(step) * (sizes.get(d, d.size) - 1) for d, step in self.steps.items()) + 1

    @property
    def most(self) -> int:
        return sum(abs(step) * (dim.most - 1) for dim, step in self.steps.items()) + 1

    @property
    def home(self) -> Int:
        """How far into the region the tile's first element lies."""
        return sum(-step * (dim.size - 1) for dim, step in self.steps.items() if step < 0)

    @property
    def is_clipped(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def skip(self) -> Int:
        """Positions at the front of the region that do not exist."""
        return 0 if self.low is None else self._reach(self.low)

    @property
    def stop(self) -> Int:
        return self.length() if self.high is None else self._reach(self.high + 1)

    def _reach(self, position: int) -> Int:
        first = sum(step * dim.anchor for dim, step in self.steps.items()) - self.home
        reach: Int = minimum(maximum(position - first, 0), self.length())
        return reach


@dataclass(frozen=True)
class Region:
    """Legs, outermost first. Those of the `run` keep their strides in UB; the others are padded."""

    rows: tuple[Leg, ...]
    run: tuple[Leg, ...]
    start: Int = 0
    """The address in global memory of the region's first element, whether it exists or not."""

    @staticmethod
    def over(dims: Sequence[Dim]) -> Region:
        """The layout of a regular value."""
        legs = [Leg({dim: 1}) for dim in dims or [UNIT]]
        return Region(tuple(legs[:-1]), (legs[-1],))

    def run_length(self, sizes: Mapping[Dim, Int] | None = None) -> Int:
        return sum((leg.length(sizes) - 1) * leg.stride for leg in self.run) + 1

    @property
    def is_clipped(self) -> bool:
        return any(leg.is_clipped for leg in (*self.rows, *self.run))

    @property
    def run_skip(self) -> Int:
        skip: Int = self.run[0].skip * self.run[0].stride
        return skip

    @property
    def run_count(self) -> Int:
        """The length of the part of the run that exists."""
        leg = self.run[0]
        if not leg.is_clipped:
            return self.run_length()
        missing: Int = (leg.length() - leg.stop + leg.skip) * leg.stride
        return self.run_length() - missing

    @property
    def row_counts(self) -> tuple[Int, ...]:
        return tuple(leg.stop - leg.skip for leg in self.rows)

    @property
    def dims(self) -> list[Dim]:
        return [dim for leg in (*self.rows, *self.run) for dim in leg.steps if dim is not UNIT]

    @property
    def is_regular(self) -> bool:
        return [leg.stride * step for leg in self.run for step in leg.steps.values()] == [1]

    def in_memory(self, tensor: Tensor) -> View:
        """The part that exists."""
        offset = self.start + sum(leg.skip * leg.stride for leg in self.rows) + self.run_skip
        return View(tensor, storage(tensor.dtype), offset, (*(leg.stride for leg in self.rows), 1))

    def pitches(self, value: TileValue) -> tuple[Int, ...]:
        """The strides of the row legs, in a value that is laid out as this region."""
        firsts = (next(iter(leg.steps.items())) for leg in self.rows)
        return tuple(value.stride(dim) // step for dim, step in firsts)

    def skipped_rows(self, value: TileValue) -> Int:
        pairs = zip(self.rows, self.pitches(value), strict=True)
        return sum(leg.skip * pitch for leg, pitch in pairs)


def region_of(
    access: GlobalAccess, dims: Mapping[Axis, Dim], *, whole_runs: bool = False
) -> Region | None:
    """The box that a tile touches, or None if it is no box, or guards cut it in too many ways.

    With `whole_runs`, as for a store, a run has no holes.
    """
    if not all(index.is_affine for index in access.indices):
        return None
    factors = {dims[axis]: access.address.factor(axis) for axis in _axes(access.address)}
    start = access.address.constant + sum(factor * dim.origin for dim, factor in factors.items())
    factors = {dim: factor for dim, factor in factors.items() if dim.size != 1}
    if any(isinstance(dim.size, Count) and factor < 0 for dim, factor in factors.items()):
        return None  # its first element would move with its size
    legs = []
    for guard in access.guards:
        leg = _guarded_leg(guard, dims, factors)
        if leg is None:
            return None
        legs.append(leg)
        factors = {dim: factor for dim, factor in factors.items() if dim not in leg.steps}
    legs = sorted(legs + _plain_legs(factors), key=lambda leg: (leg.stride, -leg.most))
    run = _run(legs, access.tensor.dtype, whole_runs)
    start -= sum(leg.home * leg.stride for leg in legs)
    return Region(tuple(legs[len(run) :][::-1]), tuple(run[::-1]) or (Leg({UNIT: 1}),), start)


def _axes(index: Index) -> list[Axis]:
    return [atom for atom, _ in index.terms if isinstance(atom, Axis)]


def _guarded_leg(guard: Guard, dims: Mapping[Axis, Dim], factors: Mapping[Dim, int]) -> Leg | None:
    if not guard.index.terms:
        return None  # only a run-time size decides it
    first = _axes(guard.index)[0]
    if factors.get(dims[first], 0) < 0:
        guard = -guard
    steps = {dims[axis]: guard.index.factor(axis) for axis in _axes(guard.index)}
    stride = factors.get(dims[first], 0) // steps[dims[first]]
    if not stride or any(factors.get(dim) != step * stride for dim, step in steps.items()):
        return None
    if any(isinstance(dim.size, Count) for dim in steps):
        return None  # which tiles it cuts would depend on the size
    tiled = [dim for dim in steps if dim.origin != 0]
    halo = sum(abs(step) * (dim.most - 1) for dim, step in steps.items() if dim not in tiled)
    if len(tiled) > 1 or (tiled and halo > LONGEST_HALO * abs(steps[tiled[0]])):
        return None
    low, high = guard.low if guard.cuts_start else None, guard.high if guard.cuts_end else None
    return Leg(steps, stride, low, high)


def _plain_legs(factors: Mapping[Dim, int]) -> list[Leg]:
    legs: list[Leg] = []
    for dim, factor in sorted(factors.items(), key=lambda item: abs(item[1])):
        last = legs[-1] if legs else None
        overlaps = last and factor % last.stride == 0 and abs(factor) < last.most * last.stride
        if (
            last
            and overlaps
            and all(d.origin == 0 or abs(factor) == last.stride for d in last.steps)
        ):
            legs[-1] = replace(last, steps={**last.steps, dim: factor // last.stride})
        else:
            legs.append(Leg({dim: int(math.copysign(1, factor))}, abs(factor)))
    return legs


def _run(legs: list[Leg], dtype: DType, whole_runs: bool) -> list[Leg]:
    """The innermost legs, as far as one burst should cover them."""
    run: list[Leg] = []
    for leg in legs:
        span = sum((inner.most - 1) * inner.stride for inner in run) + 1
        short = leg.stride * dtype.size < SHORT_ROW and leg.stride % dtype.lanes != 0
        short &= not isinstance(leg.stride, Varying)
        fixed = all(isinstance(inner.length(), int) and not inner.is_clipped for inner in run)
        if not (short and fixed and (span == leg.stride if whole_runs else span <= leg.stride)):
            break
        run.append(leg)
    return run
