"""Rows that lie in groups, one after another, whose ends a tensor holds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import I32
from autotile.language.tensors import build, graph
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import (
    Apply,
    Computation,
    Const,
    Expr,
    Position,
    Read,
    Reduce,
    Stage,
    Tensor,
)


class RowGroups(NamedTuple):
    """A row belongs to the first group whose end lies beyond it. That is defined for any `ends`: a
    group is empty unless its end passes all before it. Rows past them all are spare."""

    ends: Tensor
    rows: Axis

    @property
    def axis(self) -> Axis:
        """Counts the groups. No index of a user's has a space in its name."""
        return Axis(f"{self.ends.name} group", self.ends.size)

    @property
    def number(self) -> build.Value:
        """Each row's group. For a spare row, one more than the last."""
        e, count = Axis("e", self.ends.size), self.ends.size
        is_inside = build.compare("lt", Index.of(self.rows), build.read(self.ends, e))
        return build.reduce("min", [e], build.select(is_inside, Index.of(e), count))

    @property
    def even_ends(self) -> tuple[int, ...]:
        count = self.ends.size
        return tuple((n + 1) * self.rows.most // count for n in range(count))

    def sizes(self, ends: Array) -> Array:
        return np.diff(np.maximum.accumulate(ends.clip(0, self.rows.most)), prepend=0)


def row_groups_in(computation: Computation) -> list[RowGroups]:
    return [groups for node in graph.nodes(computation) if (groups := as_row_groups(node))]


def as_row_groups(node: Expr) -> RowGroups | None:
    """If `node` is `min(e if i < ends[e] else E for e in range(E))`."""
    match node:
        case Reduce("min", (e,), Apply("select", (test, Position(own), Const(spare)))):
            pass
        case _:
            return None
    match test:
        case Apply("lt", (Position(row), Read() as end)) | Apply(
            "gt", (Read() as end, Position(row))
        ):
            rows = next((axis for axis in row.axes if row is Index.of(axis)), None)
            is_input = end.dtype is I32 and not isinstance(end.tensor, Stage)
            counts = end.tensor.shape == (e.extent,) == (spare,) and type(e.extent) is int
            if (
                rows
                and rows is not e
                and is_input
                and counts
                and own is end.subscripts[0] is Index.of(e)
            ):
                return RowGroups(end.tensor, rows)
    return None
