"""The knobs that vector kernels and cube kernels have in common."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, TypeVar

from autotile.base.limits import MOST_BLOCKS
from autotile.errors import DimsError
from autotile.language.tensors.index import Axis

Role = Literal["contiguous", "outer", "window"]

T = TypeVar("T")

_STAGE_KNOB = re.compile(r"stage(0|[1-9][0-9]{0,3})\.(.+)")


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
        return self.axis.most * self.step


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


def stage_knob(stage: int, name: str) -> str:
    """What dims call a knob of a stage other than the main one. No index has a dot in its name."""
    return f"stage{stage}.{name}"


def main_dims(dims: Mapping[str, T]) -> dict[str, T]:
    return {name: value for name, value in dims.items() if not _STAGE_KNOB.fullmatch(str(name))}


def stage_dims(dims: Mapping[str, T]) -> dict[int, dict[str, T]]:
    """Those of the other stages, by the stage's number and under its own names."""
    stages: dict[int, dict[str, T]] = {}
    for name, value in dims.items():
        if found := _STAGE_KNOB.fullmatch(str(name)):
            stages.setdefault(int(found[1]), {})[found[2]] = value
    return stages
