"""Executes part of a call's launches, on tensors that need not fit in memory.

PyTorch's code between the launches is not run. What it would have computed is drawn instead, alike
for any block sizes, which is all that holding two of them against each other needs.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from autotile.base.aliases import Array
from autotile.compiler.verification.runs import BUDGET, MOST_WORK
from autotile.compiler.verification.sampling import ByteRanges, OutputBytes, Sampler
from autotile.machine.isa.program import Buffer
from autotile.machine.simulator.executor import Selection, SparseTensor, execute
from autotile.machine.simulator.global_memory import overlap_in
from autotile.machine.simulator.steering import AsWritten, steered
from autotile.triton.host.memory import WithinTensors
from autotile.triton.host.session import Session
from autotile.triton.host.tensors import usual_values
from autotile.triton.races import Backwards, may_race


class ResultBytes(NamedTuple):
    """Some bytes of a result, which both calls know by this name."""

    name: str
    region: ByteRanges


class Elements(NamedTuple):
    indices: Array
    values: Array
    stored: Array


class SampledCall:
    def __init__(self, session: Session, dims: Mapping[str, int]) -> None:
        self._session, self._run = session, session.dry_run(dims)
        self._program, target = self._run.recording().program, session.workload.target
        self.results = {one.name: one for one in self._program.outputs if self._run.is_result(one)}
        """Partial sums and the like may mean something else under other block sizes."""
        self._planned, _ = steered(self._program, target, self._whole, with_addresses=True)
        sizes = {buffer: buffer.size for buffer in self.results.values()}
        self._sampler = Sampler(self._planned, target, sizes, keeps_parity=True)
        self.may_race = may_race(self._program)
        self.liberties: Mapping[str, str] = {}
        """Those of the last run, as in `CallResults`."""

    @property
    def work(self) -> float:
        return self._sampler.work

    @property
    def elements(self) -> int:
        return sum(one.size // one.dtype.size for one in self._program.arguments)

    @property
    def made_up(self) -> set[tuple[str, int]]:
        """The tensors that stand in for PyTorch's, and their sizes."""
        own = (one for one in self._program.inputs if one.name not in self._session.call.tensors)
        return {(one.name, one.size) for one in own if self._is_drawn(one)}

    def pieces(self, other: "SampledCall") -> list[ResultBytes]:
        """First where the addresses alone look wrong: bytes that only one of the two stores, that
        are stored twice, or outside a tensor. Then each class of tile, and random ones."""
        suspects = [*self.apart_from(other), *self._contested(), *other._contested()]
        edges, others = (
            [ResultBytes(part.buffer.name, part.region) for part in parts]
            for parts in (self._sampler.edges, self._sampler.others)
        )
        # Where all blocks add onto one result, even a byte of it is too dear.
        firsts = {piece.name: piece for piece in reversed(edges) if piece.name in other.results}
        names = {name for name, first in firsts.items() if self._affords(first, other)}
        likely = [one for one in suspects if self._affords(one, other)]
        return [*likely, *(piece for piece in (*edges, *others) if piece.name in names)]

    def apart_from(self, other: "SampledCall") -> Iterator[ResultBytes]:
        """The first bytes of each result that only one of the two stores."""
        for name, buffer in self.results.items():
            own, theirs = self._sampler.stored(buffer), other._sampler.stored(other.results[name])
            if own is not None and theirs is not None:
                for region in theirs.without(own, buffer.size), own.without(theirs, buffer.size):
                    if region:
                        yield ResultBytes(name, OutputBytes.opening(buffer, region).region)

    def affordable(self, pieces: Sequence[ResultBytes], budget: float) -> Sequence[ResultBytes]:
        sample = self._sampler.within(budget, self._parts(pieces))
        return pieces[: len(sample.parts)] if sample else ()

    def run(self, pieces: Sequence[ResultBytes], backwards: bool = False) -> dict[str, Elements]:
        sample = self._sampler.sample(self._parts(pieces), np.inf)
        assert sample
        selections = map(AsWritten, sample.selections, self._planned.launches)
        tensors = self._execute([Backwards(one) if backwards else one for one in selections])
        found = {}
        for name in dict.fromkeys(piece.name for piece in pieces):
            buffer = self.results[name]
            region = ByteRanges.union(piece.region for piece in pieces if piece.name == name)
            indices = region.within(buffer.size).elements(buffer.dtype.size)
            found[name] = _elements(tensors[buffer], indices)
        return found

    def run_outer_blocks(self, backwards: bool = False) -> dict[str, Elements]:
        """Where no result can be had, the blocks at both ends may still show a fault. It gives
        what they store. A second launch would read what was not computed."""
        (first, *later), ends = self._program.launches, _OuterBlocks(1 + self.may_race)
        if later or 2 * ends.depth * self.work > MOST_WORK * first.blocks:
            return {}
        tensors = self._execute([Backwards(ends) if backwards else ends])
        return {k: _elements(tensors[x], tensors[x].stored()) for k, x in self.results.items()}

    def overlaps(self) -> Iterator[str]:
        """The races in which the first bytes that a result is given twice are the same."""
        if pieces := self.affordable(self._contested(), BUDGET):
            self.run(pieces)
            kinds = map(overlap_in, self.results.values())
            yield from filter(None, map(self.liberties.get, kinds))

    def _execute(self, selections: Sequence[Selection]) -> dict[Buffer, SparseTensor]:
        tensors = {
            one: SparseTensor(one, partial(self._at, one)) for one in self._program.inputs
        } | {one: SparseTensor(one) for one in self._program.workspaces}
        liberties = WithinTensors()
        execute(self._program, self._session.workload.target, tensors, liberties, selections)
        self.liberties = liberties.taken
        return tensors

    def _contested(self) -> list[ResultBytes]:
        return [
            ResultBytes(name, part.region)
            for name, buffer in self.results.items()
            for part in self._sampler.contested(buffer)
        ]

    def _affords(self, piece: ResultBytes, other: "SampledCall") -> bool:
        return all(call._sampler.sample(call._parts([piece]), MOST_WORK) for call in (self, other))

    def _parts(self, pieces: Iterable[ResultBytes]) -> list[OutputBytes]:
        return [OutputBytes(self.results[name], region) for name, region in pieces]

    def _is_drawn(self, buffer: Buffer) -> bool:
        if buffer.name in self._session.call.tensors:
            return buffer.name not in self._session.stated
        return buffer.dtype.is_float and buffer not in self._program.outputs

    def _at(self, buffer: Buffer, indices: Array) -> Array:
        if not self._is_drawn(buffer):
            return self._run.memory.contents(buffer).take(indices)
        argument = self._session.call.tensors.get(buffer.name)
        values = (argument and argument.values) or usual_values(buffer.dtype)
        size = argument.tensor.size if argument else buffer.size // buffer.dtype.size
        return values.at(indices % size, size, buffer.dtype, zlib.crc32(buffer.name.encode()))

    def _whole(self, buffer: Buffer) -> Array | None:
        """Following drawn floats would mean executing the whole kernel."""
        if buffer.dtype.is_float and self._is_drawn(buffer):
            return None
        return self._at(buffer, np.arange(buffer.size // buffer.dtype.size))


def _elements(tensor: SparseTensor, indices: Array) -> Elements:
    return Elements(indices, tensor.elements(indices), tensor.written(indices))


class _OuterBlocks(Selection):
    def __init__(self, depth: int) -> None:
        self.depth = depth

    def blocks(self, every: range) -> Iterable[int]:
        return sorted({*every[: self.depth], *every[-self.depth :]})
