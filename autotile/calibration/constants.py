"""The constants that calibration may move, and the range in which each stays plausible."""

from typing import NamedTuple

from autotile.machine.targets import Target


class Range(NamedTuple):
    low: float
    high: float


RANGES = {
    "clock_mhz": Range(600, 2400),
    "launch_us": Range(0.2, 30),
    "launch_per_core_us": Range(0.01, 0.12),
    "launch_per_cube_core_us": Range(0.03, 0.15),
    "block_start_cycles": Range(50, 3000),
    "contention_exponent": Range(2, 24),
    "issue_cycles": Range(1, 8),
    "flag_cycles": Range(2, 100),
    "scalar_access_cycles": Range(2, 40),
    "dram_gb_per_s": Range(300, 1800),
    "dram_write_gb_per_s": Range(300, 1800),
    "l2_gb_per_s": Range(1000, 5500),
    "l2.falloff": Range(0.5, 6),
    "l2.warm_share": Range(0.75, 1),
    "l2.store_share": Range(0.3, 1),
    "l2.cold_store_share": Range(0.3, 1),
    "load.dram_rate": Range(16, 128),
    "load.l2_rate": Range(32, 160),
    "load.start_cycles": Range(8, 80),
    "load.request_cycles": Range(1, 10),
    "load.latency_cycles": Range(80, 1200),
    "store.dram_rate": Range(16, 128),
    "store.l2_rate": Range(32, 160),
    "store.start_cycles": Range(8, 80),
    "store.request_cycles": Range(2, 20),
    "store.latency_cycles": Range(80, 1200),
    "nd2nz.rate": Range(40, 160),
    "nd2nz.float32_rate": Range(30, 160),
    "fixpipe.request_cycles": Range(4, 25),
    "l1.start_cycles": Range(1, 40),
    "l1.latency_cycles": Range(10, 100),
    "mad.start_cycles": Range(1, 80),
    "mad.latency_cycles": Range(2, 80),
    "vadd.slope": Range(1, 3),
    "vmul.slope": Range(1, 3),
    "vconv.slope": Range(1, 3),
    "vdiv.slope": Range(2, 16),
    "vexp.slope": Range(2, 12),
    "vexp.float32_slope": Range(1, 8),
    "vnchwconv.slope": Range(2, 16),
}


def fittable(target: Target) -> dict[str, Range]:
    """A range is widened to hold the target's own value."""
    return {
        name: Range(min(low, target[name]), max(high, target[name]))
        for name, (low, high) in RANGES.items()
        if name in target.constants
    }
