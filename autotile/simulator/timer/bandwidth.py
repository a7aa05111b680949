"""Where a launch's bytes come from and go to, L2 or DRAM, and how fast."""

from collections.abc import Mapping
from typing import NamedTuple

from autotile.errors import InputError, suggest
from autotile.isa.program import Buffer, Program
from autotile.simulator.timer.tree import Stream, Traffic
from autotile.targets import Target

CACHE_STATES = ("cold", "warm")


class Rates(NamedTuple):
    cycles_per_byte: Mapping[Stream, float]
    """For one core, were it alone."""
    chip_cycles: float
    """What all cores' traffic takes at the bandwidth that they share."""


class MemorySystem:
    """Follows the launches of one program, in order."""

    def __init__(self, program: Program, target: Target, cache: str) -> None:
        if cache not in CACHE_STATES:
            raise InputError(f"unknown cache state {cache!r}; {suggest(cache, CACHE_STATES)}")
        self._target = target
        self._kept = self._share_held(sum(buffer.size for buffer in program.arguments))
        self._touched: set[Buffer] = set(
            program.arguments if cache == "warm" else program.workspaces
        )

    def launch(self, traffic: Traffic) -> Rates:
        target = self._target
        cycles_per_byte, chip_nanoseconds = {}, 0.0
        for stream, moved in traffic.items():
            hits, way = self._hit_share(stream, moved), "store" if stream.is_store else "load"
            misses = 1 - hits
            cycles_per_byte[stream] = (
                hits / target[f"{way}.l2_rate"] + misses / target[f"{way}.dram_rate"]
            )
            chip_nanoseconds += moved * (
                hits / target["l2_gb_per_s"] + misses / target["dram_gb_per_s"]
            )
        self._touched.update(stream.tensor for stream in traffic)
        return Rates(cycles_per_byte, chip_nanoseconds * target.clock_mhz / 1000)

    def _hit_share(self, stream: Stream, moved: int) -> float:
        """The first pass over a tensor finds what L2 kept of it beside all the other tensors.
        Further passes come sooner, and find as much as L2 holds of that tensor alone."""
        size = stream.tensor.size
        first_hits = self._kept if stream.tensor in self._touched else 0.0
        if moved <= size:
            return first_hits
        return (size * first_hits + (moved - size) * self._share_held(size)) / moved

    def _share_held(self, size: int) -> float:
        return min(1.0, self._target["l2_bytes"] / max(size, 1))
