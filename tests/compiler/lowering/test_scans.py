"""Reductions over a prefix, against sums that NumPy takes term by term."""

import numpy as np
import pytest
from kernels import CHIPS, GEN2, bounds_of, checked, library, mutated, own

import autotile
from autotile.compiler.verification import verify
from autotile.errors import VerificationError
from autotile.language.tensors.reference import evaluate

N = 530
X = np.random.default_rng(0).integers(-99, 99, (3, N)).astype(np.int32)
J, K = np.ogrid[:N, :N]

FILTERS = {
    "k <= j": K <= J,
    "k < j": K < J,
    "k >= j": K >= J,
    "not k <= j": K > J,
    "k <= j + 3": K <= J + 3,
    "k < j - 40": K < J - 40,
    f"k + j < {N}": K + J < N,
    "5 <= k <= j": (K >= 5) & (K <= J),
}


def result(kernel, **arrays):
    (got,) = kernel.run(**arrays).values()
    (reference,) = evaluate(kernel.workload.computation, arrays).values()
    np.testing.assert_array_equal(got, reference)
    return got


@pytest.mark.parametrize("test", FILTERS)
def test_a_filter_on_indices_is_a_scan(test):
    chip = CHIPS[len(test) % 2]
    compute = f"y[i, j < {N}] = sum(x[i, k] for k in range({N}) if {test})"
    kernel = autotile.compile(own(compute, chip, x=[3, N, "int32"]), dims={"j": 150})
    np.testing.assert_array_equal(result(kernel, x=X), X @ FILTERS[test].T)
    assert kernel.time_us < 40
    assert bounds_of(kernel.workload, [kernel.dims])[0] <= kernel.time_us


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("sum(x[k, i] if k <= j else 0", X.cumsum(1)),
        ("sum(0 if k < j else x[k, i]", X[:, ::-1].cumsum(1)[:, ::-1]),
        ("sum(x[k, i] * (k <= j)", X.cumsum(1)),
        ("max(x[k, i] if k <= j else -2147483648", np.maximum.accumulate(X, 1)),
        ("sum(x[k, i] > 0 if k < j else 0", (X > 0).cumsum(1) - (X > 0)),
    ],
)
def test_other_spellings_down_columns(term, expected):
    compute = f"y[j < {N}, i] = {term} for k in range({N}))"
    kernel = autotile.compile(own(compute, x=[N, 3, "int32"]), dims={"j": 200})
    assert "k" not in kernel.dims
    np.testing.assert_array_equal(result(kernel, x=X.T.copy()), expected.T)


def test_an_empty_prefix_of_bytes_gives_their_least_value():
    compute = "y[j < 40] = max(x[k] for k in range(40) if k < j)"
    kernel = autotile.compile(own(compute, GEN2, {"y": {"dtype": "int32"}}, x=[40, "int8"]))
    assert result(kernel, x=np.arange(40, dtype=np.int8)).tolist() == [-128, *range(39)]


def test_a_term_that_lacks_the_axis_is_counted():
    compute = "y[i, j < 24] = sum(x[i] for k in range(24) if k > j)"
    kernel = autotile.compile(own(compute, x=[3, "int32"]))
    np.testing.assert_array_equal(result(kernel, x=X[:, 0].copy()), X[:, :1] * np.arange(24)[::-1])


def test_int64_is_scanned_too():
    kernel = autotile.compile(library("cumsum", [3, N, "int64"], target=GEN2))
    assert "t" not in kernel.dims
    x = X.astype(np.int64) * (2**40 + 2**31 - 1)
    np.testing.assert_array_equal(result(kernel, x=x), x.cumsum(1))


def test_int64_has_a_first_greatest():
    x = np.array([[-1, 2**32, 2**32 + 2**31, 5, 2**32 + 2**31], [-(2**40), -3, -2, -2, -9]])
    kernel = autotile.compile(library("argmax", [2, 5, "int64"], target=GEN2))
    assert result(kernel, x=x).tolist() == [2, 2]


def test_scans_that_cannot_share_a_loop_take_a_launch_each():
    compute = """
        r[i, j < 45] = sum(x[i, k] for k in range(45) if k <= j)
        y[i < 21, j] = sum(r[k, j] for k in range(21) if k <= i)
    """
    x = X.ravel()[: 21 * 45].reshape(21, 45)
    kernel = autotile.compile(own(compute, GEN2, x=[21, 45, "int32"]), dims={"i": 8, "j": 16})
    np.testing.assert_array_equal(result(kernel, x=x), x.cumsum(0).cumsum(1))


def test_a_scan_feeds_a_reduction_along_its_axis():
    compute = """
        c[i, j < 700] = sum(abs(x[i, k]) for k in range(700) if k <= j)
        y[i] = sum(c[i, j] < 0.9 * c[i, 699] for j in range(700))
    """
    workload = own(compute, GEN2, {"y": {"dtype": "int32"}}, x=[3, 700, "float32"])
    assert len(checked(workload, j=256).program.launches) == 1


def test_time_grows_with_the_length_and_not_with_its_square():
    short, long = (autotile.compile(library("cumsum", [32, n])).time_us for n in (20_000, 200_000))
    assert long < 11 * short


def test_the_reference_takes_a_long_row():
    x = np.ones((1, 3_000_000), np.int32)
    (y,) = evaluate(library("cumsum", [*x.shape, "int32"]).computation, {"x": x}).values()
    assert y[0, -1] == x.size


@pytest.mark.parametrize("size", [1, 33, 600])
def test_the_scanned_axis_may_be_a_range(size):
    compute = "y[j < n, i] = sum(x[k, i] for k in range(n) if k > j)"
    document = {"op": "own", "target": GEN2, "compute": compute, "ranges": {"n": [1, 600]}}
    document["inputs"] = {"x": {"shape": ["n", 2], "dtype": "int32"}}
    kernel = autotile.compile(autotile.Workload.from_dict(document))
    x = X.ravel()[: 2 * size].reshape(size, 2)
    np.testing.assert_array_equal(kernel.run(x=x)["y"], x.sum(0) - x.cumsum(0))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [[64, 152_064], [1, 400_000_000]])
def test_a_sample_follows_the_carry(shape):
    kernel = autotile.compile(library("cumsum", [*shape, "float32"], target=GEN2))
    assert verify(kernel) == "sampled"

    def forgetful(call):
        is_carry = call.name == "vor" and call.args[0].buffer.name.startswith("carry")
        return [] if is_carry else [call]

    with pytest.raises(VerificationError):
        verify(mutated(kernel, forgetful))
