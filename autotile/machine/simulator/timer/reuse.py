"""How often tiles fetch again from DRAM what other tiles have already read.

Blocks run side by side, a round of tiles at a time. L2 serves what tiles share within as many
rounds as it can hold, so the order of the tiles decides how much is fetched again.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from autotile.base.aliases import Array
from autotile.base.integers import Int, Var, evaluate, leaves
from autotile.machine.isa.cores import CoreKind
from autotile.machine.isa.program import BLOCK_IDX
from autotile.machine.simulator.timer.tree import Stream, Traffic

FOLLOWED_TILES = 4096


class Site(NamedTuple):
    """A load's address, and the outermost loop around it."""

    offset: Int
    loop: Var | None
    start: Int
    stop: Int


def fetched_bytes(
    sites: Mapping[Stream, Site], traffic: Traffic, blocks: int, cores: int, l2_bytes: float
) -> dict[Stream, float]:
    """For each tensor that tiles share, what it loads that L2 has not seen lately."""
    if sum(min(flow.size, stream.tensor.size) for stream, flow in traffic.items()) <= l2_bytes:
        return {}
    reread = (stream for stream, flow in traffic.items() if flow.size > stream.tensor.size)
    followed = {stream: _addresses(sites[stream], blocks) for stream in reread if stream in sites}
    shared = {s: (at, tiles) for s, (at, tiles) in followed.items() if len(set(at)) < len(at)}
    if not shared:
        return {}
    tiles = max(tiles for _, tiles in shared.values())
    unshared = sum(min(f.size, s.tensor.size) for s, f in traffic.items() if s not in shared)

    def fetched(window: int) -> dict[Stream, float]:
        return {s: traffic[s].size * _distinct_share(at, window) for s, (at, _) in shared.items()}

    window = min(blocks, cores)
    best = fetched(window)
    while window < min(tiles, FOLLOWED_TILES):
        window *= 2
        wider = fetched(window)
        if (unshared + sum(wider.values())) * min(window / tiles, 1) > l2_bytes:
            break
        best = wider
    return best


def resident_loads(
    streams: Collection[tuple[CoreKind, Stream]], running: float, l2_bytes: float
) -> frozenset[Stream]:
    """The loads of tensors that the other unit stores, if L2 has room for all of those. Only the
    share of the blocks that is `running` at once needs room."""
    stored = {(kind, stream.tensor) for kind, stream in streams if stream.is_store}
    passed = frozenset(
        stream
        for kind, stream in streams
        if not stream.is_store and any(k != kind and t is stream.tensor for k, t in stored)
    )
    return passed if running * sum(one.tensor.size for one in passed) <= l2_bytes else frozenset()


def _addresses(site: Site, blocks: int) -> tuple[Array, int]:
    """Where the first tiles start to load, in the order in which they run; and all tiles."""
    zeros = {leaf: 0 for value in (site.offset, site.start, site.stop) for leaf in leaves(value)}
    values = {var: 0 for var in zeros if isinstance(var, Var)}
    start, stop = evaluate(site.start, values), evaluate(site.stop, values)
    if len(values) < len(zeros):  # it depends on data
        return np.zeros(0), 0
    tiles = (stop - start) * blocks
    rounds, block = np.divmod(np.arange(min(tiles, FOLLOWED_TILES)), blocks)
    where = {**values, BLOCK_IDX: block, **({site.loop: start + rounds} if site.loop else {})}
    with np.errstate(divide="ignore"):  # in the last round, some blocks have no tile
        return np.broadcast_to(evaluate(site.offset, where), block.shape), tiles


def _distinct_share(addresses: Array, window: int) -> float:
    window = min(window, len(addresses))
    windows = np.sort(addresses[: len(addresses) // window * window].reshape(-1, window))
    return float(np.count_nonzero(np.diff(windows)) + len(windows)) / windows.size
