"""A short seeded run of the hunt for miscompiles."""

from contextlib import suppress

import pytest
from random_workloads import random_dims, random_workload

import autotile
from autotile.verification import verify

SEEDS_IN_A_TEST = 15
MOST_CORE_CYCLES = 500_000
"""Kernels that take longer are also slow to execute."""


@pytest.mark.parametrize("first", range(0, 8 * SEEDS_IN_A_TEST, SEEDS_IN_A_TEST))
def test_random_kernels_give_the_reference_result(first):
    verified = 0
    for seed in range(first, first + SEEDS_IN_A_TEST):
        workload = autotile.Workload.from_dict(random_workload(seed))
        with suppress(autotile.CapacityError):
            kernel = autotile.compile(workload, dims=random_dims(workload, seed))
            if kernel.cycles * min(kernel.blocks, 32) < MOST_CORE_CYCLES:
                verify(kernel)
                verified += 1
    assert verified >= SEEDS_IN_A_TEST // 3
