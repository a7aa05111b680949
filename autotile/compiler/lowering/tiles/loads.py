"""Bring a tile from global memory into UB."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from autotile.base.dtypes import U16
from autotile.base.integers import Int, Var, both, ceil_div, less
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Load
from autotile.compiler.lowering.tiles.builder import Builder, position
from autotile.compiler.lowering.tiles.layout import UNIT, Region, TileValue
from autotile.compiler.lowering.tiles.operands import Dim, Scalar, View
from autotile.compiler.lowering.tiles.ops import Copy, Map, ScalarLoad, When
from autotile.compiler.lowering.tiles.relayout import widen
from autotile.language.tensors.index import Axis, Index, Quotient, Remainder
from autotile.language.tensors.nodes import Lookup, Tensor


def load_region(
    builder: Builder, load: Load, region: Region, stand_in: Tensor | None = None
) -> TileValue:
    """Copy the part of `region` that exists, and fill the rest."""
    tensor = stand_in or load.access.tensor
    # A copy lands on a block, so a run that loses its front starts that much earlier.
    loses_front = region.run[0].low is not None
    skew = -region.run_skip % tensor.dtype.lanes
    slack = tensor.dtype.lanes - 1 if loses_front else 0
    value = builder.allocate(tensor.name, tensor.dtype, region, slack=slack)
    value = replace(value, offset=value.offset + skew, aligned=not loses_front)
    builder.stream(value, "in")
    first = region.skipped_rows(value) + skew + region.run_skip
    dst = View(value.buffer, value.dtype, first, (*region.pitches(value), 1))
    counts = (*region.row_counts, region.run_count)
    builder.scopes[-1].loads.append(Copy(dst, region.in_memory(tensor), counts))
    if region.is_clipped:
        value = widen(builder, value)
        _fill_outside(builder, value, region, skew, load.fill)
    return value


def _fill_outside(
    builder: Builder, value: TileValue, region: Region, skew: Int, fill: float
) -> None:
    pitches = (*region.pitches(value), 1)
    lengths = (*(leg.length() for leg in region.rows), region.run_length())
    for n, leg in enumerate((*region.rows, region.run[0])):
        scale = leg.stride if leg is region.run[0] else 1
        for bound, start, stop in (
            (leg.low, 0, leg.skip * scale),
            (leg.high, leg.stop * scale, lengths[n]),
        ):
            if bound is not None:
                slab = View(value.buffer, value.dtype, skew + start * pitches[n], pitches)
                sizes = (*lengths[:n], stop - start, *lengths[n + 1 :])
                builder.emit(Map("fill", slab, (Scalar(fill),), sizes, exact=True))


class Subscripts:
    """Computes indices on the scalar unit, for one element of a tile at a time."""

    def __init__(
        self,
        builder: Builder,
        dims: Mapping[Axis, Dim],
        positions: Mapping[Dim, Var],
        lookups: Mapping[Lookup, TileValue],
    ) -> None:
        self.dims, self.positions = dims, positions
        self.registers = {lookup: Var("index") for lookup in lookups}
        for lookup, value in lookups.items():
            builder.emit(
                ScalarLoad(self.registers[lookup], value.view((), position(value, positions)))
            )

    def value(self, index: Index) -> Int:
        total: Int = index.constant
        for atom, factor in index.terms:
            match atom:
                case Axis():
                    term = self.dims[atom].origin + self.positions.get(self.dims[atom], 0)
                case Lookup():
                    term = self.registers[atom]
                case Quotient(dividend, divisor) | Remainder(dividend, divisor):
                    lift = ceil_div(max(-dividend.limits[0], 0), divisor)  # C rounds toward zero
                    lifted = self.value(dividend + lift * divisor)
                    term = lifted // divisor - lift if type(atom) is Quotient else lifted % divisor
            total += term * factor
        return total

    def hold(self, access: GlobalAccess) -> Int:
        tests = []
        for guard in access.guards:
            index = self.value(guard.index)
            tests += [less(guard.low - 1, index)] * guard.cuts_start
            tests += [less(index, guard.high + 1)] * guard.cuts_end
        return reduce(both, tests) if tests else 1


def gather(
    builder: Builder,
    load: Load,
    dims: Mapping[Axis, Dim],
    order: Sequence[Dim],
    subscripts: Callable[[Mapping[Dim, Var]], Subscripts],
) -> TileValue:
    """The last resort: a copy for each row, or failing that each element, under a scalar test."""
    access = load.access
    row = [dims[axis] for axis in contiguous_axes(access)][:1]
    others = [dim for dim in order if dim not in row]
    region = Region.over([*others, *(row or [UNIT])])
    value = builder.allocate(access.tensor.name, load.dtype, region)
    builder.stream(value, "in")
    if access.guards:
        _fill_whole(builder, value, load.fill)
    with builder.each(others) as positions:
        scalar = subscripts(positions)
        dst = View(value.buffer, value.dtype, position(value, positions), (1,))
        src = View(access.tensor, value.dtype, scalar.value(access.address), (1,))
        builder.emit(When(scalar.hold(access), (Copy(dst, src, (region.run_length(),)),)))
    return value


def contiguous_axes(access: GlobalAccess) -> list[Axis]:
    address = access.address
    hidden = Index.sum(term for term in address.terms if not isinstance(term[0], Axis))
    tangled = hidden.axes.union(*(guard.index.axes for guard in access.guards))
    return [
        a for a, factor in address.terms if isinstance(a, Axis) and factor == 1 and a not in tangled
    ]


def _fill_whole(builder: Builder, value: TileValue, fill: float) -> None:
    buffer = value.buffer
    dtype, elements = buffer.dtype, buffer.elements
    if dtype.size == 1:  # vector_dup writes no less than two bytes
        dtype, elements, fill = U16, elements // 2, int(fill) % 256 * 0x101
    builder.emit(Map("fill", View(buffer, dtype, 0, (1,)), (Scalar(fill),), (elements,)))
