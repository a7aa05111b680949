"""A kernel as a list of stages."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from enum import IntEnum
from functools import cache, cached_property, lru_cache, reduce
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np

from autotile.base import fields
from autotile.base.aliases import ReadOnlyDocument
from autotile.compiler.lowering.algebra import with_gathers, with_products
from autotile.compiler.lowering.columns import Columns
from autotile.compiler.lowering.cube.contraction import may_round_factors
from autotile.compiler.lowering.cube.operands import Image
from autotile.compiler.lowering.cube.partition import CubePart
from autotile.compiler.lowering.dims import main_dims, stage_dims, stage_knob
from autotile.compiler.lowering.graph.axes import WriteGraph, name_axes, share_axes, split_axes
from autotile.compiler.lowering.graph.conditions import simplify
from autotile.compiler.lowering.graph.inline import inline_stages
from autotile.compiler.lowering.graph.nodes import print_writes
from autotile.compiler.lowering.graph.words import in_words
from autotile.compiler.lowering.mixed.epilogues import Fusion, MixedPart, fuse
from autotile.compiler.lowering.mixed.online import AttentionPart
from autotile.compiler.lowering.partition import Part, partition
from autotile.compiler.lowering.plan import TilingBatch
from autotile.compiler.lowering.stage import KernelStage, Staging
from autotile.compiler.lowering.tiles.printer import print_ops
from autotile.compiler.lowering.tiling import Tiling
from autotile.compiler.lowering.vector.lowering import GRAPH_PASSES, Lowering
from autotile.compiler.lowering.vector.stage import VectorStage
from autotile.errors import DimsError, InputError, suggest
from autotile.language.pieces import read_pieces
from autotile.language.tensors.groups import row_groups_in
from autotile.language.tensors.nodes import Computation
from autotile.language.workloads import Switches, Workload
from autotile.machine.isa.program import GM, L0C, UB
from autotile.machine.targets import Target

LOWERING_PASSES = (*GRAPH_PASSES, "schedule", "plan")

T = TypeVar("T")


class Patterns(IntEnum):
    """Which patterns are matched. Each level has those below it, and other knobs."""

    NONE = 0
    BRANCHES = 1
    PRODUCTS = 2
    ONLINE_SOFTMAX = 3
    ALGEBRA = 4
    """Sums are regrouped, and a convolution's operands may lie in any layout."""


class TiledStage(NamedTuple):
    stage: KernelStage
    dims: Mapping[str, int]
    tiling: Tiling


class OtherStage(NamedTuple):
    """A stage other than the main one."""

    number: int
    stage: KernelStage
    pinned: Mapping[str, int]
    """The knobs that would change which stages there are. Dims do not name them."""

    @property
    def names(self) -> dict[str, str]:
        """Its free knobs, by their words in dims. The compiler's own axes have spaces."""
        free = (name for name in self.stage.names if name not in self.pinned)
        return {re.sub(r"\W", "_", name): name for name in free}

    def spelled(self, dims: Mapping[str, T]) -> dict[str, T]:
        """Its dims, as part of the kernel's."""
        return {stage_knob(self.number, word): dims[name] for word, name in self.names.items()}

    def complete(self, given: Mapping[str, int]) -> dict[str, int]:
        names = self.names
        for word in (word for word in given if word not in names):
            raise DimsError(f"stage{self.number} has no knob {word!r}; {suggest(word, names)}")
        with fields.at(f"stage{self.number}"):
            checked = self.stage.check({names[word]: value for word, value in given.items()})
        return self.stage.complete({**checked, **self.pinned}, may_split=not given)

    def batches(self, dims: Columns, rows: Any) -> list[tuple[Any, TilingBatch]]:
        """Of these rows only."""
        own = {name: dims[word][rows] for word, name in self.names.items()}
        own |= {name: np.full(len(rows), value) for name, value in self.pinned.items()}
        return [(rows[members], batch) for members, batch in self.stage.batches(own)]


class Design:
    """A computation's stages on one target, and their knobs.

    The main stage is an online softmax, or else the one with the most work for the cube, or else
    the only one. Its knobs go by their own names, and decide which other stages there are. A knob
    of another has that stage's place in the list before its name, as in `stage1.blocks`."""

    def __init__(
        self,
        computation: Computation,
        target: Target,
        switches: Switches,
        patterns: Patterns = Patterns.ALGEBRA,
    ) -> None:
        computation = in_words(computation)
        self.computation, self.target, self.switches = computation, target, switches
        self._patterns, self._mixes = patterns, target.cube_is_separate and switches.mixed
        self._parts, self._other = cache(self._partition), cache(self._other_stage)
        self._tiled = lru_cache(maxsize=64)(self._tiled_by)
        self.is_online = self._mixes and patterns >= Patterns.ONLINE_SOFTMAX
        self._group_ends = {groups.ends for groups in row_groups_in(computation)}
        self._inlined = inline_stages(computation)
        if patterns >= Patterns.ALGEBRA:
            self._inlined = with_gathers(self._inlined)
        graph = split_axes(share_axes(name_axes(WriteGraph(simplify(self._inlined)))))
        self.writes = simplify(graph.writes)
        """As the patterns see them."""
        if patterns >= Patterns.ALGEBRA:
            self.writes = with_products(
                self.writes,
                target,
                self._in_place,
                online=self.is_online,
                group_ends=self._group_ends,
            )
        on_cube = [part for part in self._cut({}) if not isinstance(part, tuple)]
        ranks = [(isinstance(part, AttentionPart), part.work) for part in on_cube]
        self._number = ranks.index(max(ranks)) if ranks else None
        self.knobs = self._stage(lambda staging: self._parts(staging)[0], self.has_mixed_launch)

    def for_dims(self, dims: object) -> Design:
        """Itself, or else the same with fewer patterns, if `dims` name the knobs of that. So dims
        still compile that were found before some work moved to the cube, or became online."""
        if not isinstance(dims, Mapping) or self._takes(dims) or not self._plainer:
            return self
        plainer = self._plainer.for_dims(dims)
        return plainer if plainer._takes(dims) else self

    def _takes(self, dims: Mapping[str, int]) -> bool:
        """Tiles of an image that was copied are whole rows of windows and whole planes of taps. So
        dims that were found for a copy of its windows may overflow."""
        if not _knows(self.knobs, dims):
            return False
        is_complete = all(isinstance(dims.get(name), int) for name in self.knobs.names)
        if not (is_complete and self._copies_an_image):
            return True
        own = self.knobs.check(main_dims(dims))
        tiling = self.knobs.tiling(self.knobs.settled(own))
        return own == main_dims(dims) or self.fits(tiling)

    @cached_property
    def _copies_an_image(self) -> bool:
        main = self._parts(Staging())[0]
        image = main.contraction.a if isinstance(main, CubePart) else None
        return isinstance(image, Image) and image.tensor not in self.computation.inputs

    def has_mixed_launch(self, staging: Staging) -> bool:
        parts = self._parts(staging)[1]
        return self._mixes and any(isinstance(part, AttentionPart | MixedPart) for part in parts)

    def complete(self, dims: object, *, may_split: bool) -> dict[str, int]:
        """Given dims, checked, with the heuristic's value for every other knob of the main stage
        and of each stage that they name."""
        own = self.knobs.check(main_dims(dims) if isinstance(dims, Mapping) else dims)
        chosen = self.knobs.complete(own, may_split=may_split)
        assert isinstance(dims, Mapping)
        for number, given in sorted(stage_dims(dims).items()):
            others = {other.number: other for other in self.others(chosen)}
            if number not in others:
                known = ", ".join(f"stage{n}" for n in others) or "none"
                raise DimsError(f"there is no stage{number}; the other stages are: {known}")
            chosen |= others[number].spelled(others[number].complete(given))
        return chosen

    def parts(self, dims: Mapping[str, int]) -> list[Part]:
        """One for each stage."""
        return self._parts(self.knobs.staging(dims))[1]

    @property
    def may_round(self) -> bool:
        return may_round_factors(self.writes)

    def others(self, dims: Mapping[str, int]) -> list[OtherStage]:
        main, parts = self._parts(self.knobs.staging(dims))
        return [self._other(n, part) for n, part in enumerate(parts) if part is not main]

    def stages(self, dims: Mapping[str, int]) -> list[TiledStage]:
        if (design := self.for_dims(dims)) is not self:
            return design.stages(dims)
        (main, parts), given = self._parts(self.knobs.staging(dims)), stage_dims(dims)
        own = TiledStage(self.knobs, dims, self.knobs.tiling(dims))
        return [
            own if part is main else self._tiled(n, part, (*given.get(n, {}).items(),))
            for n, part in enumerate(parts)
        ]

    def others_fit(self, parts: int) -> bool:
        """Whether the other stages fit, when the main one is split so many ways."""
        main, every = self._parts(Staging(parts if self._number is not None else 1))
        tilings = (
            self._tiled(*pair, ()).tiling for pair in enumerate(every) if pair[1] is not main
        )
        return all(map(self.fits, tilings))

    def fits(self, tiling: Tiling) -> bool:
        return bool(tiling.plan.fullness(tiling.sizes, self.target) <= 1)

    def batches(self, dims: Columns, most: int) -> Iterator[tuple[Any, list[TilingBatch]]]:
        """Up to `most` rows of dims that share their plans, and a batch for each stage."""
        own, given = main_dims(dims), stage_dims(dims)
        for rows, batch in self.knobs.batches(own):
            first = {name: int(column[rows[0]]) for name, column in own.items()}
            fixed = [stage.tiling.as_batch() for stage in self.stages(first)]
            others = {other.number: other for other in self.others(first)}
            shares = {n: [(rows, batch)] for n in range(len(fixed)) if n not in others}
            shares |= {n: others[n].batches(columns, rows) for n, columns in given.items()}
            for choice in product(*shares.values()):
                shared = reduce(np.intersect1d, (members for members, _ in choice))
                for some in np.array_split(shared, range(most, len(shared), most)):
                    varying = {
                        n: one.only(members.searchsorted(some))
                        for n, (members, one) in zip(shares, choice, strict=True)
                    }
                    if len(some):
                        yield some, [varying.get(n, one) for n, one in enumerate(fixed)]

    def after_each_pass(self, dims: Mapping[str, int]) -> Iterator[tuple[str, str]]:
        stages = self.stages(dims)
        for name in GRAPH_PASSES:
            yield name, "\n\n".join(print_writes(s.stage.writes(s.dims, name)) for s in stages)
        launches = [launch for stage in stages for launch in stage.tiling.plan.launches]
        yield "schedule", "\n\n".join(print_ops(launch.schedule.ops) for launch in launches)
        yield "plan", "\n\n".join("\n".join(map(str, launch.slots)) for launch in launches)

    @cached_property
    def _plainer(self) -> Design | None:
        if self._patterns is Patterns.ALGEBRA:
            return Design(self.computation, self.target, self.switches, Patterns.ONLINE_SOFTMAX)
        if self._number is None:
            has_branches = isinstance(self.knobs, VectorStage) and self.knobs.lowering.has_branches
            plain = self.computation, self.target, self.switches, Patterns.NONE
            return Design(*plain) if has_branches else None
        is_online = self.knobs.kind == "fused attention"
        try:
            patterns = Patterns.PRODUCTS if is_online else Patterns.BRANCHES
            return Design(self.computation, self.target, self.switches, patterns)
        except InputError:
            return None

    def _cut(self, splits: Mapping[int, int]) -> list[Part]:
        if self._patterns < Patterns.PRODUCTS:
            return [self.writes]
        return partition(
            *(self.writes, self.target, self._in_place, splits),
            online=self.is_online,
            algebra=self._patterns >= Patterns.ALGEBRA,
            group_ends=self._group_ends,
        )

    @cached_property
    def _in_place(self) -> set[Any]:
        return {result.tensor for result in self.computation.results if result.overwrites}

    def _partition(self, staging: Staging) -> tuple[Part, list[Part]]:
        """The main part, and all parts."""
        if self._number is None:
            return self._inlined, [self._inlined]
        parts = self._cut({self._number: staging.parts})
        main = [part for part in parts if not isinstance(part, tuple)][self._number]
        has_rings = GM in self.target.route(L0C, UB)
        if not has_rings or (self._mixes and staging.may_mix):
            results = {result.tensor for result in self.computation.results}
            with_whole_rows = main if staging.has_whole_rows else None
            parts = fuse(parts, Fusion(results, self._in_place, with_whole_rows, has_rings))
        return next(part for part in parts if _holds(part, main)), parts

    def _stage(
        self, part_for: Callable[[Staging], Any], has_mixed_launch: Callable[[Staging], bool]
    ) -> KernelStage:
        """The cube's schedules are imported only for a kernel that has work for it."""
        match part := part_for(Staging()):
            case AttentionPart():
                from autotile.compiler.lowering.mixed.attention_stage import AttentionStage

                return AttentionStage(part_for, self.target, self.switches)
            case CubePart():
                from autotile.compiler.lowering.mixed.product_stage import (
                    FusedProductStage,
                    MixedProductStage,
                )

                if has_mixed_launch(Staging()):
                    return MixedProductStage(part_for, self.target, self.switches, has_mixed_launch)
                return FusedProductStage(part_for, self.target, self.switches)
        branches = self._patterns >= Patterns.BRANCHES
        return VectorStage(
            Lowering(part, self.computation, self.target, self.switches, branches=branches)
        )

    def _other_stage(self, number: int, part: Part) -> OtherStage:
        stage = self._stage(lambda _: part, lambda _: self._mixes and isinstance(part, MixedPart))
        usual = {} if isinstance(part, tuple) else {"split_k": 1, "units": 2}
        return OtherStage(number, stage, {x: usual[x] for x in stage.names if x in usual})

    def _tiled_by(self, number: int, part: Part, given: Iterable[tuple[str, int]]) -> TiledStage:
        other = self._other(number, part)
        dims = other.complete(dict(given))
        return TiledStage(other.stage, dims, other.stage.tiling(dims))


def design_for(workload: Workload, dims: object = None) -> Design:
    """The design whose knobs `dims` name. A library operator leaves the cube only for complete
    dims: in `{m: 64}` for a matmul, `m` is a slip for `m1`."""
    with fields.at(workload.origin) if workload.range else nullcontext():
        usual = _design(workload.computation, workload.target, workload.switches)
    design = usual.for_dims(dims)
    is_complete = isinstance(dims, Mapping) and all(name in dims for name in design.knobs.names)
    return design if workload.compute or is_complete else usual


def tile_knobs(workload: Workload, dims: ReadOnlyDocument | None = None) -> tuple[str, ...]:
    """Those of the design that `dims` are for; with `ranges`, their last piece."""
    if dims and workload.ranges:
        dims = read_pieces(workload.ranges, dims)[-1].dims
    return tuple(knob.name for knob in design_for(workload, dims).knobs.tiles)


def _holds(part: Part, inner: Part) -> bool:
    return part is inner or (
        isinstance(part, MixedPart)
        and isinstance(inner, CubePart)
        and any(one.write is inner.write for one in part.products)
    )


def _knows(knobs: KernelStage, dims: Mapping[str, object]) -> bool:
    try:
        for name in main_dims(dims):
            knobs.resolve(name)
    except DimsError:
        return False
    return True


_design = lru_cache(maxsize=16)(Design)
