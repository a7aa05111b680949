"""Recognise a product in which each group of rows has a second operand of its own."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

from autotile.compiler.lowering.cube.contraction import Product, as_product
from autotile.compiler.lowering.graph.nodes import rebuild
from autotile.language.tensors.graph import walk
from autotile.language.tensors.groups import RowGroups, as_row_groups
from autotile.language.tensors.index import Index
from autotile.language.tensors.nodes import Apply, Expr, Read, Reduce, Tensor, lookups_in
from autotile.machine.targets import Target


def as_grouped_product(
    node: Expr, ends: Collection[Tensor], target: Target, *, may_round: bool
) -> Product | None:
    """Its factors have the groups' axis in place of each row's group, and the rows come first."""
    if not (ends and isinstance(node, Reduce)):
        return None
    lookups = (x for inner in walk([node]) for x in lookups_in(*inner.indices))
    for groups in filter(None, (as_row_groups(lookup.value) for lookup in lookups)):
        found = as_product(by_group(node, groups), target, may_round=may_round)
        if found and groups.ends in ends:
            x, w = sorted(found.factors, key=lambda factor: groups.axis in factor.axes)
            own = {axis for axis in x.axes - w.axes if axis.most > 1}
            has_columns = any(axis.most > 1 for axis in w.axes - x.axes - {groups.axis})
            if own == {groups.rows} and has_columns and is_zero_if_spare(w, groups):
                return replace(found, factors=(x, w), groups=groups, written=node)
    return None


def by_group(value: Expr, groups: RowGroups) -> Expr:
    """`value` for the rows of one group: what is read at a row's group is read along their axis."""

    def is_group(index: Index, extent: int) -> bool:
        lookups = (x for x in lookups_in(index) if index is Index.of(x))
        return extent == groups.ends.size and any(as_row_groups(x.value) == groups for x in lookups)

    @cache
    def visit(node: Expr) -> Expr:
        if not isinstance(node, Read):
            return rebuild(node, visit)
        pairs = zip(node.subscripts, node.tensor.shape, strict=True)
        along = Index.of(groups.axis)
        return Read(node.tensor, tuple(along if is_group(*pair) else pair[0] for pair in pairs))

    return visit(value)


def is_zero_if_spare(value: Expr, groups: RowGroups) -> bool:
    """A spare row's group lies outside every tensor, and so reads 0."""
    if isinstance(value, Apply) and value.op in ("cast", "mul"):
        return any(is_zero_if_spare(arg, groups) for arg in value.args)
    return isinstance(value, Read) and groups.axis in value.axes
