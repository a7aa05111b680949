"""How PyTorch sees a kernel: its operator's name, arguments and results."""

import keyword
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from autotile.base.integers import Var
from autotile.compiler.kernels import Kernel
from autotile.errors import InputError
from autotile.exports.naming import file_stems, identifiers, with_functions_named
from autotile.language.tensors.nodes import Result, Tensor
from autotile.machine.cce.launcher import HostSizes
from autotile.machine.cce.names import CScope

DEFAULT_NAMESPACE = "autotile_ops"

_RESERVED = frozenset((*keyword.kwlist, "Ellipsis", "NoneType"))
"""Words that Python's parser or that of PyTorch's schemas takes for its own."""
_TAKEN_NAMESPACES = """
    aten atb autotile build c10d export higher_order import_module inductor kernels load_library
    loaded_libraries mkl mkldnn npu numpy onednn onnx prim prims profiler pytest quantized sparse
    test_operators torch torch_npu triton
"""


@dataclass(frozen=True)
class TorchOperator:
    namespace: str
    name: str
    stem: str
    """Of its files."""
    kernel: Kernel

    @property
    def launcher(self) -> str:
        return f"{self.namespace}_{self.name}_launch"

    @cached_property
    def sizes(self) -> HostSizes:
        return HostSizes(self.kernel.program)

    @cached_property
    def arguments(self) -> dict[Tensor, str]:
        scope, inputs = CScope(), self.kernel.workload.inputs
        words = (CScope().declare(tensor, tensor.name) for tensor in inputs)
        return {
            tensor: scope.declare(tensor, f"{word} in" if word in _RESERVED else word)
            for tensor, word in zip(inputs, words, strict=True)
        }

    @property
    def results(self) -> tuple[Result, ...]:
        return self.kernel.workload.computation.results

    @property
    def returned(self) -> list[Tensor]:
        """`torch.compile` takes no operator that returns one of its arguments."""
        return [result.tensor for result in self.results if not result.overwrites]

    @property
    def overwritten(self) -> list[Tensor]:
        return [result.overwrites for result in self.results if result.overwrites]

    @property
    def schema(self) -> str:
        aliases = {tensor: f"(a{n}!)" for n, tensor in enumerate(self.overwritten)}
        arguments = [f"Tensor{aliases.get(t, '')} {name}" for t, name in self.arguments.items()]
        count = len(self.returned)
        returned = "Tensor" if count == 1 else f"({', '.join(['Tensor'] * count)})"
        return f"{self.name}({', '.join(arguments) or 'Device device'}) -> {returned}"

    def axis_of(self, size: str) -> tuple[int, int]:
        """The first input, and the axis of it, that gives a run-time size."""
        return next(
            (position, axis)
            for position, tensor in enumerate(self.arguments)
            for axis, extent in enumerate(tensor.shape)
            if isinstance(extent, Var) and extent.name == size
        )


def check_namespace(namespace: str) -> None:
    """It also names a Python module and a library."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", namespace) or namespace[64:]:
        raise InputError(
            "--namespace: expected up to 64 letters, digits and single underscores, such as "
            f"my_ops, not {namespace!r}"
        )
    if namespace in {*_RESERVED, *_TAKEN_NAMESPACES.split(), *sys.stdlib_module_names}:
        raise InputError(f"--namespace: {namespace!r} is taken; try {namespace}_ops")


def torch_operators(kernels: Sequence[Kernel], namespace: str) -> list[TorchOperator]:
    """Named after their workloads."""
    workloads = [kernel.workload for kernel in kernels]
    taken = {*_RESERVED, "name"}  # torch.ops.NAMESPACE.name is the namespace's own
    workloads = [
        replace(workload, name=f"{name} op" if name in taken else name)
        for workload, name in zip(workloads, identifiers(workloads), strict=True)
    ]
    named = zip(identifiers(workloads), file_stems(workloads), kernels, strict=True)
    return [
        TorchOperator(namespace, name, stem, with_functions_named(kernel, f"{namespace}_{name}"))
        for name, stem, kernel in named
    ]
