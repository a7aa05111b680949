"""Our own compiler, timed on the user's card. The model only says what is worth measuring."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from autotile.backends.backend import Dims, GuidedBackend
from autotile.backends.command import MeasurementError, measure
from autotile.backends.native import Native
from autotile.backends.surrogate import Floats, most_promising
from autotile.errors import DimsError
from autotile.isa.cores import cores_of
from autotile.isa.program import UB, Launch
from autotile.kernels import Kernel, build, tile_knobs
from autotile.store import Trial, Verified

NEAREST, SCOUTED, SCOUTING_ROUND = 3000, 96, 12
"""Of the dims nearest the model's winner, this many more are modelled, in rounds of this size."""

HOPELESS = 3
"""After that many failures and no success, the fault is the command's or the card's."""


class Device(GuidedBackend):
    """`modelled` are the trials of the search that came before."""

    def __init__(
        self, native: Native, modelled: Iterable[Trial], command: Sequence[str], limit_s: float
    ) -> None:
        self.workload, self.key = native.workload, native.key.measured
        self.space = native.space
        self._native, self._command, self._limit_s = native, command, limit_s
        self._modelled = [trial for trial in modelled if trial.dims in self.space]

    def rounds(self, times: Floats) -> Iterator[list[int]]:
        rows, places, estimates = self._shortlist()
        yield [int(rows[estimates.argmin()])]
        while np.isfinite(times).any() or np.isinf(times).sum() < HOPELESS:
            if not (best := most_promising(places, estimates, times[rows], 1)):
                return
            yield rows[best].tolist()

    def score(self, dims: Dims) -> Trial:
        try:
            request = _request(build(self.workload, dims))
            return Trial(dims, measure(self._command, request, self._limit_s))
        except (DimsError, MeasurementError) as error:
            return Trial(dims, rejection=str(error))

    def verify(self, dims: Dims) -> Verified:
        return self._native.verify(dims)

    def memory(self, dims: Dims) -> dict[str, int]:
        return self._native.memory(dims)

    def _shortlist(self) -> tuple[NDArray[np.intp], Floats, Floats]:
        """Rows of the space, their places, and their modelled times, infinite where unknown.

        A search leaves trials that crowd around its winner. A card that disagrees with the model
        may prefer another kind of tiling, so the model looks at more, and more different, dims.
        """
        space = self.space
        known = {space.index(trial.dims): _time_of(trial) for trial in self._modelled}
        octaves = np.log2(space.points)
        volumes = octaves[:, [*map(space.knobs.index, tile_knobs(self.workload))]].sum(axis=1)
        places = np.column_stack([octaves, volumes])
        distances = np.abs(places - places[min(known, key=known.__getitem__)]).sum(axis=1)
        rows = np.union1d(np.argsort(distances, kind="stable")[:NEAREST], list(known))
        places, times = places[rows], np.array([known.get(row, math.nan) for row in rows])
        for _ in range(SCOUTED // SCOUTING_ROUND):
            for n in most_promising(places, np.ones(len(rows)), times, SCOUTING_ROUND):
                times[n] = _time_of(self._native.score(space[rows[n]]))
        return rows, places, np.where(np.isnan(times), math.inf, times)


def _request(kernel: Kernel) -> dict[str, object]:
    """All that a command needs to compile and launch the kernel."""
    target, program = kernel.workload.target, kernel.program

    def cores(launch: Launch) -> str:
        if not target.cube_is_separate:
            return "joint"
        return "vector" if UB in cores_of(launch, target).memories else "cube"

    return {
        "workload": kernel.workload.to_dict(),
        "dims": kernel.dims,
        "source": kernel.source,
        "launches": [
            {"name": x.name, "blocks": x.blocks, "cores": cores(x)} for x in program.launches
        ],
        "arguments": [
            {"name": x.name, "dtype": x.dtype.value, "bytes": x.size} for x in program.arguments
        ],
    }


def _time_of(trial: Trial) -> float:
    return trial.time_us if trial.time_us and not trial.rejection else math.inf
