import numpy as np
import pytest

from autotile.base.dtypes import BF16, F16, F32, I8, I32, U8
from autotile.machine.isa import arithmetic
from autotile.machine.isa.arithmetic import calculate, convert, tree_reduce

INF, NAN = np.inf, np.nan


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def of(dtype, *values):
    return np.array(values, dtype.numpy)


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))


def test_float16_saturates_but_keeps_true_infinities():
    left, right = of(F16, 60000, -60000, INF, NAN), of(F16, 60000, -60000, 1, 1)
    assert_same(calculate(np.add, F16, left, right), of(F16, 65504, -65504, INF, NAN))
    powers = calculate(arithmetic.exp, F16, of(F16, 12, 65504, INF, -INF, NAN))
    assert_same(powers, of(F16, 65504, 65504, INF, 0, NAN))


def test_domain_errors_give_inf_or_nan():
    assert_same(calculate(np.divide, F16, of(F16, 1, 0), of(F16, 0, 0)), of(F16, INF, NAN))
    assert_same(calculate(arithmetic.log, F32, of(F32, 0, -1)), of(F32, -INF, NAN))
    estimates = calculate(arithmetic.rsqrt_estimate, F32, of(F32, 0, -1, INF))
    assert_same(estimates, of(F32, INF, NAN, 0))


def test_int32_wraps():
    assert_same(calculate(np.add, I32, of(I32, 2**31 - 1), of(I32, 1)), of(I32, -(2**31)))


def test_estimates_give_the_guides_examples():
    reciprocals = calculate(arithmetic.reciprocal_estimate, F16, of(F16, 1.771, 1, -1))
    assert_same(reciprocals, of(F16, 0.5645, 0.998046875, -0.998046875))
    roots = calculate(arithmetic.rsqrt_estimate, F16, of(F16, 2.2, 1))
    assert_same(roots, of(F16, 0.676, 0.998046875))


def test_estimates_have_about_eight_good_bits():
    values = np.geomspace(1e-20, 1e20, 10001, dtype=np.float32)
    assert 2e-3 < np.abs(arithmetic.reciprocal_estimate(values) * values - 1).max() < 3e-3
    assert 2e-3 < np.abs(arithmetic.rsqrt_estimate(values) * np.sqrt(values) - 1).max() < 3.4e-3


def test_each_partial_sum_saturates():
    total = tree_reduce(np.add, F16, of(F16, 60000, 60000, -30000, 100)[None])
    assert total[0] == pytest.approx(35604, abs=32)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("r", (2, -2, 4)), ("a", (3, -3, 4)), ("f", (2, -3, 3)), ("c", (3, -2, 4)), ("z", (2, -2, 3))],
)
def test_rounding_to_integers(mode, expected):
    assert_same(convert(of(F32, 2.5, -2.5, 3.75), F32, I32, mode), of(I32, *expected))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("r", (2048, -2048, 2052, 2052)),
        ("a", (2050, -2050, 2052, 2052)),
        ("f", (2048, -2050, 2050, 2052)),
        ("c", (2050, -2048, 2052, 2052)),
        ("z", (2048, -2048, 2050, 2052)),
        ("o", (2050, -2050, 2050, 2052)),
    ],
)
def test_rounding_to_float16(mode, expected):
    values = of(F32, 2049, -2049, 2051.5, 2052, 1e9, -INF, NAN)
    assert_same(convert(values, F32, F16, mode), of(F16, *expected, 65504, -INF, NAN))


def test_narrowing_saturates_and_nan_becomes_zero_in_integers():
    values = of(F16, 300, -300, INF, NAN)
    assert_same(convert(values, F16, I8, "z"), of(I8, 127, -128, 127, 0))
    assert_same(convert(values, F16, U8, "z"), of(U8, 255, 0, 255, 0))
    assert_same(convert(of(F32, 3e9), F32, I32, "z"), of(I32, 2**31 - 1))
    assert_same(convert(of(F32, 3.4e38, INF), F32, BF16, "r"), of(BF16, BF16.limits[1], INF))
