"""Tile sizes for Ascend kernels, found without a card."""

import importlib
import sys
from typing import TYPE_CHECKING

from autotile._published import PublishedPaths
from autotile.errors import AutotileError, CapacityError

__all__ = [
    "AutotileError",
    "CapacityError",
    "Kernel",
    "TuneResult",
    "Workload",
    "compile",
    "load",
    "read_cce",
    "space",
    "tunable",
    "tune",
]

sys.meta_path.insert(0, PublishedPaths())

if TYPE_CHECKING:
    from autotile.compiler.kernels import Kernel
    from autotile.language.workloads import Workload
    from autotile.loading import load
    from autotile.machine.foreign import read_cce
    from autotile.search.lookup import compile
    from autotile.search.toolchains import space_of
    from autotile.search.tuning import TuneResult, tune
    from autotile.triton.tunables import tunable

    space = space_of
else:
    # Imported on first use: a build that only compiles should not wait for Optuna.
    _HOMES = {
        "Kernel": ("compiler.kernels", "Kernel"),
        "TuneResult": ("search.tuning", "TuneResult"),
        "Workload": ("language.workloads", "Workload"),
        "compile": ("search.lookup", "compile"),
        "load": ("loading", "load"),
        "read_cce": ("machine.foreign", "read_cce"),
        "space": ("search.toolchains", "space_of"),
        "tunable": ("triton.tunables", "tunable"),
        "tune": ("search.tuning", "tune"),
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module, attribute = _HOMES[name]
        return getattr(importlib.import_module(f"{__name__}.{module}"), attribute)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
