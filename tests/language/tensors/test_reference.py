import tracemalloc

import numpy as np
import pytest

from autotile.base.dtypes import BF16, BOOL, F16, I8, I32, U8, DType
from autotile.language.tensors import reference
from autotile.language.tensors.nodes import Tensor
from autotile.language.tensors.parser import Output, parse
from autotile.language.tensors.reference import evaluate, evaluate_at

pytestmark = pytest.mark.filterwarnings("error")

INF, NAN = np.inf, np.nan


def run(text, output=None, **arrays):
    inputs = [Tensor(name, array.shape, DType(array.dtype.name)) for name, array in arrays.items()]
    return evaluate(parse(text, inputs, {"y": output or Output()}), arrays)["y"]


def test_what_overflows_float32_is_infinite_and_does_not_saturate():
    result = run("y[i] = x[i] * 3e38", x=np.float16([0, 1, -2]))
    assert result.tolist() == [0, 65504, -INF]


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        (F16, [-1.75, 300.5, 65504, -INF, NAN]),
        (BF16, [-1.75, 300, 2**40, -INF, NAN]),
        (I32, [-1, 300, 2**31 - 1, -(2**31), 0]),
        (I8, [-1, 127, 127, -128, 0]),
        (U8, [0, 255, 255, 0, 0]),
        (BOOL, [1, 1, 1, 1, 1]),
    ],
)
def test_casts_saturate(dtype, expected):
    y = run("y[i] = x[i]", Output(dtype=dtype), x=np.float32([-1.75, 300.5, 2**40, -INF, NAN]))
    assert y.dtype == dtype.numpy
    np.testing.assert_array_equal(y.astype(np.float64), expected)


def test_8_bit_arithmetic_saturates_at_each_step_and_int32_wraps():
    assert run("y[i] = x[i] * 2 - x[i]", x=np.int8([100, -128])).tolist() == [27, 0]
    assert run("y[i] = x[i] + 1 < 0", x=np.int32([2**31 - 1, 0])).tolist() == [1, 0]
    assert run("y = sum(x[i] for i in range(4))", x=np.int32([2**30] * 4)) == 0


def test_domain_errors_give_inf_and_nan():
    np.testing.assert_array_equal(run("y[i] = log(x[i])", x=np.float32([0, -1])), [-INF, NAN])


def test_an_untaken_branch_leaves_no_trace():
    y = run("y[i] = x[i] / x[i - 1] if i > 0 else 7", x=np.float32([1, 2, 8]))
    assert y.tolist() == [7, 2, 4]


@pytest.mark.parametrize("largest_stored", [2**23, 10])
@pytest.mark.parametrize("box_size", [2**15, 7])
def test_the_result_does_not_depend_on_how_work_is_cut(monkeypatch, box_size, largest_stored):
    monkeypatch.setattr(reference, "BOX_SIZE", box_size)
    monkeypatch.setattr(reference, "_LARGEST_STORED_STAGE", largest_stored)
    x = np.random.default_rng(0).normal(size=(5, 11)).astype(np.float32)
    text = """
        top[i] = max(x[i, j] for j in range(11))
        e[i, j] = exp(x[i, j] - top[i])
        p[i, j] = e[i, j] / sum(e[i, j] for j in range(11))
        y[i, k] = sum(p[i, j] * e[k, 10 - j] for j in range(11))
    """
    e = np.exp(x - x.max(1, keepdims=True))
    expected = e / e.sum(1, keepdims=True) @ e[:, ::-1].T
    np.testing.assert_allclose(run(text, x=x), expected, rtol=1e-5)


def test_a_contraction_never_holds_its_product():
    a = np.random.default_rng(0).integers(-9, 9, (256, 256), np.int32)
    tracemalloc.start()
    y = run("p[i, j, k] = a[i, k] * a[k, j]\ny[i, j] = sum(p[i, j, k] for k in range(256))", a=a)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(y, a @ a)
    assert peak < 256**3 * 8 * 0.6


def test_sampling_a_huge_tensor():
    text = "y[i, j] = x[i, j] - min(x[i, j] for j in range(2 ** 20))"
    stage = parse(text, [Tensor("x", (2**20, 2**20), I32)]).results[0].stage
    i, j = stage.axes
    domains = {i: np.array([0, 2**20 - 1]), j: np.array([5, 7, 900])}
    y = evaluate_at(stage.body, [j, i], lambda _, at: (at % 1024).astype(np.int32), domains)
    assert y.tolist() == [[0, 0], [2, 2], [895, 895]]
