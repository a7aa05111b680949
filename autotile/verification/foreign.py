"""Decide whether a kernel from another compiler computes a workload."""

from collections.abc import Sequence

import numpy as np

from autotile.errors import VerificationError
from autotile.isa.atomics import ENABLING
from autotile.isa.cores import called
from autotile.isa.patterns import POISON
from autotile.isa.program import Buffer, Program
from autotile.loading.akg.graph import KernelArgument, kernel_arguments
from autotile.simulator.executor import run_in_place
from autotile.verification.inputs import Inputs
from autotile.verification.verify import check
from autotile.verification.whole import Array, WholeRun
from autotile.workloads import Workload


def verify_foreign(
    workload: Workload, program: Program, arguments: Sequence[KernelArgument] | None = None
) -> list[str]:
    """Executes all of it, and returns the warnings. A wrong kernel is a VerificationError.

    `arguments` say what each pointer points at. By default they are those that AKG gives the
    workload's graph, or without one the inputs and then the results.
    """
    run = _ForeignRun(workload, program, arguments or _arguments_of(workload))
    failure = f"the kernel for {workload.name} on {workload.target.name} is wrong"
    if len(run.arguments) != len(program.arguments):
        raise VerificationError(
            f"{failure}: it takes {len(program.arguments)} arguments, not {len(run.arguments)}"
        )
    check(run, workload.computation, failure)
    return run.warnings


def _arguments_of(workload: Workload) -> list[KernelArgument]:
    if workload.akg_graph:
        return kernel_arguments(workload.akg_graph)
    results = workload.computation.results
    updates = {result.overwrites: result.tensor.name for result in results}
    return [
        *(KernelArgument(tensor.name, updates.get(tensor)) for tensor in workload.inputs),
        *(KernelArgument(None, one.tensor.name) for one in results if not one.overwrites),
    ]


class _ForeignRun(WholeRun):
    def __init__(
        self, workload: Workload, program: Program, arguments: Sequence[KernelArgument]
    ) -> None:
        self.computation, self.arguments = workload.computation, arguments
        self.results = [(result.tensor, result.stage.body) for result in self.computation.results]
        self.warnings: list[str] = []
        self._program, self._target = program, workload.target

    def actual(self, inputs: Inputs) -> list[Array]:
        given, results = self._arrays(inputs), {tensor.name: tensor for tensor, _ in self.results}
        # Whoever launches a kernel that adds onto its results has to zero them.
        adds = any(name in ENABLING for one in self._program.launches for name in called(one.body))

        def initial(argument: KernelArgument, buffer: Buffer) -> Array:
            if argument.input:
                return given[argument.input]
            if not argument.result:
                return np.zeros(0, buffer.dtype.numpy)
            tensor = results[argument.result]
            size = tensor.size * tensor.dtype.size
            return np.full(size, 0 if adds else POISON, np.uint8).view(tensor.dtype.numpy)

        arrays = list(map(initial, self.arguments, self._program.arguments))
        self.warnings = run_in_place(self._program, self._target, arrays, lenient=True)
        written = {one.result: array for one, array in zip(self.arguments, arrays, strict=True)}
        return [written[name].ravel() for name in results]
