"""The operators and the targets that ship, and a workload's knobs, as plain values."""

import numpy as np

from autotile.base.aliases import Document
from autotile.language.operators import OPERATORS
from autotile.language.operators.operator import REQUIRED
from autotile.language.workloads import Workload
from autotile.machine.targets import DEFAULT_TARGET, SHIPPED_TARGETS, resolve_target
from autotile.search.toolchains import toolchain_of


def operators() -> list[Document]:
    return [
        {
            "op": operator.name,
            "inputs": operator.inputs,
            "optional_inputs": operator.optional,
            "required_attrs": [attr.name for attr in operator.attrs if attr.default is REQUIRED],
            "optional_attrs": {
                a.name: a.default for a in operator.attrs if a.default is not REQUIRED
            },
        }
        for operator in OPERATORS.values()
    ]


def targets(only: str | None = None) -> list[Document]:
    return [
        {
            "name": target.name,
            "default": target.name == DEFAULT_TARGET,
            "cores": target.cores,
            "vector_cores": target.vector_cores,
            "clock_mhz": target.clock_mhz,
            "memories": {**target.memories, "L2": int(target["l2_bytes"])},
            "dram_gb_per_s": target["dram_gb_per_s"],
            "dtypes": target.dtypes,
        }
        for target in map(resolve_target, [only] if only else SHIPPED_TARGETS)
    ]


def space_of(workload: Workload, samples: int) -> Document:
    space = toolchain_of(workload).space(workload)
    values = (np.unique(column).tolist() for column in space.points.T)
    return {
        "name": workload.name,
        "op": workload.op,
        "target": workload.target.name,
        "for": workload.consumer,
        "size": len(space),
        "knobs": dict(zip(space.knobs, values, strict=True)),
        "heuristic": space.heuristic,
        "samples": space.sample(samples),
    }
