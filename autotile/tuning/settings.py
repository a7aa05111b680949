"""How to tune, as one value that can be sent to another process."""

from dataclasses import dataclass
from numbers import Integral

from autotile.errors import InputError, suggest
from autotile.tuning.samplers import SAMPLERS


@dataclass(frozen=True)
class Settings:
    trials: int = 200
    seed: int = 0
    sampler: str = "auto"
    verify: bool = True
    jobs: int = 1
    """Local processes."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers take the place of local processes."""

    def __post_init__(self) -> None:
        for name, least in (("trials", 1), ("seed", 0), ("jobs", 1)):
            if not isinstance(value := getattr(self, name), Integral) or value < least:
                raise InputError(
                    f"{name} must be a whole number of at least {least}, not {value!r}"
                )
        if self.sampler not in SAMPLERS:
            raise InputError(f"unknown sampler {self.sampler!r}; {suggest(self.sampler, SAMPLERS)}")
