"""What other compilers' kernels rely on, and no manual promises. It draws a warning."""

from autotile.errors import ExecutionError
from autotile.machine.isa.program import Buffer, Pipe
from autotile.machine.simulator.ordering import Hazard, Ordering


class Leniency:
    loads_outside = False
    """Whether a scalar load may lie anywhere, and a burst start just before its tensor. Both then
    see poison, as a load just after a tensor always does."""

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

    def doubts(self, kind: str, fault: ExecutionError) -> None:
        """Of a fault that need not spoil the result. Execution goes on if this returns."""
        raise fault

    def spills(self, tensor: Buffer, count: int, line: int) -> None:
        message = f"it stores {count} bytes past the end of {tensor.name}"
        self._first.setdefault(tensor, f"line {line}: {message}")


class Liberties(Leniency):
    """Lets all pass that need not spoil the result, and keeps the first fault of each kind."""

    loads_outside = True

    def __init__(self) -> None:
        super().__init__()
        self.taken: dict[str, str] = {}

    def doubts(self, kind: str, fault: ExecutionError) -> None:
        self.taken.setdefault(kind, str(fault))


def doubt(leniency: Leniency | None, kind: str, fault: ExecutionError) -> None:
    (leniency or Leniency()).doubts(kind, fault)
