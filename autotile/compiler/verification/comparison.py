"""Hold a kernel's elements against the reference, and tell how much that can show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BF16, BOOL, F16, F32, I64
from autotile.compiler.verification.inputs import Inputs
from autotile.compiler.verification.intervals import SMALLEST_STEP
from autotile.compiler.verification.points import Points
from autotile.errors import VerificationError
from autotile.language.tensors.graph import walk
from autotile.language.tensors.nodes import Apply, Expr, Reduce, Result
from autotile.language.tensors.primitives import is_exact

TOLERANCES = {F32: 2e-4, F16: 1e-2, BF16: 3e-2}
"""Relative to the element plus the tensor's root mean square."""

_CHUNK = 2**18
_SUSPECTS_AT_ONCE = 2**14


def tolerance_of(result: Result, keeps_precision: bool) -> float:
    """A kernel that does not keep precision is only as good as the narrowest type on its way."""
    rounded = {node.dtype for node in walk([result.stage.body]) if _rounds(node)}
    judged = {result.tensor.dtype} if keeps_precision else {result.tensor.dtype, *rounded}
    return max(TOLERANCES.get(dtype, 0) for dtype in judged) if rounded else 0


def merit(probes: Sequence[Points], inputs: Inputs) -> float:
    """How well these inputs would show a fault: from 0, if any result would pass, to 1."""
    return float(np.mean([_merit(probe, inputs) for probe in probes]))


def compare(
    points: Points, got: Array, want: Array, inputs: Inputs, tolerance: float, budget: float
) -> bool:
    """An element that is off is wrong unless its interval excuses it. Says whether `budget`
    sufficed to judge them all."""
    result = points.forms.result
    tensor = result.stage if result.place else result.tensor
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(want), _CHUNK)]
    scale = np.sqrt(sum(np.square(_magnitudes(want[chunk])).sum() for chunk in chunks) / len(want))
    step = SMALLEST_STEP[tensor.dtype] if tolerance and tensor.dtype is F16 else 0

    def is_outside(at: Array | slice, low: Array, high: Array) -> Array:
        actual, margin = got[at].astype(float), tolerance * (_magnitudes(want[at]) + scale) + step
        is_inside = (low - margin <= actual) & (actual <= high + margin)
        if tensor.dtype is I64:  # float64 cannot tell neighbours apart
            is_inside &= (low != high) | (got[at] == want[at])
        return np.asarray(~(is_inside | np.isnan(high) | (np.isneginf(low) & np.isposinf(high))))

    with np.errstate(invalid="ignore"):
        off = [is_outside(at, *[want[at].astype(float)] * 2) for at in chunks]
        suspects = np.flatnonzero(np.concatenate(off))
        count = len(suspects)
        while len(suspects) and budget > 0:
            batch = suspects[:: -(-len(suspects) // _SUSPECTS_AT_ONCE)]
            judged = replace(points, indices=points.indices[batch]).thinned(
                budget / 4, bounding=True
            )
            at = points.indices.searchsorted(judged.indices)
            if len(wrong := at[is_outside(at, *judged.bounds(inputs))]):
                place = list(map(int, np.unravel_index(points.indices[wrong[0]], tensor.shape)))
                actual, expected = float(got[wrong[0]]), float(want[wrong[0]])
                what = f"what {place} scatters" if result.place else f"{tensor.name}{place}"
                raise VerificationError(
                    f"{what} is {actual:g}, not {expected:g} "
                    f"({count:,} of {len(want):,} checked elements differ)"
                )
            suspects = np.delete(suspects, suspects.searchsorted(at))
            budget -= max(judged.work(bounding=True), len(suspects) + 2**20)
    return not len(suspects)


def _merit(probe: Points, inputs: Inputs) -> float:
    """Narrow intervals count, and the more if the values are varied and mostly unsaturated."""
    dtype, (low, high) = probe.forms.result.tensor.dtype, probe.bounds(inputs)
    least = np.where((low <= 0) & (high >= 0), 0, np.minimum(_magnitudes(low), _magnitudes(high)))
    step = SMALLEST_STEP.get(dtype, 0)
    with np.errstate(invalid="ignore"):
        allowed = (least + np.sqrt(np.mean(np.square(least)))) / 4 + 2 * step
        narrow = np.mean((low == high) | (high - low <= allowed))
    is_inside = (dtype.limits[0] < low) & (high < dtype.limits[1]) | (dtype is BOOL)
    is_varied = least.max() > 64 * step and (len(low) < 4 or np.nanmax(low) > np.nanmin(high))
    return float(narrow * min(0.2 + 2 * is_inside.mean(), 1) * (1 if is_varied else 0.25))


def _magnitudes(values: Array) -> Array:
    wide = np.abs(values.astype(float))
    return np.where(np.isfinite(wide), wide, 0)


def _rounds(node: Expr) -> bool:
    if isinstance(node, Apply) and node.op == "cast":
        return node.dtype.is_float and node.args[0].dtype.size >= node.dtype.size
    return isinstance(node, Apply | Reduce) and not is_exact(node.op) and node.dtype.is_float
