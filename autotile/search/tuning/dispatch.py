"""Choose the few tilings that serve a range best, and the sizes at which each takes over."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from autotile.base.ranges import Varying, at_size
from autotile.compiler.kernels import RangedKernel, build
from autotile.compiler.lowering.design import design_for
from autotile.errors import DimsError
from autotile.language.pieces import MOST_PIECES, RangePiece
from autotile.language.workloads import Workload
from autotile.search.spaces import Space

HOPELESS_SLOWDOWN = 1.3
"""A tiling this much slower than the best at one size is not followed further from its probe."""

PRICE_OF_A_PIECE = 0.002
"""The share of the time that a further piece must save."""


class Finalist(NamedTuple):
    dims: Mapping[str, int]
    probe: int
    """The size at which it was found."""


class Option(NamedTuple):
    dims: Mapping[str, int]
    times: Mapping[int, float]
    """At the sizes where it is worth having."""


def choose_pieces(workload: Workload, finalists: Sequence[Finalist]) -> list[RangePiece]:
    """Sizes half-way between the powers of two count too: they have tails, and uneven rounds."""
    size = workload.range
    assert size
    sizes = sorted({*size.sizes, *((low + high) // 2 for low, high in pairwise(size.sizes))})
    options = list(_timed(workload, finalists, sizes))
    pieces, least = [], size.least
    for most, dims in cheapest_cover(sizes, options) or [(size.most, None)]:
        part = workload.between(least, most)
        fitting = dims if dims and _fits(part, dims) else Space(part).heuristic
        pieces.append(RangePiece(replace(size, least=least, most=most), fitting))
        least = most + 1
    return pieces


def _fits(part: Workload, dims: Mapping[str, int]) -> bool:
    """A piece may be too short for its tile to cut an axis, and then keeps more values in UB."""
    try:
        build(part, dims)
    except DimsError:
        return False
    return True


def cheapest_cover(
    sizes: Sequence[int], options: Sequence[Option]
) -> Sequence[tuple[int, Mapping[str, int] | None]]:
    """The last size and the dims of each piece, for the least geometric mean of the times."""
    price = PRICE_OF_A_PIECE * len(sizes)

    @cache
    def cover(start: int, pieces: int) -> tuple[float, list[tuple[int, Mapping[str, int]]]]:
        best: tuple[float, list[tuple[int, Mapping[str, int]]]] = math.inf, []
        if start == len(sizes):
            return 0, []
        for option in options if pieces else ():
            cost = price
            for stop, size in enumerate(sizes[start:], start + 1):
                if size not in option.times:
                    break
                cost += math.log(option.times[size])
                more, rest = cover(stop, pieces - 1)
                if cost + more < best[0]:
                    best = cost + more, [(size, option.dims), *rest]
        return best

    return cover(0, MOST_PIECES)[1]


def _timed(workload: Workload, finalists: Iterable[Finalist], sizes: list[int]) -> Iterator[Option]:
    """The first tiling that fits the whole range is timed all over it, so that a cover exists."""
    fastest, seen = dict[int, float](), list[Mapping[str, int]]()
    for dims, probe in finalists:
        if dims in seen:
            continue
        seen.append(dims)
        for kernel in _kernels(workload, dims):
            times: dict[int, float] = {}
            own = sizes[: bisect_right(sizes, kernel.size.most)]
            middle = bisect_left(own, probe)
            for outward in own[middle:], own[:middle][::-1]:
                for size in outward:
                    times[size] = kernel.timing_at(size).time_us
                    fastest[size] = min(times[size], fastest.get(size, math.inf))
                    if times[size] > HOPELESS_SLOWDOWN * fastest[size]:
                        break
            yield Option(dims, times)


def _kernels(workload: Workload, dims: Mapping[str, int]) -> Iterator[RangedKernel]:
    """For the whole range, and for the sizes at which one tile holds an axis that is otherwise cut:
    a reduced row is then read only once."""
    size = workload.range
    assert size
    ends = {size.most}
    for knob in design_for(workload).knobs.tiles:
        if isinstance(knob.extent, Varying) and knob.name in dims:
            every = range(size.most + 1)
            ends.add(
                bisect_right(every, dims[knob.name], key=lambda n: at_size(knob.extent, n)) - 1
            )
    for most in sorted(end for end in ends if end >= size.least):
        with suppress(DimsError):
            kernel = build(workload.between(size.least, most), dims)
            assert isinstance(kernel, RangedKernel)
            yield kernel
