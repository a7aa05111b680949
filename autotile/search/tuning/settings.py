"""How to tune, as one value that can be sent to another process."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from autotile.base.backends import BACKENDS
from autotile.errors import InputError, suggest
from autotile.search.backends.command import parse_command
from autotile.search.toolchains import toolchain_named

LONGEST_LIMIT_S = 86400.0
SAMPLER_NAMES = ("auto", "tpe", "random", "grid")


@dataclass(frozen=True)
class Settings:
    trials: int = 200
    seed: int = 0
    sampler: str = "auto"
    verify: bool = True
    jobs: int | None = None
    """Local processes: one by default, but up to three of AKG, and one for each core of Triton."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers take the place of local processes."""
    backend: str = "native"
    measure: str | Sequence[str] | None = None
    """A command that times a kernel on a device."""
    shortlist: int = 12
    """The most kernels of a workload that are measured."""
    time_limit: float | None = None
    """Seconds for one run of another's compiler, or of the command."""
    retry: bool = False
    """Whether trials that gave no time are run again."""
    measure_mixed: bool = False
    """Whether the command can start a mixed launch. Otherwise it is sent none."""

    def __post_init__(self) -> None:
        for name, least in (("trials", 1), ("seed", 0), ("jobs", 1), ("shortlist", 1)):
            value = 1 if name == "jobs" and self.jobs is None else getattr(self, name)
            if not isinstance(value, Integral) or value < least:
                raise InputError(
                    f"{name} must be a whole number of at least {least}, not {value!r}"
                )
        if self.sampler not in SAMPLER_NAMES:
            advice = suggest(self.sampler, SAMPLER_NAMES)
            raise InputError(f"unknown sampler {self.sampler!r}; {advice}")
        if self.backend not in BACKENDS:
            raise InputError(f"unknown backend {self.backend!r}; {suggest(self.backend, BACKENDS)}")
        limit_s = LONGEST_LIMIT_S if self.time_limit is None else self.time_limit
        if not isinstance(limit_s, Real) or not 0 < float(limit_s) <= LONGEST_LIMIT_S:
            raise InputError(
                f"the time limit must be above 0 and at most {LONGEST_LIMIT_S:g} seconds, "
                f"not {self.time_limit!r}"
            )
        if self.measure_mixed and self.measure is None:
            raise InputError("--measure-mixed describes a command; name that with --measure")
        if self.measure is not None:
            if not (other := toolchain_named(self.backend)).is_measurable:
                raise InputError(
                    f"--measure times the native backend's kernels, not {other.title}'s"
                )
            if self.scheduler is not None:
                raise InputError("--measure runs on this machine's card; leave out --scheduler")
            parse_command(self.measure)
