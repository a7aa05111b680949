"""A profile as workloads with their times."""

import json
import statistics
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from autotile.base.dtypes import F32
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.loading.model import Coverage, Model, ProfiledTime, Skipped
from autotile.loading.profiler.calls import SYMBOLS, ProfiledCall
from autotile.loading.profiler.operators import reader_of
from autotile.loading.profiler.table import NO_DURATIONS, Launches, Task, read_tasks
from autotile.loading.profiler.tensors import read_operands
from autotile.machine.targets import Target

_AI_CORES = ("", "AI_CORE", "AI_VECTOR_CORE", "MIX_AIC", "MIX_AIV", "AIV")


@dataclass(frozen=True)
class Profiled:
    workload: Workload
    times_us: list[float]
    assumed: str | None
    is_same_work: bool

    def joined(self, other: "Profiled") -> "Profiled":
        workload = replace(self.workload, count=self.workload.count + other.workload.count)
        return Profiled(
            workload,
            self.times_us + other.times_us,
            self.assumed or other.assumed,
            self.is_same_work and other.is_same_work,
        )


@dataclass(frozen=True)
class Profile:
    kernels: list[Profiled]
    skipped: list[Skipped]
    total_us: float
    """Of every row, the skipped ones too."""


def read_profile(
    path: Path, target: Target | None, cache: str, sizes: Mapping[str, int] | None = None
) -> Profile:
    """Tasks that give the same workload are one kernel."""
    tasks, kernels = read_tasks(path), dict[str, Profiled]()
    names, counts = dict[tuple[str, str], str](), Counter[tuple[str, str]]()
    for task, launches in tasks.items():
        origin = f"{path}, line {launches.line}"
        try:
            kernel = _profiled(task, launches, target, cache, sizes or {}, origin)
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


def profiled_model(path: Path, target: Target | None, sizes: Mapping[str, int]) -> Model:
    for name in SYMBOLS:
        if sizes.get(name) == 0:
            raise InputError(f"dimension: {name}: must be at least 1")
    profile = read_profile(path, target, "cold", sizes)
    workloads = tuple(kernel.workload for kernel in profile.kernels)
    launches = sum(workload.count for workload in workloads)
    covered_us = sum(sum(kernel.times_us) for kernel in profile.kernels)
    coverage = (
        Coverage("launches", launches, launches + sum(row.count for row in profile.skipped)),
        Coverage("us of profiled time", covered_us, profile.total_us),
    )
    assumptions = (
        f"{kernel.workload.name}: assumed {kernel.assumed}"
        for kernel in profile.kernels
        if kernel.assumed
    )
    untimed = [] if profile.total_us else [f"the file {NO_DURATIONS}"]
    caveats = (*untimed, *dict.fromkeys(assumptions))
    times = {
        kernel.workload.origin: ProfiledTime(statistics.fmean(kernel.times_us), kernel.is_same_work)
        for kernel in profile.kernels
        if any(kernel.times_us)
    }
    return Model(
        path.name, workloads, tuple(profile.skipped), coverage, caveats, SYMBOLS, profiled=times
    )


def _profiled(
    task: Task,
    launches: Launches,
    target: Target | None,
    cache: str,
    sizes: Mapping[str, int],
    origin: str,
) -> Profiled:
    if task.core.upper() not in _AI_CORES:
        raise InputError(f"runs on {task.core}, not on the AI cores")
    read = reader_of(task.op)
    if not (inputs := read_operands(task.input_shapes, task.input_dtypes, task.input_formats)):
        raise InputError("the row gives no input shapes and types")
    if task.hf32.upper() in ("YES", "TRUE", "1") and inputs[0].dtype is F32:
        raise InputError("runs in HF32, which is faster and coarser than our float32")
    outputs = []
    if task.output_dtypes:
        outputs = read_operands(task.output_shapes, task.output_dtypes, task.output_formats)
    reading = read(ProfiledCall(task.op, inputs, outputs, sizes))
    labels = {"name": launches.name, "count": launches.count, "cache": cache}
    workload = Workload.from_dict(reading.document | labels, target=target, origin=origin)
    result = max((one.tensor for one in workload.computation.results), key=lambda y: y.size)
    # A convolution's result has whole fractals of channels, so it may hold more than the row says.
    if outputs and result.size < outputs[0].size:
        raise InputError(f"the inputs give {list(result.shape)}, not {list(outputs[0].shape)}")
    return Profiled(workload, launches.times_us, reading.assumed, reading.is_same_work)
