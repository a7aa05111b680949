"""Models how long a program takes, without running it and without unrolling its loops."""

from autotile.machine.simulator.timer.timing import (
    COST_MODEL_VERSION,
    LaunchTiming,
    Timer,
    Timing,
    time_program,
)

__all__ = ["COST_MODEL_VERSION", "LaunchTiming", "Timer", "Timing", "time_program"]
