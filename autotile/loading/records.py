"""Times measured on a chip: our JSON lines, and the profiler's CSV files."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from autotile.base import fields
from autotile.base.aliases import ReadOnlyDocument
from autotile.base.documents import read_json_values
from autotile.errors import InputError
from autotile.language.workloads.workload import TargetSpec, Workload
from autotile.loading.model import Skipped
from autotile.loading.profiler.profile import read_profile
from autotile.loading.profiler.table import NO_DURATIONS
from autotile.machine.targets import Target, resolve_target

_KEYS = ("workload", "dims", "time_us", "weight")


@dataclass(frozen=True)
class Record:
    workload: Workload
    dims: Mapping[str, int] | None = field(hash=False)
    """None for somebody's well-tuned kernel, whose tiling is unknown."""
    time_us: float
    measured_on: object = field(default=None, hash=False)
    """The target as the record spells it, if it does."""
    labels: ReadOnlyDocument = field(default_factory=dict, hash=False)
    """The line's other keys."""
    weight: float = 1
    """For how many records it counts in a fit."""


def load_records(
    path: str | Path, target: TargetSpec | None = None, *, base: Path | None = None
) -> tuple[list[Record], list[Skipped]]:
    """A file's records, and those that we cannot model. `target` overrides the records' own. The
    files that they name lie in `base`, or else beside this one."""
    with fields.at("target"):
        override = None if target is None else resolve_target(target)
    if (path := Path(path)).suffix.lower() == ".csv":
        return _from_profile(path, override)
    return _from_lines(path, override, base or path.parent)


def _from_profile(path: Path, target: Target | None) -> tuple[list[Record], list[Skipped]]:
    """One record for each workload. In a running model, L2 holds what the last kernel wrote."""
    profile = read_profile(path, target, cache="warm")
    if not profile.total_us:
        raise InputError(f"{path}: {NO_DURATIONS}")
    records, skipped = [], list(profile.skipped)
    for kernel in profile.kernels:
        workload = kernel.workload
        if not kernel.is_same_work:
            reason = f"its time is not that of our workload, which assumes {kernel.assumed}"
            skipped.append(Skipped(workload.name, workload.op, reason, workload.count))
        elif times := [time for time in kernel.times_us if time]:
            records.append(Record(workload, None, statistics.median(times)))
        else:
            skipped.append(Skipped(workload.name, workload.op, "has no duration", workload.count))
    return records, skipped


def _from_lines(
    path: Path, target: Target | None, folder: Path
) -> tuple[list[Record], list[Skipped]]:
    outcomes = [
        _read_record(entry, target, folder, f"{path}, line {line}")
        for line, value in read_json_values(path)
        for entry in (value if isinstance(value, list) else [value])
    ]
    if not outcomes:
        raise InputError(f"{path}: holds no record")
    records = [outcome for outcome in outcomes if isinstance(outcome, Record)]
    return records, [outcome for outcome in outcomes if isinstance(outcome, Skipped)]


def _read_record(
    value: object, target: Target | None, folder: Path, origin: str
) -> Record | Skipped:
    with fields.at(origin):
        keys = fields.mapping(value, required=("workload", "time_us"))
        labels = {key: label for key, label in keys.items() if key not in _KEYS}
        for key in labels:
            if key.strip().lower() in ("dim", "dims"):
                raise InputError(f"unknown key {key!r}; did you mean 'dims'?")
        document = fields.entry(keys, "workload", fields.mapping)
        dims = fields.optional(keys, "dims", _read_dims, None)
        time_us = fields.entry(keys, "time_us", partial(_above_zero, what="time"))
        weight = fields.optional(keys, "weight", partial(_above_zero, what="weight"), 1.0)
    try:
        workload = Workload.from_dict(document, target=target, base=folder, origin=origin)
    except InputError as error:
        # A malformed workload raises again. A sound one needs more than this target has.
        own = Workload.from_dict(document, base=folder, origin=origin)
        return Skipped(origin, own.op, str(error).removeprefix(f"{origin}: "))
    return Record(workload, dims, time_us, document.get("target"), labels=labels, weight=weight)


def _read_dims(value: object) -> dict[str, int] | None:
    return fields.each(value, lambda _, size: fields.positive(size)) or None


def _above_zero(value: object, what: str) -> float:
    if (number := fields.number(value)) <= 0:
        raise fields.expected(f"a {what} above 0", value)
    return number
