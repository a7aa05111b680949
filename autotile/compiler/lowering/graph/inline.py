"""Inline every stage, so that each result is one expression over the inputs.

Nothing is computed twice for it: equal nodes are one node, and each is later computed over its own
axes only.
"""

from functools import cache
from itertools import count
from typing import Any

from autotile.compiler.lowering.graph.conditions import within
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Write, Writes, rebuild
from autotile.errors import InputError
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.limits import MAX_INLINED
from autotile.language.tensors.nodes import Apply, Computation, Const, Expr, Read, Reduce, Stage


def inline_stages(computation: Computation) -> Writes:
    writes = []
    axes_by_shape: dict[tuple[int, ...], tuple[Axis, ...]] = {}

    def inline(node: Expr, bound: dict[Axis, Index]) -> Expr:
        return inline_once(node, frozenset((axis, bound[axis]) for axis in node.axes))

    @cache
    def inline_once(node: Expr, bindings: frozenset[tuple[Axis, Index]]) -> Expr:
        if inline_once.cache_info().currsize > MAX_INLINED:
            raise InputError(
                f"compute: more than the limit of {MAX_INLINED:,} operations once every line "
                "stands where it is read; split it into several workloads"
            )
        bound: dict[Any, Index] = dict(bindings)
        if isinstance(node, Reduce):
            taken = {axis for index in bound.values() for axis in index.axes}
            over = tuple(_apart_from(taken, axis, node.over) for axis in node.over)
            bound |= zip(node.over, map(Index.of, over), strict=True)
            return node.rebuilt(
                over, inline(node.body, bound), lambda rank: rank.substitute(bound.__getitem__)
            )
        node = rebuild(node, lambda operand: inline(operand, bound), bound.__getitem__)
        if not (isinstance(node, Read) and isinstance(node.tensor, Stage)):
            return node
        stage = node.tensor
        value = inline(stage.body, dict(zip(stage.axes, node.subscripts, strict=True)))
        for subscript, extent in zip(node.subscripts, stage.shape, strict=True):
            if subscript.is_indirect:
                choices = within(subscript, extent), value, Const(0, value.dtype)
                value = Apply("select", choices, value.dtype)
        return value

    for result in computation.results:
        stage = result.stage
        # Results of one shape share their axes, and so their loops.
        axes = axes_by_shape.setdefault(stage.shape, stage.axes)
        bound = dict(zip(stage.axes, map(Index.of, axes), strict=True))
        access = GlobalAccess.of(result.tensor, Index.sum(zip(axes, stage.strides, strict=True)))
        if result.place:
            access = GlobalAccess.at(result.tensor, inline(result.place, bound).indices)
        writes.append(Write(access, axes, inline(stage.body, bound)))
    return tuple(writes)


def _apart_from(taken: set[Axis], axis: Axis, siblings: tuple[Axis, ...]) -> Axis:
    """`axis`, renamed if a reduction over it would capture an enclosing index."""
    if axis not in taken:
        return axis
    renamed = (Axis(f"{axis.name}_{n}", axis.extent) for n in count(2))
    return next(other for other in renamed if other not in taken and other not in siblings)
