"""triton-ascend: the best few `triton.Config`s, for its autotuner to choose from on the device."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from autotile.base.aliases import Numeric
from autotile.base.integers import ceil_div
from autotile.search.consumers import sources
from autotile.search.consumers.attention import attention_form
from autotile.search.consumers.consumer import ALIGNED, ALL_CORES, NO_SPLIT, Consumer, Fields, Form
from autotile.search.consumers.geometry import Geometry, KernelAxis, Quantities

ABOUT = """\
Configs for triton.autotune on triton-ascend, found by autotile. The fastest is first.

Along an axis, BLOCK is one program's share, and BLOCK_SUB the tile that it steps by. The grid is
cdiv(extent, BLOCK) along each axis that has a BLOCK, of which there are three at most. Along
any other, each program steps over the whole extent. The last tile needs a mask."""

GRID_AXES = 3

POSITIONS_PER_CORE = 4
"""With fewer than these, the axes of a grid cannot be shared out evenly."""


@lru_cache(maxsize=2**16)
def _box(tiles: tuple[int, ...], programs: int) -> tuple[int, tuple[int, ...]]:
    """The volume and the sides of the smallest box of tiles of which `programs` cover all."""
    if not tiles:
        return 1, ()
    boxes = []
    for side in {ceil_div(tiles[0], cuts) for cuts in range(1, min(tiles[0], programs) + 1)}:
        volume, sides = _box(tiles[1:], programs // ceil_div(tiles[0], side))
        boxes.append((side * volume, (side, *sides)))
    return min(boxes)


def _grid_loops(geometry: Geometry) -> tuple[KernelAxis, ...]:
    """The outermost axes, or the longest if those are short. All configs are for one kernel, so
    this cannot depend on the tiles."""
    loops = geometry.parallel
    positions = math.prod(int(loop.declared) for loop in loops[:GRID_AXES])
    if positions >= POSITIONS_PER_CORE * geometry.declared["cores"]:
        return loops[:GRID_AXES]
    longest = sorted(loops, key=lambda loop: -(int(loop.declared) // loop.grain))[:GRID_AXES]
    return tuple(loop for loop in loops if loop in longest)


def _box_volume(geometry: Geometry, dims: Quantities) -> Numeric:
    volume = np.vectorize(
        lambda programs, *tiles: _box(tuple(map(int, tiles)), int(programs))[0], [float]
    )
    grid = _grid_loops(geometry)
    inside = math.prod(loop.tiles(dims) for loop in geometry.parallel if loop not in grid)
    return inside * volume(dims["blocks"], *(loop.tiles(dims) for loop in grid))


def _lettered(geometry: Geometry) -> Iterator[tuple[str, KernelAxis]]:
    letters = itertools.chain("XYZWVT", (f"X{n}" for n in itertools.count(2)))
    for letter, loop in zip(letters, geometry.loops, strict=False):
        yield "R" * loop.is_reduced + letter, loop


def _grid(geometry: Geometry, dims: Quantities) -> dict[KernelAxis, int]:
    """The most programs along each axis. One that varies gets all that the others leave."""
    loops = _grid_loops(geometry)
    tiles = tuple(ceil_div(int(loop.declared), loop.tile(dims)) for loop in loops)
    _, sides = _box(tiles, dims["blocks"])
    grid = dict(zip(loops, map(ceil_div, tiles, sides), strict=True))
    for loop in (loop for loop in loops if not isinstance(loop.extent, int)):
        grid[loop] = dims["blocks"] // (math.prod(grid.values()) // grid[loop])
    return grid


def _vector(geometry: Geometry, dims: Quantities) -> Fields:
    grid, fields = _grid(geometry, dims), {}
    for letter, loop in _lettered(geometry):
        if loop in grid:
            fields[f"{letter}BLOCK"] = ceil_div(loop.tiles(dims), grid[loop]) * loop.tile(dims)
        fields[f"{letter}BLOCK_SUB"] = loop.tile(dims)
    return fields | {"multibuffer": dims["buffers"] == 2}


def _vector_legend(geometry: Geometry, dims: Quantities) -> Sequence[str]:
    return [f"Axes: {'; '.join(f'{letter} is {loop}' for letter, loop in _lettered(geometry))}."]


def _matmul(geometry: Geometry, dims: Quantities) -> Fields:
    blocks = {f"BLOCK_{side.upper()}": dims[f"{side}1"] for side in "mnk"}
    return blocks | {"GROUP_M": dims["swizzle"], "multibuffer": dims["l1_buffers"] == 2}


CONSUMER = Consumer(
    title="Triton",
    forms={
        "vector operator": Form(
            rules=NO_SPLIT
            | ALIGNED
            | {
                "buffers <= 2": "there are two buffers at most",
                "varies or box <= rounds": "a program's tiles form a box",
            },
            terms={"box": _box_volume},
            fields=_vector,
            legend=_vector_legend,
        ),
        "matmul": Form(
            rules=NO_SPLIT
            | ALL_CORES
            | {
                "4 * m1 * n1 <= L0C": "the accumulator fits L0C",
                "l1_buffers <= 2": "there are two buffers at most",
                "l1_buffers * (m1 + n1) * k1 * bytes <= L1": "every copy of A and B fits L1",
            },
            fields=_matmul,
            legend=lambda _, dims: [f"Launch {dims['cores']} programs, which take tiles in turn."],
        ),
        "fused attention": attention_form(
            "BLOCK_M",
            "BLOCK_N",
            "UB",
            {"not masked or m != n or queries % keys == 0": "BLOCK_N divides a masked BLOCK_M"},
        ),
    },
    write=lambda sections: sources.module(ABOUT, sections, "triton.Config({})", "import triton"),
    choices=5,
    takes_renames=True,
)
