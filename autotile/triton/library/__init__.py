"""The vendor's operator library, whose functions HIVM calls. It ships as LLVM bitcode, which is
translated to Python, and run for the instructions that it issues."""

from autotile.triton.library.modes import PIPES, atomic_calls, control_call
from autotile.triton.library.routines import routine

__all__ = ["PIPES", "atomic_calls", "control_call", "routine"]
