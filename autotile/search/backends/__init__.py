"""The ways to turn dims into a time. They share one search, one store and one report."""

from autotile.search.backends.backend import Backend, BoundedBackend, GuidedBackend
from autotile.search.backends.device import Device
from autotile.search.backends.native import Native

__all__ = ["Backend", "BoundedBackend", "Device", "GuidedBackend", "Native"]
