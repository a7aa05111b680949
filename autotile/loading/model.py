"""A whole model as workloads, with an account of what they do not cover."""

from dataclasses import dataclass

from autotile.language.workloads import Workload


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
