"""Where a launch's bytes come from and go to, L2 or DRAM, and how fast.

Sizes may be arrays: the lower bound asks the same questions of a whole search space.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from autotile.base.caches import CACHE_STATES, Cache, warm_inputs
from autotile.base.integers import ceil_div, maximum, minimum
from autotile.errors import InputError, suggest
from autotile.machine.isa.program import Buffer
from autotile.machine.isa.transfers import LINE
from autotile.machine.simulator.timer.tree import Stream, Traffic
from autotile.machine.targets import Target


class Rates(NamedTuple):
    cycles_per_byte: Mapping[Stream, Any]
    """For one core, were it alone."""
    chip_cycles: Any
    """What all cores' traffic takes at the bandwidth that they share."""
    request_cycles: Any
    """What all their requests would take at one port."""
    stores_per_line: Any
    """The requests that store to a line, on average, in the tensor where they are most."""


class MemorySystem:
    """Follows the launches of one program, in order."""

    def __init__(self, tensors: Collection[Buffer], target: Target, cache: Cache) -> None:
        if isinstance(cache, str) and cache not in CACHE_STATES:
            raise InputError(f"unknown cache state {cache!r}; {suggest(cache, CACHE_STATES)}")
        self._target, self._is_warm = target, cache == "warm"
        self._room, self._held = self._room_for(tensors), self._share_of(tensors)
        # What comes in cold has taken no room yet from what is warm.
        warm = [one for one in tensors if self._is_warm or one.name in warm_inputs(cache)]
        self._left = dict.fromkeys(warm, self._share_of(warm) * target["l2.warm_share"])
        self._touched: set[Buffer] = set()

    def launch(
        self, traffic: Traffic, fetched: Mapping[Stream, float], resident: Collection[Stream] = ()
    ) -> Rates:
        """`fetched` has the loads that go over a tensor too slowly for L2 to serve all rereads, and
        `resident` those that find in L2 what another core has just stored."""
        target = self._target
        cycles_per_byte, nanoseconds, port, per_line = {}, 0.0, Counter[str](), 0
        for stream, (moved, requests) in traffic.items():
            way = "store" if stream.is_store else "load"
            missed = (
                0 if stream in resident else self._missed(stream, moved, fetched.get(stream, 0))
            )
            misses = missed / maximum(moved, 1)
            cycles_per_byte[stream] = (
                misses / target[f"{way}.dram_rate"] + (1 - misses) / target[f"{way}.l2_rate"]
            )
            dram = target["dram_write_gb_per_s" if stream.is_store else "dram_gb_per_s"]
            nanoseconds = nanoseconds + missed / dram + (moved - missed) / target["l2_gb_per_s"]
            port[way] = port[way] + requests * target[f"{way}.request_cycles"]
            if stream.is_store and stream.tensor.size:
                per_line = maximum(per_line, requests / ceil_div(stream.tensor.size, LINE))
        self.touch(stream.tensor for stream in traffic)
        busier_way = maximum(port["load"], port["store"])
        return Rates(cycles_per_byte, nanoseconds * target.clock_mhz / 1000, busier_way, per_line)

    def touch(self, tensors: Iterable[Buffer]) -> None:
        """Later launches find them in L2, as far as it holds them."""
        self._touched.update(tensors)

    def _room_for(self, tensors: Collection[Buffer]) -> float:
        footprint = sum(min(one.size, one.scattered or one.size) for one in tensors)
        return self._target["l2_bytes"] / max(footprint, 1)

    def _share_of(self, tensors: Collection[Buffer]) -> float:
        """How much of them L2 holds."""
        return float(min(1.0, self._room_for(tensors)) ** self._target["l2.falloff"])

    def _missed(self, stream: Stream, moved: Any, fetched: float) -> Any:
        """A store misses if it has to make room in L2 before the launch ends. A cold L2 owes DRAM
        nothing from the launch before, so the last stores stay however many came before them."""
        if stream.is_store and self._is_warm:
            hits = self._held * self._target["l2.store_share"]
        elif stream.is_store:
            hits = min(1.0, self._room * self._target["l2.cold_store_share"])
        elif stream.tensor in self._touched:
            hits = self._held
        else:
            hits = self._left.get(stream.tensor, 0.0)
        first_pass = minimum(moved, stream.tensor.size)
        return first_pass * (1 - hits) + maximum(fetched - first_pass, 0) * (1 - self._held)
