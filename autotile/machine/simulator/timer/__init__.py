"""Models how long a program takes, without running it and without unrolling its loops."""

from autotile.machine.simulator.timer.timing import (
    LaunchTiming,
    Timer,
    Timing,
    time_program,
)

__all__ = ["LaunchTiming", "Timer", "Timing", "time_program"]
