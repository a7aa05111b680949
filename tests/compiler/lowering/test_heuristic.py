"""Dims without a search avoid the tilings that are known to be many times slower."""

import pytest
from kernels import CHIPS, GEN1, checked, library, own, statements

import autotile
from autotile.machine.isa.program import Assign, ElementStore

F32 = "float32"


def dims_of(workload):
    return autotile.compile(workload, ":memory:").dims


@pytest.mark.parametrize("chip", CHIPS)
def test_a_column_sum_takes_several_rows_at_a_time(chip):
    assert dims_of(library("reduce_sum", [900, 40_000, F32], target=chip, axis=0))["i"] >= 8


def test_a_split_does_not_store_partial_results_in_less_than_a_block():
    dims = dims_of(library("softmax", [5, 200_000, F32], target=GEN1))
    assert dims["split_k"] > 1
    assert dims["i"] == 5


def test_an_axis_that_is_scanned_again_stays_whole():
    assert dims_of(library("softmax", [64, 8, 4096, F32], axis=1))["j"] == 8


def test_rows_that_are_transposed_come_sixteen_at_a_time():
    inputs = {"a": [2000, 1001, 3, F32], "b": [2000, 1001, F32]}
    assert dims_of(own("y[i, j, k] = a[i, j, k] + b[i, j]", **inputs))["i"] % 16 == 0


def test_results_on_both_sides_of_a_reshape_share_a_launch():
    compute = "y[i, j] = exp(x[i, j])\nz[n] = y[n // 64, n % 64] + 1"
    outputs = {"y": {"shape": [50, 64], "dtype": F32}, "z": {"shape": [3200], "dtype": F32}}
    kernel = autotile.compile(own(compute, outputs=outputs, x=[50, 64]), ":memory:")
    assert len(kernel.program.launches) == 1


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("length", [24, 1000])
def test_a_roll_is_two_padded_loads(chip, length):
    outputs = {"y": {"shape": [64, length], "dtype": "half"}}
    kernel = checked(own(f"y[i, j] = x[i, (j + 5) % {length}]", chip, outputs, x=[64, length]))
    assert not any(
        isinstance(one, Assign | ElementStore)
        for one in statements(kernel.program.launches[0].body)
    )


def test_single_elements_are_gathered_by_many_cores():
    workload = own("y[i] = x[i, at[i]]", x=[4096, 1000], at=[4096, "int32"])
    assert dims_of(workload)["blocks"] >= 16


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("dtype", ["half", F32, "int8"])
def test_short_axes_are_transposed_together(chip, dtype):
    workload = library("transpose", [3, 5, 40, 6, 7, dtype], target=chip, perm=[4, 3, 2, 1, 0])
    dumps = {}
    autotile.compile(workload, ":memory:", dump=dumps.__setitem__)
    assert "x_spread" not in dumps["schedule"]
    checked(workload)
    checked(workload, j=4, k=7, l=3)
