"""The library's entry points, called as MLIR calls C."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from autotile.errors import ExecutionError, InputError
from autotile.machine.isa.routines import Number, Routine, ScalarUnit, Strided
from autotile.machine.targets import Target
from autotile.triton.library.bitcode import Bitcode, Functions, library_folder
from autotile.triton.library.llvm import Typed
from autotile.triton.library.machine import MOST_TRIPS, NULL_PAGE, Machine
from autotile.triton.library.scalars import convert

_ONLY_READ = re.compile(r"%(src\d?|condition|indices|index|mask|base|exp|bias|m?[abAB])")
_WORD_BYTES = 8


@dataclass(frozen=True, eq=False)
class LibraryRoutine:
    """As on the chip, arguments beyond its parameters are ignored. Those left out are null."""

    name: str
    target: Target = field(repr=False)
    function: Callable[..., Any] = field(repr=False)
    parameters: tuple[Typed, ...] = field(repr=False)

    def may_write(self, position: int) -> bool:
        is_bound = position < len(self.parameters)
        return is_bound and not _ONLY_READ.fullmatch(self.parameters[position].value)

    def run(self, unit: ScalarUnit, args: Sequence[Number | Strided]) -> None:
        machine = Machine(unit, self.target)
        words, top = machine.stack["i64"], NULL_PAGE // _WORD_BYTES
        values: list[Number] = []
        with np.errstate(all="ignore"):
            for position, (kind, name) in enumerate(self.parameters):
                given = args[position] if position < len(args) else 0
                if position < len(args) and isinstance(given, Strided) != (kind == "ptr"):
                    raise InputError(f"the {name[1:]} of {self.name} is not what HIVM passes")
                if isinstance(given, Strided):
                    values.append(top * _WORD_BYTES)
                    base, offset = machine.address(given.pointer)
                    for word in (base, base, offset, *given.sizes, *given.strides):
                        words[top] = word
                        top += 1
                else:
                    values.append(0 if kind == "ptr" else convert(given, kind))
            try:
                self.function(machine, top * _WORD_BYTES, *values)
            except StopIteration:
                raise ExecutionError(f"its loops do not end in {MOST_TRIPS:,} trips") from None


@cache
def routine(name: str, is_cube: bool, target: Target, is_mixed: bool = False) -> Routine:
    """The function that HIVM calls by this name. Kernels that use both units have more of them."""
    unit = "aic" if is_cube else "aiv"
    for library in (unit, f"mix.{unit}")[: 1 + is_mixed]:
        if defined := _functions(library, target).define(f"_mlir_ciface_{name}"):
            return LibraryRoutine(name, target, *defined)
    raise InputError(f"Huawei's operator library in {library_folder()} has no {name} for {unit}")


@cache
def _functions(library: str, target: Target) -> Functions:
    return Functions(Bitcode(library_folder() / f"meta_op.{library}.bc"), target)
