"""A program under test, and which of a workload's tensors each of its arguments is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from autotile.base.aliases import Array
from autotile.compiler.verification.inputs import Inputs
from autotile.errors import ExecutionError
from autotile.language.tensors.nodes import Tensor
from autotile.language.workloads import Workload
from autotile.machine.isa.program import Buffer, Program
from autotile.machine.simulator.executor import (
    DenseTensor,
    GlobalTensor,
    Selection,
    SparseTensor,
    execute,
)
from autotile.machine.simulator.leniency import Leniency
from autotile.machine.simulator.steering import AsWritten

_MOST_DENSE = 2**26
"""Bytes of a workspace that a sample holds whole, which is much faster for a ring."""


@dataclass(frozen=True)
class Subject:
    workload: Workload
    program: Program
    inputs: Mapping[Buffer, Tensor]
    outputs: Sequence[Buffer]
    """One for each result."""
    leniency: Leniency | None = None
    """For another compiler's program, which also may round every step to its type."""
    starts_at_zero: bool = False
    """Whether its results do, since it adds onto them."""
    settled: Program | None = None
    """Where its loops depend on data: as they run on the workload's timed values."""

    @property
    def results(self) -> dict[Buffer, Tensor]:
        results = (result.tensor for result in self.workload.computation.results)
        return dict(zip(self.outputs, results, strict=True))

    def run_whole(self, arrays: Mapping[str, Array]) -> list[Array]:
        """Each result, flat."""

        def tensor(buffer: Buffer) -> DenseTensor:
            sized = self._sized(buffer)
            if buffer in self.inputs:
                return DenseTensor(
                    sized, arrays[self.inputs[buffer].name].ravel().view(sized.dtype.numpy)
                )
            zeros = self.starts_at_zero and buffer in self.outputs
            return DenseTensor(
                sized, np.zeros(sized.size, np.uint8).view(sized.dtype.numpy) if zeros else None
            )

        tensors = {buffer: tensor(buffer) for buffer in self.program.arguments}
        self._execute(tensors)
        for buffer in self.outputs:
            self._check_written(buffer, tensors[buffer].written)
        return [tensors[buffer].values.view(t.dtype.numpy) for buffer, t in self.results.items()]

    def run_sample(
        self, inputs: Inputs, selections: Sequence[Selection], wanted: Sequence[Array]
    ) -> list[Array]:
        """The elements of each result at the flat indices in `wanted`."""
        tensors, found = self.run_sparse(inputs, selections), []
        for buffer, indices in zip(self.outputs, wanted, strict=True):
            found.append(self.elements(tensors, buffer, indices))
        return found

    def elements(
        self, tensors: Mapping[Buffer, SparseTensor], buffer: Buffer, indices: Array
    ) -> Array:
        """Those of a result. The buffer's own may be narrower."""
        dtype = self.results[buffer].dtype
        words = dtype.size // buffer.dtype.size
        places = np.add.outer(indices * words, np.arange(words)).ravel()
        self._check_written(buffer, tensors[buffer].written(places), places)
        return tensors[buffer].elements(places).view(dtype.numpy)

    def run_sparse(
        self, inputs: Inputs, selections: Sequence[Selection]
    ) -> dict[Buffer, SparseTensor]:
        def fetch(buffer: Buffer, indices: Array) -> Array:
            if buffer not in self.inputs:
                return np.zeros(len(indices))
            words = self.inputs[buffer].dtype.size // buffer.dtype.size
            raw = inputs(self.inputs[buffer], indices // words).view(buffer.dtype.numpy)
            return raw if words == 1 else raw[np.arange(len(indices)) * words + indices % words]

        given = {*self.inputs, *(self.outputs if self.starts_at_zero else ())}
        tensors = {
            one: SparseTensor(self._sized(one), partial(fetch, one) if one in given else None)
            for one in self.program.arguments
        }
        small = {x: DenseTensor(x, None) for x in self.program.workspaces if x.size <= _MOST_DENSE}
        self._execute({**tensors, **small}, selections)
        return tensors

    def _execute(
        self, tensors: Mapping[Buffer, GlobalTensor], selections: Sequence[Selection] = ()
    ) -> None:
        if self.settled:
            selections = [*map(AsWritten, selections, self.settled.launches)]
        execute(self.program, self.workload.target, tensors, self.leniency, selections)

    def _sized(self, buffer: Buffer) -> Buffer:
        """A pointer that was read from C does not say how large its tensor is."""
        tensor = self.inputs.get(buffer) or self.results.get(buffer)
        return replace(buffer, size=tensor.size * tensor.dtype.size) if tensor else buffer

    def _check_written(self, buffer: Buffer, written: Array, indices: Array | None = None) -> None:
        if not (buffer in self.inputs or self.starts_at_zero or written.all()):
            first = written.argmin() if indices is None else indices[written.argmin()]
            raise ExecutionError(
                f"{buffer.name}[{first}] is never written "
                f"({written.size - written.sum():,} of {written.size:,} checked elements are not)"
            )
