"""Instructions that bring pages into L1, from where a table says that they lie."""

import math
from collections.abc import Callable

from autotile.base.dtypes import F16
from autotile.base.integers import Int, Var, both, ceil_div, less, maximum, minimum
from autotile.compiler.emission.frames import Frame
from autotile.compiler.emission.steps import Step, Tile, call, step
from autotile.compiler.emission.tile_loops import named
from autotile.compiler.lowering.tiles import ops
from autotile.compiler.lowering.tiles.operands import View
from autotile.machine.isa.folding import folded, multiple_of
from autotile.machine.isa.program import Assign, Body, Element, For, If, Literal, Pipe
from autotile.machine.isa.staging import FILL
from autotile.machine.targets import Target


def load_pages(
    target: Target,
    op: ops.LoadPages,
    dst: Tile,
    sizes: tuple[int, ...],
    frame: Frame,
    tile: Callable[[View], Tile],
) -> Step:
    """A run of rows at a time, which no page's end cuts."""
    (rows, columns), src, table = sizes, tile(op.src), tile(op.table)
    run, lanes = (
        math.gcd(op.page, *map(multiple_of, (rows, *frame.values(op.grains)))),
        dst.dtype.lanes,
    )
    height = dst.strides[1] // lanes

    def zeroed(first: Int, count: Int) -> Body:
        config = FILL.pack(repeat=ceil_div(columns, lanes), blocks=count, gap=height - count)
        place = dst.as_type(F16).at(first * lanes)
        return (
            call("create_cbuf_matrix", target, dst=place, config=config, scalar=Literal(0, F16)),
        )

    def loaded(first: Int, count: Int) -> Body:
        page, at = Var("page"), frame.value(op.origin) + first
        load = call(
            "copy_gm_to_cbuf_multi_nd2nz_b16",
            target,
            dst=dst.at(first * lanes),
            src=src.at(
                page * src.strides[0] + (at % op.page * src.strides[1] if run < op.page else 0)
            ),
            matrices=1,
            rows=count,
            columns=columns,
            src_pitch=src.strides[1],
            dst_strip_stride=height,
            dst_row_stride=1,
        )
        exists = both(less(-1, page), less(page, op.pages))
        number = Assign(page, Element(table.at(at // op.page * table.strides[0])))
        return number, If(exists, (load,), zeroed(first, count))

    def up_to_length(first: Int) -> Body:
        left = frame.value(op.length) - frame.value(op.origin) - first
        names, count = named("rows", minimum(maximum(left, 0), run))
        rest = If(less(count, run), zeroed(first + count, run - count))
        return *names, If(count, loaded(first, count)), rest

    def each(body: Callable[[Int], Body]) -> Body:
        var = Var("run")
        return body(0) if rows == run else (For(var, 0, rows // run, body(var * run)),)

    body, is_cut = each(lambda first: loaded(first, run)), folded(frame.value(op.is_cut))
    return step(Pipe.MTE2, [If(is_cut, each(up_to_length), body)] if is_cut != 0 else body, dst)
