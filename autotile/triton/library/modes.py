"""The control register and the pipes, as the vendor's compiler numbers them."""

from collections.abc import Iterator

from autotile.base.dtypes import DType
from autotile.base.integers import OPERATORS
from autotile.errors import InputError
from autotile.machine.isa.atomics import ATOMIC_TYPES
from autotile.machine.isa.control import CONTROL, COUNT_MODE
from autotile.machine.isa.program import CTRL, Call, Pipe

PIPES = {
    0: Pipe.S,
    1: Pipe.V,
    2: Pipe.M,
    3: Pipe.MTE1,
    4: Pipe.MTE2,
    5: Pipe.MTE3,
    6: Pipe.ALL,
    10: Pipe.FIX,
}

_TYPE_SHIFT, _TYPES = 6, ("none", "f32", "f16", "s16", "s32", "s8", "bf16")
_KIND_SHIFT, _KINDS = 9, ("add", "max", "min")
_TYPE_BITS, _KIND_BITS = 0b111 << _TYPE_SHIFT, 0b11 << _KIND_SHIFT
_MODELLED = COUNT_MODE | CONTROL.placed("wraps_integers", 1)


def control_calls(word: int, edited: int) -> Iterator[Call]:
    """What a write of the control register amounts to, which set or cleared the `edited` bits."""
    if edited & COUNT_MODE:
        yield Call("set_mask_count" if word & COUNT_MODE else "set_mask_norm", ())
    if edited & _KIND_BITS:
        yield Call(f"set_atomic_{_KINDS[(word & _KIND_BITS) >> _KIND_SHIFT]}", ())
    if edited & _TYPE_BITS:
        yield Call(f"set_atomic_{_TYPES[(word & _TYPE_BITS) >> _TYPE_SHIFT]}", ())
    if not edited or edited & ~(COUNT_MODE | _KIND_BITS | _TYPE_BITS):
        modes = word & ~(_KIND_BITS | _TYPE_BITS)
        _require_modelled(modes)
        yield Call("set_ctrl", (modes,))


def control_call(bit: int, is_set: bool) -> Call:
    """For `hivm.hir.set_ctrl`."""
    word = 1 << bit
    if word == COUNT_MODE:
        return next(control_calls(word * is_set, word))
    _require_modelled(word * is_set)
    with_bit = OPERATORS["|"](CTRL, word)
    return Call("set_ctrl", (with_bit if is_set else with_bit - word,))


def atomic_calls(kind: str, dtype: DType | None = None) -> tuple[Call, ...]:
    """For `hivm.hir.set_atomic`, whose kind is none, add, max, min or one that no store has."""
    kind = kind.lower()
    if kind == "none":
        return (Call("set_atomic_none", ()),)
    suffix = next((name for name, one in ATOMIC_TYPES.items() if one is dtype), None)
    if kind not in _KINDS or suffix is None:
        raise InputError(f"atomic {kind} of {dtype} is not modelled")
    return Call(f"set_atomic_{kind}", ()), Call(f"set_atomic_{suffix}", ())


def _require_modelled(word: int) -> None:
    if others := word & ~_MODELLED:
        bit = others.bit_length() - 1
        mode = " (HF32 products)" if bit == 49 else ""
        raise InputError(f"bit {bit} of the control register{mode} is not modelled")
