"""The ways to turn dims into a time. They share one search, one store and one report."""

from autotile.backends.backend import Backend
from autotile.backends.native import Native

__all__ = ["Backend", "Native"]
