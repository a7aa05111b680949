"""How much of a program to execute, and at which elements to hold it against the reference."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from autotile.base.aliases import Array
from autotile.compiler.verification.inputs import Inputs
from autotile.compiler.verification.points import Domains, InlinedResults, Points, work_of
from autotile.compiler.verification.sampling import ByteRanges, OutputBytes, Sample, Sampler
from autotile.compiler.verification.subjects import Subject
from autotile.compiler.verification.windows import (
    NotNeutral,
    foreground,
    is_background_to_blame,
    terms_of_short_reductions,
    windows,
    with_background,
)
from autotile.errors import VerificationError
from autotile.language.tensors.graph import nodes
from autotile.language.tensors.nodes import Result, Tensor
from autotile.language.tensors.reference import destinations, evaluate
from autotile.machine.isa.program import Buffer

BUDGET = 3e8
"""The work that a verification should take. `sampling.outline` gives the unit."""
MOST_WORK = 7e8
"""What it may take to reach every class of tile. To compare anything, thrice that."""
MOST_ELEMENTS = 8_000_000
"""Of all a program's tensors together, for it to be executed whole."""

_PROBE_POINTS, _PROBE_WORK = 256, 3e6
_LONG_REDUCTION = 2**9
_WINDOW_TERMS = 2**15, 2**10, 2**5
_WINDOW_KEYS = 2**6


class Outcome(NamedTuple):
    points: Points
    got: Array
    want: Array


def scattered(points: Points, places: Array, got: Array, inputs: Inputs) -> Outcome:
    """Of the points that go to one place, the one nearest to what it holds counts."""
    want = points.values(inputs)
    with np.errstate(invalid="ignore"):
        distance = np.nan_to_num(np.abs(got.astype(float) - want.astype(float)), nan=np.inf)
        is_same = (got == want) | ((got != got) & (want != want))
    order = np.lexsort((np.where(is_same, -1, distance), places))
    kept = np.sort(order[np.diff(places[order], prepend=-1) != 0])
    return Outcome(replace(points, indices=points.indices[kept]), got[kept], want[kept])


def check_unchanged(result: Result, places: Array, new: Array, old: Array) -> None:
    bits = f"u{old.itemsize}"
    if len(wrong := places[new.view(bits) != old.view(bits)]):
        place = list(map(int, np.unravel_index(wrong[0], result.tensor.shape)))
        raise VerificationError(f"{result.tensor.name}{place} is changed, but no index names it")


class WholeRun:
    is_whole = True

    def __init__(self, subject: Subject) -> None:
        self._subject, self._forms = subject, _forms_of(subject)
        self.probes = []
        for forms in self._forms:
            indices = np.random.default_rng(0).integers(forms.result.stage.size, size=_PROBE_POINTS)
            self.probes.append(
                Points(forms, np.unique(indices)).thinned(_PROBE_WORK, bounding=True)
            )

    def prepared(self, inputs: Inputs) -> Inputs | None:
        return inputs

    def outcomes(self, inputs: Inputs) -> Iterator[Outcome]:
        computation = self._subject.workload.computation
        arrays = {tensor.name: inputs.whole(tensor) for tensor in computation.inputs}
        actual, expected = self._subject.run_whole(arrays), evaluate(computation, arrays).values()
        for forms, got, want in zip(self._forms, actual, expected, strict=True):
            if not forms.result.place:
                yield Outcome(Points(forms, np.arange(want.size)), got, want.ravel())
                continue
            indices, places = map(
                np.concatenate, zip(*destinations(forms.result, inputs), strict=True)
            )
            others = np.delete(np.arange(want.size), places)
            check_unchanged(forms.result, others, got[others], want.ravel()[others])
            if len(indices):
                yield scattered(Points(forms, indices), places, got[places], inputs)


@dataclass(frozen=True)
class SampledRun:
    subject: Subject
    sample: Sample
    points: Sequence[Points]
    foreground: Mapping[Tensor, ByteRanges] = field(default_factory=dict)
    is_whole = False

    @property
    def work(self) -> float:
        """Of executing it, of its reference, and of rating one choice of data."""
        rating = sum(probe.work(bounding=True) for probe in self.probes)
        return self.sample.work + sum(points.work() for points in self.points) + rating

    @cached_property
    def probes(self) -> list[Points]:
        groups = (group for group in self._by_result() if group)
        return [_joined(group[:4]).thinned(_PROBE_WORK, bounding=True) for group in groups]

    def prepared(self, inputs: Inputs) -> Inputs | None:
        """None if no background suits them."""
        if not self.foreground:
            return inputs
        return with_background(replace(inputs, foreground=self.foreground), self.probes)

    def outcomes(self, inputs: Inputs) -> Iterator[Outcome]:
        groups = self._by_result()
        wanted = [_joined(group).indices if group else np.zeros(0, int) for group in groups]
        actual = self.subject.run_sample(inputs, self.sample.selections, wanted)
        for group, indices, got in zip(groups, wanted, actual, strict=True):
            want = np.empty_like(got)
            for points in group:
                want[indices.searchsorted(points.indices)] = points.values(inputs)
            if group:
                points = replace(group[0], indices=indices)
                if self.foreground and is_background_to_blame(points, got, want, inputs, MOST_WORK):
                    raise NotNeutral
                yield Outcome(points, got, want)

    def _by_result(self) -> list[list[Points]]:
        results = self.subject.workload.computation.results
        return [[one for one in self.points if one.forms.result is result] for result in results]


Run = WholeRun | SampledRun


class Planner:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._forms = (
            subject,
            dict(zip(subject.outputs, _forms_of(subject), strict=True)),
        )
        sizes = {buffer: t.size * t.dtype.size for buffer, t in subject.results.items()}
        keeps_parity = subject.leniency is not None
        self._sampler = Sampler(
            subject.settled or subject.program, subject.workload.target, sizes, keeps_parity
        )

    @property
    def work(self) -> float:
        """Of executing the whole program, or of evaluating the whole reference if that is more."""
        return max(self._sampler.work, work_of(nodes(self._subject.workload.computation), {}))

    def fits_whole(self, budget: float) -> bool:
        subject, computation = self._subject, self._subject.workload.computation
        tensors = (*computation.inputs, *subject.results.values())
        elements = sum(tensor.size for tensor in tensors)
        elements += sum(one.size // 16 for one in subject.program.workspaces)
        return elements <= MOST_ELEMENTS and self.work <= budget

    def samples(self, budget: float) -> Iterator[SampledRun]:
        """The best first: every edge, with whole reductions; windows; as many edges as fit."""
        sampler, edges = self._sampler, self._sampler.edges
        sample = sampler.sample(edges, MOST_WORK)
        if sample and sample.work < budget:
            sample = sampler.within(budget, [*edges, *sampler.others]) or sample
        if sample and len(sample.parts) < len(edges):
            sample = sampler.sample(edges, MOST_WORK)
        if sample and len(points := self._points(sample.parts, {}, budget)) >= len(edges):
            yield SampledRun(self._subject, sample, points)
        if sampler.is_pipelined:
            yield from self._pipelined(budget)
        elif run := self._windowed(budget):
            yield run
        sample = sampler.within(MOST_WORK, edges) or sampler.sample(edges[:1], 3 * MOST_WORK)
        if sample and (points := self._points(sample.parts, {}, budget)):
            yield SampledRun(self._subject, sample, points)

    def _windowed(self, budget: float) -> SampledRun | None:
        """With the widest windows that fit, or else the narrowest and as many parts as fit."""
        every = [node for forms in self._forms.values() for node in forms.grid.nodes]
        if not windows(every, _LONG_REDUCTION):
            return None
        parts = [*self._sampler.edges, *self._sampler.others[:3]]
        for terms in _WINDOW_TERMS:
            points = self._points(parts, windows(every, terms), budget / 10)
            if not (kept := foreground(points)):
                continue
            live = self._live(points, kept)
            if terms == _WINDOW_TERMS[-1]:
                sample = self._sampler.within(MOST_WORK, parts, live)
                sample = sample or self._sampler.sample(parts[:1], 3 * MOST_WORK, live)
            else:
                sample = self._sampler.sample(parts, 1.5 * budget, live)
            if sample:
                return SampledRun(self._subject, sample, points[: len(sample.parts)], kept)
        return None

    def _pipelined(self, budget: float) -> Iterator[SampledRun]:
        """One whole tile shows more than windows do, and they save little unless it is long.
        Its large slices run about three times as fast as their work says."""
        sampler, edges = self._sampler, self._sampler.edges
        if (sample := sampler.within(3 * MOST_WORK, edges)) and (
            points := self._points(sample.parts, {}, budget)
        ):
            yield SampledRun(self._subject, sample, points)
        every = (node for forms in self._forms.values() for node in forms.grid.nodes)
        long = [node for node in every if windows([node], _LONG_REDUCTION)]
        points = self._points(edges[:1], windows(long, _WINDOW_KEYS, inner=1), budget / 10)
        if (kept := foreground(points)) and (
            sample := sampler.sample(edges[:1], 3 * MOST_WORK, self._live(points, kept))
        ):
            yield SampledRun(self._subject, sample, points, kept)

    def _live(
        self, points: Sequence[Points], kept: Mapping[Tensor, ByteRanges]
    ) -> dict[Buffer, ByteRanges]:
        needed = [*kept.items(), *terms_of_short_reductions(points)]
        return {
            buffer: ByteRanges.union(region for other, region in needed if other is tensor)
            for buffer, tensor in self._subject.inputs.items()
            if tensor in dict(needed)
        }

    def _points(
        self, parts: Sequence[OutputBytes], reduced: Domains, budget: float
    ) -> list[Points]:
        """For each of the first parts, as many elements as the reference can afford."""
        found, spent = [], 0.0
        for n, (buffer, region) in enumerate(parts):
            forms = self._forms[buffer]
            indices = region.elements(forms.result.tensor.dtype.size)
            points = Points(forms, indices, reduced).thinned(budget / 3 / len(parts))
            spent += points.work()
            if spent > (MOST_WORK if n < len(self._sampler.edges) else budget) / 2:
                break
            found.append(points)
        return found


def _forms_of(subject: Subject) -> list[InlinedResults]:
    computation = subject.workload.computation
    return [InlinedResults(computation, result) for result in computation.results]


def _joined(group: Sequence[Points]) -> Points:
    return replace(
        group[0],
        indices=ByteRanges.of_elements(np.concatenate([one.indices for one in group]), 1).elements(
            1
        ),
    )
