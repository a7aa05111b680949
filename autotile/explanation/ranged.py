"""A kernel with `ranges`, over all of its sizes."""

from dataclasses import dataclass

from autotile.base.ranges import Range, largest_point
from autotile.compiler.kernels import RangedKernel
from autotile.language.pieces import read_pieces


@dataclass(frozen=True)
class PieceTimes:
    least: int
    up_to: int
    dims: dict[str, int]
    times_us: dict[int, float]
    """At its ends, and at the powers of two between them."""
    second: Range | None = None
    """Its part of a second size. The times are for the largest of that."""


@dataclass(frozen=True)
class RangeTimes:
    name: str
    time_us: float
    """The geometric mean that tuning minimises."""
    pieces: list[PieceTimes]


def over_range(kernel: RangedKernel) -> RangeTimes:
    ranges, pieces = kernel.workload.ranges, []
    for (first, *others), dims in read_pieces(ranges, kernel.dims):
        rest = largest_point(others)
        times = {n: kernel.timing_at({first.name: n, **rest}).time_us for n in first.sizes}
        pieces.append(PieceTimes(first.least, first.most, dict(dims or {}), times, *others))
    return RangeTimes(" and ".join(size.name for size in ranges), kernel.time_us, pieces)
