"""What a search tells its caller, as it goes and at its end."""

from collections.abc import Callable
from dataclasses import dataclass, field

from autotile.base.aliases import Document
from autotile.language.workloads import Workload
from autotile.store import Verified

Progress = Callable[[Workload, int, int], None]
"""Told the workload, the trials planned and the trials done."""


@dataclass(frozen=True)
class TuneResult:
    """The best tiling found in a workload's space."""

    dims: Document
    time_us: float
    baseline_time_us: float | None
    """The heuristic's time, or that of a Triton kernel's own values. None if that failed,
    as AKG's own tiler or a device can."""
    trials: int
    """How many this call ran."""
    gap: float | None
    """How far above the space's best time the winner can be; None if that is unknown."""
    verified: Verified
    memory: dict[str, int]
    """Peak bytes in each on-chip memory; empty for AKG's kernels."""
    space_size: int
    thinned: dict[str, int] = field(default_factory=dict, kw_only=True)
    """The knobs whose lists were too long to search whole, and how many of their values were."""
    other_stages: int = field(default=0, kw_only=True)
    """How many stages beside the main one were searched. `gap` covers their spaces too."""
    backend: str = "native"
    timing: str = "modelled"
    """Or "measured", if a device gave the times."""
    fault: str | None = field(default=None, kw_only=True)
    """Set if a trial beat its own lower bound. The winner stands, but the bounds prove nothing."""
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    """The lines that take a far slower path. Of a Triton kernel: that double buffering was
    dropped, which faster dims are wrong."""
