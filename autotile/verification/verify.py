"""Decide whether a kernel computes its workload."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from autotile.dtypes import BF16, F16, F32, DType
from autotile.errors import ExecutionError, VerificationError
from autotile.kernels import Kernel
from autotile.lowering.graph.nodes import Load, nodes_of
from autotile.lowering.plan import lower
from autotile.tensors.graph import walk
from autotile.tensors.nodes import COMPARISONS, Apply, Expr, Reduce, Tensor
from autotile.verification.inputs import RANGES, Inputs
from autotile.verification.runs import SampledRun, WholeRun

Array = NDArray[Any]

MOST_ELEMENTS = 8_000_000
"""Of inputs and results together, for a kernel to be executed whole."""

TOLERANCES = {F32: 2e-4, F16: 1e-2, BF16: 3e-2}
"""Relative to the element plus the tensor's root mean square."""

ROUNDING = 2e-6
"""How far float32 arithmetic may take an intermediate value from the reference's float64."""

_EXACT = COMPARISONS | {"max", "min", "abs", "neg", "select", "and", "or", "not"}


def verify(kernel: Kernel) -> Literal["full", "sampled"]:
    """Says whether the check was "full" or "sampled". A wrong kernel is a VerificationError."""
    workload = kernel.workload
    results = [result.tensor for result in workload.computation.results]
    elements = sum(tensor.size for tensor in (*workload.computation.inputs, *results))
    run = WholeRun(kernel) if elements <= MOST_ELEMENTS else SampledRun(kernel)
    writes = lower(workload).graphs["merge"].writes
    failure = f"{workload.name} on {workload.target.name} is wrong with dims {kernel.dims}"

    inputs, expected = _finite_inputs(run, _largest_integer(nodes_of(writes)), results)
    try:
        actual = run.actual(inputs)
    except ExecutionError as error:
        raise VerificationError(f"{failure}: {error}") from error
    for n, (tensor, write) in enumerate(zip(results, writes, strict=True)):
        rounds = any(map(_rounds, walk([write.value])))
        tolerance = TOLERANCES.get(tensor.dtype, 0) * rounds
        got, want = actual[n].astype(np.float64), expected[n].astype(np.float64)
        wrong = _outside(got, want, want, tolerance, tensor.dtype)
        if wrong.any() and rounds:
            near = np.array([want, *(other[n] for other in _nearby(run, inputs))], np.float64)
            wrong &= _outside(got, near.min(axis=0), near.max(axis=0), tolerance, tensor.dtype)
        if wrong.any():
            first = int(wrong.argmax())
            at = [int(i) for i in np.unravel_index(run.address(n, first), tensor.shape)]
            raise VerificationError(
                f"{failure}: {tensor.name}{at} is {got[first]:g}, not {want[first]:g} "
                f"({wrong.sum():,} of {wrong.size:,} checked elements differ)"
            )
    return run.extent


def _finite_inputs(
    run: WholeRun | SampledRun, largest_integer: int, results: list[Tensor]
) -> tuple[Inputs, list[Array]]:
    """The first inputs under which no result overflows or leaves its domain, or else the best."""
    best = None
    for floats in RANGES:
        inputs = Inputs(floats, largest_integer)
        expected = run.expected(inputs)
        lost = sum(
            np.count_nonzero(~(np.abs(values.astype(np.float32)) < tensor.dtype.limits[1]))
            for tensor, values in zip(results, expected, strict=True)
            if tensor.dtype.is_float
        )
        if best is None or lost < best[0]:
            best = lost, inputs, expected
        if not lost:
            break
    assert best
    return best[1:]


def _largest_integer(nodes: list[Expr]) -> int:
    """Just past the end of the shortest table that is gathered from."""
    guards = (guard for node in nodes if isinstance(node, Load) for guard in node.access.guards)
    return min((guard.high + 2 for guard in guards if guard.index.lookups), default=1000)


def _rounds(node: Expr) -> bool:
    if isinstance(node, Apply) and node.op == "cast":
        return node.dtype.is_float and node.args[0].dtype.size >= node.dtype.size
    is_arithmetic = isinstance(node, Apply | Reduce) and node.op not in _EXACT
    return is_arithmetic and node.dtype.is_float


def _nearby(run: WholeRun | SampledRun, inputs: Inputs) -> Iterator[list[Array]]:
    """References that are as right as the first. They differ from it where a value sits on a tie
    between two roundings or branches, or where the expression magnifies the last bits."""
    for sign in (1, -1):
        yield run.expected(inputs, sign * 5 * ROUNDING)
        yield run.expected(replace(inputs, jitter=sign * ROUNDING))


def _outside(got: Array, low: Array, high: Array, tolerance: float, dtype: DType) -> Array:
    """Where the reference is NaN, any result will do."""
    finite = np.where(np.isfinite(high), np.abs(high), 0)
    margin = tolerance * (finite + np.sqrt(np.mean(np.square(finite))))
    if tolerance and dtype is F16:
        margin += 2**-24  # the step between its smallest numbers
    return np.asarray(~((low - margin <= got) & (got <= high + margin)) & ~np.isnan(high))
