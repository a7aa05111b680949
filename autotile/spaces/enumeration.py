"""Build the table of legal dims, a column at a time, pruning as early as a constraint allows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotile.errors import InputError, suggest
from autotile.lowering.columns import Columns, crossed, group_numbers, where
from autotile.lowering.design import AnyKnobs
from autotile.spaces.constraints import Constraint

QUANTITIES = ("cores", "tiles", "chunks", "rounds", "fullness", "short_stores")

WEIGHTLESS = ("swizzle", "blocks")
"""These change no footprint, so they wait until the dims that do not fit are gone."""


def enumerate_points(
    knobs: AnyKnobs,
    candidates: Mapping[str, Sequence[int]],
    constraints: Sequence[Constraint],
    listed: Sequence[str],
    admits: Callable[[Columns], NDArray[np.bool_]] | None = None,
) -> NDArray[np.int64]:
    """A row for each combination of candidates that fits and meets the constraints. But no
    constraint removes the last row for a combination of the `listed` knobs' values. What
    `admits` turns down goes first, and without exception."""
    table = _Table(knobs, constraints, listed, admits)
    early = (name for name in knobs.names if name not in WEIGHTLESS)
    for name in sorted(early, key=lambda name: name not in listed):
        table.cross(name, candidates[name])
    table.facts = knobs.facts(table.dims)
    table.keep(table.facts["fullness"] <= 1)
    table.prune()
    for name in (name for name in WEIGHTLESS if name in knobs.names):
        table.cross(name, candidates[name])
    table.facts["rounds"] = np.ceil(table.facts["tiles"] / table.dims["blocks"])
    table.prune()
    return np.stack([table.dims[name] for name in knobs.names], axis=1)


class _Table:
    def __init__(
        self,
        knobs: AnyKnobs,
        constraints: Sequence[Constraint],
        listed: Sequence[str],
        admits: Callable[[Columns], NDArray[np.bool_]] | None,
    ) -> None:
        self.dims: Columns = {}
        self.facts: Columns = {}
        self.constants = {"cores": knobs.cores, **knobs.constants()}
        self.waiting, self.listed, self.admits = list(constraints), listed, admits
        known = (*QUANTITIES, *self.constants, *knobs.names)
        for constraint in constraints:
            for name in constraint.names.difference(known):
                problem = f"unknown name {name!r}; {suggest(name, known)}"
                raise InputError(f"{constraint.text!r}: {problem}")

    def cross(self, name: str, values: Sequence[int]) -> None:
        self.dims = crossed(self.dims, name, values)
        self.facts = {key: np.repeat(column, len(values)) for key, column in self.facts.items()}
        if self.admits:
            self.keep(self.admits(self.dims))
        self.prune()

    def keep(self, rows: NDArray[np.bool_]) -> None:
        self.dims, self.facts = where(self.dims, rows), where(self.facts, rows)

    def prune(self) -> None:
        known: dict[str, Any] = {**self.dims, **self.facts, **self.constants}
        ready = [constraint for constraint in self.waiting if constraint.names <= known.keys()]
        if not ready:
            return
        keep = np.ones(len(next(iter(self.dims.values()))), bool)
        groups = group_numbers([self.dims[n] for n in self.listed if n in self.dims], len(keep))
        for constraint in ready:
            self.waiting.remove(constraint)
            meets = keep & constraint.holds(known)
            survivors = np.bincount(groups[meets], minlength=groups.max(initial=0) + 1)
            keep = meets | keep & (survivors[groups] == 0)
        self.keep(keep)
