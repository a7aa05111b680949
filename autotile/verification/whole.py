"""Run all of a kernel, beside the reference."""

from typing import Any, Final

from numpy.typing import NDArray

from autotile.kernels import Kernel
from autotile.tensors.reference import evaluate
from autotile.verification.inputs import Inputs

Array = NDArray[Any]


class WholeRun:
    extent: Final = "full"

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.computation = kernel, kernel.workload.computation
        self.results = [(result.tensor, result.stage.body) for result in self.computation.results]

    def expected(self, inputs: Inputs, nudge: float = 0.0) -> list[Array]:
        results = evaluate(self.computation, self._arrays(inputs), nudge)
        return [array.ravel() for array in results.values()]

    def actual(self, inputs: Inputs) -> list[Array]:
        return [array.ravel() for array in self.kernel.run(**self._arrays(inputs)).values()]

    def address(self, result: int, element: int) -> int:
        return element

    def _arrays(self, inputs: Inputs) -> dict[str, Array]:
        return {tensor.name: inputs.whole(tensor) for tensor in self.computation.inputs}
