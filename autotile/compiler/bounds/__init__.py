"""A lower bound on the modelled time of many dims at once, as arrays.

It follows a kernel's tile operations, not its instructions: each costs no more than the emitter
could make it, and waits for no more than its data and its buffers.
"""

from autotile.compiler.bounds.kernels import lower_bounds

__all__ = ["lower_bounds"]
