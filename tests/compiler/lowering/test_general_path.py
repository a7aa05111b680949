"""Vector dims for work that the cube would take."""

import pytest
from kernels import CHIPS, checked, library, own

import autotile
from autotile.compiler.verification import verify
from autotile.errors import DimsError
from autotile.explanation import explain

PRODUCT = "y[i, j] = sum(a[i, k] * b[j, k] for k in range(128))"
WIDE = {"y": {"shape": [32, 32], "dtype": "int32"}}


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(("dtype", "outputs"), [("float16", None), ("int8", WIDE)])
def test_vector_dims_select_the_general_path(chip, dtype, outputs):
    workload = own(PRODUCT, chip, outputs, a=[32, 128, dtype], b=[32, 128, dtype])
    assert "mad(" in autotile.compile(workload, dims={"blocks": 2}).source
    kernel = checked(workload, i=4, j=16)
    assert "mad(" not in kernel.source
    assert explain(workload, dims=kernel.dims).dims == kernel.dims
    with pytest.raises(DimsError, match="unknown knob 'i'"):
        autotile.compile(workload, dims={"i": 4, "m1": 16})


def test_each_piece_of_a_range_chooses_its_path():
    workload = own(PRODUCT, keys={"ranges": {"n": [1, 32]}}, a=["n", 128], b=[32, 128])
    pieces = [{"up_to": 2, "dims": {"i": 1, "j": 16}}, {"up_to": 32, "dims": {"m1": 16}}]
    kernel = autotile.compile(workload, dims={"pieces": pieces})
    assert ["m1" in piece["dims"] for piece in kernel.dims["pieces"]] == [False, True]
    verify(kernel)


def test_a_slip_does_not_take_a_library_operator_off_the_cube():
    with pytest.raises(DimsError, match="unknown knob 'k'"):
        autotile.compile(library("matmul", [32, 128], [128, 32]), dims={"k": 64})
