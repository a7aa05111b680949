"""Among tilings that tie, the one that depends least on the model's uncertain constants."""

from collections.abc import Iterable
from statistics import fmean

from autotile.base.integers import ceil_div
from autotile.confidence import nearby_targets
from autotile.search.backends import Backend
from autotile.store import Trial

TIE = 0.002
"""A tiling ties with the fastest if it is no more than this slower."""

MOST_RIVALS = 4
"""Of those that tie, how many are timed again."""


def steadiest(backend: Backend, trials: Iterable[Trial], most_us: float) -> Trial | None:
    """The one with the least mean time on nearby targets, if that beats the fastest's by more than
    a tie. It takes no longer than `most_us`."""
    timed = sorted(
        ((one.time_us, one) for one in trials if one.time_us and not one.rejection),
        key=lambda pair: pair[0],
    )
    tied = [one for time_us, one in timed if time_us <= min(most_us, timed[0][0] * (1 + TIE))]
    # Neighbours in this order are mostly the same kernel, so the rivals are spread over it.
    rivals = tied[:: ceil_div(len(tied), MOST_RIVALS) or 1]
    if len(rivals) < 2:
        return None
    targets = nearby_targets(backend.workload.target)
    times = [backend.times_on(targets, rival.dims) for rival in rivals]
    if not all(times):
        return None
    means = list(map(fmean, times))
    return rivals[means.index(min(means))] if min(means) * (1 + TIE) < means[0] else None
