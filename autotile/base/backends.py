"""The one table of backends. The store, the search and the exports reach them only through it."""

import importlib
from functools import cache

BACKENDS = {
    "native": "autotile.search.toolchains",
    "akg": "autotile.akg.toolchain",
    "triton": "autotile.triton.toolchain",
}
"""The module of each has a `TOOLCHAIN`, of the class `Toolchain` in `search/toolchains.py`."""


@cache
def load_toolchain(backend: str) -> object:
    """A later release may have stored a backend that is not here. Its keys are made like ours."""
    return importlib.import_module(BACKENDS.get(backend, BACKENDS["native"])).TOOLCHAIN
