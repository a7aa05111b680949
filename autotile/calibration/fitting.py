"""Robust least squares on the logarithms of times and of constants."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.optimize import least_squares

from autotile.base.aliases import Floats
from autotile.calibration.cases import Case, Values
from autotile.calibration.constants import Plausible

OUTLIER = 0.08
"""An error well beyond this hardly pulls: some measured kernels are simply poor."""

SPREAD = 6
"""Before any data, a constant's range is taken to span this many standard deviations."""

FEW_ROWS, LENIENT = 200, 0.5
"""Far from the start, so few rows could all pass for outliers. They get a second fit, which is
lenient at first and hardly pulled by the prior. It counts if it explains them far better."""

LEAST_NOISE = 0.002
STEP, STALE, EVALUATIONS = 0.04, 0.25, 14


class Fit(NamedTuple):
    values: dict[str, float]
    doubts: dict[str, float]
    """The share of each one's uncertainty that the data leaves."""


def fit(
    cases: Sequence[Case], prior: Values, start: Values, ranges: Mapping[str, Plausible]
) -> Fit:
    return _Problem(cases, prior, ranges).solved(start)


class _Problem:
    def __init__(
        self, cases: Sequence[Case], prior: Values, ranges: Mapping[str, Plausible]
    ) -> None:
        self._cases, self._names = cases, list(ranges)
        self._reads = [case.constants_read() for case in cases]
        self._measured = np.log([case.record.time_us for case in cases])
        self._ends = np.log([*ranges.values()]).T
        self._prior, self._spread = self._logarithms(prior), np.ptp(self._ends, axis=0) / SPREAD
        self._shapes = np.unique([case.shape for case in cases], return_inverse=True)[1]
        counts = np.bincount(self._shapes)
        self._in_sweep = counts[self._shapes] > 1
        weights = np.array([case.record.weight for case in cases])
        self._shares = weights / np.bincount(self._shapes, weights)[self._shapes]
        self._weights = np.concatenate(
            [
                np.bincount(self._shapes, weights) / counts,
                (weights / np.sqrt(counts[self._shapes]))[self._in_sweep],
                np.ones(len(ranges)),
            ]
        )
        """Of each residual. A long sweep counts for more, but not in proportion."""
        self._latest: tuple[Floats, Floats] | None = None
        self._noise = OUTLIER

    def solved(self, start: Values) -> Fit:
        logs = self._descended(self._logarithms(start), OUTLIER)
        if len(self._cases) < FEW_ROWS:
            self._noise = LEAST_NOISE
            other = self._descended(self._logarithms(start), LENIENT)
            other = self._descended(other, OUTLIER)
            logs = other if self._unexplained(other) < self._unexplained(logs) / 2 else logs
            self._noise = min(max(self._unexplained(logs), LEAST_NOISE), OUTLIER)
            logs = self._descended(logs, OUTLIER) if self._noise < OUTLIER else logs
        slopes = self._jacobian(logs) * np.sqrt(self._weights)[:, None] / self._noise
        doubts = np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes))) / self._spread
        return Fit(self._values(logs), dict(zip(self._names, doubts.tolist(), strict=True)))

    def _unexplained(self, logs: Floats) -> float:
        return 1.5 * float(np.median(np.abs(self._errors(logs))))

    def _descended(self, logs: Floats, outlier: float) -> Floats:
        found = least_squares(
            self._residuals,
            logs,
            self._jacobian,
            bounds=tuple(self._ends),
            loss=cast(Any, self._loss),
            f_scale=outlier,
            max_nfev=EVALUATIONS,
            ftol=1e-3,
        )
        return found.x

    def _residuals(self, logs: Floats) -> Floats:
        pull = (logs - self._prior) * self._noise / self._spread
        return np.concatenate([self._by_shape(self._errors(logs)[:, None])[:, 0], pull])

    def _loss(self, squares: Floats) -> Floats:
        """Cauchy's for the rows, with its derivatives. The prior never lets go."""
        loss = np.array([np.log1p(squares), 1 / (1 + squares), -1 / (1 + squares) ** 2])
        prior = slice(-len(self._names), None)
        loss[0, prior], loss[1, prior], loss[2, prior] = squares[prior], 1, 0
        weighted: Floats = loss * self._weights
        return weighted

    def _jacobian(self, logs: Floats) -> Floats:
        """Slopes are dear, so they serve until a constant has moved far."""
        if self._latest is None or np.abs(logs - self._latest[0]).max() > STALE:
            values, slopes = self._values(logs), np.zeros((len(self._cases), len(logs)))
            steps = np.where(logs + STEP > self._ends[1], -STEP, STEP)
            for case, reads, row in zip(self._cases, self._reads, slopes, strict=True):
                here = case.time_us(values)
                for n, name in ((n, name) for n, name in enumerate(self._names) if name in reads):
                    there = case.time_us({**values, name: values[name] * np.exp(steps[n])})
                    row[n] = np.log(there / here) / steps[n]
            self._latest = logs.copy(), self._by_shape(slopes)
        return np.concatenate([self._latest[1], np.diag(self._noise / self._spread)])

    def _errors(self, logs: Floats) -> Floats:
        values = self._values(logs)
        errors: Floats = np.log([case.time_us(values) for case in self._cases]) - self._measured
        return errors

    def _by_shape(self, rows: Floats) -> Floats:
        """The tilings of one shape count once in their level, and apart from that in how they
        differ."""
        means = np.zeros((self._shapes.max() + 1, rows.shape[1]))
        np.add.at(means, self._shapes, rows * self._shares[:, None])
        return np.concatenate([means, (rows - means[self._shapes])[self._in_sweep]])

    def _logarithms(self, values: Values) -> Floats:
        logs: Floats = np.clip(np.log([values[name] for name in self._names]), *self._ends)
        return logs

    def _values(self, logs: Floats) -> dict[str, float]:
        return dict(zip(self._names, np.exp(logs).tolist(), strict=True))
