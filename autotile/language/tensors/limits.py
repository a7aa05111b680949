"""Limits on the size of a computation. The limits lie far above real work."""

import math
from collections.abc import Sequence

from autotile.errors import InputError

MAX_RANK = 8
MAX_ELEMENTS = 2**48
MAX_DEPTH = 150
MAX_TENSORS = 256
"""Inputs of one workload."""
MAX_CHARACTERS = 100_000
MAX_INLINED = 20_000
"""Operations, once each line stands wherever it is read."""
MAX_INDICES = 24
"""In scope at once: a line's own, and those of the reductions around an expression."""


def check_shape(shape: Sequence[int]) -> None:
    if len(shape) > MAX_RANK:
        raise InputError(f"{len(shape)} axes are more than the limit of {MAX_RANK}")
    if math.prod(shape) > MAX_ELEMENTS:
        raise InputError(f"{list(shape)} has more than the limit of 2**48 elements")
