"""A profile as workloads with their times."""

import json
import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.loading.model import Coverage, Model, Skipped
from autotile.loading.profiler.operators import ProfiledCall, read_call
from autotile.loading.profiler.table import NO_DURATIONS, Launches, Task, read_tasks
from autotile.loading.profiler.tensors import read_operands
from autotile.machine.targets import Target

_AI_CORES = ("", "AI_CORE", "AI_VECTOR_CORE", "MIX_AIC", "MIX_AIV", "AIV")


@dataclass(frozen=True)
class Profiled:
    workload: Workload
    times_us: list[float]
    assumed: str | None

    def joined(self, other: "Profiled") -> "Profiled":
        workload = replace(self.workload, count=self.workload.count + other.workload.count)
        return Profiled(workload, self.times_us + other.times_us, self.assumed or other.assumed)


@dataclass(frozen=True)
class Profile:
    kernels: list[Profiled]
    skipped: list[Skipped]
    total_us: float
    """Of every row, the skipped ones too."""


def read_profile(path: Path, target: Target | None, cache: str) -> Profile:
    """Tasks that give the same workload are one kernel."""
    tasks, kernels = read_tasks(path), dict[str, Profiled]()
    names, counts = dict[tuple[str, str], str](), Counter[tuple[str, str]]()
    for task, launches in tasks.items():
        origin = f"{path}, line {launches.line}"
        try:
            kernel = _profiled(task, launches, target, cache, origin)
        except InputError as error:
            cause = task.op, str(error).removeprefix(f"{origin}: ")
            names.setdefault(cause, launches.name)
            counts[cause] += launches.count
            continue
        first = kernels.get(key := json.dumps(kernel.workload.identity()))
        kernels[key] = first.joined(kernel) if first else kernel
    skipped = [Skipped(name, *cause, counts[cause]) for cause, name in names.items()]
    return Profile(
        [*kernels.values()], skipped, sum(sum(launches.times_us) for launches in tasks.values())
    )


def profiled_model(path: Path, target: Target | None) -> Model:
    profile = read_profile(path, target, cache="cold")
    workloads = tuple(kernel.workload for kernel in profile.kernels)
    launches = sum(workload.count for workload in workloads)
    covered_us = sum(sum(kernel.times_us) for kernel in profile.kernels)
    coverage = (
        Coverage("launches", launches, launches + sum(row.count for row in profile.skipped)),
        Coverage("us of profiled time", covered_us, profile.total_us),
    )
    assumptions = (
        f"{kernel.workload.name}: assumed {kernel.assumed}, as the profiler records no attributes"
        for kernel in profile.kernels
        if kernel.assumed
    )
    untimed = [] if profile.total_us else [f"the file {NO_DURATIONS}"]
    caveats = (*untimed, *dict.fromkeys(assumptions))
    return Model(path.name, workloads, tuple(profile.skipped), coverage, caveats)


def _profiled(
    task: Task, launches: Launches, target: Target | None, cache: str, origin: str
) -> Profiled:
    if task.core.upper() not in _AI_CORES:
        raise InputError(f"runs on {task.core}, not on the AI cores")
    inputs = read_operands(task.input_shapes, task.input_dtypes, task.input_formats)
    outputs = []
    if task.output_dtypes:
        outputs = read_operands(task.output_shapes, task.output_dtypes, task.output_formats)
    reading = read_call(ProfiledCall(task.op, inputs, outputs))
    labels = {"name": launches.name, "count": launches.count, "cache": cache}
    workload = Workload.from_dict(reading.document | labels, target=target, origin=origin)
    result = workload.computation.results[0].tensor
    # A convolution's result has whole fractals of channels, so it may hold more than the row says.
    if outputs and math.prod(result.shape) < math.prod(outputs[0].shape):
        raise InputError(f"the inputs give {list(result.shape)}, not {list(outputs[0].shape)}")
    return Profiled(workload, launches.times_us, reading.assumed)
