"""Every way in which autotile refuses something."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile

_MEANT_AS_TYPED = re.compile(
    r"a?(sin|cos|tan)[ch]?|sign|erfc|expm|cat|(ge|re)?glu|v?sort|addn"  # functions
    r"|v?(c[gp]?)?(add|sub|mul|div|max|min)s?|vlrelu|vsh[lr]"  # instructions
    r"|[ncdhwlz\d]{2,}"  # layouts
)
"""Names in their own right that lie within one slip of another's."""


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
            f"{self.available:,} available" + (f" ({items})" if items else "")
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
    """The end of a message about an unknown name: the one that it misspells, or else all."""
    choices = dict.fromkeys(known)
    if meant := misspelt(name, choices):
        return f"did you mean {meant!r}?"
    return f"expected one of: {', '.join(choices)}" if choices else "none exist"


def unsupported(name: object, known: Collection[str]) -> str:
    """As `suggest`, where the name may be that of something real, such as a dtype or a function."""
    return ("" if misspelt(name, known) else "it is not supported; ") + suggest(name, known)


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def misspelt(name: object, known: Iterable[str]) -> str | None:
    """The known name that was meant, if only one can have been."""
    typed = _letters(name)
    likeness = {
        choice: difflib.SequenceMatcher(None, typed, _letters(choice)).ratio()
        for choice in known
        if typed in _spellings(choice) or _is_slip(typed, _letters(choice))
    }
    best = [choice for choice in likeness if likeness[choice] == max(likeness.values())]
    return best[0] if len(best) == 1 else None


def _letters(name: object) -> str:
    return re.sub(r"[-_\s]", "", str(name).lower())


def _spellings(name: str) -> tuple[str, str]:
    """With and without an ending such as `_nd` or `2d`."""
    return _letters(name), _letters(re.sub(r"(_[a-z]{2}|\dd)$", "", name))


def _is_slip(typed: str, meant: str) -> bool:
    """Whether one letter is added, dropped, changed or swapped with the next. Another first letter
    (`uint32`), another number (`conv3d`) or a change in three letters (`sum`) is another name."""
    same = sum(takewhile(bool, map(str.__eq__, typed, meant)))
    numbers, meant_numbers = (re.findall(r"\d+[a-z]?", word) for word in (typed, meant))
    if not same or numbers != meant_numbers or _MEANT_AS_TYPED.fullmatch(typed):
        return False
    rest, wanted = typed[same:], meant[same:]
    is_changed = rest[1:] == wanted[1:] and len(typed) > 3
    return is_changed or wanted in (rest[1:], rest[1::-1] + rest[2:]) or rest == wanted[1:]
