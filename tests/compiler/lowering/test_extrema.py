"""argmax, argmin and top_k, on data that is full of ties."""

import numpy as np
import pytest
from kernels import CHIPS, GEN1, GEN2, bounds_of, calls, library, own, swapped

import autotile
from autotile.compiler.verification import verify
from autotile.errors import InputError, VerificationError

INDICES = {"y": {"dtype": "int32"}}


def tied(length, dtype):
    """Few values; a winner near the end; and, in floats, rows of infinities."""
    x = np.random.default_rng(0).integers(-60, 60, (5, length)).astype(dtype)
    x[1, -2:] = 99
    if x.dtype.kind == "f":
        x[2], x[3, ::7], x[4, :-3] = -np.inf, np.inf, -np.inf
    return x


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("op", "dtype", "dims"),
    [
        ("argmax", "float16", {}),
        ("argmin", "float32", {"j": 200}),
        ("argmax", "float32", {"j": 130, "split_k": 3}),
        ("argmin", "int32", {"j": 1}),
        ("argmax", "int8", {"j": 320, "split_k": 2}),
    ],
)
def test_the_first_index_wins(chip, op, dtype, dims):
    length = 20 if dims.get("j") == 1 else 901
    workload = own(
        f"y[i] = {op}(x[i, j] for j in range({length}))", chip, INDICES, x=[5, length, dtype]
    )
    kernel, x = autotile.compile(workload, dims=dims or None), tied(length, dtype)
    np.testing.assert_array_equal(kernel.run(x=x)["y"], getattr(x, op)(1))
    assert bounds_of(workload, [kernel.dims])[0] <= kernel.time_us


@pytest.mark.parametrize("chip", CHIPS)
def test_ties_and_infinities_among_many_conditions(chip):
    x = np.tile(tied(300, "float16").T, 12)
    kernel = autotile.compile(library("argmax", [300, 60], target=chip, axis=0))
    assert not calls(kernel, "vcmax")
    np.testing.assert_array_equal(kernel.run(x=x)["y"], x.argmax(0))


def test_the_index_is_one_of_its_range():
    compute = "y[i] = argmax(x[i, j] for j in range(3, 50, 2) if x[i, j] < 40)"
    x = tied(50, "float32")[:2]
    (y,) = autotile.compile(own(compute, GEN2, INDICES, x=[2, 50, "float32"])).run(x=x).values()
    np.testing.assert_array_equal(y, np.where(x < 40, x, -np.inf)[:, 3::2].argmax(1) * 2 + 3)


def test_one_index_takes_one_clause():
    with pytest.raises(InputError, match="takes one `for` clause"):
        own("y = argmax(x[i, j] for i in range(2) for j in range(2))", x=[2, 2])


def test_verification_blames_a_wrong_index():
    kernel = autotile.compile(library("argmax", [9, 500], target=GEN2))
    with pytest.raises(VerificationError):
        verify(swapped(kernel, "vcmax", "vcmin"))


@pytest.mark.parametrize(
    ("length", "k", "dims"),
    [(5, 5, {}), (128, 8, {}), (901, 70, {}), (901, 50, {"j": 45}), (70, 1, {})],
)
def test_top_k_keeps_equals_in_order(length, k, dims):
    workload = library("top_k", [5, length], target=GEN2, k=k)
    kernel, x = autotile.compile(workload, dims=dims or None), tied(length, "float16")
    order = np.argsort(-x, kind="stable")[:, :k]
    values, indices = kernel.run(x=x).values()
    np.testing.assert_array_equal(indices, order)
    np.testing.assert_array_equal(values, np.take_along_axis(x, order, 1))
    assert bounds_of(workload, [kernel.dims])[0] <= kernel.time_us


def test_the_source_of_top_k_reads_back():
    kernel, x = autotile.compile(library("top_k", [5, 300], target=GEN2, k=8)), tied(300, "float16")
    values, indices = np.zeros((5, 8), np.float16), np.zeros((5, 8), np.int32)
    autotile.read_cce(kernel.source, target=GEN2).run(x, values, indices)
    np.testing.assert_array_equal(indices, np.argsort(-x, kind="stable")[:, :8])


def test_a_chip_that_cannot_sort_refuses_top_k():
    with pytest.raises(InputError, match="top_k needs vbitsort"):
        autotile.compile(library("top_k", [5, 64], target=GEN1, k=2))
