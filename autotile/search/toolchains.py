"""What is asked of a backend's compiler outside a study. The answers here are our own compiler's.

Every look-up imports a toolchain, so a toolchain imports its compiler late.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from autotile.base.aliases import ReadOnlyDocument
from autotile.base.backends import load_toolchain
from autotile.errors import AutotileError
from autotile.language.workloads import Workload
from autotile.store.records import Keying, backend_for

if TYPE_CHECKING:
    from autotile.compiler.kernels import Kernel
    from autotile.search.backends import Backend
    from autotile.search.spaces import Table
    from autotile.search.spaces.ranged import RangedSpace

Tilings: TypeAlias = Sequence[tuple[Workload, Mapping[str, int]]]
Exporter: TypeAlias = Callable[[Tilings, Path | None], tuple[str, list[str]]]
"""Takes winners and a file to merge them into, and gives the text and notes for the user."""


class Toolchain(Keying):
    title, baseline = "autotile", "the heuristic"
    candidates, reference = "tilings in the search space", "the reference"
    """Its words in messages and summaries."""
    is_ours = True
    """A wrong kernel of ours is an error, and another compiler's only a rejection. Another also
    shares out the trials of one workload itself."""
    is_measurable = True
    """Whether its backend can tell a command what to time on a card."""
    borrows_dims = True
    """Whether a kernel stays right with dims that were verified for another source or shape."""
    export: Exporter | None = None
    """Writes the format that bears the backend's name, and takes only its winners."""

    def check(self, workload: Workload, options: Sequence[str]) -> None:
        """Refuse a workload that it cannot tune here with these options, such as `--measure`."""

    def open(
        self, workload: Workload, trials: int, jobs: int | None, limit_s: float | None, verify: bool
    ) -> AbstractContextManager[Backend]:
        """The backend for one study. None stands for the toolchain's own default."""
        from autotile.search.backends import Native

        return nullcontext(Native(workload))

    def backends(self) -> Mapping[str, type[Backend]]:
        """By their timing."""
        from autotile.search.backends import Device, Native

        return {"modelled": Native, "measured": Device}

    # These are asked only of the toolchain that a workload is written for.

    def builder(self) -> Callable[..., Kernel]:
        from autotile.compiler.kernels import build

        return build

    def space(self, workload: Workload, limit_s: float | None = None) -> Table:
        """With `ranges`, the tilings that fit at every size."""
        from autotile.search.spaces import Space

        return Space(workload)

    def check_space(self, workload: Workload, limit_s: float | None = None) -> None:
        """Refuse what `space` would. Unless it is narrowed, ours holds the heuristic's dims."""
        if self.is_ours and not (workload.space or workload.consumer):
            with suppress(AutotileError):
                self.builder()(workload, comments=0)
                return
        self.space(workload, limit_s)

    def tile_knobs(self, workload: Workload, dims: ReadOnlyDocument) -> tuple[str, ...]:
        """Those of `dims` that are sizes. No code of the user's runs for this."""
        from autotile.compiler.lowering.design import tile_knobs

        return tile_knobs(workload, dims)


TOOLCHAIN = Toolchain()


def toolchain_named(backend: str) -> Toolchain:
    return cast(Toolchain, load_toolchain(backend))


def toolchain_of(workload: Workload, backend: str = "native") -> Toolchain:
    return toolchain_named(backend_for(workload, backend))


def space_of(workload: Workload) -> Table | RangedSpace:
    """The dims that are worth trying: `len(space)`, `iter(space)` and `space.sample(n, seed=0)`.
    All of them compile, unless the compiler is Triton's."""
    from autotile.search.spaces.ranged import RangedSpace

    table = toolchain_of(workload).space(workload)
    return RangedSpace(table, workload.ranges) if workload.ranges else table
