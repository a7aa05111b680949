"""Workloads from files: ours, and those of other tools."""

from autotile.akg.info import KernelArgument, graph_document, kernel_arguments
from autotile.loading.files import Loaded, load, load_files

__all__ = ["KernelArgument", "Loaded", "graph_document", "kernel_arguments", "load", "load_files"]
