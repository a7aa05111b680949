"""What an operation takes at least, in each case."""

from typing import Any, NamedTuple

from autotile.machine.isa.program import Pipe
from autotile.machine.simulator.timer.tree import Traffic


class Least(NamedTuple):
    pipe: Pipe
    busy: Any
    latency: Any
    statements: Any = 1
    """For the scalar unit to issue."""
    traffic: Traffic = {}  # noqa: RUF012

    def then(self, other: "Least", present: Any = True, *, waits: Any = True) -> "Least":
        """Followed, where it is `present`, by more work on the same pipe."""
        busy = self.busy + present * (waits * self.latency + other.busy)
        latency = self.latency + present * (other.latency - self.latency)
        return Least(self.pipe, busy, latency, self.statements + present * other.statements)
