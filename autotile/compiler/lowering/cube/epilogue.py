"""Elementwise work on a product, done while its sums pass through UB."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from autotile.base.integers import Int
from autotile.compiler.lowering.cube.operands import (
    FRACTAL,
    Matrix,
    as_access,
    runs,
    strip_stride,
    without,
)
from autotile.compiler.lowering.graph.legalize import legalize
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Load, Write, nodes_of, rewrite
from autotile.compiler.lowering.tiles.builder import Builder
from autotile.compiler.lowering.tiles.layout import Region, TileValue
from autotile.compiler.lowering.tiles.ops import Dim, Scalar
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Apply, Const, Expr, Read, Reduce, Tensor

MOST_MATRICES = 3
"""Each takes two buffers. With more, a launch of its own makes better use of UB."""


@dataclass(frozen=True, eq=False)
class Epilogue:
    value: Expr
    """Legalized. Each load in it is `sums`, or one of `operands`."""
    sums: Load
    operands: Mapping[Load, Matrix]
    """Laid out like the result, or with a pitch of 0 if all rows are the same."""

    def apply(
        self,
        builder: Builder,
        sums: TileValue,
        rows: Dim,
        room: Mapping[Dim, Int],
        load: Callable[[Matrix, TileValue], None],
    ) -> TileValue:
        """Every value has the dims of `sums`, or those but `rows`."""

        def allocated(name: str, node: Expr, has_rows: bool) -> TileValue:
            dims = [dim for dim in sums.dims if has_rows or dim is not rows]
            return builder.allocate(name, node.dtype, Region.over(dims), room)

        @cache
        def value(node: Expr) -> TileValue:
            if node is self.sums:
                return sums
            if isinstance(node, Const):
                return builder.filled("constant", node.dtype, Scalar(node.value))
            if isinstance(node, Load):
                matrix = self.operands[node]
                load(matrix, tile := allocated(matrix.tensor.name, node, matrix.pitch > 0))
                return tile
            assert isinstance(node, Apply)
            sources = [builder.scalar_for(node, n) or value(arg) for n, arg in enumerate(node.args)]
            has_rows = any(isinstance(one, TileValue) and rows in one.rows for one in sources)
            result = allocated(node.op, node, has_rows)
            return builder.map(node.op, result, sources, result.dims)

        return value(self.value)


def as_epilogue(
    write: Write, product: Reduce, result: Matrix, m: Sequence[Axis], n: Sequence[Axis]
) -> Epilogue | None:
    """None unless all that `write` reads beside `product` can be copied in whole blocks."""
    sums = Load(GlobalAccess.of(Tensor("sums", (), product.dtype), write.access.address), 0)
    (rest,) = rewrite((write,), lambda node: sums if node is product else node)
    loads: dict[Expr, Load] = {}
    operands: dict[Load, Matrix] = {}
    for node in nodes_of([rest]):
        if isinstance(node, Read):
            access = as_access(node)
            if not (access and (matrix := _like(result, access, m, n))):
                return None
            loads[node] = Load(access, 0)
            operands[loads[node]] = matrix
        elif not (isinstance(node, Apply | Const) or node is sums):
            return None
    legal = legalize(rewrite((rest,), lambda node: loads.get(node, node)))
    nodes = nodes_of(legal)
    if sums not in nodes[:-1] or any(node.dtype.size == 1 for node in nodes):
        return None
    is_roomy = sum(matrix.pitch > 0 for matrix in operands.values()) <= MOST_MATRICES
    return Epilogue(legal[0].value, sums, operands) if is_roomy else None


def _like(
    result: Matrix, access: GlobalAccess, m: Sequence[Axis], n: Sequence[Axis]
) -> Matrix | None:
    address: Index = access.address
    strip = strip_stride(address, n, FRACTAL)
    *uneven, (_, pitch) = runs(address, m) or [(1, 0)]
    if access.guards or uneven or strip is None or pitch < 0:
        return None
    in_rows = strip == FRACTAL and (result.strip == FRACTAL or not pitch)
    in_strips = result.strip != FRACTAL and pitch == FRACTAL and strip % FRACTAL == 0
    base = without(address, [*m, *n])
    return Matrix(access.tensor, base, "m", "n", pitch, strip) if in_rows or in_strips else None
