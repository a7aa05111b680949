"""The directions of an operation's box of elements, in each case: `spans_of`, over arrays."""

from typing import NamedTuple

import numpy as np

from autotile.compiler.bounds.cases import Ints, Mask


class Spans(NamedTuple):
    """Innermost first. One that does not repeat stands for none, and comes last."""

    times: Ints
    """By direction and case."""
    strides: Ints
    """By direction, operand and case."""

    @property
    def volume(self) -> Ints:
        volume: Ints = self.times.prod(axis=0)
        return volume

    def without_first(self, where: Mask) -> "Spans":
        times = np.concatenate([self.times[1:], np.ones_like(self.times[:1])])
        strides = np.roll(self.strides, -1, axis=0)
        return Spans(np.where(where, times, self.times), np.where(where, strides, self.strides))


def joined_spans(sizes: Ints, strides: list[Ints]) -> Spans:
    """There is always at least one."""
    if not len(sizes):
        cases = sizes.shape[1]
        return Spans(np.ones((1, cases), np.int64), np.zeros((1, len(strides), cases), np.int64))
    spans = Spans(sizes.copy(), np.stack(strides, axis=1))
    if len(sizes) == 1:
        return spans
    times, steps = spans = _sorted(spans)
    for n in range(1, len(sizes)):
        runs_on = (steps[n] == steps[n - 1] * times[n - 1]).all(axis=0) & (times[n] > 1)
        times[n] *= np.where(runs_on, times[n - 1], 1)
        steps[n] = np.where(runs_on, steps[n - 1], steps[n])
        times[n - 1] = np.where(runs_on, 1, times[n - 1])
    times, steps = _sorted(spans)
    needed = max(int((times > 1).any(axis=1).sum()), 1)
    return Spans(times[:needed], steps[:needed])


def _sorted(spans: Spans) -> Spans:
    keys = np.where(spans.times > 1, np.abs(spans.strides[:, 0]), np.iinfo(np.int64).max)
    order = np.argsort(keys, axis=0, kind="stable")
    return Spans(
        np.take_along_axis(spans.times, order, 0),
        np.take_along_axis(spans.strides, order[:, None], 0),
    )
