"""Executes a program byte for byte, and refuses whatever would fault, hang or race on a chip."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial

import numpy as np

from autotile.base.aliases import Array
from autotile.errors import ExecutionError, InputError
from autotile.machine.isa.cores import CoreId, cores_of, members_of
from autotile.machine.isa.cross_core import may_signal_chip
from autotile.machine.isa.program import (
    Buffer,
    Launch,
    Program,
)
from autotile.machine.simulator.arguments import tensors_of
from autotile.machine.simulator.core import Core
from autotile.machine.simulator.counters import hang
from autotile.machine.simulator.flags import CrossCoreFlags
from autotile.machine.simulator.global_memory import GlobalMemory
from autotile.machine.simulator.leniency import Leniency
from autotile.machine.simulator.statements import BodyCompiler, Resumable, Selection
from autotile.machine.simulator.tensors import DenseTensor, GlobalTensor, SparseTensor
from autotile.machine.targets import Target

__all__ = [
    "DenseTensor",
    "GlobalTensor",
    "Selection",
    "SparseTensor",
    "execute",
    "run",
    "run_in_place",
]


def run(program: Program, target: Target, arrays: Sequence[Array]) -> list[Array]:
    """The flat outputs for one array per input. The arrays are left as they are."""
    if len(arrays) != len(program.inputs):
        raise InputError(f"the program takes {len(program.inputs)} inputs, not {len(arrays)}")
    initial = dict(zip(program.inputs, arrays, strict=True))
    tensors = {buffer: DenseTensor(buffer, initial.get(buffer)) for buffer in program.arguments}
    execute(program, target, tensors)
    for output in program.outputs:
        written = tensors[output].written
        if output not in initial and not written.all():
            raise ExecutionError(
                f"{output.name}[{written.argmin()}] is never written "
                f"({written.size - written.sum():,} of {written.size:,} elements are not)"
            )
    return [tensors[output].values for output in program.outputs]


def run_in_place(
    program: Program, target: Target, arrays: Sequence[Array], lenient: bool = False
) -> list[str]:
    """On one array for each argument, or for each but the workspaces. Returns the warnings."""
    tensors = tensors_of(program, arrays, fixed_sizes=not lenient)
    leniency = Leniency() if lenient else None
    execute(program, target, tensors, leniency)
    for buffer, array in zip(program.arguments, arrays, strict=False):
        if buffer in (*program.outputs, *program.workspaces):
            array[...] = tensors[buffer].values.view(array.dtype).reshape(array.shape)
    return leniency.warnings if leniency else []


def execute(
    program: Program,
    target: Target,
    tensors: Mapping[Buffer, GlobalTensor],
    leniency: Leniency | None = None,
    selections: Sequence[Selection] = (),
) -> None:
    """Run every launch, or else its own selection of each, on `tensors`, its arguments."""
    global_memory = GlobalMemory(program, tensors, leniency)
    with np.errstate(all="ignore"), closing(global_memory):
        for n, launch in enumerate(program.launches):
            selection = selections[n] if selections else Selection()
            global_memory.start_launch(is_mixed=launch.mix is not None)
            try:
                _Launcher(launch, target, global_memory, leniency, selection).run()
            except ExecutionError as error:
                raise ExecutionError(f"launch {launch.name}, {error}") from None


class _Launcher:
    """Blocks run one after another, unless a barrier may tie them together. The cores that run
    together take turns, each until it has to wait."""

    def __init__(
        self,
        launch: Launch,
        target: Target,
        global_memory: GlobalMemory,
        leniency: Leniency | None,
        selection: Selection,
    ) -> None:
        self._launch, self._selection, self._leniency = launch, selection, leniency
        self._members, self._at_once = members_of(launch, target), cores_of(launch, target)
        self._new_core = partial(Core, target, global_memory=global_memory, leniency=leniency)

    def run(self) -> None:
        launch, blocks = self._launch, [*self._selection.blocks(range(self._launch.blocks))]
        if launch.mix and launch.blocks <= self._at_once and may_signal_chip(launch.body):
            self._run_together({block: self._group(block) for block in blocks})
            return
        group = self._group(0)
        for block in blocks:
            self._run_together({block: group})

    def _group(self, block: int) -> list[tuple[Core, Resumable]]:
        group = []
        for member in self._members:
            core = self._new_core(member.memories)
            with self._naming(member.in_block(block)):
                group.append((core, BodyCompiler(core, self._selection).resumable(member.body)))
        return group

    def _run_together(self, groups: Mapping[int, Sequence[tuple[Core, Resumable]]]) -> None:
        cores = {
            member.in_block(block): compiled
            for block, group in groups.items()
            for member, compiled in zip(self._members, group, strict=True)
        }
        flags = CrossCoreFlags([*cores], self._launch.blocks, self._at_once, self._leniency)
        for name, (core, _) in cores.items():
            core.start_block(name, flags if self._launch.mix else None)
        running = {name: body() for name, (_, body) in cores.items()}
        while running:
            signals, waits = flags.signals, {}
            for name, rest in running.items():
                with self._naming(name):
                    if (flag := next(rest, None)) is None:
                        cores[name][0].end_block()
                    else:
                        waits[name] = flag
            if waits and flags.signals == signals:
                raise hang(waits)
            running = {name: running[name] for name in waits}
        flags.counters.check_drained()

    @contextmanager
    def _naming(self, core: CoreId) -> Iterator[None]:
        try:
            yield
        except ExecutionError as error:
            member = f"{core}, " if self._launch.mix else ""
            raise ExecutionError(f"block {core.block}, {member}{error}") from None
