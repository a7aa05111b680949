"""What the search asks of the user's process. It is apart so that the process imports no store."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from autotile.base.aliases import Dims
from autotile.compiler.kernels import peak_memory
from autotile.machine.simulator.timer import time_program

if TYPE_CHECKING:
    from autotile.compiler.verification.verify import Extent
    from autotile.triton.host.session import Session


@dataclass(frozen=True)
class Timed:
    time_us: float
    memory: dict[str, int]
    notes: tuple[str, ...]


def timed(dims: Dims, session: Session) -> Timed:
    recording, workload = session.record(dims), session.workload
    timing = time_program(recording.steered, workload.target, workload.cache)
    return Timed(timing.time_us, peak_memory(recording.program, workload.target), recording.notes)


def verified(candidate: Dims, baseline: Dims, session: Session) -> Extent:
    from autotile.triton.verification import verify

    return verify(candidate, baseline, session)


def unwritten(dims: Dims, session: Session) -> list[str]:
    from autotile.triton import verification

    return verification.unwritten(dims, session)
