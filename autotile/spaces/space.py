"""One workload's search space."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from autotile import fields
from autotile.errors import InputError
from autotile.isa.program import UB
from autotile.kernels import build
from autotile.lowering.heuristic import complete
from autotile.lowering.knobs import MOST_BLOCKS, Knobs, knobs_of
from autotile.lowering.plan import lower
from autotile.spaces.candidates import expand, narrow, thin
from autotile.spaces.declaration import Declaration, declaration
from autotile.spaces.enumeration import enumerate_points
from autotile.workloads import Narrowing, Workload

MOST_TILE_SHAPES = 6000
"""Beyond this many combinations of tiles, the longest lists of candidates are thinned."""

MOST_BUFFERS = 8


class Space:
    """The legal dims of a workload. `points` has a row for each, and a column for each knob."""

    def __init__(self, workload: Workload) -> None:
        knobs, declared = knobs_of(lower(workload)), declaration(workload.space_file)
        self.knobs = knobs.names
        with fields.at(workload.origin), fields.at("space"):
            rules = _rules(knobs, workload.space)
            listed = [name for name, rule in rules.items() if rule.values]
            fixed = {
                name: rule.values[0]
                for name, rule in rules.items()
                if rule.values and not rule.values[1:]
            }
            heuristic = complete(knobs, knobs.check(fixed), may_split=True)
            candidates = _candidates(knobs, declared, rules, heuristic)
        with fields.at(declared.origin):
            points = enumerate_points(knobs, candidates, declared.constraints, listed)

        wanted = np.array([list(heuristic.values())])
        allowed = all(heuristic[name] in candidates[name] for name in rules)
        if allowed and knobs.footprint(heuristic) <= workload.target.memories[UB]:
            points = np.concatenate([wanted, points[(points != wanted).any(axis=1)]])
        if not len(points):
            build(workload, {name: min(values) for name, values in candidates.items()})
            raise InputError(f"{workload.origin}: space: split_k exceeds the reduced axis's tiles")
        points.flags.writeable = False
        self.points = points
        self.heuristic = self[int(np.abs(np.log(points / wanted)).sum(axis=1).argmin())]
        """The dims that need no search, or the nearest to them that the workload allows."""

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, row: int) -> dict[str, int]:
        return dict(zip(self.knobs, self.points[row].tolist(), strict=True))

    def __iter__(self) -> Iterator[dict[str, int]]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, dims: object) -> bool:
        return isinstance(dims, Mapping) and self._key(dims) in self._rows

    def index(self, dims: Mapping[str, int]) -> int:
        return self._rows[self._key(dims)]

    def sample(self, n: int, seed: int = 0) -> list[dict[str, int]]:
        """`min(n, len(self))` different dims."""
        if n < 0 or seed < 0:
            raise InputError(f"n and seed must be 0 or more, not {n} and {seed}")
        rows = np.random.default_rng(seed).choice(len(self), min(n, len(self)), replace=False)
        return [self[row] for row in rows]

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.knobs).encode() + self.points.tobytes()).hexdigest()

    @cached_property
    def _rows(self) -> dict[tuple[object, ...], int]:
        return {tuple(point): row for row, point in enumerate(self.points.tolist())}

    def _key(self, dims: Mapping[str, int]) -> tuple[object, ...]:
        return tuple(map(dims.get, self.knobs)) if len(dims) == len(self.knobs) else ()

    def __repr__(self) -> str:
        return f"<Space of {len(self):,} dims over {', '.join(self.knobs)}>"


def _rules(knobs: Knobs, space: Mapping[str, Narrowing]) -> dict[str, Narrowing]:
    rules = {}
    for given, rule in space.items():
        for value in rule.values or (rule.minimum or 1,):
            knobs.check({given: value})
        if name := knobs.resolve(given):
            rules[name] = rule
    return rules


def _candidates(
    knobs: Knobs,
    declared: Declaration,
    rules: Mapping[str, Narrowing],
    heuristic: Mapping[str, int],
) -> dict[str, list[int]]:
    target = knobs.lowering.target
    cores, most = target.vector_cores, target.memories[UB]
    extents = {"blocks": MOST_BLOCKS, "buffers": MOST_BUFFERS, "split_k": MOST_BLOCKS}
    candidates = {
        name: expand(declared.knobs[name], cores, cores) for name in ("blocks", "split_k")
    }
    candidates["buffers"] = expand(declared.knobs["buffers"], MOST_BUFFERS, cores)
    for knob in knobs.tiles:
        entries = declared.knobs.get(knob.name) or declared.knobs[knob.role]
        grain = knob.step * (knob.grain if knob.role == "contiguous" else 1)
        values = expand(entries, knob.extent, cores, grain)
        candidates[knob.name] = [value for value in values if value <= most * knob.step] or [grain]
        extents[knob.name] = knob.extent

    free = [knob.name for knob in knobs.tiles if not rules.get(knob.name, Narrowing()).values]
    while math.prod(len(candidates[name]) for name in free) > MOST_TILE_SHAPES:
        longest = max(free, key=lambda name: len(candidates[name]))
        candidates[longest] = thin(candidates[longest], len(candidates[longest]) - 1)

    candidates = {name: sorted({heuristic[name], *candidates[name]}) for name in knobs.names}
    for name, rule in rules.items():
        if rule.divides and name not in (knob.name for knob in knobs.tiles):
            raise InputError(f"{name}: `divides` is for the tile of an axis")
        ceiling = cores if name in ("blocks", "split_k") and not rule.maximum else most
        candidates[name] = narrow(candidates[name], rule, extents[name], ceiling)
        if not candidates[name]:
            raise InputError(f"{name}: no value up to {extents[name]:,} meets this rule")
    return candidates
