"""Conditions on an index split its axis."""

import pytest
from kernels import CHIPS, GEN2, calls, checked, own

ROTATED = "y[t, d] = x[t, d] * c[d] + (-x[t, d + 32] if d < 32 else x[t, d - 32])"
SPELLINGS = [
    ROTATED,
    "y[t, d] = x[t, d] + x[t, (d + 32) % 64]",
    "y[t, d] = x[t, d] - x[t, d + 1] if d % 2 == 0 else x[t, d] + x[t, d - 1]",
    "y[t, d < 96] = x[t, d] if d < 64 else c[d - 64]",
    "y[t < 6, d] = x[t, d] if t < 3 else 2 * x[t - 3, d]",
    "y[t, d < 105] = x[t, d] if d < 41 else c[d - 41]",
]


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("compute", SPELLINGS)
def test_no_masks_are_made(chip, compute):
    kernel = checked(own(compute, chip, x=[37, 64], c=[64]))
    assert len(kernel.program.launches) == 1
    assert not [*calls(kernel, "vsel"), *calls(kernel, "vand")]


def test_halves_share_one_load_and_one_store():
    kernel = checked(own(ROTATED, GEN2, x=[37, 64], c=[64]))
    assert (len(calls(kernel, "copy_gm_to_ubuf")), len(calls(kernel, "copy_ubuf_to_gm"))) == (2, 1)


def test_dims_that_tile_the_unrolled_axis_still_compile():
    workload = own("y[t, p < 2, d] = x[t, 1 - p, d] * float16(2 * p - 1)", GEN2, x=[9, 2, 64])
    assert checked(workload, t=4, p=1, d=64).dims["p"] == 1
