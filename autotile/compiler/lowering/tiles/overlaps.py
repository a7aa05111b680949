"""Sum windows back onto the image that they slide over.

With a stride of `s`, pixel `s * outer + phase` is tap `phase + s * back` of window `outer - back`.
A tile loads all taps of the windows that reach it, so the overlaps between tiles are summed too.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

from autotile.base.dtypes import F32
from autotile.base.integers import Int, ceil_div
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Guard, Load
from autotile.compiler.lowering.tiles.builder import Builder, position, sizes
from autotile.compiler.lowering.tiles.layout import UNIT, Leg, Region, TileValue
from autotile.compiler.lowering.tiles.loads import load_region
from autotile.compiler.lowering.tiles.operands import Dim, Scalar
from autotile.compiler.lowering.tiles.ops import Map, Patches, Slide
from autotile.compiler.lowering.tiles.relayout import convert
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Apply, Reduce
from autotile.machine.isa.fractals import ROWS
from autotile.machine.isa.windows import FMATRIX

MOST_ADDS = 256


@dataclass(frozen=True)
class _OverlapAxis:
    outer: Dim
    phase: Dim
    back: Dim
    tap: Dim
    windows: Leg
    taps: Leg

    @property
    def stride(self) -> int:
        return self.phase.most

    def slide(self, spare_windows: Int = 0) -> Slide:
        """The tile as the image: what the windows reach beyond it is padding, and is dropped."""
        stride, kernel = self.stride, self.tap.most
        after = max(kernel - stride, 0) + spare_windows * stride
        return Slide(
            self.outer.size * stride, kernel, stride, 1, (self.back.most - 1) * stride, after
        )


@dataclass(frozen=True)
class Overlaps:
    """A sum over a tensor [..., taps down, taps across, windows down, windows across, lanes]."""

    load: Load
    planes: list[Dim]
    down: _OverlapAxis
    across: _OverlapAxis
    lanes: Dim
    region: Region

    @staticmethod
    def find(node: Reduce, dims: Mapping[Axis, Dim]) -> Overlaps | None:
        is_cast = isinstance(node.body, Apply) and node.body.op == "cast"
        load = node.body.operands[0] if is_cast else node.body
        if not (isinstance(load, Load) and node.op == "sum" and load.dtype.is_float):
            return None
        access, tensor = load.access, load.access.tensor
        if load.fill or node.dtype is not F32 or len(tensor.shape) < 5:
            return None
        if not access.address.is_affine or math.prod(a.extent for a in node.over) > MOST_ADDS:
            return None
        reading = _Reading(access, node.over, dims)
        lanes, across, down = reading.take(1), reading.direction(-2), reading.direction(-3)
        if not (lanes and down and across and reading.is_complete()):
            return None
        planes = {dims[axis]: factor for axis, factor in reading.factors.items()}
        legs = [Leg({dim: 1}, factor) for dim, factor in planes.items()]
        legs += down.taps, across.taps, down.windows, across.windows
        moved = {**planes, dims[lanes]: 1} | {d.outer: d.windows.stride for d in (down, across)}
        start = access.address.constant + sum(dim.origin * step for dim, step in moved.items())
        start -= sum(leg.home * leg.stride for leg in legs)
        region = Region(tuple(legs), (Leg({dims[lanes]: 1}),), start)
        return Overlaps(load, list(planes), down, across, dims[lanes], region)

    def summed(self, builder: Builder) -> TileValue:
        down, across = self.down, self.across
        windows = convert(builder, load_region(builder, self.load, self.region), F32)
        pixels = (dim for one in (down, across) for dim in (one.outer, one.phase))
        dims = [*self.planes, *(dim for dim in pixels if dim is not UNIT), self.lanes]
        image = builder.map("fill", builder.regular("image", F32, dims), [Scalar(0)], dims)
        reach = max(one.tap.most + ROWS * one.stride for one in (down, across))
        is_dense = self.lanes.size == ROWS and builder.row_multiple <= ROWS
        if builder.target.has("col2img", F32) and is_dense and reach <= FMATRIX.limit("pad_left"):
            self._col2img(builder, image, windows)
        else:
            self._strided_adds(builder, image, windows, dims)
        return image

    def _col2img(self, builder: Builder, image: TileValue, windows: TileValue) -> None:
        down, across = self.down, self.across
        in_a_row = across.windows.length()
        # It takes sixteen windows at a time. Those past the last fall on further padding.
        slides = down.slide(ceil_div(ROWS - 1, in_a_row)), across.slide()
        builder.reserve(windows, 0, ROWS * ROWS)
        with builder.each([*self.planes, down.tap, across.tap], independent=False) as at:
            dst = image.view((), position(image, at))
            src = replace(windows, offset=position(windows, at)).view(())
            count = down.windows.length() * in_a_row
            builder.emit(Patches(dst, src, (count,), (at[down.tap], at[across.tap]), *slides))

    def _strided_adds(
        self, builder: Builder, image: TileValue, windows: TileValue, dims: list[Dim]
    ) -> None:
        directions = self.down, self.across
        by_phase = {one.phase: windows.stride(one.tap) for one in directions}
        source = replace(windows, rows={**windows.rows, **by_phase})
        for backs in product(*(range(one.back.most) for one in directions)):
            shift: Int = 0
            counts = dict(zip(dims, sizes(dims), strict=True))
            for one, back in zip(directions, backs, strict=True):
                shift += back * (one.stride * windows.stride(one.tap) + windows.stride(one.back))
                if one.phase in counts:
                    counts[one.phase] = min(one.stride, one.tap.most - back * one.stride)
            operands = source.view(dims, shift), image.view(dims)
            builder.emit(Map("add", image.view(dims), operands, tuple(counts.values()), exact=True))


class _Reading:
    """Takes an access apart, axis by axis and guard by guard."""

    def __init__(
        self, access: GlobalAccess, over: tuple[Axis, ...], dims: Mapping[Axis, Dim]
    ) -> None:
        self.tensor, self.over, self.dims = access.tensor, over, dims
        ordered = sorted(access.address.axes, key=lambda axis: -access.address.factor(axis))
        self.factors = {axis: access.address.factor(axis) for axis in ordered}
        self.guards = {guard.index: guard for guard in access.guards}

    def take(self, factor: int, *, reduced: bool = False) -> Axis | None:
        alike = [a for a, f in self.factors.items() if f == factor and (a in self.over) == reduced]
        if len(alike) != 1:
            return None
        del self.factors[alike[0]]
        return alike[0]

    def direction(self, position: int) -> _OverlapAxis | None:
        pitch, tap_pitch = self.tensor.strides[position], self.tensor.strides[position - 2]
        outer, phase = self.take(pitch), self.take(tap_pitch)
        stride = phase.extent if phase else 1
        back = self.take(stride * tap_pitch - pitch, reduced=True)
        if not outer or any(axis and self.dims[axis].origin != 0 for axis in (phase, back)):
            return None
        behind = Index.of(back or 0)
        windows = self._guard(Index.of(outer) - behind)
        taps = self._guard(Index.of(phase or 0) + behind * stride)
        if taps.cuts_start or taps.high < taps.index.bounds[1] + 1 - stride:
            return None
        tap = Dim("tap", taps.high + 1, taps.high + 1)
        phase_dim, back_dim = (self.dims[axis] if axis else UNIT for axis in (phase, back))
        steps = {self.dims[outer]: 1} | ({back_dim: -1} if back else {})
        low = windows.low if windows.cuts_start else None
        leg = Leg(steps, pitch, low, windows.high if windows.cuts_end else None)
        return _OverlapAxis(
            self.dims[outer], phase_dim, back_dim, tap, leg, Leg({tap: 1}, tap_pitch)
        )

    def is_complete(self) -> bool:
        is_planes = all(factor > 0 and a not in self.over for a, factor in self.factors.items())
        return is_planes and not self.guards

    def _guard(self, index: Index) -> Guard:
        if -index in self.guards:
            return -self.guards.pop(-index)
        return self.guards.pop(index, Guard(index, *index.bounds))
