"""Decide whether a kernel computes its workload."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from autotile.dtypes import BF16, F16, F32, DType
from autotile.errors import ExecutionError, VerificationError
from autotile.kernels import Kernel, RangedKernel
from autotile.lowering.design import design_for
from autotile.pieces import read_pieces
from autotile.tensors.graph import nodes, walk
from autotile.tensors.nodes import COMPARISONS, Apply, Computation, Expr, Read, Reduce
from autotile.verification.inputs import RANGES, Inputs
from autotile.verification.ranged import RangedSample, telling_sizes
from autotile.verification.samples import SampledRun
from autotile.verification.whole import WholeRun
from autotile.workloads import Workload

Array = NDArray[Any]
Run = WholeRun | SampledRun

MOST_ELEMENTS = 8_000_000
"""Of inputs and results together, for a kernel to be executed whole."""

TOLERANCES = {F32: 2e-4, F16: 1e-2, BF16: 3e-2}
"""Relative to the element plus the tensor's root mean square."""

ROUNDING = 2e-6
"""How far float32 arithmetic may take an intermediate value from the reference's float64."""

_EXACT = COMPARISONS | {"max", "min", "abs", "neg", "select", "and", "or", "not"}


def verify(kernel: Kernel) -> Literal["full", "sampled"]:
    """Says whether the check was "full" or "sampled". A wrong kernel is a VerificationError."""
    if isinstance(kernel, RangedKernel):
        pieces = read_pieces(kernel.size, kernel.dims)
        extents = {verify_at(kernel, size) for one in pieces for size in telling_sizes(one.sizes)}
        return "sampled" if "sampled" in extents else "full"
    workload = kernel.workload
    runs: list[Run]
    if is_small(workload):
        runs = [WholeRun(kernel)]
    else:
        runs = [SampledRun(workload, stage) for stage in design_for(workload).stages(kernel.dims)]
    failure = f"{workload.name} on {workload.target.name} is wrong with dims {kernel.dims}"
    for run in runs:
        check(run, workload.computation, failure)
    return runs[0].extent


def verify_at(kernel: RangedKernel, size: int) -> Literal["full", "sampled"]:
    one = kernel.at(**{kernel.size.name: size})
    runs: list[Run]
    if _elements(one.workload) <= MOST_ELEMENTS:
        runs = [WholeRun(one)]
    else:
        sizes = next(p.sizes for p in read_pieces(kernel.size, kernel.dims) if size <= p.sizes.most)
        piece = kernel.workload.between(sizes.least, sizes.most)
        runs = [RangedSample(piece, stage, size) for stage in design_for(piece).stages(one.dims)]
    where = f"{one.workload.name} on {one.workload.target.name}"
    failure = f"{where} is wrong at {kernel.size} = {size} with dims {one.dims}"
    for run in runs:
        check(run, one.workload.computation, failure)
    return runs[0].extent


def _elements(workload: Workload) -> int:
    results = (result.tensor for result in workload.computation.results)
    return sum(tensor.size for tensor in (*workload.inputs, *results))


def is_small(workload: Workload) -> bool:
    return _elements(workload) <= MOST_ELEMENTS


def check(run: Run, computation: Computation, failure: str, keeps_precision: bool = True) -> None:
    """`failure` opens the message, if the run gives another result than its reference.

    A kernel that does not keep precision rounds every step to its type. A result is then only as
    good as the narrowest type on its way.
    """
    inputs, expected = _finite_inputs(run, _largest_integer(computation))
    try:
        actual = run.actual(inputs)
    except ExecutionError as error:
        raise VerificationError(f"{failure}: {error}") from error
    for n, (tensor, value) in enumerate(run.results):
        rounds = {node.dtype for node in walk([value]) if _rounds(node)}
        judged = {tensor.dtype} if keeps_precision else {tensor.dtype, *rounds}
        tolerance = max(TOLERANCES.get(dtype, 0) for dtype in judged) * bool(rounds)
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


def _finite_inputs(run: Run, largest_integer: int) -> tuple[Inputs, list[Array]]:
    """The first inputs under which no result overflows or leaves its domain, or else the best."""
    best = None
    for floats in RANGES:
        inputs = Inputs(floats, largest_integer)
        expected = run.expected(inputs)
        lost = sum(
            np.count_nonzero(~(np.abs(values.astype(np.float32)) < tensor.dtype.limits[1]))
            for (tensor, _), values in zip(run.results, expected, strict=True)
            if tensor.dtype.is_float
        )
        if best is None or lost < best[0]:
            best = lost, inputs, expected
        if not lost:
            break
    assert best
    return best[1:]


def _largest_integer(computation: Computation) -> int:
    """Just past the end of the shortest table that is gathered from."""
    reads = (node for node in nodes(computation) if isinstance(node, Read))
    dims = (dim for read in reads for dim in zip(read.subscripts, read.tensor.shape, strict=True))
    return min((extent + 1 for subscript, extent in dims if subscript.lookups), default=1000)


def _rounds(node: Expr) -> bool:
    if isinstance(node, Apply) and node.op == "cast":
        return node.dtype.is_float and node.args[0].dtype.size >= node.dtype.size
    is_arithmetic = isinstance(node, Apply | Reduce) and node.op not in _EXACT
    return is_arithmetic and node.dtype.is_float


def _nearby(run: Run, inputs: Inputs) -> Iterator[list[Array]]:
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
