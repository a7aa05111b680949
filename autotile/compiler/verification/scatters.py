"""Run a program that scatters. Its cost follows what is written, whatever the tensor's size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from autotile.base.aliases import Array
from autotile.compiler.verification import runs
from autotile.compiler.verification.inputs import Inputs
from autotile.compiler.verification.points import InlinedResults, Points
from autotile.compiler.verification.runs import (
    Outcome,
    Planner,
    WholeRun,
    check_unchanged,
    scattered,
)
from autotile.compiler.verification.subjects import Subject
from autotile.language.tensors.reference import destinations
from autotile.machine.isa.program import Buffer
from autotile.machine.simulator.executor import Selection, SparseTensor

_MOST_POINTS = 2**21
"""Of all results together, for every block to run. Each takes about 100 bytes."""
_MOST_LISTED = 2**28
"""For even a few to."""


@dataclass
class _EndBlocks(Selection):
    def blocks(self, every: range) -> Iterable[int]:
        return sorted({every[0], every[-1]})


class ScatterRun(WholeRun):
    """Of the last launch, every block runs, or else the first and the last."""

    def __init__(self, subject: Subject, is_whole: bool) -> None:
        super().__init__(subject)
        self.is_whole = is_whole

    @staticmethod
    def options(subject: Subject, effort: float = 1) -> list["ScatterRun"]:
        """`effort` is a share of the usual work."""
        launches, work = subject.program.launches, Planner(subject).work
        points = sum(result.stage.size for result in subject.workload.computation.results)
        if points <= effort * _MOST_POINTS and work <= 3 * runs.MOST_WORK:
            return [ScatterRun(subject, is_whole=True)]
        share = 2 / launches[0].blocks if len(launches) == 1 else 1
        fits = work * share <= 3 * runs.MOST_WORK and points * share <= 8 * effort * _MOST_POINTS
        return [ScatterRun(subject, is_whole=False)] if fits and points <= _MOST_LISTED else []

    def outcomes(self, inputs: Inputs) -> Iterator[Outcome]:
        subject = self._subject
        selections = [Selection()] * len(subject.program.launches)
        selections[-1] = Selection() if self.is_whole else _EndBlocks()
        tensors = subject.run_sparse(inputs, selections)
        for forms, buffer in zip(self._forms, subject.outputs, strict=True):
            indices, places = self._writers(forms, buffer, tensors[buffer], inputs)
            if len(indices):
                got = subject.elements(tensors, buffer, places)
                yield scattered(Points(forms, indices), places, got, inputs)

    def _writers(
        self, forms: InlinedResults, buffer: Buffer, tensor: SparseTensor, inputs: Inputs
    ) -> tuple[Array, Array]:
        """The points to compare, and their places. Any other place must keep its value."""
        result = forms.result
        words = result.tensor.dtype.size // buffer.dtype.size
        stored = _each_once(tensor.stored() // words)
        found = []
        for indices, places in destinations(result, inputs):
            kept = slice(None) if self.is_whole else tensor.written(places * words)
            found.append((indices[kept], places[kept]))
        indices, places = map(np.concatenate, zip(*found, strict=True))
        if result.overwrites and len(others := _without(stored, places)):
            new = self._subject.elements({buffer: tensor}, buffer, others)
            check_unchanged(result, others, new, inputs(result.overwrites, others))
        return indices, places


def _each_once(ordered: Array) -> Array:
    """`np.unique` hashes, which takes seconds for millions."""
    return np.asarray(ordered[np.diff(ordered, prepend=-1) != 0])


def _without(ordered: Array, others: Array) -> Array:
    others = np.append(np.sort(others), -1)
    return np.asarray(ordered[others[others[:-1].searchsorted(ordered)] != ordered])
