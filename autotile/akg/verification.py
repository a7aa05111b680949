"""Decide whether a kernel from another compiler computes a workload."""

from autotile.akg.info import KernelArgument, kernel_arguments
from autotile.compiler.verification import runs
from autotile.compiler.verification.runs import Planner, WholeRun
from autotile.compiler.verification.subjects import Subject
from autotile.compiler.verification.verify import Extent, check
from autotile.errors import VerificationError
from autotile.language.workloads import Workload
from autotile.machine.isa.atomics import ENABLING
from autotile.machine.isa.cores import called
from autotile.machine.isa.program import Program
from autotile.machine.simulator.leniency import Leniency

_PATIENCE = 20
"""How many times the most work a run may take that settles whether a sample was misleading."""


def verify_foreign(workload: Workload, program: Program) -> list[str]:
    """Executes all of it, and returns the warnings. A wrong kernel is a VerificationError."""
    leniency = Leniency()
    subject = _subject(workload, program, leniency)
    if check(subject, [WholeRun(subject)], _failure(workload)) == "off":
        raise VerificationError(f"{workload.name} has no result that any data would pin down")
    return leniency.warnings


def verify_foreign_quickly(workload: Workload, program: Program) -> Extent:
    """A large kernel passes on a sample. Its tiles may not be independent, so a sample condemns it
    only if it is too large for a whole run to say otherwise."""
    subject, failure = _subject(workload, program, Leniency()), _failure(workload)
    planner, tensors = Planner(subject), {**subject.inputs, **subject.results}
    if planner.fits_whole(runs.MOST_WORK):
        return check(subject, [WholeRun(subject)], failure)
    can_run_whole = planner.work <= _PATIENCE * runs.MOST_WORK
    if all(buffer.dtype.size == tensor.dtype.size for buffer, tensor in tensors.items()):
        try:
            return check(subject, planner.samples(runs.BUDGET), failure)
        except VerificationError:
            if not can_run_whole:
                raise
    return check(subject, [WholeRun(subject)] if can_run_whole else [], failure)


def _subject(workload: Workload, program: Program, leniency: Leniency) -> Subject:
    arguments = _arguments_of(workload)
    if (taken := len(program.arguments)) != (given := len(arguments)):
        raise VerificationError(f"{_failure(workload)}: it takes {taken} arguments, not {given}")
    tensors = {tensor.name: tensor for tensor in workload.inputs}
    pairs = list(zip(program.arguments, arguments, strict=True))
    inputs = {buffer: tensors[argument.input] for buffer, argument in pairs if argument.input}
    written = {argument.result: buffer for buffer, argument in pairs}
    outputs = [written[result.tensor.name] for result in workload.computation.results]
    return Subject(workload, program, inputs, outputs, leniency, starts_at_zero=_adds(program))


def _failure(workload: Workload) -> str:
    return f"the kernel for {workload.name} on {workload.target.name} is wrong"


def _adds(program: Program) -> bool:
    return any(name in ENABLING for launch in program.launches for name in called(launch.body))


def _arguments_of(workload: Workload) -> list[KernelArgument]:
    """What each pointer points at: as AKG has it for the workload's graph, or without one the
    inputs and then the results."""
    if workload.akg_graph:
        return kernel_arguments(workload.akg_graph)
    results = workload.computation.results
    updates = {result.overwrites: result.tensor.name for result in results}
    return [
        *(KernelArgument(tensor.name, updates.get(tensor)) for tensor in workload.inputs),
        *(KernelArgument(None, one.tensor.name) for one in results if not one.overwrites),
    ]
