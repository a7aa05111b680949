"""The tilings worth handing to AKG, each with a first guess at its cycles.

A guess only orders the trials. It knows how tiles are dealt to cores and that each has a cost of
its own, but nothing of the code that AKG will write. The search learns the rest.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from autotile.akg.loops import BandLoop
from autotile.base.integers import divisors
from autotile.language.workloads import Workload

MOST_TILINGS = 3000
LAUNCH_CYCLES, TILE_CYCLES, BYTES_PER_CYCLE = 2000, 500, 40
SHORT_BURST_BYTES = 128
"""A row this long moves at half the rate of a long one."""

FRACTAL_BYTES = 512


@dataclass(frozen=True)
class TimedTiling:
    dims: Mapping[str, int]
    cycles: float
    volume: int
    """The points in a tile. If AKG cannot fit one tiling, it cannot fit a larger one."""
    ragged: int = 0
    """How many loops end in a shorter tile, for which AKG may write much worse code."""


def own_tiling(workload: Workload, loops: Sequence[BandLoop]) -> TimedTiling:
    """What AKG's tiler chose."""
    if _is_product(loops):
        return _cube_tiling(workload, loops, [loop.own for loop in loops])
    return _vector_tiling(workload, loops, [min(loop.own[0], loop.whole) for loop in loops])


def loop_tilings(workload: Workload, loops: Sequence[BandLoop]) -> Iterator[TimedTiling]:
    return (_cube_tilings if _is_product(loops) else _vector_tilings)(workload, loops)


def peeled_tilings(
    workload: Workload, peelings: Sequence[Mapping[int, int]]
) -> Iterator[TimedTiling]:
    """A stitched graph runs piece by piece, and AKG tiles each piece itself."""
    traffic, target = _traffic(workload), workload.target
    finest = {axis: max(other.get(axis, 1) for other in peelings) for p in peelings for axis in p}
    for peeling in peelings:
        pieces = math.prod(peeling.values())
        piece_bytes = traffic / pieces
        if piece_bytes > target.memories["L1"]:
            continue
        # Cutting an axis before those outside it are single steps scatters a piece in memory.
        scattered = sum(
            peeling.get(axis, 1) < n for axis, n in finest.items() if axis < max(peeling)
        )
        each = 4 * TILE_CYCLES + piece_bytes / BYTES_PER_CYCLE * (1 + scattered / 4)
        cycles = math.ceil(pieces / target.cores) * each * _crowding(piece_bytes, workload)
        dims = {f"peel{axis}": n for axis, n in peeling.items()}
        yield TimedTiling(dims, LAUNCH_CYCLES + cycles, math.ceil(piece_bytes))


def _is_product(loops: Sequence[BandLoop]) -> bool:
    return any(loop.cube_role for loop in loops)


def _vector_tilings(workload: Workload, loops: Sequence[BandLoop]) -> Iterator[TimedTiling]:
    own = own_tiling(workload, loops)
    lanes = min((loop.lanes for loop in loops if loop.lanes > 1), default=8)
    most = max(own.volume, workload.target.memories["UB"] * lanes // 32)
    choices = [_sizes(loop, workload.target.cores, most) for loop in loops]
    while math.prod(map(len, choices)) > 8 * MOST_TILINGS:
        n = max(range(len(loops)), key=lambda n: len(choices[n]))
        if (thinned := sorted({*choices[n][::-2], loops[n].own[0]})) == choices[n]:
            thinned = [loops[n].own[0]]
        choices[n] = thinned
    tilings = (_vector_tiling(workload, loops, tiles) for tiles in itertools.product(*choices))
    fitting = (tiling for tiling in tilings if tiling.volume <= most)
    yield from sorted(fitting, key=lambda tiling: tiling.cycles)[:MOST_TILINGS]


def _sizes(loop: BandLoop, cores: int, most: int) -> list[int]:
    """Near each power of two: itself, the divisors, and the size that loads all cores alike."""
    if loop.whole > loop.extent:
        return [loop.whole]  # AKG cannot cut a loop whose stages it has shifted apart
    aligned = [n for n in divisors(loop.extent) if n % loop.lanes == 0]
    sizes = {loop.extent, min(loop.own[0], loop.extent)}
    for power in (loop.lanes << n for n in range(most.bit_length())):
        for size in (power, power * 3 // 2 // loop.lanes * loop.lanes):
            sizes |= {size, min(aligned, key=lambda n: abs(math.log(n / size)), default=size)}
            if loop.parallel:
                count = cores * math.ceil(loop.extent / size / cores)
                sizes.add(loop.lanes * math.ceil(loop.extent / count / loop.lanes))
    return sorted(size for size in sizes if size <= min(loop.extent, most)) or [loop.own[0]]


def _vector_tiling(
    workload: Workload, loops: Sequence[BandLoop], tiles: Sequence[int]
) -> TimedTiling:
    cycles, volumes, traffic = 0.0, [], _traffic(workload)
    for _, pairs in itertools.groupby(zip(loops, tiles, strict=True), lambda pair: pair[0].band):
        band = {loop: min(tile, loop.extent) for loop, tile in pairs}
        volumes.append(math.prod(band.values()))
        tile_bytes = traffic * volumes[-1] / math.prod(loop.extent for loop in band)
        rows = [
            n * 32 / loop.lanes for loop, n in band.items() if loop.lanes > 1 and n < loop.extent
        ]
        work = tile_bytes / BYTES_PER_CYCLE * (1 + SHORT_BURST_BYTES / min(rows, default=math.inf))
        steps = _steps(band, workload.target.cores)
        cycles += (steps * (TILE_CYCLES + work) + work / 2) * _crowding(tile_bytes, workload)
    dims = {loop.knob: tile for loop, tile in zip(loops, tiles, strict=True)}
    ragged = sum(
        tile < loop.extent and loop.extent % tile > 0
        for loop, tile in zip(loops, tiles, strict=True)
    )
    return TimedTiling(dims, LAUNCH_CYCLES + cycles, max(volumes), ragged)


def _cube_tilings(workload: Workload, loops: Sequence[BandLoop]) -> Iterator[TimedTiling]:
    """Tiles divide their loops, and M and N are cut again for L0 only where K is whole."""

    def pairs(loop: BandLoop) -> list[tuple[int, int]]:
        if loop.cube_role not in ("mo", "no", "ko"):
            return [loop.own]
        return [(n, inner) for n in divisors(loop.extent) if n <= 256 for inner in divisors(n)]

    room = {name: size // FRACTAL_BYTES for name, size in workload.target.memories.items()}
    whole_k = next((loop.extent for loop in loops if loop.cube_role == "ko"), 1)
    legal = []
    for tiles in itertools.product(*map(pairs, loops)):
        (m1, m0), (n1, n0), (k1, k0) = _by_role(loops, tiles)
        fits_l0 = m0 * k0 <= room["L0A"] and n0 * k0 <= room["L0B"] and 2 * m0 * n0 <= room["L0C"]
        if fits_l0 and (m1 + n1) * k1 <= room["L1"] and (k1 == whole_k or (m1, n1) == (m0, n0)):
            legal.append(_cube_tiling(workload, loops, tiles))
    yield from sorted(legal, key=lambda tiling: tiling.cycles)[:MOST_TILINGS]


def _cube_tiling(
    workload: Workload, loops: Sequence[BandLoop], tiles: Sequence[tuple[int, int]]
) -> TimedTiling:
    (m1, m0), (n1, n0), (k1, k0) = _by_role(loops, tiles)
    loading = (m1 + n1) * k1 * FRACTAL_BYTES / (2 * BYTES_PER_CYCLE)
    multiplying = m1 * n1 * k1 * (1 + 2 / m0 + 2 / n0 + 100 / (m0 * n0 * k0))
    steps = _steps(
        {loop: n for loop, (n, _) in zip(loops, tiles, strict=True)}, workload.target.cores
    )
    cycles = steps * (max(loading, multiplying) + TILE_CYCLES / 4) + loading + 16 * m0 * n0
    if 2 * FRACTAL_BYTES * max(m0, n0) * k0 > workload.target.memories["L0A"]:
        cycles *= 1.2  # no room for a second copy
    dims: dict[str, int] = {}
    for loop, (outer, inner) in zip(loops, tiles, strict=True):
        dims |= {loop.knob: outer} | ({f"{loop.knob}_l0": inner} if inner != outer else {})
    return TimedTiling(dims, LAUNCH_CYCLES + cycles, m0 * n0)


def _by_role(loops: Sequence[BandLoop], tiles: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    roles = {loop.cube_role: pair for loop, pair in zip(loops, tiles, strict=True)}
    return [roles.get(role, (1, 1)) for role in ("mo", "no", "ko")]


def _steps(tiles: Mapping[BandLoop, int], cores: int) -> int:
    """How many tiles the busiest core runs."""
    counts = {loop: math.ceil(loop.extent / tile) for loop, tile in tiles.items()}
    shared = math.prod(count for loop, count in counts.items() if loop.parallel)
    return math.ceil(shared / cores) * math.prod(counts.values()) // shared


def _crowding(tile_bytes: float, workload: Workload) -> float:
    """Above half of UB a tile cannot be double-buffered, and above all of it, it may not fit."""
    share = tile_bytes / workload.target.memories["UB"]
    return 1.0 if share <= 0.5 else 1.2 * max(1.0, share)


def _traffic(workload: Workload) -> int:
    tensors = (*workload.inputs, *(result.tensor for result in workload.computation.results))
    return sum(tensor.size * tensor.dtype.size for tensor in tensors)
