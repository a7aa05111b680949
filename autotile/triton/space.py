"""The block sizes that are worth trying in a user's kernel."""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np

from autotile.base import fields
from autotile.base.integers import ceil_div, round_up
from autotile.errors import InputError
from autotile.language.workloads import Narrowing, Workload
from autotile.search.spaces import Table
from autotile.triton.knobs import MULTIBUFFER, Survey

MOST_POINTS = 20_000
WHOLE_RANGE = 512
"""A range of up to this many values is taken whole."""
MOST_CANDIDATES = 128
"""Of a knob that has no such range."""
ALIGNED = 16
"""Elements: so many of 16 or 32 bits fill whole blocks of 32 bytes."""
BELOW, ABOVE = 8, 256
"""How many times smaller and larger than today's a size may be, unless `space` says."""


class TritonSpace(Table):
    """Only the compiler knows what fits, so a point may fail to compile."""

    def __init__(self, workload: Workload, survey: Survey, with_baseline: bool = False) -> None:
        self.baseline = survey.baseline(workload.space)
        self.cores = workload.target.cores, workload.target.vector_cores
        self.extents = survey.extents
        with fields.at(workload.origin), fields.at("space"):
            stated = {k: rule for k, rule in workload.space.items() if rule != Narrowing()}
            rules = {k: {**survey.declared, **stated}.get(k, Narrowing()) for k in self.baseline}
            ranked = {knob: self._ranked(knob, rule, survey) for knob, rule in rules.items()}
        while math.prod(map(len, ranked.values())) > MOST_POINTS:
            longest = max(ranked, key=lambda knob: len(ranked[knob]))
            ranked[longest] = _thinned(ranked[longest], bool(rules[longest].values))
        thinned = {k: len(x) for k, x in ranked.items() if len(x) < len(rules[k].values or ())}
        configs = [
            {knob: config.get(knob, value) for knob, value in self.baseline.items()}
            for config in survey.configs
        ]
        self.configs = [one for one in configs if all(_obeys(one[k], rules[k]) for k in rules)]
        """Those of `triton.autotune` that `space` allows."""
        extras = [*[self.baseline] * with_baseline, *self.configs]
        rows = [*(tuple(dims.values()) for dims in extras), *product(*map(sorted, ranked.values()))]
        super().__init__(list(rules), np.array(list(dict.fromkeys(rows))), self.baseline, thinned)

    def _ranked(self, knob: str, rule: Narrowing, survey: Survey) -> list[int]:
        """The knob's candidates, the likeliest first."""
        today = survey.today[knob]
        if knob == MULTIBUFFER or isinstance(today, bool):
            if max(rule.values or [0]) > 1:
                raise InputError(f"{knob}: it is 0 or 1")
            values = [value for value in (0, 1) if _obeys(value, rule)]
        elif rule.values:
            values = list(rule.values)
        else:
            values = self._sizes(max(today, 1), rule)
        if not values:
            raise InputError(f"{knob}: no value meets this rule")
        return values

    def _sizes(self, today: int, rule: Narrowing) -> list[int]:
        step, widest = rule.multiple_of or 1, 2 * max(self.extents, default=today)
        least = max(today // BELOW, 1) if rule.minimum is None else rule.minimum
        most = (
            min(today * ABOVE, max(widest, today), 2**17) if rule.maximum is None else rule.maximum
        )
        if rule.minimum is None:
            least = min(least, max(most // BELOW, 1))
        if rule.maximum is None:
            most = max(most, 2 * least, today)
        every = range(round_up(least, step), most + 1, step)
        likely = [
            today,
            *_likely_sizes(self.extents, self.cores, step, most),
            *every[:1],
            *every[-1:],
        ]
        is_whole = rule.maximum is not None and len(every) <= WHOLE_RANGE
        sizes = [
            size for size in dict.fromkeys([*likely, *(every if is_whole else ())]) if size in every
        ]
        if rule.divides:
            sizes = [size for size in sizes if size and any(n % size == 0 for n in self.extents)]
        return sizes if is_whole else sizes[:MOST_CANDIDATES]


def _likely_sizes(
    extents: Iterable[int], cores: Iterable[int], step: int, most: int
) -> Iterable[int]:
    """Powers of two; then what cuts an extent into even parts, or even shares of the cores."""

    def aligned(size: int) -> int:
        grain = math.lcm(step, ALIGNED if size > 4 * ALIGNED else 1)
        return int(round_up(size, grain))

    powers = [1 << n for n in range(most.bit_length())]
    yield from powers
    yield from (aligned(extent) for extent in extents)
    yield from (aligned(3 * power) for power in powers)
    for parts in range(1, 65):
        for extent, count in product(extents, (*cores, 1)):
            size = ceil_div(extent, count * parts)
            if parts <= 8 or size * count * parts == extent == aligned(size) * count * parts:
                yield aligned(size)
        if parts == 4:
            yield from (aligned(factor * power) for power in powers for factor in (5, 7))


def _thinned(values: list[int], is_listed: bool) -> list[int]:
    return values[::2] if is_listed else values[: len(values) * 7 // 8]


def _obeys(value: int, rule: Narrowing) -> bool:
    if rule.values:
        return value in rule.values
    is_within = (rule.minimum or 0) <= value and (rule.maximum is None or value <= rule.maximum)
    return is_within and value % (rule.multiple_of or 1) == 0
