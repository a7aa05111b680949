import pytest
from kernels import CHIPS, GEN1, GEN2, calls, checked, library, own

import autotile
from autotile.errors import DimsError

PRODUCT = "y[i, j] = sum(a[i, k] * b[k, j] for k in range(48))"


@pytest.mark.parametrize(
    ("chip", "dtype", "on_cube"),
    [(GEN1, "half", True), (GEN1, "fp32", False), (GEN2, "fp32", True), (GEN2, "int32", False)],
)
def test_a_contraction_reaches_the_cube_if_its_type_can(chip, dtype, on_cube):
    kernel = checked(own(PRODUCT, chip, a=[40, 48, dtype], b=[48, 24, dtype]))
    assert bool(calls(kernel, "mad")) == on_cube


@pytest.mark.parametrize("chip", CHIPS)
def test_vector_work_may_come_before_and_after(chip):
    compute = "y[i, j] = tanh(sum(max(a[i, k], 0) * b[k, j] for k in range(48)))"
    assert calls(checked(own(compute, chip, a=[40, 48], b=[48, 24])), "mad")


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    "dims",
    [
        {"m1": 48, "n1": 80, "k1": 96, "m0": 32, "n0": 48, "k0": 64},
        {"m1": 16, "n1": 16, "swizzle": 4, "blocks": 3},
        {"k1": 32, "split_k": 3},
        {"l1_buffers": 1, "l0_buffers": 1, "l0c_buffers": 1, "k1": 64, "blocks": 100},
    ],
)
def test_any_tiles_give_the_product(chip, dims):
    kernel = checked(library("matmul", [100, 200], [200, 90], [90], target=chip), **dims)
    assert kernel.dims.items() >= dims.items()


def test_a_split_keeps_the_meaning_of_the_knobs():
    workload = library("matmul", [64, 64, "int8"], [2, 31, 64, "int8"], transpose_b=True)
    assert checked(workload, k1=32, split_k=2).dims["split_k"] == 2


def test_an_operand_that_fits_stays_in_l1():
    workload = library("matmul", [4096, 128], [128, 128], target=GEN2)
    dims = {"m1": 64, "n1": 128, "k1": 128, "l1_buffers": 2}
    assert checked(workload, **dims).memory["L1"] == (2 * 64 + 128) * 128 * 2


@pytest.mark.parametrize(
    ("memory", "dims"),
    [
        ("L1", {"m1": 128, "n1": 128, "k1": 1024, "l1_buffers": 2}),
        ("L0A", {"m1": 256, "m0": 256, "k1": 256, "k0": 256}),
        ("L0B", {"n1": 256, "n0": 256, "k1": 256, "k0": 256, "m0": 16}),
        ("L0C", {"m1": 256, "n1": 256, "k1": 64}),
    ],
)
def test_each_memory_is_checked(memory, dims):
    with pytest.raises(autotile.CapacityError, match=f"^{memory} overflow"):
        autotile.compile(library("matmul", [4096] * 2, [4096] * 2, target=GEN2), dims=dims)


def test_k_tiles_are_whole_blocks():
    with pytest.raises(DimsError, match="32 bytes"):
        autotile.compile(library("matmul", [64, 64], [64, 64]), dims={"k0": 24})


SUM = "sum(a[i, k] * b[k, j] for k in range(80))"


@pytest.mark.parametrize("n", [17, 48, 100])
@pytest.mark.parametrize(
    "value",
    [f"{SUM} + c[i, j]", f"max({SUM} * v[j] + 1, 0)", f"tanh({SUM}) if c[i, j] > v[j] else 2"],
)
def test_elementwise_work_joins_a_product_whose_sums_pass_through_ub(value, n):
    inputs = {"a": [70, 80], "b": [80, n], "c": [70, n, "float32"], "v": [n]}
    for chip in CHIPS:
        kernel = checked(own(f"y[i, j] = {value}", chip, **inputs), m1=32, n1=64, n0=32, blocks=2)
        assert len(kernel.program.launches) == 1
    checked(own(f"y[i, j] = {value}", **inputs), k1=32, split_k=2)


def test_elementwise_work_joins_a_product_in_fractals():
    product = "sum(a[k // 16, i, r, k % 16] * b[j, k // 16, k % 16, s] for k in range(64))"
    compute = f"y[j, i, r, s] = max({product} + c[j, i, r, s] * v[j, s], 0)"
    inputs = {"a": [4, 5, 16, 16], "b": [3, 4, 16, 16], "c": [3, 5, 16, 16], "v": [3, 16]}
    assert len(checked(own(compute, **inputs), m1=48, n1=32).program.launches) == 1


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("transposed", [False, True])
def test_operands_with_ragged_rows_are_packed_if_they_are_reread(chip, transposed):
    a = [1001, 603] if transposed else [603, 1001]
    workload = library("matmul", a, [1001, 1003], target=chip, transpose_a=transposed)
    kernel = checked(workload)
    assert len(kernel.program.launches) == 3
    assert not calls(kernel, "copy_gm_to_cbuf_multi_nd2nz")


def test_aligned_operands_are_converted_as_they_load():
    kernel = autotile.compile(library("matmul", [4096, 4096], [4096, 4096], target=GEN2))
    assert len(kernel.program.launches) == 1
