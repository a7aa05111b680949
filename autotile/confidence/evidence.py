"""What timings from chips say about the model's errors. See `benchmarks/confidence.py`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from autotile.base.documents import read_shipped
from autotile.machine.targets import SHIPPED_TARGETS, Target, resolve_target

FILE = Path(__file__).with_name("evidence.yaml")

LIKELY_SHARE = 0.8
"""Of kernels, those whose time on a chip is meant to lie in their range."""

LONG_US = 100
"""Kernels from this modelled time on are bound by rates, which are known better than overheads."""


class Spread(NamedTuple):
    """The likely time on a chip, as multiples of the modelled one."""

    low: float
    high: float
    rows: int


class GainOdds(NamedTuple):
    least_gain: float
    holds: float
    """How often a tiling that is modelled as so much faster is faster at all on a chip."""
    sweeps: int


class Evidence(NamedTuple):
    times: Mapping[str, Mapping[str, Spread]]
    """By family, then by kind, with `length_of` before it where both lengths have rows."""
    gains: Mapping[str, Sequence[GainOdds]]
    """By unit, in rising order."""
    variations: Mapping[str, Sequence[Mapping[str, float]]]
    """By family: factors for the constants, each as plausible as the fit itself."""
    chips: Sequence[str]
    """Those that were measured."""


@cache
def evidence() -> Evidence:
    tables = read_shipped(FILE)
    times = {
        family: {kind: Spread(**row) for kind, row in kinds.items()}
        for family, kinds in tables["times"].items()
    }
    gains = {unit: [GainOdds(**row) for row in rows] for unit, rows in tables["gains"].items()}
    return Evidence(times, gains, tables["variations"], tables["chips"])


def family_of(target: Target) -> str:
    """Chips of one design share a fit, and so its errors."""
    return "910B" if target.cube_is_separate else "910"


def length_of(time_us: float) -> str:
    return "long" if time_us >= LONG_US else "short"


def is_shipped_as(target: Target, names: Collection[str] = SHIPPED_TARGETS) -> bool:
    """Whether one of these is a shipped target that differs from it in nothing but its name.
    Its namesake comes first, which spares reading the others."""
    shipped = sorted({*names} & {*SHIPPED_TARGETS}, key=lambda name: name != target.name)
    return any(resolve_target(name).fingerprint == target.fingerprint for name in shipped)


def nearby_targets(target: Target) -> list[Target]:
    """The same chip, with its fitted constants moved within their uncertainty."""
    return [_scaled(target, one) for one in evidence().variations.get(family_of(target), ())]


def _scaled(target: Target, factors: Mapping[str, float]) -> Target:
    constants = dict(target.constants)
    for name in factors.keys() & constants.keys():
        value = target[name] * factors[name]
        value = min(value, 1) if name.endswith("_share") else value
        constants[name] = replace(constants[name], value=value)
    return replace(target, constants=constants)
