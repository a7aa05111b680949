"""A target: a chip's memories, rates and features, for the compiler and the simulator."""

import hashlib
import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.base.dtypes import DType
from autotile.errors import InputError

Basis: TypeAlias = Literal["documented", "fitted", "guessed"]

MOVES: Mapping[tuple[str, str], str] = {
    ("GM", "UB"): "copy_gm_to_ubuf",
    ("UB", "GM"): "copy_ubuf_to_gm",
    ("L0C", "GM"): "copy_matrix_cc_to_gm",
    ("L0C", "UB"): "copy_matrix_cc_to_ubuf",
}
"""The instruction that takes results from one memory straight to another. Routes are made of those
that a chip has."""


@dataclass(frozen=True)
class Constant:
    value: float
    basis: Basis
    source: str


@dataclass(frozen=True, eq=False)
class Target:
    """Two targets are equal when their names and their fingerprints are."""

    name: str
    constants: Mapping[str, Constant] = field(repr=False)
    dtypes: tuple[DType, ...] = field(repr=False)
    instructions: Mapping[str, frozenset[DType]] = field(repr=False)
    """The element types of each instruction that the chip has; empty where any will do."""
    extra_operands: Mapping[str, tuple[str, ...]] = field(repr=False)
    """Which of an instruction's optional operands this chip takes."""
    spec: str | ReadOnlyDocument = field(repr=False)

    def __getitem__(self, constant: str) -> float:
        try:
            return self.constants[constant].value
        except KeyError:
            raise InputError(f"the target {self} lacks the constant {constant!r}") from None

    @cached_property
    def cores(self) -> int:
        return int(self["cores"])

    @cached_property
    def vector_cores(self) -> int:
        return self.cores * int(self["vector_cores_per_core"])

    @cached_property
    def clock_mhz(self) -> float:
        return self["clock_mhz"]

    @cached_property
    def memories(self) -> Mapping[str, int]:
        """Bytes in each on-chip memory that a core has."""
        names = "UB", "L1", "L0A", "L0B", "L0C", "BT", "FB"
        sizes = {name: f"{name.lower()}_bytes" for name in names}
        return {name: int(self[size]) for name, size in sizes.items() if size in self.constants}

    @cached_property
    def cube_is_separate(self) -> bool:
        """Whether cube and vector units are on different cores, which share nothing but GM."""
        return bool(self["cube_is_separate"])

    @cached_property
    def event_ids(self) -> int:
        """Usable ids for each ordered pair of pipes."""
        return int(self["event_ids"])

    @cached_property
    def mask_write_is_barrier(self) -> bool:
        """Whether `set_vector_mask` also does the work of `pipe_barrier(PIPE_V)`."""
        return bool(self["mask_write_is_barrier"])

    def has(self, instruction: str, dtype: DType | None = None) -> bool:
        dtypes = self.instructions.get(instruction)
        return dtypes is not None and (dtype is None or not dtypes or dtype in dtypes)

    def route(self, source: str, destination: str) -> tuple[str, ...]:
        """The memories that a value passes on its shortest way, both ends included. From L0C to UB
        that is by way of GM on the 910B, and from L0C to GM by way of UB on the 910."""
        moves = [move for move, instruction in MOVES.items() if self.has(instruction)]
        routes: list[tuple[str, ...]] = [(source,)]
        for route in routes:
            if route[-1] == destination:
                return route
            routes += [(*route, to) for at, to in moves if at == route[-1] and to not in route]
        raise InputError(f"the target {self} has no way from {source} to {destination}")

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that can change a kernel or its time; not of names or sources."""
        contents = [
            {name: float(constant.value) for name, constant in self.constants.items()},
            sorted(self.dtypes),
            {name: sorted(dtypes) for name, dtypes in self.instructions.items()},
            self.extra_operands,
        ]
        return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()[:16]

    def to_spec(self) -> str | Document:
        """A shipped name, or JSON that resolves to an equal target without reading any file."""
        return self.spec if isinstance(self.spec, str) else deepcopy(dict(self.spec))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Target):
            return NotImplemented
        return (self.name, self.fingerprint) == (other.name, other.fingerprint)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __str__(self) -> str:
        return self.name
