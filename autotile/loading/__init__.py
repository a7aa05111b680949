"""Workloads from files: ours, and those of other tools."""

from autotile.loading.files import load

__all__ = ["load"]
