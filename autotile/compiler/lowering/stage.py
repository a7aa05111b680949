"""What the search, the bounds and the emitter ask of every stage of a kernel."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple, Protocol

from autotile.compiler.lowering.columns import Columns
from autotile.compiler.lowering.dims import TileKnob
from autotile.compiler.lowering.graph.nodes import Writes
from autotile.compiler.lowering.plan import TilingBatch
from autotile.compiler.lowering.tiling import Tiling
from autotile.machine.targets import Target

Kind = Literal[
    "vector operator",
    "matmul",
    "grouped matmul",
    "convolution",
    "chain of vector kernels",
    "fused attention",
]


class Staging(NamedTuple):
    """What one stage's dims decide about which other stages there are."""

    parts: int = 1
    """A later stage combines the parts of a split."""
    has_whole_rows: bool = True
    """Only then can an epilogue reduce them."""
    may_mix: bool = True
    """Whether vector cores may join a launch of the cube's."""


class KernelStage(Protocol):
    """Work on vector cores, on cube cores or on groups of both, and its knobs."""

    @property
    def kind(self) -> Kind:
        """As the author of another kernel would call it."""

    @property
    def target(self) -> Target: ...

    @property
    def cores(self) -> int:
        """How many of its blocks run at once."""

    @property
    def names(self) -> tuple[str, ...]:
        """Of all its knobs."""

    @property
    def tiles(self) -> tuple[TileKnob, ...]: ...

    @property
    def inner_tiles(self) -> Mapping[str, str]:
        """For tiles of the result, the knobs that cut them further."""

    @property
    def space_file(self) -> str | None:
        """The search space that goes with its knobs, unless that is the operator's own."""

    @property
    def products(self) -> int:
        """The multiplications that it needs of the cube."""

    def resolve(self, name: object) -> str | None:
        """The knob that a user means; None for one that has nothing to choose here."""

    def check(self, dims: object) -> dict[str, int]:
        """Given dims under their knobs' own names, each rounded to a value that it can take."""

    def complete(self, given: Mapping[str, int], *, may_split: bool) -> dict[str, int]:
        """`given`, with the heuristic's value for every other knob."""

    def settled(self, dims: Mapping[str, Any]) -> dict[str, Any]:
        """The one spelling of dims that give the same kernel. They may be arrays."""

    def staging(self, dims: Mapping[str, int]) -> Staging: ...

    def writes(self, dims: Mapping[str, int], after: str) -> Writes:
        """What it computes, after one of the passes over the graph."""

    def tiling(self, dims: Mapping[str, int]) -> Tiling: ...

    def batches(self, dims: Columns) -> Iterator[tuple[Any, TilingBatch]]:
        """The rows of dims that share a plan, and their tilings."""

    def facts(self, dims: Columns) -> Columns:
        """For each row of dims, what constraints ask about."""

    def constants(self) -> dict[str, int]:
        """Further names for constraints."""
