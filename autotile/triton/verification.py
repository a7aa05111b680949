"""Holds a candidate's results against the kernel's own, under today's values."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal

import numpy as np

from autotile.errors import ExecutionError, VerificationError
from autotile.machine.isa.patterns import Array
from autotile.triton.failures import KernelBugError
from autotile.triton.host.session import Session
from autotile.triton.host.tensors import drawn, usual_values
from autotile.triton.recordings import Results

TOLERANCES = {"float32": 2e-4, "float16": 1e-2, "bfloat16": 3e-2}
"""Relative to the element plus the tensor's root mean square: block sizes reorder sums."""


def verify(
    candidate: Mapping[str, int], baseline: Mapping[str, int], session: Session
) -> Literal["full", "sampled"]:
    """It runs in the user's process. A wrong candidate is a VerificationError, and a baseline
    that faults is a KernelBugError."""
    inputs, expected = _reference(session, tuple(baseline.items()))
    if candidate == baseline:
        return "full"
    try:
        actual = session.run(candidate, inputs)
    except ExecutionError as error:
        raise VerificationError(str(error)) from None
    if list(actual.arrays) != list(expected.arrays):
        raise VerificationError(f"it writes {[*actual.arrays]}, not {[*expected.arrays]}")
    floats = [str(x.dtype) for x in (*inputs.values(), *expected.arrays.values())]
    tolerance = max(TOLERANCES.get(dtype, 0) for dtype in floats)
    for name, stored in expected.stored.items():
        if (left := stored & ~actual.stored.get(name, np.False_)).any():
            raise VerificationError(f"it leaves {_elements(name, left)} unwritten")
    for name, array in expected.arrays.items():
        _compare(name, actual.arrays[name], array, tolerance)
    return "full"


@lru_cache(maxsize=1)
def _reference(
    session: Session, baseline: tuple[tuple[str, int], ...]
) -> tuple[dict[str, Array], Results]:
    inputs = {
        name: drawn(argument, argument.values or usual_values(argument.tensor.dtype))
        for name, argument in session.call.tensors.items()
    }
    try:
        return inputs, session.run(dict(baseline), inputs)
    except ExecutionError as error:
        values = " ".join(f"{knob}={value}" for knob, value in baseline)
        unsaid = [
            name
            for name in sorted(session.call.steering - session.call.values.keys())
            if not session.call.tensors[name].tensor.dtype.is_float
        ]
        doubt = f", unless {', '.join(unsaid)} must have `values`" if unsaid else ""
        raise KernelBugError(
            f"with today's values, {values}, the kernel faults: {error}. That is a bug in the "
            f"kernel{doubt}; --no-verify tunes it all the same"
        ) from None


def _compare(name: str, actual: Array, expected: Array, tolerance: float) -> None:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise VerificationError(f"{name} has another shape or dtype than under today's values")
    wrong = actual != expected
    if str(expected.dtype) in TOLERANCES:
        got, wanted = actual.astype(np.float64), expected.astype(np.float64)
        finite = wanted[np.isfinite(wanted)]
        scale = np.sqrt(np.mean(finite**2)) if finite.size else 0.0
        wrong = ~np.isclose(got, wanted, tolerance, tolerance * scale, equal_nan=True)
    if wrong.any():
        raise VerificationError(
            f"{_elements(name, wrong)} differ from the result under today's values: "
            f"{actual[wrong][0]} for {expected[wrong][0]}"
        )


def _elements(name: str, chosen: Array) -> str:
    first = ", ".join(map(str, np.unravel_index(chosen.argmax(), chosen.shape)))
    return f"{chosen.sum():,} of {chosen.size:,} elements, from {name}[{first}] on,"
