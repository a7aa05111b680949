"""Choose parts of a program's outputs, and slice the program back from them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from autotile.compiler.verification.sampling.instances import Accesses
from autotile.compiler.verification.sampling.launches import (
    LEAST_ENDS,
    LaunchSampler,
    Regions,
    TooLarge,
)
from autotile.compiler.verification.sampling.regions import ByteRanges
from autotile.machine.isa.program import BLOCK_IDX, Buffer, Program
from autotile.machine.simulator.executor import Selection
from autotile.machine.targets import Target

_RANDOM_PARTS = 12
_PART_BYTES = 2**16
_EDGE_BYTES = 256
_MOST_COVERED_ROWS = 2**20
_MOST_PASSED_BYTES = 20 * 2**20
"""From one launch to another. The executor needs about ten times as much memory to hold them."""


class OutputBytes(NamedTuple):
    """Some bytes of an output."""

    buffer: Buffer
    region: ByteRanges

    @staticmethod
    def opening(buffer: Buffer, region: ByteRanges) -> "OutputBytes":
        """The first few bytes of a region."""
        start = region.starts[0]
        return OutputBytes(buffer, ByteRanges.of(start, min(region.stops[0], start + _EDGE_BYTES)))


@dataclass(frozen=True)
class Sample:
    """A part of a program to execute. After `execute(..., selections=selections)`, `parts` hold
    what the whole program leaves."""

    parts: Sequence[OutputBytes]
    selections: Sequence[Selection]
    work: float


class Sampler:
    def __init__(
        self,
        program: Program,
        target: Target,
        outputs: Mapping[Buffer, int] | None = None,
        keeps_parity: bool = False,
    ) -> None:
        """`outputs` are the tensors of interest, with their sizes in bytes. `keeps_parity` is for
        programs in which a loop's trips hand flags to one another."""
        self._outputs = outputs or {buffer: buffer.size for buffer in program.outputs}
        self._launches = [LaunchSampler(one, target, keeps_parity) for one in program.launches]

    @property
    def work(self) -> float:
        """Of executing the whole program."""
        return sum(launch.work for launch in self._launches)

    @property
    def is_pipelined(self) -> bool:
        return any(launch.is_pipelined for launch in self._launches)

    @cached_property
    def edges(self) -> list[OutputBytes]:
        """Any bytes that nothing stores, the ends of each output, and the last tile of each store
        instruction. They reach every class of tile."""
        ends = [
            OutputBytes(buffer, ByteRanges.of(start, start + _EDGE_BYTES).within(size))
            for buffer, size in self._outputs.items()
            for start in (size - _EDGE_BYTES, 0)
            if self._lists_all_stores
        ]
        last = (self._tile(one, len(one.instances) - 1) for one in self._stores)
        return _different([*self._gaps(), *ends, *last])

    @cached_property
    def others(self) -> list[OutputBytes]:
        """The first tiles of each store instruction, which reuse buffers; then random ones."""
        firsts = ((one, n) for n in range(3) for one in self._stores if n < len(one.instances) - 1)
        tiles = list(firsts)[: 3 * _RANDOM_PARTS]
        if self._stores and self._lists_all_stores:
            rng = np.random.default_rng(0)
            counts = np.array([len(one.instances) for one in self._stores])
            drawn = rng.choice(len(counts), _RANDOM_PARTS, p=counts / counts.sum())
            tiles += [(self._stores[n], int(rng.integers(counts[n]))) for n in drawn]
        return _different([*self.edges, *(self._tile(*tile) for tile in tiles)])[len(self.edges) :]

    def stored(self, buffer: Buffer) -> ByteRanges | None:
        """All the bytes that the program may store to; None if they are too many runs to list."""
        stores = self._listed_stores(buffer)
        return None if stores is None else ByteRanges.union(one.region() for one in stores)

    def contested(self, buffer: Buffer) -> Iterator[OutputBytes]:
        """The first bytes that are stored twice, and the first outside the tensor."""
        stores = self._listed_stores(buffer) or ()
        if not (footprints := [one for accesses in stores for one in accesses.footprints]):
            return
        starts, stops = map(np.concatenate, zip(*(one.runs() for one in footprints), strict=True))
        order = starts.argsort(kind="stable")
        starts, reached = starts[order], np.maximum.accumulate(stops[order])
        twice = ByteRanges.of(starts[1:], np.minimum(reached[:-1], stops[order][1:]))
        outside = ByteRanges.of([starts[0], self._outputs[buffer]], [0, reached[-1]])
        yield from (OutputBytes.opening(buffer, region) for region in (twice, outside) if region)

    def _listed_stores(self, buffer: Buffer) -> list[Accesses] | None:
        if not self._lists_all_stores or sum(one.rows for one in self._stores) > _MOST_COVERED_ROWS:
            return None
        return [one for one in self._stores if one.site.pointer.buffer is buffer]

    def within(
        self, budget: float, parts: Sequence[OutputBytes] | None = None, live: Regions | None = None
    ) -> Sample | None:
        """As many of the first `parts` as fit, if any do. They default to `edges + others`."""
        parts = [*self.edges, *self.others] if parts is None else parts
        while parts:
            sample = self.sample(parts, 4 * budget, live)
            if sample and sample.work <= budget:
                return sample
            share = 0.8 * budget / sample.work if sample else 0.25
            parts = parts[: max(int(len(parts) * share), len(parts) > 1)]
        return None

    def sample(
        self, parts: Sequence[OutputBytes], limit: float, live: Regions | None = None
    ) -> Sample | None:
        """All that `parts` depend on, or None if that is more work than `limit`.

        With `live`, the caller vouches that the other bytes of those inputs add nothing to any
        reduction. A loop that accumulates then runs only its ends, and the trips that load these.
        """
        with suppress(TooLarge):
            return self._sliced(parts, limit, live and self._propagated(live))
        return None

    def _sliced(self, parts: Sequence[OutputBytes], limit: float, live: Regions | None) -> Sample:
        wanted = {
            buffer: ByteRanges.union(part.region for part in parts if part.buffer is buffer)
            for buffer in self._outputs
        }
        needed: set[Buffer] = set()
        selections: list[Selection] = []
        work = 0.0
        for n, launch in reversed(list(enumerate(self._launches))):
            earlier = {buffer for other in self._launches[:n] for buffer in other.stored}
            sample = launch.sample(wanted, earlier, live, limit - work)
            if needed & launch.stored and not launch.lists_all_stores:
                raise TooLarge
            for buffer, region in sample.loaded.items():
                wanted[buffer] = ByteRanges.union([region, wanted.get(buffer, region)])
            needed.update(sample.loaded)
            if sum(wanted[buffer].size for buffer in needed) > _MOST_PASSED_BYTES:
                raise TooLarge
            selections.insert(0, sample.selection)
            work += sample.work
        return Sample(parts, selections, work)

    def _propagated(self, live: Regions) -> Regions:
        live = dict(live)
        for launch in self._launches[:-1]:
            for buffer, region in launch.stored_from(live).items():
                live[buffer] = ByteRanges.union([region, live.get(buffer, region)])
        return live

    @cached_property
    def _stores(self) -> list[Accesses]:
        every = (accesses for launch in self._launches for accesses in launch.stores)
        return [accesses for accesses in every if accesses.site.pointer.buffer in self._outputs]

    @property
    def _lists_all_stores(self) -> bool:
        return all(launch.lists_all_stores for launch in self._launches)

    def _gaps(self) -> Iterator[OutputBytes]:
        for buffer, size in self._outputs.items():
            if (stored := self.stored(buffer)) is not None and (gaps := stored.complement(size)):
                yield OutputBytes.opening(buffer, gaps)

    def _tile(self, stores: Accesses, n: int) -> OutputBytes:
        """What an instance stores, with its neighbours if a tile is stored in small pieces."""
        buffer, instances = stores.site.pointer.buffer, stores.instances
        size = sum(one.rows * one.width for one in stores.footprints)
        reach = min(_PART_BYTES // size, 256 if self._lists_all_stores else LEAST_ENDS // 2)
        near = np.arange(max(n - reach, 0), min(n + reach + 1, len(instances)))
        for var in BLOCK_IDX, *(loop.source.var for loop in instances.loops if loop.body.loaded):
            near = near[instances.indices[var][near] == instances.indices[var][n]]
        region = stores.region(near).within(self._outputs[buffer])
        stops = np.minimum(region.stops, region.starts + 16 * _PART_BYTES)
        return OutputBytes(buffer, ByteRanges(region.starts, stops))


def _different(parts: list[OutputBytes]) -> list[OutputBytes]:
    keyed = {(p.buffer, p.region.starts.tobytes(), p.region.stops.tobytes()): p for p in parts}
    return [part for part in keyed.values() if part.region]
