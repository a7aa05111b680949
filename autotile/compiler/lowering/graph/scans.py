"""Turn reductions over a prefix into scans along the axis that the prefix grows with."""

from dataclasses import replace
from functools import cache

from autotile.compiler.lowering.graph.axes import WriteGraph
from autotile.compiler.lowering.graph.conditions import not_negative, within
from autotile.compiler.lowering.graph.nodes import Scan, rebuild, substituted
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import COMBINING, Apply, Const, Expr, Reduce, identity
from autotile.language.tensors.prefixes import Prefix, as_prefix
from autotile.language.tensors.varying import varies


def find_scans(graph: WriteGraph) -> WriteGraph:
    """Outermost first: an inner prefix grows with the axis that an outer one replaces."""

    @cache
    def visit(node: Expr) -> Expr:
        prefix = as_prefix(node)
        return rebuild((prefix and _scanned(prefix)) or node, visit)

    found = replace(graph, writes=tuple(replace(w, value=visit(w.value)) for w in graph.writes))
    for gone in set(graph.axes).difference(found.axes):
        found = found.alias(gone, None)
    return found


def _scanned(prefix: Prefix) -> Expr | None:
    op, axis, term, edge, is_suffix = prefix
    (along, slope), *others = edge.terms
    if others or not isinstance(along, Axis) or abs(slope) != 1 or along.extent == 1:
        return None
    binders = (node for node in walk([term]) if isinstance(node, Reduce) and along in node.over)
    if any(axis in node.axes for node in binders):
        return None
    onward, neutral = -1 if is_suffix else 1, identity(op, term.dtype)

    def is_whole(index: Index) -> bool:
        return index.bounds == (0, axis.extent - 1)

    is_exclusive = is_whole(edge + onward)
    newest = edge + onward * is_exclusive
    body = substituted(term, {axis: newest})
    if not is_whole(newest):
        if varies(edge) or varies(Index.of(axis)):
            return None  # the shifted axis would be padded where only the run-time size tells
        body = Apply("select", (within(newest, axis.extent), body, neutral), term.dtype)
    scan: Expr = Scan(op, (along,), body, slope != onward, is_exclusive)
    if is_exclusive and term.dtype.size == 1:  # it runs in float16, whose identity is another
        scan = Apply(op, (scan, neutral), term.dtype)
    # Some terms may be in the shortest prefix already.
    is_early = not_negative((newest.bounds[is_suffix] - Index.of(axis)) * onward - 1)
    if isinstance(is_early, Const) and not is_early.value:
        return scan
    early = Reduce(op, (axis,), Apply("select", (is_early, term, neutral), term.dtype))
    return Apply(COMBINING[op], (scan, early), term.dtype)
