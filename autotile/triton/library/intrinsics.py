"""What each intrinsic does to the machine. All take it, and the top of its stack, first."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np

from autotile.base.dtypes import U8, U16, U32, DType
from autotile.errors import InputError
from autotile.machine.isa.instructions import signature
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT
from autotile.machine.isa.program import UB, Addresses
from autotile.machine.isa.words import WORD_BITS
from autotile.machine.targets import Target
from autotile.triton.library.decoding import BIAS, TRANSPOSE, fields, operation, require
from autotile.triton.library.machine import Machine
from autotile.triton.library.modes import PIPES, control_calls
from autotile.triton.library.scalars import signed

_WORD = 1 << WORD_BITS


@cache
def intrinsic(name: str, target: Target) -> Callable[..., Any]:
    short = name.lower().removeprefix("llvm.")
    if not short.startswith("hivm."):
        found = _STANDARD.get(short.partition(".")[0])
    else:
        short = short.removeprefix("hivm.")
        found = _SCALAR.get(short) or operation(short, target)
    if found is None:
        raise InputError(f"the library calls {name}, which is not modelled")
    return found


def _fill(machine: Machine, _: int, start: int, byte: int, size: int, _volatile: bool) -> None:
    machine.stack.bytes[start : start + size] = bytes([byte % 256]) * size


def _copy(machine: Machine, _: int, to: int, start: int, size: int, _volatile: bool) -> None:
    machine.stack.bytes[to : to + size] = machine.stack.bytes[start : start + size]


def _edit_bit(is_set: bool, machine: Machine, _: int, word: int, bit: int) -> int:
    machine.edited_bits |= 1 << bit
    return signed(word | 1 << bit if is_set else word & ~(1 << bit))


def _set_control(machine: Machine, _: int, word: int) -> None:
    for call in control_calls(word % _WORD, machine.edited_bits):
        machine.unit.issue(call)
    machine.control, machine.edited_bits = word, 0


def _move_mask(machine: Machine, _: int, half: int, bits: int) -> None:
    """`set_vector_mask` compiles to two of these."""
    halves = machine.mask_halves
    halves[half] = bits % _WORD
    if len(halves) == 2:
        machine.issue("set_vector_mask", halves.pop(1), halves.pop(0))


def _move_addresses(machine: Machine, _: int, register: int, first: int, *pair: int) -> None:
    """`set_va_reg_sb` compiles to four of these. It is issued once its elements' type is known."""
    machine.address_lists.setdefault(register, [0] * BLOCKS_PER_REPEAT)[first : first + 2] = pair
    machine.unsent_lists.add(register)


def _transpose(
    dtype: DType, machine: Machine, _: int, dst: int, src: int, config: int, *halves: int
) -> None:
    name = f"scatter_vnchwconv_b{8 * dtype.size}"
    require(name, machine.target)
    for register in sorted(machine.unsent_lists & {dst, dst + 1, src, src + 1}):
        addresses = machine.address_lists[register]
        offsets = tuple((address - addresses[0]) // dtype.size for address in addresses)
        base = machine.pointer(UB, dtype, addresses[0])
        machine.issue("set_va_reg_sb", f"VA{register}", Addresses(base, offsets))
        machine.unsent_lists.remove(register)
    steps = fields(TRANSPOSE, config)
    in_order = (steps[key] for key in signature(name, machine.target) if key in steps)
    machine.issue(name, f"VA{dst}", f"VA{src}", *in_order, *halves)


def _load_bias(machine: Machine, top: int, dst: int, src: int, config: int) -> None:
    """Its name does not tell the source's type."""
    source = "f16" if fields(BIAS, config)["convert"] else "f32"
    intrinsic(f"llvm.hivm.mov.l1.to.bt.{source}", machine.target)(machine, top, dst, src, config)


def _flag(name: str, machine: Machine, _: int, source: int, destination: int, event: int) -> None:
    machine.issue(name, PIPES[source], PIPES[destination], event)


def _set_register(name: str, machine: Machine, _: int, word: int) -> None:
    require(name, machine.target)
    machine.issue(name, word % _WORD)


def _get_register(register: str, machine: Machine, _: int) -> int:
    return signed(machine.unit.read(register))


def _refuse(what: str, *_: object) -> NoReturn:
    raise InputError(f"{what} is not modelled")


_STANDARD: Mapping[str, Callable[..., Any]] = {
    "memset": _fill,
    "memcpy": _copy,
    "assume": lambda m, _, holds: None,
    "expect": lambda m, _, value, expected: value,
    "smin": lambda m, _, *pair: min(pair),
    "smax": lambda m, _, *pair: max(pair),
    "umin": lambda m, _, *pair: min(pair, key=lambda value: value % _WORD),
    "umax": lambda m, _, *pair: max(pair, key=lambda value: value % _WORD),
    "fabs": lambda m, _, value: np.abs(value),
    "fmuladd": lambda m, _, first, second, added: first * second + added,
    "ctlz": lambda m, _, word, is_never_zero: WORD_BITS - (word % _WORD).bit_length(),
}

_SCALAR: Mapping[str, Callable[..., Any]] = {
    "trap": lambda m, _: m.trap(),
    "barrier": lambda m, _, pipe: m.issue("pipe_barrier", PIPES[pipe]),
    # It writes back the scalar unit's cache. Here each store goes to memory at once, at that cost.
    "dcci": lambda m, _, address, lines: None,
    "get.ctrl": lambda m, _: m.control,
    "set.ctrl": _set_control,
    "sbitset0": partial(_edit_bit, False),
    "sbitset1": partial(_edit_bit, True),
    "movemask": _move_mask,
    "mov.l1.to.bt": _load_bias,
    "moveva": _move_addresses,
    **{f"s.vnchwconv.b{8 * one.size}": partial(_transpose, one) for one in (U8, U16, U32)},
    **{
        f"{verb}.flag.{form}": partial(_flag, f"{verb}_flag")
        for verb in ("set", "wait")
        for form in ("imm", "reg")
    },
    **{
        f"set.{register}": partial(_set_register, f"set_{register.replace('.', '_')}")
        for register in ("mov.pad.val", "padding", "fmatrix", "fmatrix.b", "nd.para")
    },
    **{
        f"get.{register}": partial(_get_register, register.replace(".", "_"))
        for register in ("acc.val", "max.min.cnt", "rsvd.cnt")
    },
    "get.sycl.fix.stack.object": partial(_refuse, "printing or asserting on the device"),
}
