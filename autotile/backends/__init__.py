"""The ways to turn dims into a time. They share one search, one store and one report."""

from autotile.backends.akg import Akg
from autotile.backends.backend import Backend, GuidedBackend
from autotile.backends.device import Device
from autotile.backends.native import Native

__all__ = ["Akg", "Backend", "Device", "GuidedBackend", "Native"]
