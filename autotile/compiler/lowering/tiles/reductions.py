"""Reduce one tile in UB."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from autotile.base.dtypes import DType
from autotile.base.integers import ceil_div, minimum, round_up
from autotile.compiler.lowering.tiles.builder import Builder, sizes
from autotile.compiler.lowering.tiles.layout import UNIT, TileValue
from autotile.compiler.lowering.tiles.operands import Dim
from autotile.compiler.lowering.tiles.ops import Fold, ReduceLanes
from autotile.compiler.lowering.tiles.relayout import along
from autotile.language.tensors.nodes import COMBINING
from autotile.machine.isa.instructions import signature
from autotile.machine.targets import Target

SHORTEST_BISECTED = 5
"""Bisection saves no instruction on fewer rows, and needs more room."""


def reduce_tile(
    builder: Builder,
    op: str,
    value: TileValue,
    dims: Sequence[Dim],
    over: Collection[Dim],
    bisect: bool,
) -> TileValue:
    """`value` is regular, and its lanes are the last of `dims`. So is the result, over the rest."""
    *rows, lanes = dims
    for dim in [dim for dim in rows if dim in over]:
        rows.remove(dim)
        value = _fold_rows(builder, op, value, dim, [*rows, lanes], bisect)
    return _reduce_lanes(builder, op, value, rows, lanes, bisect) if lanes in over else value


def _fold_rows(
    builder: Builder, op: str, value: TileValue, dim: Dim, kept: Sequence[Dim], bisect: bool
) -> TileValue:
    bisect = bisect and dim.most >= SHORTEST_BISECTED
    half = Dim("half", ceil_div(dim.size, 2) if bisect else 1, dim.most)
    folded = builder.regular(f"{op}_fold", value.dtype, [half, *kept])
    dims = [dim, *kept]
    views = folded.view([half, *kept]), value.view(dims)
    builder.emit(Fold(COMBINING[op], *views, sizes(dims), 0, 1, bisect))
    front = replace(folded, rows={d: stride for d, stride in folded.rows.items() if d is not half})
    if not bisect:
        return front
    return builder.map("copy", builder.regular(op, value.dtype, kept), [front], kept)  # frees room


def _reduce_lanes(
    builder: Builder, op: str, value: TileValue, rows: Sequence[Dim], lanes: Dim, bisect: bool
) -> TileValue:
    dtype, kept = value.dtype, rows or [UNIT]
    directly = reduces_lanes(builder.target, op, dtype)
    width = dtype.lanes * (8 if directly else 1)
    if lanes.most > width:
        room = round_up(ceil_div(lanes.size, 2), width) if bisect else width
        half = Dim("half", minimum(lanes.size, room), lanes.most)
        folded = builder.regular(f"{op}_fold", dtype, [*rows, half])
        dims = [*rows, lanes]
        views = folded.view([*rows, half]), value.view(dims)
        builder.emit(Fold(COMBINING[op], *views, sizes(dims), len(rows), width, bisect))
        lanes = Dim("folded", minimum(lanes.size, width), width)
        value = replace(folded, run={lanes: 1})
    if not directly:
        return _fold_rows(builder, op, along(builder, value, [lanes, *kept]), lanes, kept, bisect)
    result, dims = builder.regular(op, dtype, kept), [*kept, lanes]
    builder.emit(ReduceLanes(COMBINING[op], result.view(kept), value.view(dims), sizes(dims)))
    return result


def reduces_lanes(target: Target, op: str, dtype: DType) -> bool:
    if op == "sum":
        return target.has("vcadd", dtype)
    return target.has(f"vc{op}", dtype) and "order" in signature(f"vc{op}", target)
