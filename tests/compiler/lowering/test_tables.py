"""Gathers from a tensor that is small enough to keep in UB."""

import numpy as np
import pytest
from kernels import CHIPS, GEN1, GEN2, bounds_of, calls, own

import autotile
from autotile.errors import AutotileWarning

RNG = np.random.default_rng(0)
WILD = [-1, 50, -(2**31), 2**31 - 1, 2**30 + 3, 2**29 + 3]


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(("row", "dtype"), [(1, "float32"), (3, "float16"), (16, "int32")])
def test_rows_come_from_one_copy_of_the_table(chip, row, dtype):
    table = RNG.integers(1, 999, (50, row)).astype(dtype)
    k = np.r_[WILD, RNG.integers(0, 50, 895)].astype(np.int32)
    workload = own("y[i, j] = t[k[i], j]", chip, t=[50, row, dtype], k=[len(k), "int32"])
    kernel = autotile.compile(workload, dims={"i": 400})
    assert sum(call.args[1].buffer.name == "t" for call in calls(kernel, "copy_gm")) == 1
    assert bool(calls(kernel, "vgather")) == (chip == GEN2 and row < 16)
    expected = np.where(((k >= 0) & (k < 50))[:, None], table[k.clip(0, 49)], 0)
    np.testing.assert_array_equal(kernel.run(t=table, k=k)["y"], expected)
    assert bounds_of(workload, [kernel.dims])[0] <= kernel.time_us


def test_a_table_that_is_seldom_read_stays_in_global_memory():
    workload = own("y[i] = t[k[i]]", GEN2, t=[2000], k=[20, "int32"])
    assert not calls(autotile.compile(workload), "vgather")


def test_dims_that_leave_no_room_for_the_table_still_compile():
    workload = own("y[i, j] = t[k[i], j]", GEN1, t=[250, 16], k=[70_000, "int32"])
    with pytest.warns(AutotileWarning, match="a small table is gathered there"):
        assert autotile.compile(workload, dims={"i": 7200, "j": 16, "buffers": 1}).dims["i"] == 3600
