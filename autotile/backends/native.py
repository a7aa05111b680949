"""Our own compiler, timed by the model."""

from autotile.backends.backend import Backend, Dims
from autotile.backends.garbage import collector_paused
from autotile.errors import AutotileError
from autotile.kernels import build, tile_knobs
from autotile.spaces import Space
from autotile.store import Key, Trial, Verified
from autotile.verification import verify
from autotile.workloads import Workload


class Native(Backend):
    space: Space

    def __init__(self, workload: Workload) -> None:
        self.workload, self.key = workload, Key.of(workload)
        self.space, self.tile_knobs = Space(workload), tile_knobs(workload)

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
