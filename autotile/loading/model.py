"""A whole model as workloads, with an account of what they do not cover."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from autotile.base.dtypes import F16, DType
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.machine.targets import Target

PHASES = PREFILL, DECODE = "prefill", "decode"


def phase_of(name: str) -> str | None:
    """A workload that is named `decode/lm_head` is a part of the decode step."""
    phase, slash, _ = name.partition("/")
    return phase if slash and phase in PHASES else None


@dataclass(frozen=True)
class ModelOptions:
    """What a model's file leaves open."""

    sizes: Mapping[str, int]
    dtype: DType | None = None
    tp: int | None = None
    quantization: str | None = None
    merged: bool = False

    def precision(self, target: Target) -> DType:
        dtype = self.dtype or F16
        if not dtype.is_float or dtype not in target.dtypes:
            floats = " or ".join(one for one in target.dtypes if one.is_float)
            raise InputError(f"dtype: on {target.name} a model runs in {floats}, not {dtype}")
        return dtype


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
class ProfiledTime:
    """The mean of a kernel's launches on a chip."""

    time_us: float
    is_same_work: bool
    """False where the workload guesses at a length, or leaves a part of the task out."""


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
    profiled: Mapping[str, ProfiledTime] = field(default_factory=dict, kw_only=True)
    """By each workload's origin."""
