"""Our own kernels whose loops depend on data, as they run on a workload's `values`."""

import zlib
from dataclasses import replace

import numpy as np

from autotile.base.aliases import Array
from autotile.language.tensors.nodes import Tensor
from autotile.language.workloads import Workload
from autotile.machine.isa.program import Assign, Buffer, Element, Launch, Program, walk
from autotile.machine.simulator.steering import steered


def timed_contents(workload: Workload) -> dict[Tensor, Array]:
    """Flat, and as verification draws them."""
    return {
        tensor: values.at(
            np.arange(tensor.size), tensor.size, tensor.dtype, zlib.crc32(tensor.name.encode())
        )
        for tensor, values in workload.definition.timed_values.items()
    }


def settled(program: Program, workload: Workload) -> Program:
    """The program to time, and to choose a sample from. Its sizes are fixed."""
    if not (contents := timed_contents(workload)):
        return program
    pairs = zip(workload.inputs, program.inputs, strict=True)
    held: dict[Buffer, Array] = {b: contents[tensor] for tensor, b in pairs if tensor in contents}

    def settle(launch: Launch) -> Launch:
        values = (one.value for one in walk(launch.body) if isinstance(one, Assign))
        if not any(isinstance(one, Element) and one.pointer.buffer in held for one in values):
            return launch
        return steered(replace(program, launches=(launch,)), workload.target, held.get)[0].launches[
            0
        ]

    return replace(program, launches=tuple(map(settle, program.launches)))
