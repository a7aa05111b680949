"""Walk an outline for many blocks and trips at once, following addresses but no data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from autotile.base.aliases import Array
from autotile.base.integers import Int, Var, evaluate
from autotile.compiler.verification.sampling.outline import Branch, Outline, OutlinedLoop, is_known
from autotile.compiler.verification.sampling.regions import ByteRanges, Footprints, spread
from autotile.compiler.verification.sampling.sites import AccessSite, CallSite, ViewSite
from autotile.errors import ExecutionError
from autotile.machine.isa.program import BLOCK_IDX

_EVERYWHERE = 2**60


@dataclass(frozen=True)
class Instances:
    """Times that a statement runs: for each, its block and the trip of each loop around it."""

    indices: dict[Var, Array]
    loops: tuple[OutlinedLoop, ...] = ()
    weights: Array | None = None
    """How many each stands for, where trips are counted but not listed."""

    def __len__(self) -> int:
        return len(self.indices[BLOCK_IDX])

    def __getitem__(self, which: Array | slice) -> Instances:
        indices = {var: values[which] for var, values in self.indices.items()}
        return Instances(indices, self.loops, None if self.weights is None else self.weights[which])

    @property
    def count(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    def value(self, expression: Int) -> Array:
        return np.broadcast_to(evaluate(expression, self.indices), len(self))

    def trips(self, loop: OutlinedLoop) -> tuple[Array, Array]:
        """The first trip of the loop in each, and how many there are."""
        start = self.value(loop.start)
        return start, np.maximum(self.value(loop.stop) - start, 0)

    def entering(self, loop: OutlinedLoop, owners: Array, trips: Array) -> Instances:
        """Each of `trips`, within the instance that `owners` names."""
        outer = self[owners]
        return Instances(
            {**outer.indices, loop.source.var: trips}, (*self.loops, loop), outer.weights
        )

    def listing(self, loop: OutlinedLoop, ends: int | None = None) -> Instances:
        """Every trip, or else so many at each end."""
        start, counts = self.trips(loop)
        kept = counts if ends is None else np.minimum(counts, 2 * ends)
        owners, steps = np.repeat(np.arange(len(self)), kept), spread(np.zeros_like(kept), kept)
        if ends is not None:
            steps += (steps >= ends) * (counts - kept)[owners]
        return self.entering(loop, owners, start[owners] + steps)

    def counting(self, loop: OutlinedLoop) -> Instances:
        """The middle trip, standing for all."""
        start, counts = self.trips(loop)
        weights = counts * (1.0 if self.weights is None else self.weights)
        owners = np.flatnonzero(counts)
        return replace(self, weights=weights).entering(loop, owners, (start + counts // 2)[owners])


Enter: TypeAlias = Callable[[OutlinedLoop, Instances], Instances]
"""Gives the instances of a loop's body that a walk goes on with."""


class Accesses(NamedTuple):
    """Instances of a site that have the same patterns."""

    site: AccessSite
    instances: Instances
    footprints: list[Footprints]

    def meet(self, region: ByteRanges) -> Array:
        return np.asarray(np.logical_or.reduce([one.meet(region) for one in self.footprints]))

    def region(self, which: Array | slice = slice(None)) -> ByteRanges:
        return ByteRanges.union(
            f._replace(starts=f.starts[which]).region() for f in self.footprints
        )

    @property
    def rows(self) -> int:
        return len(self.instances) * sum(one.rows for one in self.footprints)


@dataclass
class Walk:
    enter: Enter
    work: float = 0.0
    sites: list[tuple[AccessSite, Instances]] = field(default_factory=list)

    def through(self, outline: Outline, instances: Instances) -> Walk:
        if not len(instances):
            return self
        self.work += outline.setup + outline.work * instances.count
        for part in outline.parts:
            match part:
                case CallSite() | ViewSite():
                    self.sites.append((part, instances))
                case Branch(condition, then, otherwise) if is_known(condition, instances.indices):
                    taken = instances.value(condition) != 0
                    self.through(then, instances[taken]).through(otherwise, instances[~taken])
                case Branch(_, then, otherwise):
                    self.through(then, instances).through(otherwise, instances)
                case OutlinedLoop(_, start, stop, body):
                    is_counted = is_known(stop - start, instances.indices)
                    self.through(body, self.enter(part, instances) if is_counted else instances)
        return self

    def accesses(self, wanted: Callable[[AccessSite], bool]) -> list[Accesses]:
        found = (one for site, at in self.sites if wanted(site) for one in _accesses(site, at))
        return [one for one in found if one.footprints]


def _accesses(site: AccessSite, instances: Instances) -> Iterator[Accesses]:
    pointer = site.pointer
    if not all(is_known(value, instances.indices) for value in (pointer.offset, *site.varying)):
        yield Accesses(site, instances, [Footprints(instances.value(0), 1, 0, _EVERYWHERE)])
        return
    groups = [instances]
    if site.varying:
        settings = np.stack([instances.value(value) for value in site.varying], axis=1)
        kinds = np.unique(settings, axis=0, return_inverse=True)[1].ravel()
        groups = [instances[kinds == kind] for kind in range(kinds.max() + 1)]
    for group in groups:
        offsets = group.value(pointer.offset) * pointer.dtype.size
        with suppress(ExecutionError):  # the executor says what is wrong, and where
            patterns = site.patterns({var: int(values[0]) for var, values in group.indices.items()})
            footprints = [Footprints(offsets + p.start, p.rows, p.pitch, p.width) for p in patterns]
            yield Accesses(site, group, footprints)
