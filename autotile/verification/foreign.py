"""Decide whether a kernel from another compiler computes a workload."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Literal

import numpy as np

from autotile.errors import ExecutionError, VerificationError
from autotile.isa.atomics import ENABLING
from autotile.isa.cores import called
from autotile.isa.patterns import POISON
from autotile.isa.program import Buffer, Program
from autotile.loading.akg.graph import KernelArgument, kernel_arguments
from autotile.lowering.graph.inline import inline_stages
from autotile.simulator.executor import SparseTensor, execute, run_in_place
from autotile.simulator.leniency import Leniency
from autotile.simulator.tensors import SLACK
from autotile.tensors.index import Axis, Index
from autotile.tensors.nodes import Read, Stage
from autotile.tensors.reference import evaluate_at
from autotile.verification.inputs import Inputs
from autotile.verification.thinning import steps_left, thinned
from autotile.verification.verify import check, is_small
from autotile.verification.whole import Array, WholeRun
from autotile.workloads import Workload

SAMPLED_POINTS = 2000
"""Of each result."""

MOST_STEPS = 5_000_000
"""The executor needs minutes for this many statements."""


def verify_foreign(
    workload: Workload, program: Program, arguments: Sequence[KernelArgument] | None = None
) -> list[str]:
    """Executes all of it, and returns the warnings. A wrong kernel is a VerificationError.

    `arguments` say what each pointer points at. By default they are those that AKG gives the
    workload's graph, or without one the inputs and then the results.
    """
    run = _ForeignRun(workload, program, arguments)
    check(run, workload.computation, run.failure, keeps_precision=False)
    return run.warnings


def verify_foreign_quickly(
    workload: Workload, program: Program, arguments: Sequence[KernelArgument] | None = None
) -> Literal["full", "sampled", "off"]:
    """A large kernel passes on a sample. Leaving work out can break a right kernel, so only a run
    of all of it can condemn one. One that is too long even to sample is not checked."""
    if sum(steps_left(launch.body) for launch in program.launches) > MOST_STEPS:
        return "off"
    if not (is_small(workload) or _adds(program)):
        run = _ForeignSample(workload, program, arguments)
        with suppress(VerificationError):
            check(run, workload.computation, run.failure, keeps_precision=False)
            return "sampled"
    verify_foreign(workload, program, arguments)
    return "full"


def _adds(program: Program) -> bool:
    return any(name in ENABLING for launch in program.launches for name in called(launch.body))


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
        self, workload: Workload, program: Program, arguments: Sequence[KernelArgument] | None
    ) -> None:
        self.computation, self.program, self.target = workload.computation, program, workload.target
        self.arguments = arguments or _arguments_of(workload)
        self.results = [(result.tensor, result.stage.body) for result in self.computation.results]
        self.tensors = {one.name: one for one in (*workload.inputs, *dict(self.results))}
        self.warnings: list[str] = []
        self.failure = f"the kernel for {workload.name} on {workload.target.name} is wrong"
        taken, given = len(program.arguments), len(self.arguments)
        if taken != given:
            raise VerificationError(f"{self.failure}: it takes {taken} arguments, not {given}")

    def actual(self, inputs: Inputs) -> list[Array]:
        # Whoever launches a kernel that adds onto its results has to zero them.
        blank = 0 if _adds(self.program) else POISON

        def initial(argument: KernelArgument, buffer: Buffer) -> Array:
            if argument.input:
                return inputs.whole(self.tensors[argument.input])
            if not argument.result:
                return np.zeros(0, buffer.dtype.numpy)
            tensor = self.tensors[argument.result]
            return np.full(tensor.size * tensor.dtype.size, blank, np.uint8).view(
                tensor.dtype.numpy
            )

        arrays = list(map(initial, self.arguments, self.program.arguments))
        self.warnings = run_in_place(self.program, self.target, arrays, lenient=True)
        written = {one.result: array for one, array in zip(self.arguments, arrays, strict=True)}
        return [written[tensor.name].ravel() for tensor, _ in self.results]


class _ForeignSample(_ForeignRun):
    """Runs the first and the last of its blocks and tiles, and checks some of what they store."""

    def __init__(
        self, workload: Workload, program: Program, arguments: Sequence[KernelArgument] | None
    ) -> None:
        super().__init__(workload, thinned(program), arguments)
        self._stored = cache(self._execute)
        self._points: list[Array] = []

    def expected(self, inputs: Inputs, nudge: float = 0.0) -> list[Array]:
        self._points = self._points or list(map(self._chosen, self._stored(inputs)))
        values = []
        for result, points in zip(self.computation.results, self._points, strict=True):
            stage, flat = result.stage, Axis("flat index", result.stage.size)
            layout = zip(stage.strides, stage.shape, strict=True)
            element = Read(stage, tuple(Index.of(flat) // step % size for step, size in layout))
            flattened = Stage("flat", (stage.size,), stage.dtype, (flat,), element)
            alone = replace(self.computation, results=(replace(result, stage=flattened),))
            (write,) = inline_stages(alone)
            values.append(evaluate_at(write.value, [flat], inputs, {flat: points}, nudge))
        return values

    def actual(self, inputs: Inputs) -> list[Array]:
        return [
            stored.elements(points).view(tensor.dtype.numpy)
            for (tensor, _), stored, points in zip(
                self.results, self._stored(inputs), self._points, strict=True
            )
        ]

    def address(self, result: int, element: int) -> int:
        return int(self._points[result][element])

    def _execute(self, inputs: Inputs) -> list[SparseTensor]:
        tensors, written = {}, {}
        for argument, buffer in zip(self.arguments, self.program.arguments, strict=True):
            tensor = self.tensors.get(argument.input or argument.result or "")
            size = tensor.size * tensor.dtype.size if tensor else 0
            if tensor and tensor.dtype.size != buffer.dtype.size:
                raise VerificationError(f"{buffer.name} does not point at {tensor.dtype}")
            fetch = partial(inputs, tensor) if tensor and argument.input else None
            written[argument.result] = SparseTensor(replace(buffer, size=size), fetch)
            tensors[buffer] = written[argument.result]
        try:
            execute(self.program, self.target, tensors, Leniency())
        except ExecutionError as error:
            raise VerificationError(str(error)) from error
        return [written[tensor.name] for tensor, _ in self.results]

    def _chosen(self, tensor: SparseTensor) -> Array:
        """Not the end of a run of stores: what spills there is for a skipped tile to overwrite."""
        stored = tensor.stored()
        beyond = stored + SLACK // tensor.raw.itemsize
        settled = stored[(beyond >= tensor.count) | tensor.written(beyond)]
        if not len(settled):
            raise VerificationError("the sample stores nothing")
        drawn = np.random.default_rng(0).choice(settled, min(SAMPLED_POINTS, len(settled)), False)
        return np.union1d(drawn, settled[-SLACK:])
