"""Triton and the vendor's compiler, as the store and the search see them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from typing import TYPE_CHECKING, Any

from autotile.base.ranges import largest_point
from autotile.errors import InputError
from autotile.language.pieces import tilings_in
from autotile.language.workloads import Workload
from autotile.search.toolchains import Toolchain
from autotile.search.workers import usable_cores
from autotile.triton import installation
from autotile.triton.knobs import MULTIBUFFER

if TYPE_CHECKING:
    from autotile.compiler.kernels import Kernel
    from autotile.search.backends import Backend
    from autotile.search.spaces import Table


class TritonToolchain(Toolchain):
    title, baseline = "Triton", "today's setting"
    candidates, reference = "candidates", "its result under today's values"
    is_ours = borrows_dims = False

    def version(self) -> str:
        return installation.versions()

    def check(self, workload: Workload, options: Sequence[str]) -> None:
        from autotile.triton import hosts

        if not workload.is_triton:
            raise InputError(f"{workload.origin}: --backend triton takes only Triton kernels")
        if others := [option for option in options if option not in ("--measure", "--scheduler")]:
            raise InputError(f"{workload.origin}: {others[0]} does not go with a Triton kernel")
        hosts.check(workload)

    def open(
        self, workload: Workload, trials: int, jobs: int | None, limit_s: float | None, verify: bool
    ) -> AbstractContextManager[Backend]:
        from autotile.triton.backend import Triton
        from autotile.triton.hosts import LIMIT_S

        return closing(Triton(workload, jobs or usable_cores(), limit_s or LIMIT_S, verify))

    def backends(self) -> Mapping[str, type[Backend]]:
        from autotile.triton.backend import Triton

        return {"modelled": Triton, "measured": Triton}

    def builder(self) -> Callable[..., Kernel]:
        from autotile.triton.kernels import build

        return build

    def space(self, workload: Workload, limit_s: float | None = None) -> Table:
        from autotile.triton.hosts import LIMIT_S, Hosts
        from autotile.triton.kernels import survey_of
        from autotile.triton.space import TritonSpace

        if workload.ranges:
            workload = workload.at(**largest_point(workload.ranges))
        return TritonSpace(workload, survey_of(workload, Hosts(workload, limit_s or LIMIT_S)))

    def tile_knobs(self, workload: Workload, dims: Mapping[str, Any]) -> tuple[str, ...]:
        _, tiling = next(tilings_in(dims))
        return tuple(knob for knob in tiling if knob != MULTIBUFFER)


TOOLCHAIN = TritonToolchain()
