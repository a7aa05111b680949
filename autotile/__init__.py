"""Tile sizes for Ascend kernels, found without a card."""

import importlib
from typing import TYPE_CHECKING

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
    "tune",
]

if TYPE_CHECKING:
    from autotile.foreign import read_cce
    from autotile.kernels import Kernel
    from autotile.loading import load
    from autotile.lookup import compile
    from autotile.spaces import space_of
    from autotile.tuning import TuneResult, tune
    from autotile.workloads import Workload

    space = space_of
else:
    # Imported on first use: a build that only compiles should not wait for Optuna.
    _HOMES = {
        "Kernel": ("kernels", "Kernel"),
        "TuneResult": ("tuning", "TuneResult"),
        "Workload": ("workloads", "Workload"),
        "compile": ("lookup", "compile"),
        "load": ("loading", "load"),
        "read_cce": ("foreign", "read_cce"),
        "space": ("spaces", "space_of"),
        "tune": ("tuning", "tune"),
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module, attribute = _HOMES[name]
        return getattr(importlib.import_module(f"{__name__}.{module}"), attribute)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
