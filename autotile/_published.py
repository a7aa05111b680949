"""The import paths that the first release published, for packages that are now grouped."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from importlib.abc import Loader

HOMES = {
    "dtypes": "base",
    "operators": "language",
    "tensors": "language",
    "cce": "machine",
    "simulator": "machine",
    "targets": "machine",
    "consumers": "search",
}


class PublishedPaths:
    """A finder and loader that gives such a path the very module that its home has."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, inner = name.partition(".")
        if package != "autotile" or not (home := HOMES.get(inner.partition(".")[0])):
            return None
        return ModuleSpec(name, cast("Loader", self), loader_state=f"{package}.{home}.{inner}")

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)
