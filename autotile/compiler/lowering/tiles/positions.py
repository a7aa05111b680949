"""Indices that are used as values, such as `i` in `x[i] * i`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from autotile.base.dtypes import F32, I32
from autotile.compiler.lowering.tiles.builder import Builder, position, sizes
from autotile.compiler.lowering.tiles.layout import TileValue
from autotile.compiler.lowering.tiles.operands import Dim, Scalar
from autotile.compiler.lowering.tiles.ops import Ramp, ScalarStore
from autotile.errors import InputError
from autotile.language.tensors.index import Index
from autotile.language.tensors.nodes import (
    Position,
)

if TYPE_CHECKING:
    from autotile.compiler.lowering.tiles.schedule import VectorScheduler


def positions(scheduler: VectorScheduler, index: Index) -> TileValue:
    """The values of one atom: a ramp from the tile's origin if it is an axis."""
    builder, dims = scheduler.builder, scheduler.dims_of(index.axes)
    if not index.is_affine:
        scheduler.by_element.append(Position(index))
        subscripts = scheduler.subscripts([index])
        result = builder.regular("position", I32, dims)
        with builder.each(dims) as at:
            scalar = Scalar(subscripts(at).value(index))
            builder.emit(ScalarStore(result.view((), position(result, at)), scalar))
        return result
    if not dims:  # each tile holds one position of the axis
        (axis,) = index.axes
        return builder.filled("origin", I32, Scalar(scheduler.dims[axis].origin))
    (dim,) = dims
    if dim.most > I32.limits[1]:
        raise InputError(f"index {dim.name} is used as a value, but does not fit int32")
    ramp = builder.once(("ramp", dim), frozenset(), lambda: _ramp(builder, dim))
    if dim.origin == 0:
        return ramp
    origin = builder.filled("origin", I32, Scalar(dim.origin))
    return builder.map("add", builder.regular("position", I32, dims), [ramp, origin], dims)


def _ramp(builder: Builder, dim: Dim) -> TileValue:
    full = [Dim(dim.name, dim.tile, dim.most)]
    floats, integers = (builder.regular("ramp", dtype, full) for dtype in (F32, I32))
    builder.emit(Ramp(floats.view(full), sizes(full)))
    builder.map("cast", integers, [floats], full)
    return TileValue(integers.buffer, {}, {dim: 1})
