"""The greatest elements of a tile's rows, in order, as records of a score and its index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from autotile.base.dtypes import F32, I32
from autotile.base.integers import Int, minimum, round_up
from autotile.compiler.lowering.tiles.builder import Builder, sizes
from autotile.compiler.lowering.tiles.layout import UNIT, Region, TileValue
from autotile.compiler.lowering.tiles.operands import Count, Dim, Scalar
from autotile.compiler.lowering.tiles.ops import Map, MergeLists, Sort
from autotile.compiler.lowering.tiles.relayout import rearrange
from autotile.errors import InputError
from autotile.language.tensors.index import Index
from autotile.language.tensors.nodes import LOCATING, Position, Ranked
from autotile.machine.isa.sorting import GROUP, RECORD_BYTES

if TYPE_CHECKING:
    from autotile.compiler.lowering.tiles.schedule import VectorScheduler


WORDS = RECORD_BYTES // F32.size
"""In a record."""

_LAST = Scalar(-1)
"""As a float32 these bits are a negative NaN, which sorts after even -inf."""


def ranked(scheduler: VectorScheduler, node: Ranked) -> TileValue:
    """The scores or the indices of a `top_k`, which share one sort."""
    (rank,) = scheduler.dims_of(node.rank.axes)
    key, is_index = (Ranked, node.over, node.body, node.rank), node.op in LOCATING
    records = scheduler.builder.once(
        key, node.axes, lambda: _best_records(scheduler, node, rank.most)
    )
    return field_of(scheduler.builder, records, rank, is_index=is_index)


def _best_records(scheduler: VectorScheduler, node: Ranked, keep: int) -> TileValue:
    builder, (axis,) = scheduler.builder, node.over
    dim, rows = scheduler.dims[axis], scheduler.dims_of(node.body.axes - {axis})
    if not builder.target.has("vbitsort"):
        raise InputError(f"top_k needs vbitsort and vmrgsort4, which {builder.target} lacks")
    if isinstance(dim.size, Count):
        raise InputError("top_k cannot run along an axis whose size is in `ranges`")

    def one_tile() -> TileValue:
        scores, indices = (scheduler.operand(x, dim) for x in (node.body, Position(Index.of(axis))))
        return _sort_tile(builder, scores, indices, [*rows, dim], keep)

    if not scheduler.tiled(node.over):
        return one_tile()
    best = _no_records(builder, rows, keep)
    with scheduler.chunks(node.over):
        _merge_into(builder, best, one_tile(), dim.size, keep)
    return best


def _no_records(builder: Builder, rows: Sequence[Dim], keep: int) -> TileValue:
    """Lists that lose to any other."""
    records = new_records(builder, "best", rows, keep)
    return builder.map("fill", records, [_LAST], records.dims)


def _sort_tile(
    builder: Builder, scores: TileValue, indices: TileValue, dims: Sequence[Dim], keep: int
) -> TileValue:
    """Along the last of `dims`. Only the first `keep` records of each row are of use."""
    *rows, lanes = dims
    whole = round_up(lanes.size, GROUP)
    if not (isinstance(lanes.size, int) and lanes.size == whole):
        padded = builder.regular("scores", I32, [*rows, Dim("padded", whole, lanes.most)])
        padded, group = replace(padded, run={lanes: 1}), (*sizes(rows), GROUP)
        builder.emit(Map("fill", padded.view(dims, whole - GROUP), (_LAST,), group))
        builder.emit(Map("copy", padded.view(dims), (scores.view(dims),), sizes(dims), exact=True))
        builder.reserve(indices, 0, GROUP)
        scores = padded
    dst, spare = (new_records(builder, name, rows, whole) for name in ("sorted", "sorting"))
    views = dst.view(dst.dims), spare.view(spare.dims), scores.view(dims), indices.view(dims)
    result, room, terms, places = (replace(view, dtype=F32) for view in views)
    builder.emit(Sort(result, room, terms, places, sizes(dims), keep))
    return dst


def _merge_into(builder: Builder, best: TileValue, more: TileValue, count: Int, keep: int) -> None:
    """`more` was sorted from `count` elements, which lose ties to those of `best`."""
    rows = list(best.rows)
    merged = new_records(builder, "merged", rows, 2 * keep)
    dst, first, second = (replace(one.view(one.dims), dtype=F32) for one in (merged, best, more))
    builder.emit(MergeLists(dst, first, second, (*sizes(rows), minimum(count, keep)), keep))
    builder.map("copy", best, [replace(merged, run=best.run)], best.dims)


def field_of(builder: Builder, records: TileValue, rank: Dim, *, is_index: bool) -> TileValue:
    """The scores or the indices, along `rank`."""
    dims = [*records.rows, rank]
    words = Dim("word", rank.size * WORDS, rank.most * WORDS)
    front = builder.regular("ranked", I32 if is_index else F32, [*records.rows, words])
    builder.map("copy", front, [replace(records, run=front.run)], front.dims or [UNIT])
    field = replace(front, run={rank: WORDS}, offset=int(is_index), aligned=not is_index)
    return rearrange(builder, field, Region.over(dims))


def new_records(builder: Builder, name: str, rows: Sequence[Dim], count: Int) -> TileValue:
    return builder.regular(name, I32, [*rows, Dim("word", count * WORDS, 0)])
