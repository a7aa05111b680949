"""The description of a consumer, and the sections that it is given to write."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from autotile.base.aliases import Numeric
from autotile.base.integers import Int
from autotile.base.ranges import Ranges
from autotile.compiler.lowering.stage import Kind
from autotile.machine.targets import Target
from autotile.search.consumers.geometry import SIZES, Geometry, Quantities

Fields = Mapping[str, Int]
"""One tiling, under the consumer's names. With `ranges`, some are expressions in the size."""

Term = Callable[[Geometry, Quantities], Numeric]


@dataclass(frozen=True)
class Form:
    """How a consumer takes one kind of kernel."""

    rules: Mapping[str, str]
    """From a condition, written like a search space's constraint, to the rule in words."""
    fields: Callable[[Geometry, Quantities], Fields]
    terms: Mapping[str, Term] = field(default_factory=dict)
    """Names for the rules and the fields to use, beside the knobs and the geometry's constants."""
    candidates: Mapping[str, tuple[int | str, ...]] = field(default_factory=dict)
    """In place of the search space's own, where few of those would obey the rules."""
    legend: Callable[[Geometry, Quantities], Iterable[str]] = lambda geometry, best: ()
    """What a reader of the fields needs to know."""
    objection: Callable[[Geometry], str | None] = lambda geometry: None
    """Why no dims of this workload could be written, if so."""
    divisibility: Callable[[Geometry, Quantities], tuple[Int, int] | None] = lambda *_: None
    """A rule that only run time can check: this length must be a multiple of this number."""
    optional: tuple[str, ...] = ()
    """Fields that some workloads lack."""


@dataclass(frozen=True)
class Consumer:
    title: str
    forms: Mapping[Kind, Form]
    write: Callable[[Sequence[Section]], str]
    choices: int = 1
    """How many tilings it wants. With several, it times them on the device itself."""
    takes_renames: bool = False
    """Whether its fields are arguments of the user's own kernel."""
    usable_ub: Callable[[Target], int] | None = None
    """The bytes of UB that it leaves a kernel, if it keeps some for itself."""


@dataclass(frozen=True)
class ExportedConfig:
    fields: Fields
    remark: str
    sizes: Ranges = ()
    """With `ranges`, those that it is for."""
    divisibility: tuple[Int, int] | None = None


@dataclass(frozen=True)
class Section:
    """One workload's part of an export."""

    identifier: str
    """Different from the other sections', and valid in C++ and in Python once it has a suffix."""
    remarks: Sequence[str]
    """Lines that are safe in a comment."""
    kind: Kind
    choices: Sequence[ExportedConfig]
    """The fastest first, and any fall-back last; with `ranges`, piece by piece."""

    @property
    def dispatch(self) -> list[tuple[Ranges, ExportedConfig]]:
        """Empty if all sizes are fixed."""
        return [(choice.sizes, choice) for choice in self.choices if choice.sizes]

    def arguments(self, ctype: str = "") -> str:
        """The run-time sizes, as a list in source."""
        return ", ".join(f"{ctype} {var}".strip() for var in SIZES[: len(self.choices[0].sizes)])


def for_all(conditions: Sequence[Numeric]) -> Numeric:
    return reduce(np.logical_and, conditions, True)


def _aligned(geometry: Geometry, dims: Quantities) -> Numeric:
    loops = (loop for loop in geometry.loops if loop.is_contiguous)
    return for_all([(x.tile(dims) % x.grain == 0) | (x.tiles(dims) == 1) for x in loops])


COMMON_TERMS: Mapping[str, Term] = {
    "tiles": Geometry.tiles,
    "rounds": Geometry.rounds,
    "volume": Geometry.volume,
    "aligned": _aligned,
    "varies": lambda geometry, _: geometry.varies,
}

NO_SPLIT = {"split_k == 1": "no reduction is shared between cores"}
ALL_CORES = {"varies or (rounds - 1) * cores < tiles": "the tiles are spread over all cores"}
ALIGNED = {"aligned": "contiguous tiles are whole 32-byte blocks"}
