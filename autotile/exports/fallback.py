"""The last config of a list: small enough for a kernel that keeps more on chip than ours does."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from autotile.compiler.kernels import build
from autotile.errors import UnsuitableError
from autotile.language.workloads import Workload
from autotile.search.consumers.consumer import ExportedConfig
from autotile.search.spaces import Rulebook, Space

GENEROUS_BYTES = 32
"""For each element of a tile. TileLang's stock RMS norm keeps 20."""

TIMED = 8


def fall_back(
    workload: Workload, book: Rulebook, listed: Sequence[Mapping[str, int]], wrong: Sequence[object]
) -> ExportedConfig | None:
    """None if no tile is smaller than those `listed`. `wrong` dims are passed over."""
    found = (dims for dims in _smaller(workload, book, listed) if dims not in wrong)
    if workload.range:
        dims = next((dims for dims in found if _takes_as_many(book, dims, listed[0])), None)
        return ExportedConfig(book.fields(dims), "a smaller fall-back") if dims else None
    kernels = (build(workload, dims) for dims in islice(found, TIMED))
    if not (kernel := min(kernels, key=lambda kernel: kernel.time_us, default=None)):
        return None
    remark = f"{kernel.time_us:.2f} us modelled, a smaller fall-back"
    return ExportedConfig(book.fields(kernel.dims), remark)


def _smaller(
    workload: Workload, book: Rulebook, listed: Sequence[Mapping[str, int]]
) -> Iterator[dict[str, int]]:
    """Tilings of half the least volume, or else of any less; the nearest to the best first."""
    least = min(map(book.volume, listed))
    half = min(least // 2, book.room // GENEROUS_BYTES) if book.geometry.loops else least // 2
    for most in half, least - 1:
        with suppress(UnsuitableError):
            space = Space(workload, book.up_to(most))
            best = [listed[0][knob] for knob in space.knobs]
            distances = np.abs(np.log(space.points / best)).sum(axis=1)
            return (space[row] for row in np.argsort(distances, kind="stable"))
    return iter(())


def _takes_as_many(book: Rulebook, dims: Mapping[str, int], best: Mapping[str, int]) -> bool:
    """Whether `dims` suit every run-time size that `best` suits."""
    own, checked = book.divisibility(dims), book.divisibility(best)
    return not (own and checked) or checked[1] % own[1] == 0
