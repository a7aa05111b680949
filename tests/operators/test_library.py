import re

import numpy as np
import pytest

from autotile.dtypes import DTYPE_NAMES, DType
from autotile.errors import InputError
from autotile.operators import OPERATORS
from autotile.tensors.nodes import Tensor
from autotile.tensors.reference import evaluate

RNG = np.random.default_rng(0)
X = RNG.uniform(0.5, 2, (3, 4, 5)).astype(np.float32)
SIGNED = X - 1
COLUMN, GAIN, BIAS = X[0, :, :1], X[1, 1], X[2, 2]


def define(op, arrays, attrs, names="abc"):
    inputs = [Tensor(n, a.shape, DType(a.dtype.name)) for n, a in zip(names, arrays, strict=False)]
    operator = OPERATORS[op]
    operator.check_inputs(inputs)
    return operator.computation(inputs, operator.read_attrs(attrs, inputs))


def run(op, *arrays, **attrs):
    return evaluate(define(op, arrays, attrs), dict(zip("abc", arrays, strict=False)))["y"]


def standardised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


CASES = {
    "add": ([X, COLUMN], {}, X + COLUMN),
    "sub": ([COLUMN, GAIN], {}, COLUMN - GAIN),
    "mul": ([X, np.array(3, np.float32)], {}, X * 3),
    "div": ([GAIN, X], {}, GAIN / X),
    "maximum": ([X, GAIN], {}, np.maximum(X, GAIN)),
    "minimum": ([X, GAIN], {}, np.minimum(X, GAIN)),
    "exp": ([X], {}, np.exp(X)),
    "log": ([X], {}, np.log(X)),
    "sqrt": ([X], {}, np.sqrt(X)),
    "rsqrt": ([X], {}, 1 / np.sqrt(X)),
    "abs": ([SIGNED], {}, abs(SIGNED)),
    "neg": ([X], {}, -X),
    "relu": ([SIGNED], {}, SIGNED.clip(0)),
    "sigmoid": ([X], {}, (1 + np.tanh(X / 2)) / 2),
    "tanh": ([X], {}, np.tanh(X)),
    "gelu": ([X], {}, 0.5 * X * (1 + np.tanh(0.7978845608 * (X + 0.044715 * X * X * X)))),
    "cast": ([SIGNED * 9], {"to": "INT8"}, (SIGNED * 9).astype(np.int8)),
    "reduce_sum": ([X], {"axis": [-1, 0]}, X.sum((0, 2))),
    "reduce_max": ([X], {"axis": 1, "keepdims": True}, X.max(1, keepdims=True)),
    "reduce_min": ([X], {"axis": [0, 1, 2]}, X.min()),
    "reduce_mean": ([X], {"axis": -1}, X.mean(-1)),
    "softmax": ([X], {"axis": 1}, np.exp(X) / np.exp(X).sum(1, keepdims=True)),
    "layer_norm": ([X, GAIN, BIAS], {}, standardised(X) * GAIN + BIAS),
    "rms_norm": ([X, GAIN], {"epsilon": 1}, X * GAIN / np.sqrt((X**2).mean(2)[..., None] + 1)),
    "transpose": ([X], {"perm": [1, 2, 0]}, X.transpose(1, 2, 0)),
    "space_to_batch_nd": (
        [np.int32([[1, 2, 3], [4, 5, 6]])],
        {"block_shape": [2], "paddings": [[1, 0]]},
        np.int32([[0, 2], [0, 5], [1, 3], [4, 6]]),
    ),
    "batch_to_space_nd": (
        [np.int32([1, 2, 3, 4]).reshape(4, 1, 1)],
        {"block_shape": [2, 2], "crops": [[0, 0], [1, 0]]},
        np.int32([[[2], [4]]]),
    ),
}


@pytest.mark.parametrize("op", OPERATORS)
def test_every_operator_agrees_with_numpy(op):
    arrays, attrs, expected = CASES[op]
    np.testing.assert_allclose(run(op, *arrays, **attrs), expected, 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize("dtype", sorted(set(DTYPE_NAMES.values())))
@pytest.mark.parametrize("spatial", [1, 2, 3, 4])
def test_batch_to_space_undoes_space_to_batch(dtype, spatial):
    x = RNG.integers(0, 100, (2, *[5, 4, 3, 2][:spatial], 3)).astype(dtype.numpy)
    blocks, margins = [2, 3, 1, 2][:spatial], [[1, 0], [2, 3], [0, 0], [1, 1]][:spatial]
    batched = run("space_to_batch_nd", x, block_shape=blocks, paddings=margins)
    restored = run("batch_to_space_nd", batched, block_shape=blocks, crops=margins)
    assert np.count_nonzero(batched) == np.count_nonzero(x)
    np.testing.assert_array_equal(restored, x, strict=True)


def test_axes_are_named_for_their_knobs():
    attrs = {"block_shape": [2, 2], "paddings": [[0, 0], [0, 0]]}
    stage = define("space_to_batch_nd", [np.zeros((1, 4, 4, 8), bool)], attrs).results[0].stage
    assert [axis.name for axis in stage.axes] == ["phase_h", "phase_w", "n", "h", "w", "c"]
    assert str(define("add", [X, COLUMN], {}).results[0].stage.body) == "add(a[i, j, k], b[j, 0])"


def test_the_result_avoids_the_names_of_inputs():
    assert define("add", [X, X], {}, ["x", "y"]).results[0].tensor.name == "out"
    assert define("add", [X, X], {}, ["out", "y"]).results[0].tensor.name == "out2"


@pytest.mark.parametrize(
    ("op", "arrays", "attrs", "message"),
    [
        ("add", [X], {}, "add takes 2 (x, y), got 1"),
        ("add", [X, X[..., 0]], {}, "do not broadcast"),
        ("div", [X.astype(np.int32), X], {}, "'a' is int32"),
        ("reduce_mean", [X.astype(np.int8)], {"axis": 0}, "takes floats"),
        ("reduce_sum", [X], {}, "'axis' is missing"),
        ("reduce_sum", [X], {"axis": 3}, "axis: the shape [3, 4, 5] has no axis 3"),
        ("reduce_sum", [X], {"axis": [2, -1]}, "names an axis twice"),
        ("reduce_sum", [X], {"axis": 0, "keepdim": True}, "did you mean 'keepdims'?"),
        ("rms_norm", [X, COLUMN], {}, "must have the shape [5]"),
        ("rms_norm", [X, GAIN], {"epsilon": -1}, "epsilon: expected at least 0"),
        ("transpose", [X], {"perm": [1, 0]}, "each of the 3 axes once"),
        ("space_to_batch_nd", [X], {"block_shape": [3], "paddings": [[0, 0]]}, "pad it by 2 more"),
        ("space_to_batch_nd", [X], {"block_shape": [2], "paddings": [0, 0]}, "[before, after]"),
        ("space_to_batch_nd", [X], {"block_shape": [2, 1], "paddings": [[0, 0]]}, "each of the 2"),
        ("space_to_batch_nd", [X], {"block_shape": [1] * 3, "paddings": []}, "no room"),
        ("batch_to_space_nd", [X], {"block_shape": [2], "crops": [[0, 0]]}, "not a multiple of 2"),
        ("batch_to_space_nd", [X], {"block_shape": [3], "crops": [[6, 6]]}, "leave nothing"),
    ],
)
def test_refusals(op, arrays, attrs, message):
    with pytest.raises(InputError, match=re.escape(message)):
        define(op, arrays, attrs)
