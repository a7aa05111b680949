"""The real AKG compiler, with its kernels timed by the model."""

from autotile.backends.akg.backend import Akg

__all__ = ["Akg"]
