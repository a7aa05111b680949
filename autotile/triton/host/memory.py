"""The user's tensors as global memory, with one buffer for each storage."""

import sys
from collections.abc import Mapping, Sequence

import numpy as np

from autotile.base.aliases import Array
from autotile.errors import ExecutionError
from autotile.machine.isa.program import GM, Buffer, Pointer, Program
from autotile.machine.simulator.executor import DenseTensor, Selection, execute
from autotile.machine.simulator.leniency import Liberties
from autotile.machine.targets import Target
from autotile.triton.compiler import Compiler
from autotile.triton.host.launching import CaughtLaunch
from autotile.triton.host.tensors import view_of
from autotile.triton.recordings import RecordedLaunch


class Memory:
    """The storages that launches were passed. It keeps them alive, so no two share an address."""

    def __init__(self, arguments: Mapping[str, Array], compiler: Compiler, target: Target) -> None:
        self._compiler, self._target = compiler, target
        self._names = {storage.ctypes.data: name for name, storage in arguments.items()}
        self._buffers: dict[int, Buffer] = {}
        self.storages: dict[Buffer, Array] = {}
        self.stored: dict[int, Array] = {}
        """By a storage's address, which of its bytes executed launches have written."""
        self.liberties = WithinTensors()

    def compile(self, caught: CaughtLaunch) -> RecordedLaunch:
        return RecordedLaunch(
            name=caught.kernel.name,
            file=caught.function.fn.__code__.co_filename,
            hivm=self._compiler.compile(caught.kernel),
            grid=caught.grid,
            arguments=tuple(self._argument(*pair) for pair in caught.arguments.items()),
            target=self._target,
        )

    def address(self, buffer: Buffer) -> int:
        return int(self.storages[buffer].ctypes.data)

    def contents(self, buffer: Buffer) -> Array:
        return self.storages[buffer][: buffer.size].view(buffer.dtype.numpy)

    def execute(self, program: Program, selections: Sequence[Selection] = ()) -> None:
        """In place."""
        tensors = {one: DenseTensor(one, self.contents(one)) for one in program.inputs}
        tensors |= {one: DenseTensor(one) for one in program.workspaces}
        execute(program, self._target, tensors, self.liberties, selections)
        for buffer in program.outputs:
            self.contents(buffer)[...] = tensors[buffer].values
            blank = np.zeros(len(self.storages[buffer]), bool)
            stored = self.stored.setdefault(self.address(buffer), blank)
            stored[: buffer.size] |= tensors[buffer].written.repeat(buffer.dtype.size)

    def _argument(self, name: str, value: object) -> Pointer | int | float:
        if isinstance(value, int | float):
            return value
        view = view_of(value)
        if view.address not in self._buffers:
            name = self._names.get(view.address) or self._unused(name)
            size = len(view.storage) - len(view.storage) % view.dtype.size
            self._buffers[view.address] = Buffer(name, GM, view.dtype, size)
            self.storages[self._buffers[view.address]] = view.storage
        return Pointer(self._buffers[view.address], view.dtype, view.offset)

    def _unused(self, name: str) -> str:
        taken = {*self._names.values(), *(buffer.name for buffer in self.storages)}
        names = (f"{name}_{n}" if n > 1 else name for n in range(1, sys.maxsize))
        return next(one for one in names if one not in taken)


class WithinTensors(Liberties):
    """PyTorch's allocator promises no room after a tensor."""

    def spills(self, tensor: Buffer, count: int, line: int) -> None:
        raise ExecutionError(f"it stores {count} bytes past the end of {tensor.name}")
