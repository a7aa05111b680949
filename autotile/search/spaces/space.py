"""One workload's search space."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from autotile.base import fields
from autotile.base.limits import MOST_BLOCKS
from autotile.compiler.kernels import build
from autotile.compiler.lowering.design import OtherStage, design_for
from autotile.compiler.lowering.stage import KernelStage
from autotile.errors import InputError
from autotile.language.workloads import Narrowing, Workload
from autotile.machine.isa.program import UB
from autotile.search.spaces.candidates import expand, narrow, thin
from autotile.search.spaces.declaration import Declaration, declaration
from autotile.search.spaces.enumeration import enumerate_points
from autotile.search.spaces.rules import Rulebook
from autotile.search.spaces.table import Table

MOST_TILE_SHAPES = 6000
"""Beyond this many combinations of tiles, the longest lists of candidates are thinned."""

MOST_POINTS = 250_000
"""Only long lists in `space` can pass this. They are thinned, and `Space.thinned` says so."""

CORE_COUNTS = ("blocks", "split_k")
"""Knobs for which `whole` means all cores."""


class Space(Table):
    """The legal dims of a workload. A `book` takes the place of its own consumer's rules."""

    def __init__(self, workload: Workload, book: Rulebook | None = None) -> None:
        design = design_for(workload).for_dims(dict.fromkeys({"units"} & workload.space.keys()))
        knobs, declared = design.knobs, declaration(design.knobs.space_file or workload.space_file)
        with fields.at(workload.origin), fields.at("for"):
            book = book or (Rulebook(workload, workload.consumer) if workload.consumer else None)
        if book:
            declared = replace(declared, knobs={**declared.knobs, **book.form.candidates})
        with fields.at(workload.origin), fields.at("space"):
            rules = _rules(knobs, workload.space)
            listed = [name for name, rule in rules.items() if rule.values]
            fixed = {
                name: rule.values[0]
                for name, rule in rules.items()
                if rule.values and not rule.values[1:]
            }
            heuristic = design.complete(fixed, may_split=True)
            candidates = _candidates(knobs, declared, rules, heuristic)
        points, thinned = _legal(knobs, declared, candidates, listed, book)

        wanted = np.array([list(heuristic.values())])
        allowed = all(heuristic[name] in candidates[name] for name in rules)
        allowed = allowed and not (book and book.broken_by(heuristic))
        if allowed and knobs.facts(dict(zip(heuristic, wanted.T, strict=True)))["fullness"] <= 1:
            points = np.concatenate([wanted, points[(points != wanted).any(axis=1)]])
        if "split_k" in knobs.names:
            parts = points[:, knobs.names.index("split_k")]
            points = points[np.isin(parts, [*filter(design.others_fit, np.unique(parts).tolist())])]
        if book and not len(points):
            raise book.refusal()
        if not len(points):
            build(workload, {name: min(values) for name, values in candidates.items()})
            raise InputError(f"{workload.origin}: space: no combination of these values is legal")
        super().__init__(knobs.names, points, heuristic, thinned)
        self._book, self.choices = book, book.consumer.choices if book else 1
        """How many kinds of tiling a search is to find the best of."""

    @cached_property
    def kinds(self) -> NDArray[np.int64]:
        """A number for each row, the same for rows that a consumer counts as one choice."""
        if not self._book or self.choices == 1:
            return np.zeros(len(self), np.int64)
        signatures = [self._book.signature(dims) for dims in self]
        numbers = {signature: n for n, signature in enumerate(dict.fromkeys(signatures))}
        return np.array([numbers[signature] for signature in signatures])

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.knobs).encode() + self.points.tobytes()).hexdigest()


class StageSpace(Space):
    """The legal dims of one of a kernel's other stages, each beside the same `dims` of the rest."""

    def __init__(self, other: OtherStage, dims: Mapping[str, int]) -> None:
        knobs, heuristic = other.stage, other.complete({})
        declared = declaration(knobs.space_file or "derived")
        rules = {name: Narrowing((value,)) for name, value in other.pinned.items()}
        candidates = _candidates(knobs, declared, rules, heuristic)
        points, _ = _legal(knobs, declared, candidates, [*rules], None)
        wanted = np.array([[heuristic[name] for name in knobs.names]])
        points = np.concatenate([wanted, points[(points != wanted).any(axis=1)]])
        columns = {name: np.full(len(points), value) for name, value in dims.items()}
        columns |= other.spelled(dict(zip(knobs.names, points.T, strict=True)))
        Table.__init__(
            self, [*columns], np.column_stack([*columns.values()]), other.spelled(heuristic)
        )
        self._book, self.choices = None, 1


def _legal(
    knobs: KernelStage,
    declared: Declaration,
    candidates: dict[str, list[int]],
    listed: Sequence[str],
    book: Rulebook | None,
) -> tuple[NDArray[np.int64], dict[str, int]]:
    """The rows, and how many candidates are left of each knob whose list had to be thinned."""
    thinned, admits = dict[str, int](), book.admits if book else None
    legal = partial(enumerate_points, knobs, constraints=declared.constraints)
    with fields.at(declared.origin):
        while (points := _held(legal(candidates, listed=listed, admits=admits), knobs)) is None:
            long = [name for name in listed if len(candidates[name]) > 2] or list(candidates)
            longest = max(long, key=lambda name: len(candidates[name]))
            candidates[longest] = thin(candidates[longest], len(candidates[longest]) // 3 + 1)
            thinned[longest] = len(candidates[longest])
    return points, thinned


def _held(regions: Iterable[NDArray[np.int64]], knobs: KernelStage) -> NDArray[np.int64] | None:
    """None as soon as they are too many."""
    held = [np.zeros((0, len(knobs.names)), np.int64)]
    for region in regions:
        held.append(region)
        if sum(map(len, held)) > MOST_POINTS:
            return None
    return np.concatenate(held)


def _rules(knobs: KernelStage, space: Mapping[str, Narrowing]) -> dict[str, Narrowing]:
    rules = {}
    for given, rule in space.items():
        checked = [knobs.check({given: value}) for value in rule.values or ()]
        if name := knobs.resolve(given):
            rules[name] = replace(rule, values=tuple(sorted({d[name] for d in checked})) or None)
    return rules


def _candidates(
    knobs: KernelStage,
    declared: Declaration,
    rules: Mapping[str, Narrowing],
    heuristic: Mapping[str, int],
) -> dict[str, list[int]]:
    tiles, cores = {knob.name: knob for knob in knobs.tiles}, knobs.cores
    candidates = {}
    for name in knobs.names:
        if knob := tiles.get(name):
            entries = declared.knobs.get(name) or declared.knobs[knob.role]
            grain = knob.step * (knob.grain if knob.role == "contiguous" else 1)
            values = expand(entries, knob.extent, cores, grain)
            most = knobs.target.memories[UB] * knob.step
            candidates[name] = [value for value in values if value <= most] or [grain]
        elif name in declared.knobs:
            candidates[name] = expand(
                declared.knobs[name], cores if name in CORE_COUNTS else MOST_BLOCKS, cores
            )
        else:
            raise InputError(f"{declared.origin} has no candidates for {name}")

    listed = {name for name, rule in rules.items() if rule.values}
    free = [name for name in tiles if name not in declared.knobs and name not in listed]
    while math.prod(len(candidates[name]) for name in free) > MOST_TILE_SHAPES:
        longest = max(free, key=lambda name: len(candidates[name]))
        candidates[longest] = thin(candidates[longest], len(candidates[longest]) - 1)

    candidates = {name: sorted({heuristic[name], *candidates[name]}) for name in knobs.names}
    for name, rule in rules.items():
        if rule.divides and name not in tiles:
            raise InputError(f"{name}: `divides` is for the tile of an axis")
        extent = tiles[name].extent if name in tiles else MOST_BLOCKS
        most = knobs.target.memories[UB] if name in tiles else rule.maximum or max(candidates[name])
        candidates[name] = narrow(candidates[name], rule, extent, most)
        if not candidates[name]:
            raise InputError(f"{name}: no value up to {extent:,} meets this rule")
    return candidates
