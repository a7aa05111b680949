"""Workloads from files: ours, and those of other tools."""

from typing import TYPE_CHECKING

from autotile.loading.files import Loaded, load, load_files

__all__ = ["KernelArgument", "Loaded", "graph_document", "kernel_arguments", "load", "load_files"]

if TYPE_CHECKING:
    from autotile.akg.info import KernelArgument, graph_document, kernel_arguments
else:

    def __getattr__(name: str) -> object:
        """The reader of AKG's graphs is imported on first use, like every other format's."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from autotile.akg import info

        return getattr(info, name)
