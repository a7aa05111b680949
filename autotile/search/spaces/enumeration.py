"""Build the table of legal dims, a column at a time, pruning as early as a constraint allows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotile.base.aliases import Numeric
from autotile.compiler.lowering.columns import Columns, crossed, group_numbers, where
from autotile.compiler.lowering.stage import KernelStage
from autotile.errors import InputError, suggest
from autotile.search.spaces.constraints import Constraint

QUANTITIES = ("cores", "tiles", "chunks", "rounds", "fullness", "short_stores")

WEIGHTLESS = ("swizzle", "blocks")
"""These change no footprint, so they wait until the dims that do not fit are gone."""

ROWS_AT_A_TIME = 100_000

HOPELESS_FULLNESS = 1.5
"""A smaller tile can need somewhat more room, but never this much more."""

Admits = Callable[[Columns, Any], NDArray[np.bool_]]
"""From rows of dims, and their fullness or None if that is not known yet, to those that stay."""


def enumerate_points(
    knobs: KernelStage,
    candidates: Mapping[str, Sequence[int]],
    constraints: Sequence[Constraint],
    listed: Sequence[str],
    admits: Admits | None = None,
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
        knobs: KernelStage,
        constraints: Sequence[Constraint],
        listed: Sequence[str],
        admits: Admits | None,
    ) -> None:
        self.knobs = knobs
        self.dims: Columns = {}
        self.facts: Columns = {}
        self.constants = {"cores": knobs.cores} | {x: int(n) for x, n in knobs.constants().items()}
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
        groups = np.broadcast_to(self._groups() if len(self) > rows else 0, len(self))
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
        self.keep(self.knobs.facts(corner)["fullness"] <= HOPELESS_FULLNESS)

    def weigh(self) -> None:
        self.facts = self.knobs.facts(self.dims)
        self.prune(self.facts["fullness"] <= 1)

    def cross(self, name: str, values: Sequence[int]) -> None:
        """Rows run down and `values` across, by broadcasting: only what is kept is ever stored."""
        admitted = None
        if self.admits:
            fullness = np.repeat(self.facts["fullness"], len(values)) if self.facts else None
            admitted = self.admits(crossed(self.dims, name, values), fullness)
        self.dims = {key: column[:, None] for key, column in self.dims.items()}
        self.facts = {key: column[:, None] for key, column in self.facts.items()}
        self.dims[name] = np.array([values], np.int64)
        if name == "blocks":
            self.facts["rounds"] = np.ceil(self.facts["tiles"] / self.dims["blocks"])
        self.prune(True if admitted is None else admitted.reshape(-1, len(values)))

    def keep(self, rows: NDArray[np.bool_] | slice) -> None:
        self.dims, self.facts = where(self.dims, rows), where(self.facts, rows)

    def prune(self, among: NDArray[np.bool_] | bool) -> None:
        known: dict[str, Numeric] = {**self.dims, **self.facts, **self.constants}
        shape = np.broadcast_shapes(*(column.shape for column in self.dims.values()))
        keep, groups = np.broadcast_to(among, shape), self._groups()
        for constraint in [one for one in self.waiting if one.names <= known.keys()]:
            self.waiting.remove(constraint)
            meets = keep & constraint.holds(known)
            is_wiped_out = np.ones(groups.max(initial=0) + 1, bool)
            is_wiped_out[np.broadcast_to(groups, shape)[meets]] = False
            keep = meets | keep & is_wiped_out[groups]
        self.dims, self.facts = (
            {name: np.broadcast_to(column, shape)[keep] for name, column in table.items()}
            for table in (self.dims, self.facts)
        )

    def _groups(self) -> NDArray[np.int64]:
        """A number for each combination of the listed knobs' values."""
        listed = np.broadcast_arrays(0, *(self.dims[n] for n in self.listed if n in self.dims))
        numbers = group_numbers([column.ravel() for column in listed], listed[0].size)
        return numbers.reshape(listed[0].shape)
