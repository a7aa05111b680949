"""Every way in which autotile refuses something."""

import difflib
from collections.abc import Iterable


class AutotileError(Exception):
    """The base of every refusal."""


class InputError(AutotileError):
    """A file, an argument or an array is not acceptable."""


class DimsError(InputError):
    """The dims name an unknown knob, or ask for something that the hardware does not allow."""


class CapacityError(DimsError):
    """The buffers of a tiling do not fit an on-chip memory."""

    def __init__(
        self, memory: str, needed: int, available: int, buffers: Iterable[tuple[str, int]]
    ) -> None:
        self.memory, self.needed, self.available = memory, needed, available
        self.buffers = tuple(sorted(buffers, key=lambda buffer: -buffer[1]))
        super().__init__(memory, needed, available, self.buffers)

    def __str__(self) -> str:
        items = ", ".join(f"{name} {size:,}" for name, size in self.buffers)
        return (
            f"{self.memory} overflow: {self.needed:,} bytes needed, "
            f"{self.available:,} available ({items})"
        )


class UnsuitableError(AutotileError):
    """A consumer cannot take this workload, or any of its tilings."""


class ExecutionError(AutotileError):
    """The executor met an instruction that would fault, hang or race on a chip."""


class VerificationError(AutotileError):
    """A kernel's result differs from the reference."""


class StoreError(AutotileError):
    """The database cannot be opened, read or written."""


class AutotileWarning(UserWarning):
    """An input is taken, but may not mean what its author wanted."""


def suggest(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the near name, or else all of them."""
    by_lower_case = {choice.lower(): choice for choice in known}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    if near:
        return f"did you mean {by_lower_case[near[0]]!r}?"
    return (
        f"expected one of: {', '.join(by_lower_case.values())}" if by_lower_case else "none exist"
    )
