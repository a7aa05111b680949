"""The ways in which a user's kernel fails, beside an overflow."""

from autotile.errors import AutotileError, DimsError


class UserCodeError(AutotileError):
    """The user's Python raised an exception, ended its process, or did not return in time."""


class CompileError(DimsError):
    """Triton or the vendor's compiler refuses the kernel."""


class CompilerCrashError(DimsError):
    """A compiler died, or did not finish in time."""


class KernelBugError(AutotileError):
    """The kernel faults under today's values, so there is nothing to hold other values against."""
