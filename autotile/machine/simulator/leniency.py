"""What other compilers' kernels rely on, and no manual promises. It draws a warning."""

from autotile.machine.isa.program import Buffer, Pipe
from autotile.machine.simulator.ordering import Hazard, Ordering


class Leniency:
    def __init__(self) -> None:
        self._first: dict[Buffer | Pipe, str] = {}

    @property
    def warnings(self) -> list[str]:
        """One of each kind, for the first line that it applies to."""
        return list(self._first.values())

    def excuses(self, hazard: Hazard, pipe: Pipe, ordering: Ordering, line: int) -> bool:
        """Whether the last mask write may stand for a missing barrier. It then does."""
        if not (hazard.earlier_pipe is pipe is Pipe.V and ordering.barrier_at_mark(pipe)):
            return False
        message = "only a set_vector_mask orders this after an instruction that it depends on"
        self._first.setdefault(pipe, f"line {line}: {message}")
        return True

    def spills(self, tensor: Buffer, count: int, line: int) -> None:
        message = f"it stores {count} bytes past the end of {tensor.name}"
        self._first.setdefault(tensor, f"line {line}: {message}")
