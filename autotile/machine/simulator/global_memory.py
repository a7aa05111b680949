"""Loads and stores of global memory, and the races between them."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import U8
from autotile.errors import ExecutionError
from autotile.machine.isa.arithmetic import Function, calculate
from autotile.machine.isa.cores import CoreId
from autotile.machine.isa.patterns import POISON, Pattern
from autotile.machine.isa.program import Buffer, Pipe, Program
from autotile.machine.simulator.leniency import Leniency, doubt
from autotile.machine.simulator.ordering import Ordering
from autotile.machine.simulator.tensors import SLACK, Bursts, GlobalTensor

_PAGE = 1 << 16
"""Elements. Loads are filed under each page that they reach."""


class _Source(NamedTuple):
    core: CoreId
    pipe: Pipe


class GlobalMemory:
    """A store stamps its elements with its epoch. Epochs ascend through the whole program, so a
    stamp tells the launch, the core, and whether a flag has ordered the store since.

    The cores of a mixed launch pass data through memory. There, a load that races with another
    core's store is a fault, whichever of the two runs first here.
    """

    def __init__(
        self, program: Program, tensors: Mapping[Buffer, GlobalTensor], leniency: Leniency | None
    ) -> None:
        self._tensors, self._leniency = tensors, leniency
        self._loads_outside = bool(leniency and leniency.loads_outside)
        self._writable = {*program.outputs, *program.workspaces}
        self.epochs = count(1)
        self._plain_stamps: defaultdict[Buffer, set[int]] = defaultdict(set)
        self.start_launch(is_mixed=False)

    def close(self) -> None:
        """Let go of the tensors. The cores refer to each other, so they outlive a run."""
        self._tensors = {}

    def start_launch(self, is_mixed: bool) -> None:
        self._is_mixed, self._first_epoch = is_mixed, next(self.epochs)
        self._stores: dict[int, _Source] = {}
        self._loads = defaultdict[tuple[Buffer, int], dict[tuple[_Source, Bursts], int]](dict)

    def load(
        self, ordering: Ordering, pipe: Pipe, buffer: Buffer, offset: int, pattern: Pattern
    ) -> Array:
        """A racing load sees poison. That is no fault in itself: rounded-up loads do it."""
        tensor, start = self._tensor(buffer), offset + pattern.start
        if self._loads_outside and pipe is Pipe.S and not 0 <= start < tensor.buffer.size:
            return np.full((1, pattern.width), POISON, np.uint8)
        if self._loads_outside and -SLACK <= start < 0:
            return self._load_from_before(ordering, pipe, buffer, start, pattern)
        bursts = _bursts(tensor.buffer, offset, pattern)
        values, stamps = tensor.load(bursts)
        if stamps is not None and (racing := self._racing(ordering, pipe, stamps)):
            for stamp in racing if self._is_mixed else ():
                if (other := self._stores[stamp]).core != ordering.core:
                    element = bursts.indices()[stamps == stamp][0]
                    self._race_of_load("RAW", buffer, element, ordering.core, other)
            values = np.where(np.isin(stamps, racing), tensor.poison, values)
        if self._is_mixed and buffer in self._writable:
            for page in _pages(bursts):
                loads = self._loads[buffer, page]
                loads[_Source(ordering.core, pipe), bursts] = ordering.moment(pipe)
        return values.view(np.uint8)

    def store(
        self,
        ordering: Ordering,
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
        bursts, stamp = _bursts(tensor.buffer, offset, pattern), ordering.current(pipe)
        self._stores[stamp] = _Source(ordering.core, pipe)
        if self._is_mixed:
            self._check_loads(ordering, pipe, buffer, bursts)
        if combine:
            terms = (one.view(buffer.dtype.numpy) for one in (tensor.load(bursts)[0], values))
            values = calculate(combine, buffer.dtype, *terms)
        else:
            self._plain_stamps[buffer].add(stamp)
        bits, plain = values.view(tensor.raw), self._plain_stamps[buffer]
        held, replaced = tensor.store(bursts, bits, stamp)
        racing = [] if buffer.scattered else self._racing(ordering, pipe, replaced)
        racing = [one for one in racing if not combine or one in plain]
        for earlier in racing:
            shared = replaced == earlier
            differing = shared & (held != bits)
            first = bursts.indices()[differing if differing.any() else shared][0]
            race = _hazard("WAW", f"{buffer.name}[{first}]", ordering.core, self._stores[earlier])
            if combine or earlier not in plain or differing.any():
                raise race
            doubt(self._leniency, overlap_in(buffer), race)
        if racing:  # the earlier stores may still land after any later one
            tensor.store(bursts, bits, np.where(np.isin(replaced, racing), replaced, stamp))
        return max(offset + pattern.stop - tensor.buffer.size, 0)

    def _tensor(self, buffer: Buffer) -> GlobalTensor:
        if buffer not in self._tensors:
            raise ExecutionError(f"{buffer.name} is not an argument of the program")
        return self._tensors[buffer]

    def _racing(self, ordering: Ordering, pipe: Pipe, stamps: Array) -> list[int]:
        """Those of these stamps whose stores are not ordered before `pipe`, each once."""
        if (latest := int(stamps.max())) < self._first_epoch:
            return []
        distinct = {latest: None}
        if stamps.min() < latest:
            flat = stamps.ravel()
            distinct = dict.fromkeys([int(flat[0]), *flat[1:][flat[1:] != flat[:-1]].tolist()])
        stores = ((stamp, self._stores[stamp]) for stamp in distinct if stamp in self._stores)
        return [stamp for stamp, source in stores if not ordering.follows(*source, stamp, pipe)]

    def _check_loads(self, ordering: Ordering, pipe: Pipe, buffer: Buffer, stored: Bursts) -> None:
        for page in _pages(stored):
            for (source, loaded), epoch in self._loads.get((buffer, page), {}).items():
                if source.core == ordering.core or ordering.follows(*source, epoch, pipe):
                    continue
                if (element := stored.first_shared(loaded)) is not None:
                    self._race_of_load("WAR", buffer, element, ordering.core, source)

    def _race_of_load(
        self, kind: str, buffer: Buffer, element: int, core: CoreId, other: _Source
    ) -> None:
        """A compiler may give a group's vector cores the same work, and let only one store."""
        race = _hazard(kind, f"{buffer.name}[{element}]", core, other)
        if (core.block, core.kind) != (other.core.block, other.core.kind):
            raise race
        doubt(self._leniency, f"vector cores that race for {buffer.name}", race)

    def _load_from_before(
        self, ordering: Ordering, pipe: Pipe, buffer: Buffer, start: int, pattern: Pattern
    ) -> Array:
        values = np.full((pattern.rows, pattern.width), POISON, np.uint8)
        for row, first in enumerate(start + pattern.pitch * n for n in range(pattern.rows)):
            if inside := range(max(first, 0), first + pattern.width):
                burst = Pattern(U8, 1, 0, inside)
                values[row, -len(inside) :] = self.load(ordering, pipe, buffer, 0, burst)
        return values


def overlap_in(tensor: Buffer) -> str:
    """The kind of fault where racing stores have the same bits."""
    return f"stores that overlap in {tensor.name}"


def _pages(bursts: Bursts) -> range:
    return range(bursts.start // _PAGE, (bursts.stop - 1) // _PAGE + 1)


def _hazard(kind: str, element: str, core: CoreId, other: _Source) -> ExecutionError:
    if other.core == core:
        return ExecutionError(
            f"WAW hazard on {element}: no barrier or flag orders it after an earlier store"
        )
    if kind == "WAW" and other.core.block != core.block:
        return ExecutionError(f"it stores to {element}, which block {other.core.block} also writes")
    access = "load" if kind == "WAR" else "store"
    where = f" of block {other.core.block}" if other.core.block != core.block else ""
    return ExecutionError(
        f"{kind} hazard on {element}: no cross-core flag orders it after "
        f"a {access} on {other.pipe} by {other.core}{where}"
    )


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
