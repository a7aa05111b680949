"""Rewrite an operand as fractals in a launch of its own, where its rows load too slowly to reread.

Rows that start anywhere cost several requests for each line, and on a chip that cannot convert
as it loads, one for each block.
"""

import math
from collections.abc import Mapping, Sequence

from autotile.base.dtypes import BLOCK, FRACTAL
from autotile.base.integers import ceil_div, round_up
from autotile.base.ranges import Varying
from autotile.compiler.lowering.cube.contraction import Side
from autotile.compiler.lowering.cube.operands import Letter, Matrix
from autotile.compiler.lowering.graph.conditions import within
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Load, Write, rewrite
from autotile.language.tensors.index import Axis, Index, volume
from autotile.language.tensors.nodes import Apply, Expr, Read, Tensor, identity
from autotile.machine.isa.transfers import LINE, Transfer
from autotile.machine.targets import Target

SMALLEST_TILE, LARGEST_TILE = 128, 256
"""Between these, a tile's side is what gives every core one."""

TOLERABLE_REQUESTS = 3
"""For each line. Up to here, longer rows and the cube's own time hide most of the loss."""

REQUESTS_TO_PACK_A_LINE = 5
REQUESTS_IN_A_LAUNCH = 30_000
"""What all cores could have loaded in the time that a further launch takes."""


def is_worth_packing(matrix: Matrix, sides: Mapping[Letter, Side], target: Target) -> bool:
    rows, columns = sides[matrix.rows], sides[matrix.columns]
    dtype, is_plain = matrix.tensor.dtype, all(len(s.axes) == s.unit == 1 for s in (rows, columns))
    if not (is_plain and matrix.strip == dtype.lanes != matrix.pitch):
        return False
    length = columns.most * dtype.size
    piece = min(length, LINE if target.has("copy_gm_to_cbuf_multi_nd2nz_b16") else BLOCK)
    each = Transfer(FRACTAL, piece, int(matrix.pitch) * dtype.size).requests(LINE) / FRACTAL
    per_line = each * LINE / piece
    lines = volume(matrix.base.axes) * rows.most * length / LINE
    (other,) = (side for x, side in sides.items() if x not in (matrix.rows, matrix.columns))
    share = math.isqrt(sides["m"].most * sides["n"].most // target.cores)
    passes = ceil_div(other.most, min(max(share, SMALLEST_TILE), LARGEST_TILE))
    saved = lines * ((per_line - 1) * passes - REQUESTS_TO_PACK_A_LINE)
    return bool(per_line > TOLERABLE_REQUESTS and saved > REQUESTS_IN_A_LAUNCH)


def pack(
    name: str, value: Expr, matrix: Matrix, sides: Mapping[Letter, Side], outer: Sequence[Axis]
) -> tuple[Write, Matrix, Expr]:
    """The write that packs `value`; then the packed matrix, and a read of it."""
    (row,), (column,), lanes = (
        sides[matrix.rows].axes,
        sides[matrix.columns].axes,
        value.dtype.lanes,
    )
    strip = Axis(f"{column.name} strip", ceil_div(column.extent, lanes))
    lane, stride = Axis(f"{column.name} lane", lanes), round_up(row.most, FRACTAL) * lanes
    shape = (*(axis.extent for axis in outer), strip.most * stride)
    packed = Tensor(name, (math.prod(shape),), value.dtype)
    base = Index.sum(zip(outer, Tensor(name, shape, value.dtype).strides, strict=False))

    def address(strips: Index, lanes_in: Index) -> Index:
        place: Index = base + strips * stride + Index.of(row) * lanes + lanes_in
        return place

    units = sorted(value.axes.difference((*outer, row, column)), key=str)
    access = GlobalAccess.of(packed, address(Index.of(strip), Index.of(lane)))
    position = Index.of(strip) * lanes + Index.of(lane)
    write = Write(access, (*units, *outer, strip, row, lane), value)
    (write,) = rewrite((write,), lambda node: node, {column: position})
    if isinstance(column.extent, Varying):
        # A guard would cost a copy for each element. The cube ignores what lies beyond a row.
        source = matrix.base + Index.of(row) * matrix.pitch + position
        write = Write(access, write.axes, Load(GlobalAccess.of(matrix.tensor, source), 0))
    elif column.extent % lanes:
        choices = within(position, column.extent), write.value, identity("sum", value.dtype)
        write = Write(access, write.axes, Apply("select", choices, value.dtype))
    read = Read(packed, (address(Index.of(column) // lanes, Index.of(column) % lanes),))
    return write, Matrix(packed, base, matrix.rows, matrix.columns, lanes, stride), read
