"""Cube dims without a search: of a few customary shapes that fit, the one that looks fastest."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from autotile.base.dtypes import BLOCK
from autotile.base.integers import ceil_div, minimum, round_up
from autotile.compiler.lowering.columns import Columns, crossed, where
from autotile.compiler.lowering.cube.contraction import SIDES
from autotile.compiler.lowering.cube.knobs import CubeKnobs
from autotile.compiler.lowering.cube.operands import Letter, Matrix
from autotile.machine.isa.transfers import Transfer

L0_TILES = (16, 32, 64, 128, 256)
OTHER_TILES = {"m": (48, 96), "n": (48, 96, 160), "k": (8,)}
"""160 divides few of the sizes that the rest do, so that some n leaves no sliver of a last tile."""
K_STEPS = (1, 2, 4, 8, 16)
SWIZZLE = 4

# Rough rates in bytes a cycle, and waits in cycles. They only rank shapes; the timer scores them.
# Ranking by the lower bound takes ten times as long, and favours the shapes where it is loose.
LOAD_RATE, STORE_RATE = 90, 40
LOAD_WAIT, STEP_WAIT, REQUEST_WAIT, LAUNCH_WAIT, CORE_WAIT = 500, 40, 4, 5000, 50


def complete(knobs: CubeKnobs, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
    """`given`, with a value for every other knob. If nothing fits, what comes nearest."""
    dims = dict(given)
    if dims.keys() != set(knobs.names):
        table = _candidates(knobs, given, may_split)
        facts = knobs.facts(table)
        blocks = given.get("blocks") or np.minimum(facts["tiles"], knobs.cores)
        cycles = _rough_cycles(knobs, table, facts, blocks)
        faults = facts["short_stores"], np.maximum(facts["fullness"], 1)
        slices = ceil_div(table["m1"], table["m0"]) * ceil_div(table["n1"], table["n0"])
        best = np.lexsort((-table["k0"], slices, cycles, *faults))[0]
        dims = {name: int(column[best]) for name, column in table.items()}
        dims["blocks"] = int(np.broadcast_to(blocks, len(cycles))[best])
        dims["swizzle"] = given.get("swizzle", SWIZZLE if facts["tiles"][best] > knobs.cores else 1)
    settled = knobs.settled(dims)
    return {name: int(settled[name]) for name in knobs.names}


def _candidates(knobs: CubeKnobs, given: Mapping[str, int], may_split: bool) -> Columns:
    by_name = {knob.name: knob for knob in knobs.tiles}

    def rounded(name: str, sizes: Any) -> Any:
        return minimum(round_up(sizes, by_name[name].grain), by_name[name].extent)

    def options(name: str, *usual: int) -> list[int]:
        return [given[name]] if name in given else list(usual)

    table: Columns = {}
    for letter in SIDES:
        l0, l1 = f"{letter}0", f"{letter}1"
        sizes = (*L0_TILES, *OTHER_TILES[letter], *options(l1))
        table = crossed(table, l0, options(l0, *sorted({rounded(l0, size) for size in sizes})))
        table = crossed(table, l1, options(l1, *(K_STEPS if letter == "k" else (1,))))
        if l1 not in given:  # so far a number of L0 tiles; if its units are coarse, round down
            grain = by_name[l1].grain
            table[l1] = rounded(l1, np.maximum(table[l1] * table[l0] // grain * grain, 1))
    for name in ("l1_buffers", "l0_buffers", "l0c_buffers"):
        table = crossed(table, name, options(name, 2, 1))
    if "buffers" in knobs.names:
        table = crossed(table, "buffers", options("buffers", 2))
    for name in ("vector_tile", "units"):
        table = crossed(table, name, [given[name]]) if name in given else table
    table = crossed(table, "split_k", options("split_k", 1))
    if may_split and "split_k" not in given:
        few = where(table, knobs.count_tiles(table) * 4 <= knobs.cores)
        few["split_k"] = (knobs.cores // knobs.count_tiles(few)).astype(np.int64)
        table = {name: np.concatenate([table[name], few[name]]) for name in table}
    return knobs.settled(table)


def _load_cycles(knobs: CubeKnobs, letter: Letter, own: Any, k: Any) -> Any:
    operand, size = knobs.contraction.operand(letter), knobs.contraction.dtype.size
    at_full_rate = own * k * size / LOAD_RATE
    if not isinstance(operand, Matrix) or operand.strip * size != BLOCK:
        return at_full_rate
    rows, length = (k, own * size) if operand.rows == "k" else (own, k * size)
    requests = Transfer(rows, length, int(operand.pitch) * size).requests(length)
    return np.maximum(at_full_rate, requests * REQUEST_WAIT)


def _rough_cycles(knobs: CubeKnobs, dims: Columns, facts: Columns, blocks: Any) -> Any:
    contraction, size = knobs.contraction, knobs.contraction.dtype.size
    m, n, k = (np.minimum(dims[f"{x}1"], contraction.sides[x].most) for x in SIDES)
    m = np.minimum(m, contraction.usual_rows)
    rows, columns = ceil_div(m, dims["m0"]), ceil_div(n, dims["n0"])

    def overlapped(copies: str, *times: Any) -> Any:
        return np.where(dims[copies] > 1, np.max(times, axis=0), np.sum(times, axis=0))

    waits = rows * columns * ceil_div(k, dims["k0"]) * STEP_WAIT
    multiply = round_up(m, 16) * round_up(n, 16) * k * max(size, size**2 / 2) / 8192 + waits
    to_a, to_b = (knobs.target[f"l1.to_{memory}_rate"] for memory in ("l0a", "l0b"))
    feed = (m * columns / to_a + n * rows / to_b) * k * size + waits
    load = _load_cycles(knobs, "m", m, k) + _load_cycles(knobs, "n", n, k)
    load = load + LOAD_WAIT / dims["l1_buffers"]
    chunk = overlapped("l1_buffers", load, overlapped("l0_buffers", feed, multiply))
    drain = m * n * contraction.result.tensor.dtype.size / STORE_RATE + LOAD_WAIT
    tile = overlapped("l0c_buffers", chunk * facts["chunks"], drain)
    rounds = np.ceil(facts["tiles"] / np.minimum(blocks, knobs.cores))
    combine = (dims["split_k"] > 1) * (LAUNCH_WAIT + drain * 4)
    return rounds * tile + load + drain + combine + blocks * CORE_WAIT
