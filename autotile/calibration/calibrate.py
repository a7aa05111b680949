"""Fit a target to records, and check the fit on shapes that it has not seen."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from autotile.calibration.cases import Case
from autotile.calibration.fitting import fit
from autotile.calibration.selection import cases_of, free_constants
from autotile.errors import InputError
from autotile.loading.model import Skipped
from autotile.loading.records import Record, load_records
from autotile.machine.targets import Target, resolve_target

ONE_IN = 4
"""Of this many shapes, one is held out."""

UNDETERMINED, UNTOUCHED = 0.6, 0.98
"""If the data leaves this much of the doubt about a constant, it is loose; or it is not moved."""


class RelativeErrors(NamedTuple):
    """Errors of modelled against measured times, as shares of the measured."""

    median: float
    p90: float


class Check(NamedTuple):
    rows: int
    before: RelativeErrors
    after: RelativeErrors


@dataclass(frozen=True)
class Calibration:
    target: Target
    rows: int
    fitted: dict[str, float]
    loose: dict[str, float]
    """Moved, but the data fixes only how they act together with others."""
    untouched: tuple[str, ...]
    held_out: dict[str, Check]
    """By the records' `group`, where they have one."""
    skipped: tuple[Skipped, ...]


def calibrate(
    files: Sequence[Path],
    spec: str | None,
    only: Sequence[str] = (),
    keep: Sequence[str] = (),
    progress: Callable[[str], None] = lambda stage: None,
) -> Calibration:
    records, skipped, target = _load(files, spec)
    ranges = free_constants(target, only, keep)
    progress(f"compiling {len(records):,} records")
    outcomes = list(cases_of(records, target, ranges))
    cases = [outcome for outcome in outcomes if isinstance(outcome, Case)]
    skipped += [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
    if len(cases) < ONE_IN:
        cause = f"; {skipped[0].name} {skipped[0].reason}" if skipped else ""
        raise InputError(f"it takes {ONE_IN} usable records, but there are {len(cases)}{cause}")

    seen, held = _split(cases)
    prior = {name: target[name] for name in ranges}
    before = [case.time_us({}) for case in held]
    progress(f"fitting {len(ranges)} constants to {len(seen):,} rows")
    values = fit(seen, prior, prior, ranges).values
    if tuned := [case for case in cases if case.stands_in]:
        progress(f"tuning {len(tuned):,} kernels for the fitted chip")
        for case in tuned:
            case.choose(values)
    after = [case.time_us(values) for case in held]
    progress(f"fitting all {len(cases):,} rows")
    values, doubts = fit(cases, prior, values, ranges)
    return Calibration(
        target,
        len(cases),
        fitted={name: values[name] for name in ranges if doubts[name] <= UNDETERMINED},
        loose={name: values[name] for name in ranges if UNDETERMINED < doubts[name] <= UNTOUCHED},
        untouched=tuple(name for name in ranges if doubts[name] > UNTOUCHED),
        held_out=_checks(held, before, after),
        skipped=tuple(skipped),
    )


def _load(files: Sequence[Path], spec: str | None) -> tuple[list[Record], list[Skipped], Target]:
    """`spec` overrides the records' own targets, unless a file tells several chips apart."""
    records: list[Record] = []
    skipped: list[Skipped] = []
    for file in files:
        usable, unusable = load_records(file, spec)
        if spec and len({repr(record.measured_on).lower() for record in usable}) > 1:
            usable, unusable = load_records(file)
        records, skipped = records + usable, skipped + unusable
    if spec:
        return records, skipped, resolve_target(spec)
    chips = sorted({record.workload.target for record in records}, key=str)
    if len(chips) != 1:
        raise InputError(f"--target must say which chip to fit: {', '.join(map(str, chips))}")
    return records, skipped, chips[0]


def _split(cases: Sequence[Case]) -> tuple[list[Case], list[Case]]:
    """By shape, so that no held-out row has a twin among the rest; by row if shapes are few."""
    keys = [case.shape for case in cases]
    if len(set(keys)) < ONE_IN:
        keys = [f"{n}" for n in range(len(cases))]
    shuffled = sorted(set(keys), key=lambda key: hashlib.sha256(key.encode()).digest())
    held = set(shuffled[::ONE_IN])
    pairs = list(zip(cases, keys, strict=True))
    return [c for c, key in pairs if key not in held], [c for c, key in pairs if key in held]


def _checks(cases: Sequence[Case], before: list[float], after: list[float]) -> dict[str, Check]:
    groups = np.array([str(case.record.labels.get("group", "all")) for case in cases])
    errors = np.abs(np.array([before, after]) / [case.record.time_us for case in cases] - 1)

    def check(among: np.ndarray) -> Check:
        figures = np.percentile(errors[:, among], [50, 90], axis=1).T.tolist()
        return Check(int(among.sum()), *(RelativeErrors(*pair) for pair in figures))

    named = {str(group): check(groups == group) for group in np.unique(groups)}
    return {"all": check(np.ones(len(cases), bool))} | {
        k: v for k, v in named.items() if k != "all"
    }
