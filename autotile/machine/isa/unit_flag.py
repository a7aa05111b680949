"""The unit flag, by which `mad` and the fixpipe hand L0C over piece by piece, without events.

Each piece has a bit that says whether it is full. `mad` waits for the bit to be clear, and the
fixpipe for it to be set.
"""

from enum import IntEnum

from autotile.errors import ExecutionError
from autotile.machine.isa.description import Arguments


class UnitFlag(IntEnum):
    OFF = 0
    KEEP = 2
    """Waits, and leaves the bit: for every step along K but the last."""
    FLIP = 3
    """Waits, and flips the bit afterwards: for the last step, and for the store."""


def unit_flag_of(arguments: Arguments) -> UnitFlag:
    try:
        return UnitFlag(arguments.get("unit_flag", 0))
    except ValueError:
        raise ExecutionError(f"unit_flag is {arguments['unit_flag']}, not 0, 2 or 3") from None
