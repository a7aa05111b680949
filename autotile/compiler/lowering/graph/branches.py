"""A condition on an index splits its axis, so that each part computes its own branch alone.

    y[d] = a[d] if d < 64 else b[d - 64]    becomes    y[64 * p + d] = stack(p: a[d], b[d])

Every tile holds all the parts, so they share their loads, and are stored together. Parts of unlike
lengths each get an axis and a write of their own, still in one launch.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from autotile.base.ranges import Varying
from autotile.compiler.lowering.graph.axes import WriteGraph
from autotile.compiler.lowering.graph.conditions import not_negative, simplify
from autotile.compiler.lowering.graph.nodes import Stacked, Write, nodes_of, rewrite
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Apply, Const, Expr, Position, Reduce

MOST_PARTS = 8
MOST_NESTED_PARTS = 16

SHORTEST_PART = 8
"""Along the lanes, shorter ones would leave most lanes idle, where masks do not."""

_FEWEST_ROWS, _LONG_ROW, _SHORTEST_RUN = 32, 256, 32
"""Blocks share unlike parts only by their other axes, which must have this many rows to deal out;
and each part must store whole blocks."""


def split_branches(graph: WriteGraph) -> WriteGraph:
    return _in_unlike_parts(_in_stacks(graph))


def _in_stacks(graph: WriteGraph) -> WriteGraph:
    room = MOST_NESTED_PARTS
    for axis in _candidates(graph):
        coarse = replace(graph, writes=rewrite(graph.writes, _coarsened))
        length = math.gcd(axis.extent, *_cuts(coarse, axis))
        if axis.extent <= MOST_PARTS and _is_worth_unrolling(coarse, axis):
            length = 1
        count = axis.extent // length
        is_short = 1 < length < SHORTEST_PART and any(w.axes[-1:] == (axis,) for w in graph.writes)
        if is_short or not 1 < count <= min(MOST_PARTS, room):
            continue
        graph, room, part = coarse, room // count, axis
        if length > 1:
            part, rest = Axis(graph.unused_name(f"{axis}_part"), count), Axis(axis.name, length)
            steps = {**graph.steps, axis.name: graph.steps.get(axis.name, 1) * count}
            value = Index.sum([(part, length), (rest, 1)])
            graph = replace(graph.change_axes({axis: value}, {axis: (part, rest)}), steps=steps)
        graph = replace(graph, writes=tuple(_stacked(write, part) for write in graph.writes))
    return graph


def _in_unlike_parts(graph: WriteGraph) -> WriteGraph:
    write, *others = graph.writes
    for axis in () if others or write.access.guards else _candidates(graph):
        ends = sorted({0, axis.extent, *_cuts(graph, axis)})
        place, extents = write.axes.index(axis), [int(one.extent) for one in write.axes]
        inner = math.prod(extents[place + 1 :])
        rows = math.prod(extents[:place]) * max(inner // _LONG_ROW, 1)
        shortest = min(stop - start for start, stop in pairwise(ends)) * inner
        if not 1 < len(ends) - 1 <= MOST_PARTS or rows < _FEWEST_ROWS or shortest < _SHORTEST_RUN:
            continue
        parts = replace(graph, writes=())
        for start, stop in pairwise(ends):
            names = replace(graph, writes=(write, *parts.writes))
            own = Axis(names.unused_name(axis.name) if start else axis.name, stop - start)
            part = graph.change_axes({axis: Index.of(own) + start}, {axis: (own,)})
            parts = replace(parts, writes=(*parts.writes, *simplify(part.writes)))
        return parts
    return graph


def _candidates(graph: WriteGraph) -> list[Axis]:
    """The fixed axes that no reduction touches."""
    reductions = (node for node in nodes_of(graph.writes) if isinstance(node, Reduce))
    touched = {axis for node in reductions for axis in (*node.over, *node.axes)}
    return [a for a in graph.axes if a not in touched and not isinstance(a.extent, Varying)]


def _coarsened(node: Expr) -> Expr:
    """`2 * d + e >= 64` is `d >= 32`, where `e` is 0 or 1."""
    match node:
        case Apply("ge", (Position(index), Const(0))) if index.is_affine and index.terms:
            coarse = index // max(abs(factor) for _, factor in index.terms)
            return not_negative(coarse) if coarse.is_affine else node
    return node


def _cuts(graph: WriteGraph, axis: Axis) -> Iterator[int]:
    """Where along `axis` a choice changes. One with a constant is padding, which loads do."""
    selects = (n for n in nodes_of(graph.writes) if isinstance(n, Apply) and n.op == "select")
    tests = (n.args[0] for n in selects if not any(isinstance(x, Const) for x in n.args))
    for node in walk(tests):
        match node:
            case Apply("ge", (Position(index), Const(0))) if index.is_affine and index.axes == {
                axis
            }:
                yield -index.constant if index.factor(axis) > 0 else index.constant + 1


def _is_worth_unrolling(graph: WriteGraph, axis: Axis) -> bool:
    """Whether its position sets the distance of a shift, or chooses between two signs."""
    nodes = nodes_of(graph.writes)
    if axis.extent == 2:
        uses = [x for n in nodes if isinstance(n, Apply) and n.op != "ge" for x in n.args]
    else:
        uses = [n.args[1] for n in nodes if isinstance(n, Apply) and n.op.startswith("shift_")]
    return any(isinstance(use, Position) and use.axes == {axis} for use in uses)


def _stacked(write: Write, axis: Axis) -> Write:
    def stacked(value: Expr) -> Expr:
        if isinstance(value, Stacked):
            return Stacked(value.axis, tuple(map(stacked, value.parts)))
        if axis not in value.axes:
            return value
        whole = (replace(write, value=value),)
        parts = (rewrite(whole, lambda node: node, {axis: Index.of(n)}) for n in range(axis.extent))
        return Stacked(axis, tuple(simplify(part)[0].value for part in parts))

    has_position = any(isinstance(n, Position) and axis in n.axes for n in walk([write.value]))
    return replace(write, value=stacked(write.value)) if has_position else write
