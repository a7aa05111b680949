"""A kernel with `ranges`, over all of its sizes."""

from dataclasses import dataclass

from autotile.compiler.kernels import RangedKernel
from autotile.language.pieces import read_pieces


@dataclass(frozen=True)
class PieceTimes:
    least: int
    up_to: int
    dims: dict[str, int]
    times_us: dict[int, float]
    """At its ends, and at the powers of two between them."""


@dataclass(frozen=True)
class RangeTimes:
    name: str
    time_us: float
    """The geometric mean that tuning minimises."""
    pieces: list[PieceTimes]


def over_range(kernel: RangedKernel) -> RangeTimes:
    pieces = [
        PieceTimes(
            sizes.least,
            sizes.most,
            dict(dims or {}),
            {size: kernel.timing_at(size).time_us for size in sizes.sizes},
        )
        for sizes, dims in read_pieces(kernel.size, kernel.dims)
    ]
    return RangeTimes(kernel.size.name, kernel.time_us, pieces)
