"""Gathers from a small tensor, which each block copies to UB once.

A request to global memory costs as much for a few bytes as for hundreds. In UB, `vgather` takes a
repeat of elements at a time; without it, the scalar unit has each row copied by one instruction.
"""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import TYPE_CHECKING

from autotile.base.dtypes import BOOL, I32
from autotile.base.integers import round_up
from autotile.compiler.lowering.graph.conditions import not_negative
from autotile.compiler.lowering.graph.legalize import legalized
from autotile.compiler.lowering.graph.nests import Nest
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Load
from autotile.compiler.lowering.tiles.builder import position, sizes
from autotile.compiler.lowering.tiles.layout import UNIT, Leg, Region, TileValue
from autotile.compiler.lowering.tiles.loads import contiguous_axes, load_region
from autotile.compiler.lowering.tiles.operands import Dim, Scalar, View
from autotile.compiler.lowering.tiles.ops import Map, VectorGather, When
from autotile.compiler.lowering.tiles.relayout import rearrange
from autotile.language.tensors.index import Axis, Index, Indirect
from autotile.language.tensors.nodes import Apply, Const, Expr, Lookup, Position
from autotile.machine.isa.program import UB
from autotile.machine.targets import Target

if TYPE_CHECKING:
    from autotile.compiler.lowering.tiles.schedule import VectorScheduler

SHARE_OF_UB = 1 / 16
LONGEST_ROW = 16
"""In elements. Longer rows make requests that are worth their cost."""
BYTES_FOR_A_REQUEST = 8
"""Of a table. Every block loads it, but saves only its share of the requests."""


def is_table(load: Load, nest: Nest, target: Target) -> bool:
    access, tensor = load.access, load.access.tensor
    is_fixed = all(type(extent) is int for extent in tensor.shape)
    is_written = any(write.access.tensor is tensor for write in nest.writes)
    if not (access.address.is_indirect and is_fixed and tensor.dtype.size in (2, 4)) or is_written:
        return False
    row = _row(access)
    length = row.extent if row else 1
    if type(length) is not int or length > LONGEST_ROW:
        return False
    if can_vgather(load, target):
        room = tensor.size
    elif pitch := _pitch(access):
        room = tensor.size // pitch * round_up(length, tensor.dtype.lanes) + tensor.size
    else:
        return False
    most = min(target.memories[UB] * SHARE_OF_UB, access.volume // length * BYTES_FOR_A_REQUEST)
    return room * tensor.dtype.size <= most


def can_vgather(load: Load, target: Target) -> bool:
    """Whether `vgather` suits the load. Rows of whole blocks are better copied."""
    atoms, row = (atom for index in load.indices for atom, _ in index.terms), _row(load.access)
    is_short = not row or row.extent < load.dtype.lanes
    return target.has("vgather") and is_short and all(isinstance(x, Axis | Lookup) for x in atoms)


def vgather(scheduler: VectorScheduler, load: Load) -> TileValue:
    """The elements of `load`, at addresses that vector arithmetic makes. Where a guard fails, the
    address is that of the fill, after the table."""
    builder, access, dtype = scheduler.builder, load.access, load.dtype
    end = round_up(access.tensor.size, dtype.lanes)

    def with_fill() -> TileValue:
        table = _whole(scheduler, load)
        builder.reserve(table, 0, builder.row_multiple + dtype.lanes)
        last = View(table.buffer, dtype, end, (1,))
        builder.emit(Map("fill", last, (Scalar(load.fill),), (dtype.lanes,)))
        return table

    def in_ub(index: Index) -> Index:
        def held(atom: Axis | Indirect) -> Index:
            if not isinstance(atom, Lookup):
                return Index.of(atom)
            return Index.of(Lookup(scheduler.as_node(scheduler.value(atom.value), atom.axes)))

        return index.substitute(held)

    table = builder.once((access.tensor, load.fill), frozenset(), with_fill)
    tests = [
        not_negative(gap)
        for guard in access.guards
        for gap in (in_ub(guard.index) - guard.low, guard.high - in_ub(guard.index))
    ]
    address: Expr = Position(in_ub(access.address) * dtype.size)
    if tests := [test for test in tests if not isinstance(test, Const)]:
        holds = functools.reduce(lambda left, right: Apply("and", (left, right), BOOL), tests)
        address = Apply("select", (holds, address, Const(end * dtype.size, I32)), I32)
    dims = scheduler.dims_of(load.axes) or [UNIT]
    addresses = scheduler.operand(legalized(address), dims[-1])
    if not addresses.run:
        addresses = builder.map("copy", builder.regular("addresses", I32, dims), [addresses], dims)
    result = builder.regular(f"{access.tensor.name}_picked", dtype, dims)
    builder.emit(
        VectorGather(result.view(dims), table.view([UNIT]), addresses.view(dims), sizes(dims))
    )
    return result


def copy_rows(scheduler: VectorScheduler, load: Load) -> TileValue:
    """The rows of `load`, from a copy of the table in which each row starts a block."""
    builder, access, row = scheduler.builder, load.access, _row(load.access)
    pitch, length = _pitch(access), row.extent if row else 1
    first = access.address.constant % pitch
    count = (access.tensor.size - first - length) // pitch + 1

    def spread() -> TileValue:
        rows, lanes = Dim("row", count, count), Dim("lane", length, length)
        dense = replace(_whole(scheduler, load), run={rows: pitch, lanes: 1}, offset=first)
        return rearrange(builder, replace(dense, aligned=not first), Region.over([rows, lanes]))

    table = builder.once((access.tensor, pitch, first, length), frozenset(), spread)
    rows, lanes = table.dims
    along = scheduler.dims[row] if row else UNIT
    others = [dim for dim in scheduler.dims_of(load.axes) if dim is not along]
    subscripts = scheduler.subscripts(load.indices)
    result = builder.regular(access.tensor.name, load.dtype, [*others, along])
    if access.guards:
        builder.map("fill", result, [Scalar(load.fill)], [*others, along])
    number = (access.address - (Index.of(row) if row else 0)) // pitch
    with builder.each(others) as positions:
        scalar = subscripts(positions)
        dst = result.view([along], position(result, positions))
        src = table.view([lanes], scalar.value(number) * table.rows[rows])
        builder.emit(When(scalar.hold(access), (Map("copy", dst, (src,), (length,)),)))
    return result


def _whole(scheduler: VectorScheduler, load: Load) -> TileValue:
    size = load.access.tensor.size
    return load_region(scheduler.builder, load, Region((), (Leg({Dim("element", size, size): 1}),)))


def _row(access: GlobalAccess) -> Axis | None:
    return next(iter(contiguous_axes(access)), None)


def _pitch(access: GlobalAccess) -> int:
    """The distance from row to row of the table, or 0 if rows overlap."""
    row = _row(access)
    pitch = math.gcd(*(factor for atom, factor in access.address.terms if atom is not row))
    return pitch if access.address.constant % pitch + (row.extent if row else 1) <= pitch else 0
