"""Choose the few tilings that serve the ranges best, and the sizes at which each takes over."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple, TypeAlias

from autotile.base.ranges import Point, Range, Ranges, Varying, at_sizes, judged_sizes, points_of
from autotile.compiler.kernels import RangedKernel, build
from autotile.compiler.lowering.design import design_for
from autotile.errors import DimsError
from autotile.language.pieces import MOST_PIECES, RangePiece
from autotile.language.workloads import Workload
from autotile.search.spaces import Space

HOPELESS_SLOWDOWN = 1.3
"""A tiling this much slower than the best at one size is not followed further from its probe.
Where timing is dear, the root of it."""

PRICE_OF_A_PIECE = 0.002
"""The share of the time that a further piece must save."""

NEAR_ENOUGH = 1.04
"""Where timing is dear, a finalist is dropped if another tiling comes this close at its probe."""

Sample: TypeAlias = tuple[int, ...]
"""A value of each size, at which tilings are compared."""

Cover: TypeAlias = list[tuple[Sample, Mapping[str, int]]]
"""The last sample and the dims of each piece."""


class Finalist(NamedTuple):
    dims: Mapping[str, int]
    probe: Point
    """The sizes at which it was found."""
    time_us: float
    """There, in a kernel of fixed size."""


class Option(NamedTuple):
    dims: Mapping[str, int]
    times: Mapping[Sample, float]
    """At the sizes where it is worth having."""


def choose_pieces(workload: Workload, finalists: Sequence[Finalist]) -> list[RangePiece]:
    ranges = workload.ranges
    grid = judged_sizes(ranges) if is_dear_to_time(workload) else samples_of(ranges)
    cover = cheapest_cover(grid, list(_timed(workload, finalists, grid)))
    pieces = []
    for sizes, dims in pieces_of(ranges, cover) or [RangePiece(ranges, None)]:
        part = workload.over(sizes)
        pieces.append(RangePiece(sizes, dims if _fits(part, dims) else Space(part).heuristic))
    return pieces


def is_dear_to_time(workload: Workload) -> bool:
    """Two sizes have many neighbours. Rows whose lengths are data are timed one by one."""
    extents = (extent for tensor in workload.definition.timed_values for extent in tensor.shape)
    return len(workload.ranges) > 1 or any(isinstance(extent, Varying) for extent in extents)


def samples_of(ranges: Ranges) -> list[list[int]]:
    """Along each size. With only one, those half-way between the powers of two count too: they
    have tails, and uneven rounds."""
    if len(ranges) > 1:
        return judged_sizes(ranges)
    sizes = ranges[0].sizes
    return [sorted({*sizes, *((low + high) // 2 for low, high in pairwise(sizes))})]


def pieces_of(ranges: Ranges, cover: Cover) -> list[RangePiece]:
    pieces = []
    for ends, dims in cover:
        sizes = []
        for n, size in enumerate(ranges):
            before = (
                other[n] for other, _ in cover if other[:n] == ends[:n] and other[n] < ends[n]
            )
            sizes.append(replace(size, least=max(before, default=size.least - 1) + 1, most=ends[n]))
        pieces.append(RangePiece(tuple(sizes), dims))
    return pieces


def cheapest_cover(grid: Sequence[Sequence[int]], options: Sequence[Option]) -> Cover:
    """For the least geometric mean of the times. Each piece of a size is cut along the next."""
    price = PRICE_OF_A_PIECE * math.prod(map(len, grid))
    costs = [{at: math.log(time) for at, time in option.times.items()} for option in options]

    def cover(spans: tuple[Sequence[int], ...]) -> tuple[float, Cover]:
        """Of the samples whose first sizes lie in these spans."""
        if len(spans) < len(grid):
            return _cheapest_cut(grid[len(spans)], lambda span: cover((*spans, span)))
        samples, best = list(product(*spans)), (math.inf, Cover())
        for option, own in zip(options, costs, strict=True):
            if samples[0] in own and samples[-1] in own:
                cost = price + sum(own.get(sample, math.inf) for sample in samples)
                best = (cost, [(samples[-1], option.dims)]) if cost < best[0] else best
        return best

    return cover(())[1]


def _cheapest_cut(
    sizes: Sequence[int], serve: Callable[[Sequence[int]], tuple[float, Cover]]
) -> tuple[float, Cover]:
    served = cache(lambda start, stop: serve(sizes[start:stop]))

    @cache
    def cut(start: int, pieces: int) -> tuple[float, Cover]:
        best = 0 if start == len(sizes) else math.inf, Cover()
        for stop in range(start + 1, len(sizes) + 1) if pieces else ():
            (cost, first), (more, rest) = served(start, stop), cut(stop, pieces - 1)
            best = (cost + more, first + rest) if cost + more < best[0] else best
        return best

    return cut(0, MOST_PIECES)


def _fits(part: Workload, dims: Mapping[str, int] | None) -> bool:
    """A piece may be too short for its tile to cut an axis, and then keeps more values in UB."""
    with suppress(DimsError):
        return bool(dims and build(part, dims))
    return False


def _timed(
    workload: Workload, finalists: Iterable[Finalist], grid: Sequence[Sequence[int]]
) -> Iterator[Option]:
    """Outwards from each probe. The first tiling that fits all sizes is timed at them all, so that
    a cover exists. Where timing is dear, the largest sizes take longest, and are left to those
    that were found there."""
    fastest, seen = dict[Sample, float](), list[Mapping[str, int]]()
    points = dict(zip(product(*grid), points_of(workload.ranges, grid), strict=True))
    top, is_dear = tuple(along[-1] for along in grid), is_dear_to_time(workload)
    hopeless = math.sqrt(HOPELESS_SLOWDOWN) if is_dear else HOPELESS_SLOWDOWN
    for dims, probe, fixed_time in finalists:
        spared = top if is_dear and top in fastest and top != tuple(probe.values()) else None
        rival = fastest.get(tuple(probe.values()), math.inf) if is_dear else math.inf
        if dims in seen or rival <= NEAR_ENOUGH * fixed_time:
            continue
        seen.append(dims)
        for kernel in _kernels(workload, dims, probe, grid):
            ranges, times = kernel.workload.ranges, dict[Sample, float]()
            own = [
                [n for n in along if s.least <= n <= s.most]
                for s, along in zip(ranges, grid, strict=True)
            ]
            if not all(own):
                continue
            pairs = zip(ranges, own, strict=True)
            ahead = [tuple(along[bisect_left(along[:-1], probe[s.name])] for s, along in pairs)]
            while ahead:
                if (sample := ahead.pop()) not in times and sample != spared:
                    time = times[sample] = kernel.timing_at(points[sample]).time_us
                    fastest[sample] = min(time, fastest.get(sample, math.inf))
                    if time <= hopeless * fastest[sample]:
                        ahead += _neighbours(sample, own)
            yield Option(dims, times)


def _neighbours(sample: Sample, grid: Sequence[Sequence[int]]) -> Iterator[Sample]:
    for n, along in enumerate(grid):
        place = along.index(sample[n])
        for size in along[max(place - 1, 0) : place + 2]:
            yield *sample[:n], size, *sample[n + 1 :]


def _kernels(
    workload: Workload, dims: Mapping[str, int], probe: Point, grid: Sequence[Sequence[int]]
) -> Iterator[RangedKernel]:
    """For all sizes; for those at which one tile holds an axis that is otherwise cut, since a
    reduced row is then read only once; and for those that have work for each part of a split."""
    ranges = workload.ranges
    boxes = [ranges]
    for knob in design_for(workload).knobs.tiles:
        extent = knob.axis.extent * knob.step
        if isinstance(extent, Varying) and len(extent.ranges) == 1 and knob.name in dims:
            (size,) = extent.ranges
            every = range(size.most + 1)
            most = (
                bisect_right(every, dims[knob.name], key=lambda n: at_sizes(extent, {size.name: n}))
                - 1
            )
            if size.least <= most < size.most:
                boxes.append(_with(ranges, replace(size, most=most)))
    for sizes in dict.fromkeys([*boxes, *_split_whole(workload, dims, probe, grid)]):
        with suppress(DimsError):
            kernel = build(workload.over(sizes), dims, comments=0)
            assert isinstance(kernel, RangedKernel)
            yield kernel


def _split_whole(
    workload: Workload, dims: Mapping[str, int], probe: Point, grid: Sequence[Sequence[int]]
) -> Iterator[Ranges]:
    """A piece splits its sum into no more parts than its least size has tiles."""

    def parts(sizes: Ranges) -> int:
        knobs = design_for(workload.over(sizes)).knobs
        with suppress(DimsError):
            return knobs.complete(knobs.check(dims), may_split=False).get("split_k", 1)
        return 1

    ranges, wanted = workload.ranges, dims.get("split_k", 1)
    if wanted > 1 and parts(ranges) < wanted:
        for size, along in zip(ranges, grid, strict=True):
            boxes = [
                _with(ranges, replace(size, least=n + 1)) for n in along if n < probe[size.name]
            ]
            if boxes and (most := parts(boxes[-1])) > parts(ranges):
                yield boxes[bisect_left(boxes, most, key=parts)]


def _with(ranges: Ranges, part: Range) -> Ranges:
    return tuple(part if size.name == part.name else size for size in ranges)
