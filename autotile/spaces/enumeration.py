"""Build the table of legal dims, a column at a time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotile.errors import InputError, suggest
from autotile.integers import ceil_div
from autotile.isa.program import UB
from autotile.lowering.knobs import Knobs
from autotile.lowering.tiles.builder import BUFFERS
from autotile.spaces.constraints import Constraint

Columns = dict[str, NDArray[Any]]

QUANTITIES = ("cores", "tiles", "chunks", "rounds", "elements", "ub_share", "short_stores")


def enumerate_points(
    knobs: Knobs,
    candidates: Mapping[str, Sequence[int]],
    constraints: Sequence[Constraint],
    listed: Sequence[str],
) -> NDArray[np.int64]:
    """A row for each combination of candidates that fits UB and meets the constraints. But no
    constraint removes the last row for a combination of the `listed` knobs' values."""
    for constraint in constraints:
        for name in constraint.names - {*QUANTITIES, *knobs.names, "split_k"}:
            known = (*QUANTITIES, *knobs.names)
            raise InputError(f"{constraint.text!r}: unknown name {name!r}; {suggest(name, known)}")

    dims: Columns = {"split_k": np.ones(1, np.int64)}
    for name in knobs.names:
        if name != "blocks":
            dims = _crossed(dims, name, candidates[name])
    parts = np.broadcast_to(knobs.parts(dims), dims["buffers"].shape)
    dims = _where(dims, parts == dims["split_k"])
    facts = _facts(knobs, dims)
    dims, facts = (_where(columns, facts["ub_share"] <= 1) for columns in (dims, facts))

    # Blocks multiply the table most and change no footprint, so they come after a first pruning.
    late = [constraint for constraint in constraints if constraint.names & {"blocks", "rounds"}]
    early = [constraint for constraint in constraints if constraint not in late]
    keep = _admitted(dims, facts, early, listed)
    dims, facts = (_crossed(_where(c, keep), "blocks", candidates["blocks"]) for c in (dims, facts))
    facts["rounds"] = np.ceil(facts["tiles"] / dims["blocks"])
    dims = _where(dims, _admitted(dims, facts, late, listed))
    return np.stack([dims[name] for name in knobs.names], axis=1)


def _crossed(columns: Columns, name: str, values: Sequence[int]) -> Columns:
    rows = len(next(iter(columns.values())))
    repeated = {key: np.repeat(column, len(values)) for key, column in columns.items()}
    return repeated | {name: np.tile(np.array(values, np.int64), rows)}


def _where(columns: Columns, keep: NDArray[np.bool_]) -> Columns:
    return {name: column[keep] for name, column in columns.items()}


def _groups(columns: Sequence[NDArray[Any]], rows: int) -> NDArray[np.int64]:
    """A number for each row, the same for rows that are the same."""
    groups = np.zeros(rows, np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        groups = np.unique(groups * len(values) + codes, return_inverse=True)[1]
    return groups


def _facts(knobs: Knobs, dims: Columns) -> Columns:
    lowering, parts, rows = knobs.lowering, dims["split_k"], len(dims["buffers"])
    tiles = {axis: np.broadcast_to(tile, rows) for axis, tile in knobs.tile_sizes(dims).items()}
    footprint, short = np.zeros(rows), np.zeros(rows, bool)
    variants = _groups([parts, *(tile < axis.extent for axis, tile in tiles.items())], rows)
    for variant in np.unique(variants):
        members = np.flatnonzero(variants == variant)
        chosen = {axis: tile[members] for axis, tile in tiles.items()}
        first = {axis: int(tile[0]) for axis, tile in chosen.items()}
        plan = lowering.plan_for(first, int(parts[members[0]]))
        # In floats, since the footprint of a tile that is far too large can pass int64.
        sizes = {axis: tile.astype(np.float64) for axis, tile in chosen.items()}
        footprint[members] = plan.footprint(
            UB, plan.sizes(sizes, {BUFFERS: dims["buffers"][members]})
        )
        for axis, tile in chosen.items():
            for cover in plan.covers:
                if cover.dim is plan.dims[axis]:
                    short[members] |= cover.is_short(tile)

    def product(factors: Any) -> NDArray[np.float64]:
        return np.asarray(math.prod(factors, start=np.ones(rows)))

    nest = lowering.main
    return {
        "cores": np.full(rows, lowering.target.vector_cores),
        "tiles": product(ceil_div(axis.extent, tiles[axis]) for axis in nest.parallel) * parts,
        "chunks": np.ceil(product(ceil_div(a.extent, tiles[a]) for a in nest.serial) / parts),
        "elements": product(tiles[axis] for axis in (*nest.parallel, *nest.serial)),
        "ub_share": footprint / lowering.target.memories[UB],
        "short_stores": short,
    }


def _admitted(
    dims: Columns, facts: Columns, constraints: Sequence[Constraint], listed: Sequence[str]
) -> NDArray[np.bool_]:
    keep = np.ones(len(dims["buffers"]), bool)
    groups = _groups([dims[name] for name in listed if name in dims], len(keep))
    for constraint in constraints:
        meets = keep & constraint.holds(dims | facts)
        survivors = np.bincount(groups[meets], minlength=groups.max(initial=0) + 1)
        keep = meets | keep & (survivors[groups] == 0)
    return keep
