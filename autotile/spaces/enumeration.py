"""Build the table of legal dims, a column at a time, pruning as early as a constraint allows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from itertools import pairwise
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

ROWS_AT_A_TIME = 100_000

HOPELESS = 1.5
"""A smaller tile can need somewhat more room, but never this much more."""


def enumerate_points(
    knobs: AnyKnobs,
    candidates: Mapping[str, Sequence[int]],
    constraints: Sequence[Constraint],
    listed: Sequence[str],
    admits: Callable[[Columns], NDArray[np.bool_]] | None = None,
) -> Iterator[NDArray[np.int64]]:
    """Region by region, a row for each combination of candidates that fits and meets the
    constraints. But no constraint removes the last row for a combination of the `listed` knobs'
    values. What `admits` turns down goes first, and without exception."""
    early = sorted((x for x in knobs.names if x not in WEIGHTLESS), key=lambda x: x not in listed)
    order = [*early, *(name for name in WEIGHTLESS if name in knobs.names)]

    def grown(table: _Table) -> Iterator[NDArray[np.int64]]:
        if len(table.dims) == len(early):
            table.weigh()
        if len(table.dims) == len(order):
            table.facts["rounds"] = np.ceil(table.facts["tiles"] / table.dims["blocks"])
            table.prune()
            yield np.stack([table.dims[name] for name in knobs.names], axis=1)
            return
        name = order[len(table.dims)]
        is_large = len(table) * len(candidates[name]) > ROWS_AT_A_TIME
        if is_large and name in listed and name in early:
            table.drop_hopeless({name: min(candidates[name]) for name in early})
        for region in table.regions(max(ROWS_AT_A_TIME // len(candidates[name]), 1)):
            region.cross(name, candidates[name])
            yield from grown(region)

    return grown(_Table(knobs, constraints, listed, admits))


class _Table:
    def __init__(
        self,
        knobs: AnyKnobs,
        constraints: Sequence[Constraint],
        listed: Sequence[str],
        admits: Callable[[Columns], NDArray[np.bool_]] | None,
    ) -> None:
        self.knobs = knobs
        self.dims: Columns = {}
        self.facts: Columns = {}
        self.constants = {"cores": knobs.cores, **knobs.constants()}
        self.waiting, self.listed, self.admits = list(constraints), listed, admits
        known = (*QUANTITIES, *self.constants, *knobs.names)
        for constraint in constraints:
            for name in constraint.names.difference(known):
                problem = f"unknown name {name!r}; {suggest(name, known)}"
                raise InputError(f"{constraint.text!r}: {problem}")

    def __len__(self) -> int:
        return len(next(iter(self.dims.values()), [None]))

    def regions(self, rows: int) -> Iterator["_Table"]:
        """Of about so many rows. Those with the same listed values stay together."""
        groups = self._groups() if len(self) > rows else np.zeros(len(self), np.int64)
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        starts = firsts[np.unique(firsts // rows, return_index=True)[1]]
        for start, stop in pairwise([*starts, len(self)]):
            region = copy(self)
            region.waiting = list(self.waiting)
            region.keep(slice(start, stop))
            yield region

    def drop_hopeless(self, smallest: Mapping[str, int]) -> None:
        """Drop the rows that overflow even if every knob still to come is at its smallest."""
        corner = {name: np.full(len(self), value) for name, value in smallest.items()} | self.dims
        corner = self.knobs.settled(corner | {"split_k": np.ones(len(self), np.int64)})
        self.keep(self.knobs.facts(corner)["fullness"] <= HOPELESS)

    def weigh(self) -> None:
        self.facts = self.knobs.facts(self.dims)
        self.keep(self.facts["fullness"] <= 1)
        self.prune()

    def cross(self, name: str, values: Sequence[int]) -> None:
        self.dims = crossed(self.dims, name, values)
        self.facts = {key: np.repeat(column, len(values)) for key, column in self.facts.items()}
        if self.admits:
            self.keep(self.admits(self.dims))
        self.prune()

    def keep(self, rows: NDArray[np.bool_] | slice) -> None:
        self.dims, self.facts = where(self.dims, rows), where(self.facts, rows)

    def _groups(self) -> NDArray[np.int64]:
        return group_numbers([self.dims[n] for n in self.listed if n in self.dims], len(self))

    def prune(self) -> None:
        known: dict[str, Any] = {**self.dims, **self.facts, **self.constants}
        ready = [constraint for constraint in self.waiting if constraint.names <= known.keys()]
        if not ready:
            return
        keep = np.ones(len(self), bool)
        groups = self._groups()
        for constraint in ready:
            self.waiting.remove(constraint)
            meets = keep & constraint.holds(known)
            survivors = np.bincount(groups[meets], minlength=groups.max(initial=0) + 1)
            keep = meets | keep & (survivors[groups] == 0)
        self.keep(keep)
