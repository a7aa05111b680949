"""How a workload is divided between the cube and the vector unit, and so which knobs it has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

from autotile.base import fields
from autotile.compiler.lowering.columns import Columns
from autotile.compiler.lowering.cube import heuristic as cube_heuristic
from autotile.compiler.lowering.cube.knobs import CubeKnobs
from autotile.compiler.lowering.cube.partition import CubePart, Part, partition
from autotile.compiler.lowering.graph.axes import WriteGraph, name_axes, share_axes, split_axes
from autotile.compiler.lowering.graph.conditions import simplify
from autotile.compiler.lowering.graph.inline import inline_stages
from autotile.compiler.lowering.graph.nodes import Writes, print_writes
from autotile.compiler.lowering.plan import TilingBatch
from autotile.compiler.lowering.tiles.printer import print_ops
from autotile.compiler.lowering.tiling import Tiling
from autotile.compiler.lowering.vector import heuristic
from autotile.compiler.lowering.vector.knobs import Knobs
from autotile.compiler.lowering.vector.lowering import GRAPH_PASSES, Lowering
from autotile.errors import DimsError, InputError
from autotile.language.tensors.nodes import Computation
from autotile.language.workloads import Switches, Workload
from autotile.machine.targets import Target

LOWERING_PASSES = (*GRAPH_PASSES, "schedule", "plan")

AnyKnobs: TypeAlias = Knobs | CubeKnobs


class KernelStage(NamedTuple):
    """One or more launches on one unit."""

    source: Lowering | CubePart
    tiling: Tiling


class Design:
    """The knobs are the vector kernel's, or else those of the largest contraction."""

    def __init__(
        self, computation: Computation, target: Target, switches: Switches, use_cube: bool = True
    ) -> None:
        self.computation, self.target, self.switches = computation, target, switches
        self._parts, self._fixed = cache(self._partition), cache(self._untuned)
        writes = inline_stages(computation)
        self._writes = simplify(
            split_axes(share_axes(name_axes(WriteGraph(simplify(writes))))).writes
        )
        self._main = 0
        cubes = self._cubes(1) if use_cube else []
        self.knobs: AnyKnobs
        if cubes:
            self._main = max(range(len(cubes)), key=lambda n: cubes[n].contraction.work)
            self.knobs = CubeKnobs(lambda parts: self._cubes(parts)[self._main], target)
        else:
            self.knobs = Knobs(Lowering(writes, computation, target, switches))
        self.space_file = "cube" if cubes else None
        """The search space that goes with the knobs, if it is not the operator's own."""

    def for_dims(self, dims: object) -> Design:
        """Itself; or the general path, for dims that are a vector kernel's and not the cube's.
        So dims that were found before some work moved to the cube still compile."""
        if isinstance(self.knobs, Knobs) or not isinstance(dims, Mapping):
            return self
        if _knows(self.knobs, dims) or not (general := self._general):
            return self
        return general if _knows(general.knobs, dims) else self

    def complete(self, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
        if isinstance(self.knobs, Knobs):
            return heuristic.complete(self.knobs, given, may_split=may_split)
        return cube_heuristic.complete(self.knobs, given, may_split=may_split)

    def stages(self, dims: Mapping[str, int]) -> list[KernelStage]:
        if (design := self.for_dims(dims)) is not self:
            return design.stages(dims)
        if isinstance(self.knobs, Knobs):
            return [KernelStage(self.knobs.lowering, self.knobs.tiling(dims))]
        main = self.knobs.part_for(dims["split_k"])
        return [
            KernelStage(main, self.knobs.tiling(dims)) if part is main else self._fixed(part)
            for part in self._parts(dims["split_k"])
        ]

    def others_fit(self, parts: int) -> bool:
        """Whether the stages that no knob tiles fit, when the main one is split so many ways."""
        if isinstance(self.knobs, Knobs):
            return True
        others = (part for part in self._parts(parts) if part is not self.knobs.part_for(parts))
        tilings = (self._fixed(part).tiling for part in others)
        return all(one.plan.fullness(one.sizes, self.target) <= 1 for one in tilings)

    def batches(self, dims: Columns, most: int) -> Iterator[tuple[Any, list[TilingBatch]]]:
        """Up to `most` rows of dims that share their plans, and a batch for each stage."""
        for rows, batch in self.knobs.batches(dims):
            stages = self.stages({name: int(column[rows[0]]) for name, column in dims.items()})
            for some in (slice(start, start + most) for start in range(0, len(rows), most)):
                own, tilings = batch.only(some), (tiling for _, tiling in stages)
                yield rows[some], [own if t.plan is own.plan else t.as_batch() for t in tilings]

    def after_each_pass(self, dims: Mapping[str, int]) -> Iterator[tuple[str, str]]:
        stages = self.stages(dims)
        for name in GRAPH_PASSES:
            graphs = (
                source.graphs[name].writes if isinstance(source, Lowering) else (source.write,)
                for source, _ in stages
            )
            yield name, "\n\n".join(map(print_writes, graphs))
        launches = [launch for _, tiling in stages for launch in tiling.plan.launches]
        yield "schedule", "\n\n".join(print_ops(launch.schedule.ops) for launch in launches)
        yield "plan", "\n\n".join("\n".join(map(str, launch.slots)) for launch in launches)

    @cached_property
    def _general(self) -> Design | None:
        try:
            return Design(self.computation, self.target, self.switches, use_cube=False)
        except InputError:
            return None

    def _partition(self, parts: int) -> list[Part]:
        in_place = {result.tensor for result in self.computation.results if result.overwrites}
        return partition(self._writes, self.target, in_place, {self._main: parts})

    def _cubes(self, parts: int) -> list[CubePart]:
        return [part for part in self._parts(parts) if isinstance(part, CubePart)]

    def _untuned(self, part: CubePart | Writes) -> KernelStage:
        if isinstance(part, CubePart):
            cube = CubeKnobs(lambda _: part, self.target)
            return KernelStage(
                part, cube.tiling(cube_heuristic.complete(cube, {}, may_split=False))
            )
        knobs = Knobs(Lowering(part, self.computation, self.target, self.switches))
        return KernelStage(
            knobs.lowering, knobs.tiling(heuristic.complete(knobs, {}, may_split=True))
        )


def design_for(workload: Workload, dims: object = None) -> Design:
    """The design whose knobs `dims` name. A library operator leaves the cube only for complete
    dims: in `{m: 64}` for a matmul, `m` is a slip for `m1`."""
    with fields.at(workload.origin) if workload.range else nullcontext():
        usual = _design(workload.computation, workload.target, workload.switches)
    design = usual.for_dims(dims)
    is_complete = isinstance(dims, Mapping) and all(name in dims for name in design.knobs.names)
    return design if workload.compute or is_complete else usual


def _knows(knobs: AnyKnobs, names: Iterable[object]) -> bool:
    try:
        for name in names:
            knobs.resolve(name)
    except DimsError:
        return False
    return True


_design = lru_cache(maxsize=16)(Design)
