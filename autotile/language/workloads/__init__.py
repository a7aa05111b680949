"""Workloads: what to tune, for which chip, as users write it down."""

from autotile.language.workloads.options import Narrowing, Switches
from autotile.language.workloads.workload import Workload

__all__ = ["Narrowing", "Switches", "Workload"]
