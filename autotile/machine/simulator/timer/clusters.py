"""Bounds the kinds of block in a launch whose thousands of blocks all differ in their data.

Blocks whose lengths and trip counts lie close together are timed as the most typical of them. The
widest cluster is always the next to be split, so a block that is unlike all others stays alone.
"""

import heapq
from collections.abc import Sequence
from itertools import count

import numpy as np

from autotile.base.aliases import Array
from autotile.base.integers import Int, LoadedValue, Var, evaluate, leaves
from autotile.machine.simulator.timer.runs import Run

EXACT_BLOCKS = 256
"""A launch of no more blocks than this is never clustered."""
MOST_CLUSTERS = 96


def clustered(index: Var, blocks: int, probes: Sequence[Int]) -> list[Run] | None:
    """None if there are few blocks, if data play no part, or if they differ within a block: the
    probe is then the index itself, which says nothing of the time."""
    reads_data = any(isinstance(leaf, LoadedValue) for probe in probes for leaf in leaves(probe))
    if blocks <= EXACT_BLOCKS or not reads_data or any(probe is index for probe in probes):
        return None
    every = {index: np.arange(blocks)}
    with np.errstate(divide="ignore"):  # on the side of a branch that is not taken
        traits = np.array([np.broadcast_to(evaluate(x, every), blocks) for x in probes], float)
    traits /= np.maximum(abs(traits).mean(axis=1, keepdims=True), 1)
    likes = np.empty(blocks, int)
    for members in _clusters(traits):
        likes[members] = members[_deviations(traits, members).sum(axis=0).argmin()]
    starts = np.flatnonzero(np.diff(likes, prepend=-1))
    return list(map(Run, likes[starts].tolist(), np.diff(starts, append=blocks).tolist()))


def _clusters(traits: Array) -> list[Array]:
    heap, order = list[tuple[float, int, int, Array]](), count()

    def add(members: Array) -> None:
        spreads = _deviations(traits, members).sum(axis=1) * (np.ptp(traits[:, members], 1) > 0)
        heapq.heappush(heap, (-spreads.sum(), next(order), int(spreads.argmax()), members))

    add(np.arange(traits.shape[1]))
    while len(heap) < MOST_CLUSTERS and heap[0][0] < 0:
        *_, widest, members = heapq.heappop(heap)
        values = traits[widest, members]
        is_low = values <= values.mean()
        add(members[is_low])
        add(members[~is_low])
    return [members for *_, members in heap]


def _deviations(traits: Array, members: Array) -> Array:
    own = traits[:, members]
    deviations: Array = np.square(own - own.mean(axis=1, keepdims=True))
    return deviations
