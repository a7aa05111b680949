"""A kernel as a list of stages."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from enum import IntEnum
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from autotile.base import fields
from autotile.compiler.lowering.columns import Columns
from autotile.compiler.lowering.cube.partition import CubePart
from autotile.compiler.lowering.cube.stage import CubeStage
from autotile.compiler.lowering.graph.axes import WriteGraph, name_axes, share_axes, split_axes
from autotile.compiler.lowering.graph.conditions import simplify
from autotile.compiler.lowering.graph.inline import inline_stages
from autotile.compiler.lowering.graph.nodes import print_writes
from autotile.compiler.lowering.mixed.attention_stage import AttentionStage
from autotile.compiler.lowering.mixed.epilogues import MixedPart, fuse
from autotile.compiler.lowering.mixed.online import AttentionPart
from autotile.compiler.lowering.mixed.product_stage import MixedProductStage
from autotile.compiler.lowering.partition import Part, partition
from autotile.compiler.lowering.plan import TilingBatch
from autotile.compiler.lowering.stage import KernelStage, Staging
from autotile.compiler.lowering.tiles.printer import print_ops
from autotile.compiler.lowering.tiling import Tiling
from autotile.compiler.lowering.vector.lowering import GRAPH_PASSES, Lowering
from autotile.compiler.lowering.vector.stage import VectorStage
from autotile.errors import DimsError, InputError
from autotile.language.tensors.nodes import Computation
from autotile.language.workloads import Switches, Workload
from autotile.machine.targets import Target

LOWERING_PASSES = (*GRAPH_PASSES, "schedule", "plan")


class Patterns(IntEnum):
    """Which patterns are matched. Each level has those below it, and other knobs."""

    NONE = 0
    PRODUCTS = 1
    ONLINE_SOFTMAX = 2


class TiledStage(NamedTuple):
    stage: KernelStage
    dims: Mapping[str, int]
    tiling: Tiling


class Design:
    """The main stage is the one with the most work for the cube, or else the only one."""

    def __init__(
        self,
        computation: Computation,
        target: Target,
        switches: Switches,
        patterns: Patterns = Patterns.ONLINE_SOFTMAX,
    ) -> None:
        self.computation, self.target, self.switches = computation, target, switches
        self._patterns, self._mixes = patterns, target.cube_is_separate and switches.mixed
        self._parts, self._tiled = cache(self._partition), cache(self._by_heuristic)
        self._inlined = inline_stages(computation)
        graph = split_axes(share_axes(name_axes(WriteGraph(simplify(self._inlined)))))
        self._writes = simplify(graph.writes)
        work = [part.work for part in self._cut({}) if not isinstance(part, tuple)]
        self._number = work.index(max(work)) if work else None
        self.knobs = self._stage(lambda staging: self._parts(staging)[0])

    def for_dims(self, dims: object) -> Design:
        """Itself, or else the same with fewer patterns, if `dims` name the knobs of that. So dims
        still compile that were found before some work moved to the cube, or became online."""
        if not isinstance(dims, Mapping) or _knows(self.knobs, dims) or not self._plainer:
            return self
        plainer = self._plainer.for_dims(dims)
        return plainer if _knows(plainer.knobs, dims) else self

    def complete(self, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
        return self.knobs.complete(given, may_split=may_split)

    def stages(self, dims: Mapping[str, int]) -> list[TiledStage]:
        if (design := self.for_dims(dims)) is not self:
            return design.stages(dims)
        main, parts = self._parts(self.knobs.staging(dims))
        own = TiledStage(self.knobs, dims, self.knobs.tiling(dims))
        return [own if part is main else self._tiled(part) for part in parts]

    def others_fit(self, parts: int) -> bool:
        """Whether the stages that no knob tiles fit, when the main one is split so many ways."""
        main, every = self._parts(Staging(parts if self._number is not None else 1))
        tilings = (self._tiled(part).tiling for part in every if part is not main)
        return all(one.plan.fullness(one.sizes, self.target) <= 1 for one in tilings)

    def batches(self, dims: Columns, most: int) -> Iterator[tuple[Any, list[TilingBatch]]]:
        """Up to `most` rows of dims that share their plans, and a batch for each stage."""
        for rows, batch in self.knobs.batches(dims):
            stages = self.stages({name: int(column[rows[0]]) for name, column in dims.items()})
            for some in (slice(start, start + most) for start in range(0, len(rows), most)):
                own, tilings = batch.only(some), (stage.tiling for stage in stages)
                yield rows[some], [own if t.plan is own.plan else t.as_batch() for t in tilings]

    def after_each_pass(self, dims: Mapping[str, int]) -> Iterator[tuple[str, str]]:
        stages = self.stages(dims)
        for name in GRAPH_PASSES:
            yield name, "\n\n".join(print_writes(s.stage.writes(s.dims, name)) for s in stages)
        launches = [launch for stage in stages for launch in stage.tiling.plan.launches]
        yield "schedule", "\n\n".join(print_ops(launch.schedule.ops) for launch in launches)
        yield "plan", "\n\n".join("\n".join(map(str, launch.slots)) for launch in launches)

    @cached_property
    def _plainer(self) -> Design | None:
        if self._number is None:
            return None
        is_online = isinstance(self.knobs, AttentionStage)
        try:
            patterns = Patterns.PRODUCTS if is_online else Patterns.NONE
            return Design(self.computation, self.target, self.switches, patterns)
        except InputError:
            return None

    def _cut(self, splits: Mapping[int, int]) -> list[Part]:
        if self._patterns is Patterns.NONE:
            return [self._writes]
        online = self._mixes and self._patterns is Patterns.ONLINE_SOFTMAX
        return partition(self._writes, self.target, self._in_place, splits, online=online)

    @cached_property
    def _in_place(self) -> set[Any]:
        return {result.tensor for result in self.computation.results if result.overwrites}

    def _partition(self, staging: Staging) -> tuple[Part, list[Part]]:
        """The main part, and all parts."""
        if self._number is None:
            return self._inlined, [self._inlined]
        parts = self._cut({self._number: staging.parts})
        main = [part for part in parts if not isinstance(part, tuple)][self._number]
        if self._mixes:
            results = {result.tensor for result in self.computation.results}
            parts = fuse(parts, results, self._in_place, main if staging.has_whole_rows else None)
        return next(part for part in parts if _holds(part, main)), parts

    def _stage(self, part_for: Callable[[Staging], Any]) -> KernelStage:
        match part := part_for(Staging()):
            case AttentionPart():
                return AttentionStage(part_for, self.target, self.switches)
            case MixedPart():
                return MixedProductStage(part_for, self.target, self.switches)
            case CubePart():
                return CubeStage(part_for, self.target)
        return VectorStage(Lowering(part, self.computation, self.target, self.switches))

    def _by_heuristic(self, part: Part) -> TiledStage:
        stage = self._stage(lambda _: part)
        dims = stage.complete({}, may_split=isinstance(part, tuple))
        return TiledStage(stage, dims, stage.tiling(dims))


def design_for(workload: Workload, dims: object = None) -> Design:
    """The design whose knobs `dims` name. A library operator leaves the cube only for complete
    dims: in `{m: 64}` for a matmul, `m` is a slip for `m1`."""
    with fields.at(workload.origin) if workload.range else nullcontext():
        usual = _design(workload.computation, workload.target, workload.switches)
    design = usual.for_dims(dims)
    is_complete = isinstance(dims, Mapping) and all(name in dims for name in design.knobs.names)
    return design if workload.compute or is_complete else usual


def _holds(part: Part, inner: Part) -> bool:
    return part is inner or (isinstance(part, MixedPart) and inner in part.products)


def _knows(knobs: KernelStage, names: Iterable[object]) -> bool:
    try:
        for name in names:
            knobs.resolve(name)
    except DimsError:
        return False
    return True


_design = lru_cache(maxsize=16)(Design)
