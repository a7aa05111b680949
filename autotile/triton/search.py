"""Which block sizes to compile next, from what the trials so far gave."""

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from autotile.base.aliases import Floats
from autotile.search.backends.surrogate import most_promising
from autotile.store import Trial
from autotile.triton.knobs import MULTIBUFFER
from autotile.triton.space import ALIGNED, TritonSpace

Rows = NDArray[np.bool_]

FIRST_ROUNDS, ROUND = (3, 3, 4, 6), 8
"""Trials chosen together, to run side by side. They are fixed, so no winner depends on --jobs."""

PATIENCE, GAIN = 40, 1.003
"""The search ends once that many trials in a row have not gained that much."""

PRIOR_SLOPE = -0.2
"""Until trials tell, a tile's time goes with this power of its volume."""
RIDGE = 0.02
SUSPICIOUS = 2
"""After that many wrong kernels of a kind, and no right one, the kind is given up."""

_OVERFLOW = re.compile(r"(\w+) overflow: ([\d,]+) bytes needed, ([\d,]+) available")


class Search:
    """A regression on the traits of block sizes gives each row an estimate, and the surrogate
    learns where that is wrong. Half of each later round looks around the fastest so far."""

    def __init__(self, space: TritonSpace, trials: Mapping[int, Trial]) -> None:
        """`trials` are by row. The caller adds each one that it scores."""
        self._space, self._trials = space, trials
        self._baseline = space.index(space.baseline)
        column = space.knobs.index(MULTIBUFFER)
        self._buffered = space.points[:, column]
        self._sizes = np.maximum(np.delete(space.points, column, axis=1), 0.5)
        self._octaves = np.log2(self._sizes / self._sizes[self._baseline])
        self._volumes = self._octaves.sum(axis=1)
        self._alignments = np.gcd(self._sizes.astype(int), ALIGNED)
        self._traits = np.column_stack([*self._each_trait()])
        self._places = np.column_stack([1.5 * self._octaves, self._volumes, self._buffered])

    def rounds(self, times: Floats) -> Iterator[list[int]]:
        record, since, sizes = math.inf, 0, iter(FIRST_ROUNDS)
        configs = list(map(self._space.index, self._space.configs))
        while since < PATIENCE:
            size = next(sizes, ROUND)
            configs = [row for row in configs if math.isnan(times[row])]
            rows = self._chosen(times, size, configs[: size // 2])
            if not (rows := rows or configs[:size]):
                return
            yield rows
            best = float(self._right(times).min(initial=math.inf, where=~np.isnan(times)))
            has_gained = best * GAIN < record or bool(configs)
            record, since = (best, 0) if has_gained else (record, since + len(rows))

    def _chosen(self, times: Floats, count: int, given: list[int]) -> list[int]:
        right, tried = self._right(times), np.flatnonzero(~np.isnan(times))
        is_open = np.isnan(times) & ~self._overflowing(tried) & ~self._suspect(tried)
        timed = np.flatnonzero(np.isfinite(right))
        estimates = self._estimates(timed, right[timed])
        rows = list(given)
        if len(timed) < 2:
            rows += self._ladder(is_open, tried, timed)
        elif count == ROUND:
            rows += self._around(timed[right[timed].argmin()], is_open, estimates)[: count // 2]
        rows = list(dict.fromkeys(rows))[:count]
        is_open[rows] = False
        # One step at a time beyond what is known to fit: most of those trials overflow.
        reach = self._volumes[timed].max(initial=0) + (2 if len(tried) < ROUND else 1)
        is_near = is_open & (self._volumes <= reach)
        known = np.isfinite(right)
        hopeful = np.where(known | (is_near if is_near.any() else is_open), estimates, math.inf)
        seen = np.where(known, right, math.nan)
        return rows + most_promising(self._places, hopeful, seen, count - len(rows))

    def _right(self, times: Floats) -> Floats:
        """A wrong kernel has a time too, which counts for nothing."""
        right = times.copy()
        right[[row for row in self._trials if self._trials[row].rejection]] = math.inf
        return np.where(np.isnan(times), math.nan, right)

    def _each_trait(self) -> Iterator[Floats]:
        yield from (self._volumes, self._volumes**2 / 8, self._buffered / 2)
        yield self._buffered * self._volumes / 4
        for sizes, octaves, alignments in zip(
            self._sizes.T, self._octaves.T, self._alignments.T, strict=True
        ):
            yield from (octaves / 2, octaves**2 / 16)
            yield from ((alignments < grain) / 2 for grain in (ALIGNED // 2, ALIGNED))
            for extent in self._space.extents:
                for cores in (1, *self._space.cores):
                    share = sizes * cores
                    yield np.minimum(np.log(np.ceil(extent / share) * share / extent), 2)

    def _estimates(self, rows: NDArray[np.intp], times: Floats) -> Floats:
        """Waste is a trait for every extent and count of cores, as none says which a knob cuts."""
        prior: Floats = PRIOR_SLOPE * math.log(2) * self._volumes - 0.05 * self._buffered
        prior += 0.1 * ((self._alignments < ALIGNED) & (self._sizes > 4 * ALIGNED)).sum(axis=1)
        if len(rows) < 2:
            return np.exp(prior)
        # The fast trials matter most, and the slowest would otherwise decide the fit.
        weights = np.maximum(times.min() / times, 0.1)
        errors = np.log(times) - prior[rows]
        traits = self._traits - np.average(self._traits[rows], axis=0, weights=weights)
        typical = np.average(errors, weights=weights)
        known = traits[rows] * weights[:, None]
        dual = np.linalg.solve(
            known @ known.T + RIDGE * np.eye(len(rows)), (errors - typical) * weights
        )
        estimates: Floats = np.exp(prior + typical + np.clip(traits @ (known.T @ dual), -5, 5))
        return estimates

    def _ladder(self, is_open: Rows, tried: NDArray[np.intp], timed: NDArray[np.intp]) -> list[int]:
        """Tiles of other volumes than today's, in its proportions: larger, unless it has failed."""
        steps = (2, 4, 1) if len(timed) or not len(tried) else (-1, -2, -3)
        costs = 0.3 * self._octaves.std(axis=1) if self._octaves.size else 0.0
        costs += 0.1 * (self._alignments < np.minimum(self._sizes, ALIGNED)).sum(axis=1)
        costs += 0.2 * (self._buffered != self._buffered[self._baseline])
        misses = (
            np.where(is_open, np.abs(self._volumes - step) + costs, math.inf) for step in steps
        )
        rows = [int(miss.argmin()) for miss in misses if is_open.any()]
        return rows if len(tried) else [self._baseline, *rows]

    def _around(self, best: int, is_open: Rows, estimates: Floats) -> list[int]:
        """The most promising move of each knob alone, up and down; then those of all together."""
        moves = np.sign(self._space.points - self._space.points[best])
        distances = np.abs(self._octaves - self._octaves[best]).sum(axis=1)
        costs = np.log(estimates) + 0.1 * distances + 0.02 * np.abs(moves).sum(axis=1)
        rows = np.flatnonzero(is_open & (distances <= 2))
        rows = rows[costs[rows].argsort(kind="stable")]
        _, firsts = np.unique(moves[rows], axis=0, return_index=True)
        chosen = [*rows[np.sort(firsts)][: ROUND // 2 - 1], *rows[: ROUND // 2]]
        return list(dict.fromkeys(map(int, chosen)))

    def _overflowing(self, tried: NDArray[np.intp]) -> Rows:
        """Buffers grow with each size, and no faster than it. So an overflow rules out larger
        tiles, and smaller ones that need no less padding, as far as it exceeds the memory.
        Where a tile that fits contradicts that, the overflow rules out nothing."""
        ruled_out = np.zeros(len(self._sizes), bool)
        fitting = [row for row in tried if self._trials[row].time_us]
        for row in tried:
            if found := _OVERFLOW.match(self._trials[row].rejection or ""):
                needed, available = (int(number.replace(",", "")) for number in found.groups()[1:])
                shares = np.minimum(self._sizes / self._sizes[row], 1).prod(axis=1)
                beyond = needed * shares > available
                beyond &= (self._alignments <= self._alignments[row]).all(axis=1) | (shares == 1)
                if found[1] != "UB":  # only there does the compiler retry with single buffers
                    beyond &= self._buffered >= self._buffered[row]
                if not beyond[fitting].any():
                    ruled_out |= beyond
        return ruled_out

    def _suspect(self, tried: NDArray[np.intp]) -> Rows:
        """A kernel may be right only where a block covers a row, or divides it, as today's does."""
        wrong = [row for row in tried if self._trials[row].verified == "failed"]
        right = [row for row in tried if self._trials[row].verified in ("full", "sampled")]
        suspect = np.zeros(len(self._sizes), bool)
        for sizes in self._sizes.T if len(wrong) >= SUSPICIOUS else ():
            today = sizes[self._baseline]
            kinds = [sizes < today, sizes > today, np.log2(sizes / today) % 1 > 0]
            for extent in self._space.extents:
                kinds += [sizes < extent, sizes > extent, extent % sizes > 0]
            kinds = [kind for kind in kinds if not kind[[self._baseline, *right]].any()]
            for kind in sorted(kinds, key=lambda kind: (-kind[wrong].sum(), kind.sum()))[:1]:
                if kind[wrong].sum() >= SUSPICIOUS:
                    suspect |= kind
        return suspect
