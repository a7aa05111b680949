"""The reference at chosen elements of a result, and its cost in the sampler's unit of work."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from autotile.base.aliases import Array
from autotile.compiler.lowering.graph.inline import inline_stages
from autotile.compiler.verification.intervals import Bounds, bounds_at
from autotile.language.tensors.contractions import factors
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import (
    Apply,
    Computation,
    Expr,
    Ranked,
    Read,
    Reduce,
    Result,
    Stage,
)
from autotile.language.tensors.prefixes import Prefix, as_prefix
from autotile.language.tensors.primitives import PRIMITIVES
from autotile.language.tensors.reference import Fetch, evaluate_at

Domains = Mapping[Axis, Array]

_READ, _MULTIPLIED = 5, 0.01
"""For an element that is drawn, and a term of a matrix product."""
_SORTED = 20
"""For each element of a row that is ranked."""
_BOUNDING = 6
"""How much dearer an interval is than a value."""


def work_of(nodes: Iterable[Expr], domains: Domains, bounding: bool = False) -> float:
    weights: dict[Expr, float] = {}
    for node in nodes:
        primitive = PRIMITIVES.get(node.op) if isinstance(node, Apply) else None
        weight = (primitive and primitive.cost) or (_BOUNDING if bounding else 0.5)
        weights[node] = _READ if isinstance(node, Read) else weight
        if isinstance(node, Reduce) and factors(node) and not bounding:
            body = node.body
            is_cast = isinstance(body, Apply) and body.op == "cast"
            weights |= dict.fromkeys([body, *body.operands[:is_cast]], _MULTIPLIED)
        if prefix := as_prefix(node):
            weights |= dict.fromkeys(_filter_of(node, prefix), 0)
        if isinstance(node, Ranked):
            weights[node.body] += _SORTED
    return sum(
        weight * math.prod(len(domains[a]) if a in domains else a.extent for a in node.axes)
        for node, weight in weights.items()
    )


def _filter_of(node: Expr, prefix: Prefix) -> list[Expr]:
    """What a scan never evaluates: the nodes that depend on both a term and an edge."""
    inside = walk(node.operands, through_stages=False)
    return [one for one in inside if prefix.axis in one.axes and one.axes & prefix.edge.axes]


class InlinedResult(NamedTuple):
    """A result as one expression over the inputs, in free axes that no reduction shares."""

    value: Expr
    axes: tuple[Axis, ...]
    nodes: list[Expr]


class InlinedResults:
    """A grid of points shares the work on its rows and columns. A list has no spare points."""

    def __init__(self, computation: Computation, result: Result) -> None:
        self._computation, self.result = computation, result

    @cached_property
    def grid(self) -> InlinedResult:
        axes = tuple(Axis(f"axis {n}", extent) for n, extent in enumerate(self.result.stage.shape))
        return self._form(axes, map(Index.of, axes))

    @cached_property
    def listed(self) -> InlinedResult:
        stage = self.result.stage
        flat, layout = Axis("flat index", stage.size), zip(stage.strides, stage.shape, strict=True)
        return self._form((flat,), (Index.of(flat) // step % extent for step, extent in layout))

    def _form(self, axes: tuple[Axis, ...], subscripts: Iterable[Index]) -> InlinedResult:
        element, shape = Read(self.result.stage, tuple(subscripts)), tuple(a.extent for a in axes)
        stage = Stage("points", shape, element.dtype, axes, element)
        result = replace(self.result, stage=stage, place=None)
        (write,) = inline_stages(replace(self._computation, results=(result,)))
        return InlinedResult(write.value, axes, list(walk([write.value])))


class PointLayout(NamedTuple):
    form: InlinedResult
    domains: Domains
    places: tuple[Array, ...]
    """Where each point is, in the outer product of the form's axes."""


@dataclass(frozen=True, eq=False)
class Points:
    forms: InlinedResults
    indices: Array
    """Flat, and in order."""
    reduced: Domains = field(default_factory=dict)
    """Reductions take only these positions of these axes."""

    def values(self, fetch: Fetch, wide: bool = False) -> Array:
        """If `wide`, as float64, and not rounded to the result's type."""
        form, domains, places = self.layout
        value = form.value
        if wide and isinstance(value, Apply) and value.op == "cast":
            (value,) = value.args
        dtype = np.dtype(float) if wide else None
        return np.ravel(evaluate_at(value, form.axes, fetch, domains, dtype)[places])

    def bounds(self, fetch: Fetch) -> Bounds:
        form, domains, places = self.layout
        low, high = bounds_at(form.value, form.axes, fetch, domains)
        return np.ravel(low[places]), np.ravel(high[places])

    def work(self, bounding: bool = False) -> float:
        return work_of(self.layout.form.nodes, self.layout.domains, bounding)

    def thinned(self, budget: float, bounding: bool = False) -> Points:
        """Fewer rows and columns, until the rest fit or cannot be made much cheaper."""
        points = self
        least = replace(self, indices=self.indices[-1:]).work(bounding)
        while points.work(bounding) > max(budget, 1.5 * least):
            options = (points._halved(*axis) for axis in points._coordinates if len(axis[0]) > 1)
            points = min(options, key=lambda one: one.work(bounding))
        return points

    @cached_property
    def layout(self) -> PointLayout:
        form, positions = self.forms.grid, [unique for unique, _ in self._coordinates]
        domains = {**self.reduced, **dict(zip(form.axes, positions, strict=True))}
        grid = PointLayout(form, domains, tuple(places for _, places in self._coordinates))
        if (size := math.prod(map(len, positions))) <= max(4 * len(self.indices), 2**10):
            return grid
        form = self.forms.listed
        domains = {**self.reduced, form.axes[0]: self.indices}
        listed = PointLayout(form, domains, (np.arange(len(self.indices)),))
        is_dearer = work_of(grid.form.nodes, grid.domains) + size > work_of(form.nodes, domains)
        return listed if is_dearer else grid

    @cached_property
    def _coordinates(self) -> list[tuple[Array, Array]]:
        """For each axis, the positions that occur, and which of them each point has."""
        stage = self.forms.result.stage
        layout = zip(stage.strides, stage.shape, strict=True)
        return [np.unique(self.indices // step % n, return_inverse=True) for step, n in layout]

    def _halved(self, positions: Array, places: Array) -> Points:
        """Random positions are kept, which favour no lane; and both ends while they can be."""
        order = np.random.default_rng(0).permutation(len(positions))
        order[0], order[-1] = -1, -2
        kept = order.argsort().argsort() < (len(positions) + 1) // 2
        return replace(self, indices=self.indices[kept[places]])
