"""What a kernel would cost with a knob or two turned. Each answer is compiled and timed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from autotile.errors import CapacityError, DimsError
from autotile.integers import round_up
from autotile.kernels import Kernel, build
from autotile.lowering.design import design_for
from autotile.lowering.dims import MOST_BLOCKS
from autotile.workloads import Workload

_L0_TILE_OF = {"m1": "m0", "n1": "n0"}


@dataclass(frozen=True)
class Neighbour:
    changes: dict[str, int]
    time_us: float | None = None
    slowdown: float | None = None
    """Its time over the kernel's."""
    overflows: str | None = None
    """The memory that it does not fit."""
    refusal: str | None = None


@dataclass(frozen=True)
class Dial:
    """The values that a knob can take: multiples of `grain`, and `most`."""

    name: str
    grain: int
    most: int
    is_tile: bool

    def scaled(self, value: int, factor: float) -> int:
        return min(round_up(max(round(value * factor), 1), self.grain), self.most)


def dials(kernel: Kernel) -> list[Dial]:
    """A tile that is finer than its axis's whole blocks may move in finer steps too."""
    tiles = {knob.name: knob for knob in design_for(kernel.workload).knobs.tiles}

    def dial(name: str, value: int) -> Dial:
        if not (tile := tiles.get(name)):
            return Dial(name, 1, MOST_BLOCKS, is_tile=False)
        grain = tile.grain * tile.step
        is_finer = value % grain and value < tile.extent
        return Dial(name, tile.step if is_finer else grain, tile.extent, is_tile=True)

    return [dial(name, value) for name, value in kernel.dims.items()]


def turned(kernel: Kernel, changes: Mapping[str, int]) -> Neighbour:
    """The other knobs stay, except that an L0 tile that held its whole L1 tile still does."""
    return _tried(kernel, changes)[0]


def neighbours(kernel: Kernel) -> Iterator[Neighbour]:
    """Each knob halved and doubled, wherever that gives another kernel."""
    for dial in dials(kernel):
        value = kernel.dims[dial.name]
        for other in (dial.scaled(value, 1 / 2), dial.scaled(value, 2)):
            if other != value:
                neighbour, dims = _tried(kernel, {dial.name: other})
                if dims[dial.name] != value:
                    yield neighbour


def _tried(kernel: Kernel, changes: Mapping[str, int]) -> tuple[Neighbour, Mapping[str, int]]:
    dims = {**kernel.dims, **_l0_tiles(kernel.workload, kernel.dims, changes), **changes}
    try:
        other = build(kernel.workload, dims, comments=0)
        settled = {name: other.dims[name] for name in changes}
        return Neighbour(settled, other.time_us, other.time_us / kernel.time_us), other.dims
    except CapacityError as error:
        return Neighbour(dict(changes), overflows=error.memory, refusal=str(error)), dims
    except DimsError as error:
        return Neighbour(dict(changes), refusal=str(error)), dims


def _l0_tiles(
    workload: Workload, dims: Mapping[str, int], changes: Mapping[str, int]
) -> dict[str, int]:
    if design_for(workload).space_file != "cube":
        return {}
    return {
        l0: changes[l1] for l1, l0 in _L0_TILE_OF.items() if l1 in changes and dims[l0] >= dims[l1]
    }
