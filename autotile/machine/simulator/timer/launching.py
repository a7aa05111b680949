"""What a launch's blocks cost together, beyond the work of each.

Counts and cycles may be arrays: the lower bound asks the same questions of a whole search space.
"""

from typing import Any, NamedTuple

import numpy as np

from autotile.base.integers import maximum, minimum
from autotile.machine.isa.program import Mix
from autotile.machine.simulator.timer.bandwidth import Rates
from autotile.machine.targets import Target


class Launching(NamedTuple):
    """One scheduler starts all blocks, one after another."""

    blocks: Any
    cores: int
    """How many blocks can run at once."""
    mix: Mix | None
    target: Target

    @property
    def time_us(self) -> Any:
        """Until every core has its first block."""
        own = self.target["launch_cube_us"] if self._is_on_cubes else 0
        return self.target["launch_us"] + own + self._used * self._each_us

    @property
    def dispatch_cycles(self) -> Any:
        """From then until the last block can start, however soon cores are free."""
        return (self.blocks - self._used) * self._each_us * self.target.clock_mhz

    def port_cycles(self, rates: Rates) -> Any:
        """At the busiest port. Vector cores with consecutive numbers share one."""
        sharing = self.cores // self.target.cores
        rounds, rest = self.blocks // self.cores, self.blocks % self.cores
        return rates.request_cycles * (rounds * sharing + minimum(rest, sharing)) / self.blocks

    def cycles(self, pipeline_cycles: Any, rates: Rates) -> Any:
        """Above both the core's limit and the chip's, and rising with each, so that the lesser
        still tells tilings apart. No byte moves until the first blocks have started."""
        target = self.target
        start, exponent = target["block_start_cycles"], target["contention_exponent"]
        core = maximum(pipeline_cycles - start, self.port_cycles(rates))
        greater = maximum(maximum(core, rates.chip_cycles), 1e-9)
        lesser = minimum(core, rates.chip_cycles)
        running = greater * (1 + (lesser / greater) ** exponent) ** (1 / exponent)
        queue = maximum(minimum(rates.stores_per_line, self._used) - 1, 0)
        return start + running + queue * target["store.queue_cycles"] + self._ramp_cycles(rates)

    def _ramp_cycles(self, rates: Rates) -> Any:
        """Cube cores lose as long again as their first traffic takes, up to a limit."""
        most = self.target["cube_ramp_cycles"] if self._is_on_cubes else 0
        return most and most * -np.expm1(-rates.chip_cycles / most)

    @property
    def _used(self) -> Any:
        return minimum(self.blocks, self.cores)

    @property
    def _is_on_cubes(self) -> bool:
        """Whether it needs cube cores that stand apart from the vector cores."""
        return self.target.cube_is_separate and self.cores != self.target.vector_cores

    @property
    def _each_us(self) -> float:
        each = self.target["launch_per_core_us"]
        if not self._is_on_cubes:
            return each
        return self.target["launch_per_cube_core_us"] + each * (self.mix.vectors if self.mix else 0)
