"""Loads and stores of global memory, and the races between them."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping
from itertools import count

import numpy as np

from autotile.errors import ExecutionError
from autotile.machine.isa.arithmetic import Function, calculate
from autotile.machine.isa.patterns import Array, Pattern
from autotile.machine.isa.program import Buffer, Pipe, Program
from autotile.machine.simulator.ordering import Ordering
from autotile.machine.simulator.tensors import SLACK, Bursts, GlobalTensor


class GlobalMemory:
    """A store stamps its elements with its epoch. Epochs ascend through the whole program, so a
    stamp tells the launch, the block, and whether a flag has ordered the store since."""

    def __init__(self, program: Program, tensors: Mapping[Buffer, GlobalTensor]) -> None:
        self._tensors = tensors
        self._writable = {*program.outputs, *program.workspaces}
        self._epochs = count(1)
        self._block_starts: list[int] = []
        self._blocks: list[int] = []
        self._store_pipes: dict[Buffer, Pipe] = {}
        self._plain_stamps: defaultdict[Buffer, set[int]] = defaultdict(set)

    def start_launch(self) -> None:
        self._block_starts, self._blocks = [], []

    def start_block(self, block: int) -> Ordering:
        self._blocks.append(block)
        self._block_starts.append(next(self._epochs))
        self._ordering = Ordering(self._epochs)
        return self._ordering

    def load(self, pipe: Pipe, buffer: Buffer, offset: int, pattern: Pattern) -> Array:
        """A racing load sees poison. That is no fault in itself: rounded-up loads do it."""
        tensor = self._tensor(buffer)
        values, stamps = tensor.load(_bursts(tensor.buffer, offset, pattern))
        if stamps is not None and (racing := self._racing(buffer, stamps, pipe)) is not None:
            values = np.where(racing, tensor.poison, values)
        return values.view(np.uint8)

    def store(
        self,
        pipe: Pipe,
        buffer: Buffer,
        offset: int,
        pattern: Pattern,
        values: Array,
        combine: Function | None = None,
    ) -> int:
        """Returns the bytes past the tensor's end. Atomic stores race with plain ones only."""
        tensor = self._tensor(buffer)
        if buffer not in self._writable:
            raise ExecutionError(f"it stores to {buffer.name}, which is only an input")
        self._store_pipes[buffer] = pipe
        bursts, stamp = _bursts(tensor.buffer, offset, pattern), self._ordering.current(pipe)
        if combine:
            terms = (one.view(buffer.dtype.numpy) for one in (tensor.load(bursts)[0], values))
            values = calculate(combine, buffer.dtype, *terms)
        else:
            self._plain_stamps[buffer].add(stamp)
        replaced = tensor.store(bursts, values.view(tensor.raw), stamp)
        racing = self._racing(buffer, replaced, pipe)
        if racing is not None and combine:
            racing &= np.isin(replaced, list(self._plain_stamps[buffer]))
        if racing is not None and racing.any():
            element = f"{buffer.name}[{bursts.indices()[racing][0]}]"
            block = self._blocks[bisect(self._block_starts, replaced[racing][0]) - 1]
            if block != self._blocks[-1]:
                raise ExecutionError(f"it stores to {element}, which block {block} also writes")
            raise ExecutionError(
                f"WAW hazard on {element}: no barrier or flag orders it after an earlier store"
            )
        return max(offset + pattern.stop - tensor.buffer.size, 0)

    def _tensor(self, buffer: Buffer) -> GlobalTensor:
        if buffer not in self._tensors:
            raise ExecutionError(f"{buffer.name} is not an argument of the program")
        return self._tensors[buffer]

    def _racing(self, buffer: Buffer, stamps: Array, pipe: Pipe) -> Array | None:
        """Which of these stores are not ordered before `pipe`; None if this launch made none."""
        launch_start, block_start = self._block_starts[0], self._block_starts[-1]
        if stamps.max() < launch_start:
            return None
        complete = self._ordering.last_complete(self._store_pipes[buffer], before=pipe)
        return (stamps >= launch_start) & ((stamps < block_start) | (stamps > complete))


def _bursts(buffer: Buffer, offset: int, pattern: Pattern) -> Bursts:
    start, stop = offset + pattern.start, offset + pattern.stop
    if start < 0 or stop > buffer.size + SLACK:
        raise ExecutionError(
            f"bytes {start:,} to {stop:,} are outside {buffer.name}, which has {buffer.size:,}"
        )
    size, pitch = buffer.dtype.size, pattern.pitch if pattern.rows > 1 else 0
    if start % size or pitch % size or pattern.width % size:
        raise ExecutionError(f"its bursts are not aligned to the elements of {buffer.name}")
    return Bursts(start // size, pattern.rows, pitch // size, pattern.width // size)
