"""Whichever compiler a workload is written for: ours, or Triton's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from autotile.compiler import kernels
from autotile.compiler.kernels import Kernel
from autotile.language.workloads import Workload
from autotile.triton.knobs import MULTIBUFFER

if TYPE_CHECKING:
    from autotile.search.spaces import Table
    from autotile.search.spaces.ranged import RangedSpace


def builder_of(workload: Workload) -> Callable[..., Kernel]:
    """A function like `kernels.build`."""
    if not workload.is_triton:
        return kernels.build
    from autotile.triton.kernels import build

    return build


def table_of(workload: Workload) -> Table:
    """The workload's search space; with `ranges`, the tilings that fit at every size."""
    from autotile.search.spaces import Space

    if not workload.is_triton:
        return Space(workload)
    from autotile.triton.hosts import Hosts
    from autotile.triton.kernels import survey_of
    from autotile.triton.space import TritonSpace

    return TritonSpace(workload, survey_of(workload, Hosts(workload)))


def space_of(workload: Workload) -> Table | RangedSpace:
    """The dims that are worth trying: `len(space)`, `iter(space)` and `space.sample(n, seed=0)`.
    All of them compile, unless the compiler is Triton's."""
    from autotile.search.spaces.ranged import RangedSpace

    table = table_of(workload)
    return RangedSpace(table, workload.range) if workload.range else table


def tile_knobs(workload: Workload, dims: Mapping[str, Any]) -> tuple[str, ...]:
    """Those of `dims` that are sizes. No code of the user's runs for this."""
    if not workload.is_triton:
        return kernels.tile_knobs(workload, dims)
    return tuple(knob for knob in dims if knob != MULTIBUFFER)
