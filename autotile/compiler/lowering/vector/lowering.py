"""Writes, rewritten for the vector unit, and a plan for each choice of tiled axes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property

from autotile.compiler.lowering.graph.axes import (
    WriteGraph,
    merge_axes,
    name_axes,
    share_axes,
    split_axes,
)
from autotile.compiler.lowering.graph.branches import split_branches
from autotile.compiler.lowering.graph.conditions import flatten_reads, inline_padding, simplify
from autotile.compiler.lowering.graph.legalize import legalize
from autotile.compiler.lowering.graph.nests import Nest, Split, form_nests
from autotile.compiler.lowering.graph.nodes import Stacked, Writes, nodes_of
from autotile.compiler.lowering.graph.scans import find_scans
from autotile.compiler.lowering.plan import Plan
from autotile.compiler.lowering.tiles.builder import BUFFERS
from autotile.compiler.lowering.tiles.schedule import schedule_nest
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Computation
from autotile.language.workloads import Switches
from autotile.machine.targets import Target


def _on_writes(rewrite: Callable[[Writes], Writes]) -> Callable[[WriteGraph], WriteGraph]:
    return lambda graph: replace(graph, writes=rewrite(graph.writes))


_REWRITES: Mapping[str, tuple[Callable[[WriteGraph], WriteGraph], ...]] = {
    "inline": (_on_writes(simplify), name_axes, find_scans, _on_writes(simplify), share_axes),
    "split": (
        split_axes,
        _on_writes(simplify),
        share_axes,
        split_branches,
        _on_writes(flatten_reads),
    ),
    "merge": (merge_axes, _on_writes(simplify)),
    "pad": (_on_writes(inline_padding), _on_writes(simplify)),
}
GRAPH_PASSES = (*_REWRITES, "legalize")


class Lowering:
    """Some of a computation's writes, rewritten for the vector unit, and their plans so far."""

    def __init__(
        self,
        writes: Writes,
        computation: Computation,
        target: Target,
        switches: Switches,
        *,
        branches: bool = True,
    ) -> None:
        self.computation, self.target, self.switches = computation, target, switches
        self.graphs = dict(_rewritten(writes, target, branches))
        self.graph = self.graphs["legalize"]
        self.plan = cache(self._plan)
        self.nests = cache(self._nests)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return self.graph.axes

    @cached_property
    def stacked(self) -> set[Axis]:
        return {node.axis for node in nodes_of(self.graph.writes) if isinstance(node, Stacked)}

    @property
    def has_branches(self) -> bool:
        """Whether a condition has split an axis."""
        return bool(self.stacked) or len(self.graph.writes) > len(self.graphs["inline"].writes)

    @cached_property
    def main(self) -> Nest:
        """The launch that moves most, when no reduction is split."""
        return max(self.nests(None), key=lambda nest: nest.traffic)

    @cached_property
    def splittable(self) -> Axis | None:
        """The reduced axis that `split_k` splits."""
        nests = (self.main, *self.nests(None))
        serial = next((nest.reduced for nest in nests if nest.reduced), ())
        free = (axis for axis in serial if not any(axis in nest.unsplittable for nest in nests))
        return max(free, key=lambda axis: axis.extent, default=None)

    def plan_for(self, tiles: Mapping[Axis, int], parts: int) -> Plan:
        tiled = frozenset(axis for axis, tile in tiles.items() if tile < axis.extent)
        return self.plan(tiled, parts)

    def _nests(self, split: Split | None) -> tuple[Nest, ...]:
        results = self.computation.results
        overwritten = {result.tensor: result.overwrites for result in results if result.overwrites}
        return form_nests(self.graph.writes, split, overwritten)

    def _plan(self, tiled: frozenset[Axis], parts: int) -> Plan:
        split = Split.of(self.splittable, parts) if self.splittable and parts > 1 else None
        plan = Plan.over(self.axes, tiled, split)
        for nest in self.nests(split):
            schedule = schedule_nest(nest, plan.dims, self.target, self.switches)
            plan = plan.with_launch(nest, schedule, [BUFFERS])
        return plan


def _rewritten(writes: Writes, target: Target, branches: bool) -> Iterator[tuple[str, WriteGraph]]:
    graph = WriteGraph(writes)
    for name, steps in _REWRITES.items():
        for step in steps:
            graph = step(graph) if branches or step is not split_branches else graph
        yield name, graph
    yield "legalize", replace(graph, writes=legalize(graph.writes, target))
