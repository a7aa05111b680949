"""A local search over the legal points, in log space.

A point has hundreds of neighbours: tiles grown, shrunk, or traded against each other. That is too
many to try in turn, so a Gaussian process over the trials so far picks the most promising.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

NEAR, WIDE = 300, 2400
"""The candidates are the NEAR untried points nearest the best, and as many drawn from the WIDE."""

FITTED_TRIALS = 48
"""Only the fastest are fitted, so that a late proposal costs no more than an early one."""

LENGTH_SCALE = 2.5  # octaves
NOISE, PRIOR, OPTIMISM = 0.02, 0.5, 2.0  # in standardised regret


def local_search(
    points: NDArray[np.int64], tiles: list[int], times: Floats, rng: np.random.Generator
) -> Iterator[int]:
    """Yield untried rows. The caller fills in each one's time before it asks for the next.

    `tiles` lists the columns that are tile sizes. A time is NaN if untried, infinite if rejected;
    at least one is finite.
    """
    octaves = np.log2(points)
    # With the tile's volume as a coordinate, trading one axis for another is a short step.
    places = np.column_stack([octaves, octaves[:, tiles].sum(axis=1)])
    best, by_distance = -1, np.arange(len(points))
    while True:
        timed = np.flatnonzero(np.isfinite(times))
        fastest = timed[np.argsort(times[timed], kind="stable")[:FITTED_TRIALS]]
        if fastest[0] != best:
            best = fastest[0]
            by_distance = np.argsort(np.abs(places - places[best]).sum(axis=1), kind="stable")
        around = by_distance[np.isnan(times[by_distance])][:WIDE]
        candidates = np.concatenate([around[:NEAR], rng.choice(around, NEAR)])
        hopes = _optimistic_regret(places[fastest], times[fastest], places[candidates])
        yield int(candidates[hopes.argmin()])


def _optimistic_regret(known: Floats, times: Floats, candidates: Floats) -> Floats:
    """The lower confidence bound on how far each candidate is from the best."""
    regret = np.log(np.log(times / times.min()) + 0.1)  # spreads the good trials apart
    regret = (regret - regret.mean()) / (regret.std() or 1.0)
    similarity = _matern(candidates, known)
    precision = np.linalg.inv(_matern(known, known) + NOISE * np.eye(len(known)))
    # Not `@`: for a product this small, BLAS wakes threads that then spin through the next trial.
    weights = np.einsum("ck,kj->cj", similarity, precision)
    variance = np.maximum(1 - (weights * similarity).sum(axis=1), 0)
    bound: Floats = PRIOR + weights @ (regret - PRIOR) - OPTIMISM * np.sqrt(variance)
    return bound


def _matern(rows: Floats, columns: Floats) -> Floats:
    offsets = rows[:, None] - columns
    distance = np.sqrt(np.einsum("rck,rck->rc", offsets, offsets)) / LENGTH_SCALE
    similarity: Floats = (1 + distance) * np.exp(-distance)
    return similarity
