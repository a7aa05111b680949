"""Our own kernels whose loops depend on data, as they run on a workload's `values`."""

import operator
import zlib
from dataclasses import replace

import numpy as np

from autotile.base.aliases import Array
from autotile.compiler.emission.pipelines import LengthRegister
from autotile.compiler.lowering.visibility import LONGEST
from autotile.language.tensors.nodes import Tensor
from autotile.language.workloads import Workload
from autotile.machine.isa.program import Assign, Buffer, Element, Launch, Program, walk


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
    contents, target = timed_contents(workload), workload.target
    pairs = zip(workload.inputs, program.inputs, strict=True)
    held: dict[Buffer, Array] = {b: contents[tensor] for tensor, b in pairs if tensor in contents}

    def lengths_in(buffer: Buffer) -> Array:
        return held.get(buffer, np.full(buffer.size // buffer.dtype.size, LONGEST, np.int32))

    def settle(launch: Launch) -> Launch:
        if not (held or launch.mix):
            return launch
        # It brings the executor, which no other launch needs for its time.
        from autotile.machine.simulator.steering import steered, with_tables

        alone = replace(program, launches=(launch,))
        assignments = [one for one in walk(launch.body) if isinstance(one, Assign)]
        # To follow a pipeline's pages and rings too would take a table for its every step.
        if lengths := {one for one in assignments if isinstance(one.var, LengthRegister)}:
            return with_tables(alone, target, lengths, lengths_in).launches[0]
        values = (one.value for one in assignments)
        if any(isinstance(one, Element) and one.pointer.buffer in held for one in values):
            return steered(alone, target, held.get)[0].launches[0]
        return launch

    launches = tuple(map(settle, program.launches))
    is_same = all(map(operator.is_, launches, program.launches))
    return program if is_same else replace(program, launches=launches)
