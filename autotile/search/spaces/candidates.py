"""The values that a knob may take."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from autotile.base.integers import ceil_div, divisors, round_up
from autotile.language.workloads import Narrowing

FEW = 4
"""If a narrowed knob keeps fewer of its candidates than this, it gets new ones from its range."""

MANY = 32


def _powers(extent: int, first: int = 1) -> list[int]:
    return [first << n for n in range(extent.bit_length())]


FAMILIES: Mapping[str, Callable[[int, int], Iterable[int]]] = {
    "whole": lambda extent, cores: [extent],
    "every": lambda extent, cores: range(1, min(extent, cores) + 1),
    "fractals": lambda extent, cores: range(16, 513, 16),
    "powers_of_two": lambda extent, cores: _powers(extent),
    "halfway": lambda extent, cores: _powers(extent, 3),
    "divisors": lambda extent, cores: divisors(extent),
    "equal_parts": lambda extent, cores: (
        ceil_div(extent, parts) for parts in (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24)
    ),
    "core_shares": lambda extent, cores: (
        ceil_div(extent, rounds * cores) for rounds in (*_powers(extent), *_powers(extent, 3), 5)
    ),
}


def expand(entries: Sequence[int | str], extent: int, cores: int, grain: int = 1) -> list[int]:
    """Each value is rounded up to `grain`, and cut down to `extent`."""
    values = {round_up(entry, grain) for entry in entries if isinstance(entry, int)}
    for family in (entry for entry in entries if isinstance(entry, str)):
        values |= {round_up(value, grain) for value in FAMILIES[family](extent, cores)}
    return sorted({min(value, extent) for value in values})


def narrow(values: list[int], rule: Narrowing, extent: int, most: int) -> list[int]:
    """`most` bounds the values that could fit."""
    if rule.values is not None:
        return sorted({min(value, extent) for value in rule.values})
    low, high, step = (
        min(rule.minimum or 1, extent),
        min(rule.maximum or extent, extent),
        rule.multiple_of or 1,
    )

    def allowed(candidates: Iterable[int]) -> set[int]:
        inside = (value for value in candidates if low <= value <= high and value % step == 0)
        return {value for value in inside if not (rule.divides and extent % value)}

    kept = allowed(values)
    if len(kept) < FEW:
        every = range(round_up(low, step), max(min(high, most), round_up(low, step)) + 1, step)
        kept |= set(thin(sorted(allowed(every)), MANY))
    return sorted(kept)


def thin(values: list[int], count: int) -> list[int]:
    """At most `count` of the sorted values, the ends among them, evenly spread in ratio."""
    if len(values) <= count:
        return values
    wanted = np.linspace(math.log(values[0]), math.log(values[-1]), count)
    nearest = np.abs(np.log(values)[:, None] - wanted).argmin(axis=0)
    return [values[n] for n in sorted(set(nearest.tolist()))]
