"""The knobs that vector kernels and cube kernels have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from autotile.errors import DimsError
from autotile.language.tensors.index import Axis

MOST_BLOCKS = 65_535

Role = Literal["contiguous", "outer", "window"]


@dataclass(frozen=True)
class TileKnob:
    axis: Axis
    role: Role
    """"contiguous" if a large tensor is contiguous along it, "window" if it is the shorter axis of
    a halo or a padding phase."""
    step: int
    """The user's elements in one step of the axis."""
    grain: int
    """Tiles that are a multiple of this many steps keep all runs along the axis to whole blocks."""

    @property
    def name(self) -> str:
        return self.axis.name

    @property
    def extent(self) -> int:
        return self.axis.extent * self.step


def checked_dims(dims: object, resolve: Callable[[object], str | None]) -> dict[str, int]:
    """Given dims under their knobs' own names, without those that have nothing to choose."""
    if not isinstance(dims, Mapping):
        raise DimsError(f"dims must map knobs to numbers, not be {dims!r}")
    checked: dict[str, int] = {}
    for given, value in dims.items():
        name = resolve(given)
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
            raise DimsError(f"{given} must be a whole number from 1 up, not {value!r}")
        if name is None and given == "split_k" and value != 1:
            raise DimsError("split_k must be 1: nothing is reduced")
        if name == "blocks" and int(value) > MOST_BLOCKS:
            raise DimsError(f"blocks must be at most {MOST_BLOCKS:,}, not {value}")
        if name is not None and (name == given or name not in dims):
            checked[name] = min(int(value), 2**48)
    return checked
