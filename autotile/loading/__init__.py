"""Workloads from files: ours, and those of other tools."""

from autotile.loading.akg.graph import KernelArgument, graph_document, kernel_arguments
from autotile.loading.files import load

__all__ = ["KernelArgument", "graph_document", "kernel_arguments", "load"]
