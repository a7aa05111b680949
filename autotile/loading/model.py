"""A whole model as workloads, with an account of what they do not cover."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace

from autotile.workloads import Workload


@dataclass(frozen=True)
class Skipped:
    """A node, a profiler's row or a record that gave no workload."""

    name: str
    op: str
    reason: str
    count: int = 1


@dataclass(frozen=True)
class Coverage:
    """How much of a model its workloads stand for, in one unit."""

    unit: str
    covered: float
    total: float


@dataclass(frozen=True)
class Model:
    name: str
    workloads: tuple[Workload, ...]
    skipped: tuple[Skipped, ...]
    coverage: tuple[Coverage, ...]
    caveats: tuple[str, ...]
    """What was assumed, and what work no workload stands for."""
    symbols: tuple[str, ...] = ()
    """The dimensions that the file leaves open."""


def merge_equal(workloads: Iterable[Workload]) -> tuple[Workload, ...]:
    """The first of each kind, with the counts of all."""
    merged: dict[str, Workload] = {}
    for workload in workloads:
        first = merged.get(key := json.dumps(workload.identity()))
        merged[key] = replace(first, count=first.count + workload.count) if first else workload
    return tuple(merged.values())
