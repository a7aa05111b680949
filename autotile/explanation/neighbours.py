"""The times of a kernel's neighbours, which differ in a knob or two. Each answer is compiled and
timed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from autotile.base.integers import round_up
from autotile.base.limits import MOST_BLOCKS
from autotile.compiler.lowering.dims import main_dims
from autotile.errors import CapacityError, DimsError
from autotile.explanation.subjects import ExplainedKernel
from autotile.triton.failures import UserCodeError
from autotile.triton.knobs import MULTIBUFFER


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


class _Switch(Dial):
    def scaled(self, value: int, factor: float) -> int:
        return int(factor > 1)


def dials(subject: ExplainedKernel) -> list[Dial]:
    """A tile that is finer than its axis's whole blocks may move in finer steps too."""
    if subject.kernel.workload.is_triton:
        return [_users_dial(name, subject) for name in subject.kernel.dims]
    tiles = {knob.name: knob for knob in subject.design.knobs.tiles}

    def dial(name: str, value: int) -> Dial:
        if not (tile := tiles.get(name)):
            return Dial(name, 1, MOST_BLOCKS, is_tile=False)
        grain, extent = tile.grain * tile.step, int(tile.extent)
        is_finer = value % grain and value < extent
        return Dial(name, tile.step if is_finer else grain, extent, is_tile=True)

    return [dial(name, value) for name, value in main_dims(subject.kernel.dims).items()]


def _users_dial(name: str, subject: ExplainedKernel) -> Dial:
    if name == MULTIBUFFER or isinstance(subject.kernel.workload.attrs.get(name), bool):
        return _Switch(name, 1, 1, is_tile=False)
    return Dial(name, 1, 2**31 - 1, is_tile=True)


def turned(subject: ExplainedKernel, changes: Mapping[str, int]) -> Neighbour:
    """The other knobs stay, except that an L0 tile that held its whole L1 tile still does."""
    dims = subject.kernel.dims
    levels = () if subject.kernel.workload.is_triton else subject.design.knobs.inner_tiles.items()
    following = {l0: changes[l1] for l1, l0 in levels if l1 in changes and dims[l0] >= dims[l1]}
    try:
        other = subject.with_dims({**dims, **following, **changes})
    except CapacityError as error:
        return Neighbour(dict(changes), overflows=error.memory, refusal=str(error))
    except (DimsError, UserCodeError) as error:
        return Neighbour(dict(changes), refusal=str(error))
    settled = {name: other.dims[name] for name in changes}
    return Neighbour(settled, other.time_us, other.time_us / subject.kernel.time_us)


def neighbours(subject: ExplainedKernel) -> Iterator[Neighbour]:
    """Each knob halved and doubled, unless the compiler rounds it back."""
    for dial in dials(subject):
        value = subject.kernel.dims[dial.name]
        for other in sorted({dial.scaled(value, 1 / 2), dial.scaled(value, 2)} - {value}):
            neighbour = turned(subject, {dial.name: other})
            if neighbour.changes[dial.name] != value:
                yield neighbour
