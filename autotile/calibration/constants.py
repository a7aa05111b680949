"""The constants that calibration may move, and the range in which each stays plausible."""

from typing import NamedTuple

from autotile.machine.targets import Target


class Plausible(NamedTuple):
    low: float
    high: float


PLAUSIBLE = {
    "clock_mhz": Plausible(600, 2400),
    "launch_us": Plausible(0.2, 30),
    "launch_per_core_us": Plausible(0.01, 0.2),
    "launch_per_cube_core_us": Plausible(0.03, 0.15),
    "launch_cube_us": Plausible(0.2, 10),
    "cube_ramp_cycles": Plausible(400, 20_000),
    "block_start_cycles": Plausible(50, 3000),
    "contention_exponent": Plausible(2, 24),
    "issue_cycles": Plausible(1, 8),
    "flag_cycles": Plausible(2, 50),
    "cross_core_flag_cycles": Plausible(50, 1500),
    "scalar_access_cycles": Plausible(2, 40),
    "dram_gb_per_s": Plausible(300, 1800),
    "dram_write_gb_per_s": Plausible(300, 1800),
    "l2_gb_per_s": Plausible(1000, 5500),
    "l2.falloff": Plausible(1, 6),
    "l2.warm_share": Plausible(0.75, 1),
    "l2.store_share": Plausible(0.3, 1),
    "l2.cold_store_share": Plausible(0.3, 1),
    "load.dram_rate": Plausible(16, 128),
    "load.l2_rate": Plausible(32, 160),
    "load.start_cycles": Plausible(8, 80),
    "load.request_cycles": Plausible(1, 10),
    "load.latency_cycles": Plausible(80, 1200),
    "store.dram_rate": Plausible(16, 128),
    "store.l2_rate": Plausible(32, 160),
    "store.start_cycles": Plausible(8, 80),
    "store.request_cycles": Plausible(2, 20),
    "store.latency_cycles": Plausible(80, 1200),
    "store.queue_cycles": Plausible(3, 300),
    "nd2nz.rate": Plausible(40, 160),
    "nd2nz.float32_rate": Plausible(30, 160),
    "fixpipe.request_cycles": Plausible(4, 25),
    "l1.start_cycles": Plausible(1, 40),
    "l1.latency_cycles": Plausible(10, 100),
    "mad.start_cycles": Plausible(1, 80),
    "mad.latency_cycles": Plausible(2, 80),
    "vadd.slope": Plausible(1, 3),
    "vmul.slope": Plausible(1, 3),
    "vconv.slope": Plausible(1, 3),
    "vdiv.slope": Plausible(2, 16),
    "vexp.slope": Plausible(2, 12),
    "vexp.float32_slope": Plausible(1, 8),
    "vnchwconv.slope": Plausible(2, 16),
}


def fittable(target: Target) -> dict[str, Plausible]:
    """A range is widened to hold the target's own value."""
    return {
        name: Plausible(min(low, target[name]), max(high, target[name]))
        for name, (low, high) in PLAUSIBLE.items()
        if name in target.constants
    }
