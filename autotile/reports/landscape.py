"""Time over two knobs, around a winner.

A search that proves its answer in a few trials leaves too few to draw, and none that overflow. So
the grid is compiled afresh, and the limit in it is the compiler's own.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count, product

import pandas as pd

from autotile.compiler.kernels import Kernel
from autotile.errors import InputError, suggest
from autotile.explanation.neighbours import Dial, dials, turned
from autotile.explanation.subjects import ExplainedKernel
from autotile.reports.results import Results

MOST_RUNGS = 9
"""Values of each knob."""


@dataclass(frozen=True, eq=False)
class Landscape:
    """The other knobs are the winner's. All times are modelled, by today's model."""

    kernel: Kernel
    size: Mapping[str, int]
    """With `ranges`, the map is of the largest size."""
    x: str
    y: str
    grid: pd.DataFrame
    """A row for each cell: `x`, `y`, `time_us`, and the memory that it `overflows`, if any."""


def landscape(
    results: Results, study: int | None, knobs: tuple[str, str] | None = None
) -> Landscape | None:
    """None if the study has no winner that our compiler can build, such as one of AKG's."""
    kernel = results.kernel(study)
    if kernel is None:
        return None
    subject = ExplainedKernel.of(kernel)
    x, y = _chosen(subject, knobs)
    cells = [
        (across, up, turned(subject, {x.name: across, y.name: up}))
        for across, up in product(_rungs(subject, x), _rungs(subject, y))
    ]
    rows = [(across, up, cell.time_us, cell.overflows) for across, up, cell in cells]
    grid = pd.DataFrame(rows, columns=["x", "y", "time_us", "overflows"])
    return Landscape(subject.kernel, subject.size, x.name, y.name, grid.astype({"time_us": float}))


def _chosen(subject: ExplainedKernel, names: tuple[str, str] | None) -> tuple[Dial, Dial]:
    """By default the cube's result tile, or the tiles of the two longest axes."""
    known = {dial.name: dial for dial in dials(subject)}
    if names is None:
        tiles = [dial for dial in known.values() if dial.is_tile and dial.most > 4 * dial.grain]
        longest = [dial.name for dial in sorted(tiles, key=lambda dial: -dial.most)]
        if "l0c_buffers" in known:
            longest = [name for name in ("m1", "n1", "k1") if name in longest]
        first, second, *_ = (*longest, "blocks", "buffers" if "buffers" in known else "l1_buffers")
        names = first, second
    for name in names:
        if name not in known:
            raise InputError(f"unknown knob {name!r}; {suggest(name, known)}")
    if names[0] == names[1]:
        raise InputError(f"a map needs two knobs, not {names[0]!r} twice")
    return known[names[0]], known[names[1]]


def _rungs(subject: ExplainedKernel, dial: Dial) -> list[int]:
    """The finest ladder of values through the winner's that reaches past what fits."""
    value, doublings = subject.kernel.dims[dial.name], 1
    while dial.is_tile and (larger := dial.scaled(value, 2**doublings)) < dial.most:
        if turned(subject, {dial.name: larger}).overflows:
            break
        doublings += 1
    for factors in _ladders(doublings):
        rungs = {value, *(dial.scaled(value, factor) for factor in factors)}
        if len(rungs) <= MOST_RUNGS:
            break
    return sorted(rungs)


def _ladders(doublings: int) -> Iterator[list[float]]:
    """Ever coarser ladders of factors, from an eighth or a quarter up to `2 ** doublings`."""
    for halvings in (3, 2):
        powers = [2.0**power for power in range(-halvings, doublings + 1)]
        yield [*powers, *(1.5 * power for power in powers[:-1])]
    for stride in count(1):
        yield [2.0**power for power in range(doublings, -4, -stride)]
