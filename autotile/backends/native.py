"""Our own compiler, timed by the model."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from autotile.backends.backend import Backend, Dims
from autotile.backends.garbage import collector_paused
from autotile.bounds import lower_bounds
from autotile.errors import AutotileError
from autotile.kernels import build
from autotile.spaces import Space
from autotile.store import Key, Trial, Verified
from autotile.verification import verify
from autotile.workloads import Workload


class Native(Backend):
    space: Space

    def __init__(self, workload: Workload) -> None:
        self.workload, self.key, self.space = workload, Key.of(workload), Space(workload)

    @cached_property
    def bounds(self) -> NDArray[np.float64]:
        """For each row of the space, a time that it cannot beat."""
        return lower_bounds(
            self.workload, dict(zip(self.space.knobs, self.space.points.T, strict=True))
        )

    @collector_paused()
    def score(self, dims: Dims) -> Trial:
        try:
            return Trial(dims, time_us=build(self.workload, dims).time_us)
        except AutotileError as error:
            return Trial(dims, rejection=str(error))

    def verify(self, dims: Dims) -> Verified:
        return verify(build(self.workload, dims))

    def memory(self, dims: Dims) -> dict[str, int]:
        return build(self.workload, dims).memory
