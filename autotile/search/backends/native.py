"""Our own compiler, timed by the model. Bounds and verification wait until a search needs them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from autotile.base.aliases import Dims, Document
from autotile.compiler.cliffs import cliffs_of
from autotile.compiler.kernels import build
from autotile.compiler.lowering.design import OtherStage, design_for, tile_knobs
from autotile.errors import AutotileError
from autotile.language.workloads import Workload
from autotile.machine.cce.launcher import compiler_options, print_launcher
from autotile.machine.isa.cores import core_kind
from autotile.machine.simulator.timer import time_program
from autotile.machine.targets import Target
from autotile.search.backends.backend import BoundedBackend, Timer
from autotile.search.backends.garbage import collector_paused
from autotile.search.spaces import Space, StageSpace
from autotile.store import Key, Trial, Verified


class Native(BoundedBackend):
    def __init__(self, workload: Workload, space: Space | None = None) -> None:
        self.workload, self.key, self.space = workload, Key.of(workload), space or Space(workload)

    @classmethod
    def timer(cls) -> AbstractContextManager[Timer]:
        return nullcontext(_timed)

    @classmethod
    def completed(cls, workload: Workload, dims: Dims) -> Dims:
        return build(workload, dims).dims

    @cached_property
    def bounds(self) -> NDArray[np.float64]:
        from autotile.compiler.bounds import lower_bounds

        return lower_bounds(
            self.workload, dict(zip(self.space.knobs, self.space.points.T, strict=True))
        )

    def score(self, dims: Dims) -> Trial:
        return replace(_timed(self.workload, dims), dims=dims)

    def verify(self, dims: Dims) -> Verified:
        from autotile.compiler.verification import verify

        return verify(build(self.workload, dims))

    def memory(self, dims: Dims) -> dict[str, int]:
        return build(self.workload, dims).memory

    def notes(self, dims: Dims) -> tuple[str, ...]:
        return tuple(cliff.sentence for cliff in cliffs_of(build(self.workload, dims, comments=0)))

    def times_on(self, targets: Sequence[Target], dims: Dims) -> list[float]:
        program = build(self.workload, dims).settled
        return [time_program(program, one, self.workload.cache).time_us for one in targets]

    def tile_knobs(self) -> Sequence[str]:
        return tile_knobs(self.workload, self.space.heuristic)

    def request(self, dims: Dims) -> Document:
        kernel = build(self.workload, dims)
        target, program = kernel.workload.target, kernel.program
        return {
            "workload": kernel.workload.to_dict(),
            "dims": kernel.dims,
            "source": kernel.source,
            "launcher": print_launcher(program, "launch"),
            "compiler_options": compiler_options(target),
            "launches": [
                {"name": x.name, "blocks": x.blocks, "cores": core_kind(x, target)}
                for x in program.launches
            ],
            "arguments": [
                {"name": x.name, "dtype": x.dtype.value, "bytes": x.size} for x in program.arguments
            ],
        }

    def other_stages(self, dims: Dims) -> Sequence[Callable[[Dims], "Native"]]:
        def search(other: OtherStage, best: Dims) -> Native:
            return Native(self.workload, StageSpace(other, self.completed(self.workload, best)))

        return [partial(search, other) for other in design_for(self.workload, dims).others(dims)]


@collector_paused()
def _timed(workload: Workload, dims: Dims | None) -> Trial:
    try:
        kernel = build(workload, dims, comments=0)
        return Trial(kernel.dims, kernel.time_us)
    except AutotileError as error:
        return Trial(dims or {}, rejection=str(error))
