"""Cross-core flags: counters that order the cores of a mixed launch."""

from collections.abc import Iterator
from enum import IntEnum

from autotile.base.integers import Int
from autotile.errors import ExecutionError
from autotile.machine.isa.description import Field, Instruction, Special
from autotile.machine.isa.program import FFTS_BASE, Body, Call, Pipe, walk
from autotile.machine.isa.words import Bits, Packed, Word

SET_BASE, SIGNAL, WAIT = "set_ffts_base_addr", "ffts_cross_core_sync", "wait_flag_dev"

MOST_SIGNALS = 15
"""What a counter holds."""

CONFIG = Word(is_valid=Bits(0, 0), mode=Bits(5, 4, most=2), id=Bits(11, 8))


class Mode(IntEnum):
    """Who must signal, for whose counters to rise."""

    CHIP = 0
    """Every launched core of the sender's kind, for all of those."""
    VECTORS = 1
    """Both vector cores of a group, for both."""
    GROUP = 2
    """The cube for its vector cores, or all of those for their cube."""


def set_base() -> Call:
    """It comes before a core's first signal."""
    return Call(SET_BASE, (FFTS_BASE,))


def signal(pipe: Pipe, flag: Int, mode: Mode = Mode.GROUP) -> Call:
    """Sent once the pipe's earlier work is done."""
    return Call(SIGNAL, (pipe, CONFIG.pack(is_valid=1, mode=int(mode), id=flag)))


def wait(flag: Int) -> Call:
    """Stops the core's issue until the counter is positive, and takes one from it."""
    return Call(WAIT, (flag,))


def decode_signal(pipe: Pipe, config: int, is_strict: bool = False) -> tuple[Mode, int]:
    """The manual allows no signal on the scalar pipe, but the vendor's own compiler emits them."""
    if pipe is Pipe.ALL or (pipe is Pipe.S and is_strict):
        raise ExecutionError(f"{pipe} cannot signal another core")
    fields = CONFIG.unpack(config)
    if not fields["is_valid"]:
        raise ExecutionError(f"bit 0 of {config:#x} is not set")
    return Mode(fields["mode"]), fields["id"]


def may_signal_chip(body: Body) -> bool:
    """Whether it may have a signal in mode 0, which ties the blocks to each other."""

    def may_be_chip(config: object) -> bool:
        word = config.constant if isinstance(config, Packed) else config
        return not isinstance(word, int) or CONFIG.raw("mode", word) == Mode.CHIP

    signals = (one for one in walk(body) if isinstance(one, Call) and one.name == SIGNAL)
    return any(may_be_chip(call.args[-1]) for call in signals)


def cross_core() -> Iterator[Instruction]:
    yield Instruction(SET_BASE, Pipe.S, {"address": Field(64)})
    yield Instruction(SIGNAL, Pipe.S, {"pipe": Special.PIPE, "config": CONFIG})
    yield Instruction(WAIT, Pipe.S, {"id": Field(4)})
