"""The caller's arrays, as the tensors that a kernel's pointers point at."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import U8, U16, U32
from autotile.errors import InputError
from autotile.machine.isa.program import Buffer, Program
from autotile.machine.simulator.tensors import DenseTensor


def tensors_of(
    program: Program, arrays: Sequence[Array], fixed_sizes: bool
) -> dict[Buffer, DenseTensor]:
    """Workspaces that have no array start as poison. Without `fixed_sizes`, a tensor is as large
    as its array."""
    arguments = program.arguments
    if len(arrays) not in (len(arguments), len(arguments) - len(program.workspaces)):
        names = ", ".join(one.name for one in arguments if one not in program.workspaces)
        count = len(arguments) - len(program.workspaces)
        raise InputError(f"the kernel takes {count} arrays ({names}), not {len(arrays)}")
    given = dict(zip(arguments, arrays, strict=False))
    for buffer, array in given.items():
        if not isinstance(array, np.ndarray):
            raise InputError(f"{buffer.name} takes a NumPy array, not a {type(array).__name__}")
        if not array.flags.writeable and buffer in (*program.outputs, *program.workspaces):
            raise InputError(f"the kernel writes to {buffer.name}, whose array is read-only")
    return {
        buffer: _tensor(buffer, given[buffer], fixed_sizes)
        if buffer in given
        else DenseTensor(buffer)
        for buffer in arguments
    }


def _tensor(buffer: Buffer, array: Array, is_fixed: bool) -> DenseTensor:
    dtype = buffer.dtype
    # Bytes stand for anything, as `void` does; C has no one spelling for bool or for 16 raw bits.
    is_bits = dtype in (U16, U32) or array.dtype == bool
    is_raw = dtype is U8 or (array.itemsize == dtype.size and is_bits)
    is_raw |= dtype is U32 and array.dtype == np.int64  # our kernels take it in words
    if array.dtype != dtype.numpy and not (is_raw and not array.dtype.hasobject):
        raise InputError(f"{buffer.name} takes an array of {dtype}, not of {array.dtype}")
    sized = buffer if is_fixed else replace(buffer, size=array.nbytes)
    return DenseTensor(sized, array.ravel().view(dtype.numpy))
