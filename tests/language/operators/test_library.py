import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from autotile.base.dtypes import DTYPE_NAMES, DType
from autotile.errors import InputError
from autotile.language.operators import OPERATORS
from autotile.language.tensors.nodes import Tensor
from autotile.language.tensors.reference import evaluate

RNG = np.random.default_rng(0)
X = RNG.uniform(0.5, 2, (3, 4, 5)).astype(np.float32)
SIGNED = X - 1
COLUMN, GAIN, BIAS = X[0, :, :1], X[1, 1], X[2, 2]


def define(op, arrays, attrs, names="abcde"):
    inputs = [Tensor(n, a.shape, DType(a.dtype.name)) for n, a in zip(names, arrays, strict=False)]
    operator = OPERATORS[op]
    operator.check_inputs(inputs)
    return operator.computation(inputs, operator.read_attrs(attrs, inputs))


def run(op, *arrays, **attrs):
    results = evaluate(define(op, arrays, attrs), dict(zip("abcde", arrays, strict=False)))
    return next(iter(results.values()))


def standardised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def windows(x, fill=0.0, dilation=1):
    """[N, C, OH, OW, KH, KW] of an image in NCHW, under WINDOW."""
    x = np.pad(x, [(0, 0), (0, 0), (1, 0), (1, 1)], constant_values=fill)
    spans = 2 * dilation + 1, dilation + 1
    return sliding_window_view(x, spans, (2, 3))[:, :, ::2, :, ::dilation, ::dilation]


def nc1hwc0(x):
    return np.moveaxis(x.reshape(len(x), -1, 16, *x.shape[2:]), 2, -1)


def fractal_z(w):
    return nc1hwc0(w).transpose(1, 2, 3, 0, 4).reshape(-1, len(w) // 16, 16, 16)


def fractal_nz(x, lanes=16):
    return x.reshape(len(x) // 16, 16, -1, lanes).transpose(2, 0, 1, 3)


def folded(patches):
    """Add each element of the windows to the pixel that it came from."""
    sources = windows(np.arange(IMAGE.size).reshape(IMAGE.shape), fill=IMAGE.size)
    totals = np.bincount(sources.ravel(), patches.ravel())
    return np.float32(totals[:-1].reshape(IMAGE.shape))


def encoded(anchors, boxes, samples, scales):
    codes = np.zeros((*samples.shape, 4), np.float32)
    for (batch, n), sample in np.ndenumerate(samples):
        if 0 <= sample < boxes.shape[1]:
            box, anchor = boxes[batch, sample, :4].reshape(2, 2), anchors[n, :4].reshape(2, 2)
            size, unit = box[1] - box[0] + 1e-5, anchor[1] - anchor[0] + 1e-5
            codes[batch, n] = *((box.mean(0) - anchor.mean(0)) / unit), *np.log(size / unit)
    return codes * np.float32(scales)


WINDOW = {"stride": [2, 1], "padding": [1, 0, 1, 1]}
KERNEL, POOL = WINDOW | {"kernel": [3, 2]}, WINDOW | {"window": [3, 2]}
IMAGE, FILTERS, GRADIENT = normal(2, 32, 7, 5), normal(48, 32, 3, 2) / 8, normal(2, 48, 3, 6) / 8
PATCHES = normal(2, 32, 3, 6, 3, 2)
A, B, OFFSETS = normal(32, 48), normal(48, 16) / 8, normal(16)
ANCHORS, BOXES = (np.sort(normal(*shape, 8)) for shape in [(5,), (2, 3)])
SAMPLES = np.int32([[0, 2, -1, 1, 1], [3, 0, 2, 2, 1]])
ANGLES = X[:, 0, :2], X[:, 1, :2]


def rotated(real, imaginary):
    y, turn = X.copy(), (ANGLES[0] + 1j * ANGLES[1])[:, None]
    pairs = (X[..., real] + 1j * X[..., imaginary]) * turn
    y[..., real], y[..., imaginary] = pairs.real, pairs.imag
    return y


def attended(q, k, v):
    """Of one batch entry, [S, H, D]."""
    weights = np.exp(np.einsum("ihd,jhd->ihj", q, k) / np.sqrt(np.float32(q.shape[-1])))
    return np.einsum("ihj,jhd->ihd", weights / weights.sum(-1, keepdims=True), v)


HEADS, BYTES = normal(3, 4, 2, 8), RNG.integers(-9, 9, (2, 5, 5)).astype(np.int8)
SQUARES = normal(3, 5, 5)

CASES = {
    "attention": ([*HEADS[:, None]], {}, attended(*HEADS)[None]),
    "paged_attention": (
        [HEADS[0, :1], HEADS, -HEADS, np.int32([[2, 0]]), np.int32([4])],
        {},
        attended(HEADS[0, :1], HEADS[2], -HEADS[2]),
    ),
    "quant_matmul": (
        [*BYTES, GAIN, BIAS],
        {"out_dtype": "float32"},
        np.matmul(*BYTES.astype(np.float32)) * GAIN[:, None] * BIAS,
    ),
    "grouped_matmul": (
        [SQUARES[0], SQUARES[1:], np.int32([2, 5])],
        {},
        np.vstack([SQUARES[0, :2] @ SQUARES[1], SQUARES[0, 2:] @ SQUARES[2]]),
    ),
    "add": ([X, COLUMN], {}, X + COLUMN),
    "sub": ([COLUMN, GAIN], {}, COLUMN - GAIN),
    "mul": ([X, np.array(3, np.float32)], {}, X * 3),
    "div": ([GAIN, X], {}, GAIN / X),
    "maximum": ([X, GAIN], {}, np.maximum(X, GAIN)),
    "minimum": ([X, GAIN], {}, np.minimum(X, GAIN)),
    "argmax": ([SIGNED], {"axis": 0}, SIGNED.argmax(0).astype(np.int32)),
    "cumsum": ([SIGNED], {}, SIGNED.cumsum(-1)),
    "top_k": ([X], {"k": 2}, -np.sort(-X)[..., :2]),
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
    "add_rms_norm": ([X, X, GAIN], {"epsilon": 0}, X * GAIN / np.sqrt((X**2).mean(2)[..., None])),
    "swiglu": ([A], {}, A[:, :24] / (1 + np.exp(-A[:, :24])) * A[:, 24:]),
    "rope": ([X, *ANGLES], {}, rotated([0, 1], [2, 3])),
    "dynamic_quant": ([A], {}, np.rint(A / abs(A).max(1)[:, None] * 127).astype(np.int8)),
    "scatter_rows": ([X, -X, np.int64([2, 3, 0])], {}, np.stack([-X[2], X[1], -X[0]])),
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
    "max_pool2d": (
        [IMAGE.transpose(0, 2, 3, 1)],
        POOL,
        windows(IMAGE, -np.inf).max((4, 5)).transpose(0, 2, 3, 1),
    ),
    "avg_pool2d": (
        [nc1hwc0(IMAGE)],
        POOL | {"layout": "NC1HWC0"},
        nc1hwc0(np.nanmean(windows(IMAGE, np.nan), (4, 5))),
    ),
    "im2col": ([nc1hwc0(IMAGE)], KERNEL, nc1hwc0(windows(IMAGE).transpose(0, 1, 4, 5, 2, 3))),
    "col2im": (
        [nc1hwc0(PATCHES.transpose(0, 1, 4, 5, 2, 3))],
        KERNEL | {"output_size": [7, 5]},
        nc1hwc0(folded(PATCHES)),
    ),
    "bounding_box_encode": (
        [ANCHORS, BOXES, SAMPLES],
        {"scale_factors": [10, 8, 5, 4]},
        encoded(ANCHORS, BOXES, SAMPLES, [10, 8, 5, 4]),
    ),
    "matmul": ([A, B, OFFSETS], {}, A @ B + OFFSETS),
    "conv2d": (
        [nc1hwc0(IMAGE), fractal_z(FILTERS)],
        KERNEL,
        nc1hwc0(np.einsum("nchwij,ocij->nohw", windows(IMAGE), FILTERS)),
    ),
    "conv2d_backprop_filter": (
        [nc1hwc0(IMAGE), nc1hwc0(GRADIENT)],
        KERNEL,
        fractal_z(np.einsum("nchwij,nohw->ocij", windows(IMAGE), GRADIENT)),
    ),
}


@pytest.mark.parametrize("op", OPERATORS)
def test_every_operator_agrees_with_numpy(op):
    arrays, attrs, expected = CASES[op]
    np.testing.assert_allclose(run(op, *arrays, **attrs), expected, 1e-5, 1e-5, strict=True)


def test_interleaved_rope_turns_neighbours():
    np.testing.assert_allclose(
        run("rope", X, *ANGLES, interleaved=True), rotated([0, 2], [1, 3]), atol=1e-6
    )


def test_second_results_and_a_row_of_zeros():
    x = np.float32([[0, 0], [-254, 3]])
    y, scale = evaluate(define("dynamic_quant", [x], {}), {"a": x}).values()
    assert (y.tolist(), scale.tolist()) == ([[0, 0], [-127, 2]], [0, 2])
    arrays = {"a": X, "b": SIGNED, "c": GAIN}
    _, total = evaluate(define("add_rms_norm", arrays.values(), {}), arrays).values()
    np.testing.assert_array_equal(total, X + SIGNED)


@pytest.mark.parametrize("dtype", sorted(set(DTYPE_NAMES.values())))
@pytest.mark.parametrize("spatial", [1, 2, 3, 4])
def test_batch_to_space_undoes_space_to_batch(dtype, spatial):
    x = RNG.integers(0, 100, (2, *[5, 4, 3, 2][:spatial], 3)).astype(dtype.numpy)
    blocks, margins = [2, 3, 1, 2][:spatial], [[1, 0], [2, 3], [0, 0], [1, 1]][:spatial]
    batched = run("space_to_batch_nd", x, block_shape=blocks, paddings=margins)
    restored = run("batch_to_space_nd", batched, block_shape=blocks, crops=margins)
    assert np.count_nonzero(batched) == np.count_nonzero(x)
    np.testing.assert_array_equal(restored, x, strict=True)


@pytest.mark.parametrize("layout", ["ND", "FRACTAL_NZ"])
@pytest.mark.parametrize("flip_a", [False, True])
@pytest.mark.parametrize("flip_b", [False, True])
@pytest.mark.parametrize(("dtype", "wide"), [("float16", "float32"), ("int8", "int32")])
def test_matmul_in_every_arrangement(layout, flip_a, flip_b, dtype, wide):
    a, b = (RNG.integers(-99, 99, shape).astype(dtype) for shape in [(32, 64), (64, 96)])
    operands, expected = [a.T if flip_a else a, b.T if flip_b else b], a.astype(wide) @ b
    if layout == "FRACTAL_NZ":
        operands, expected = (
            [fractal_nz(x, 32 // x.itemsize) for x in operands],
            fractal_nz(expected),
        )
    attrs = {"transpose_a": flip_a, "transpose_b": flip_b, "layout": layout, "out_dtype": wide}
    np.testing.assert_array_equal(run("matmul", *operands, **attrs), expected, strict=True)


def test_matmul_broadcasts_its_batch_axes():
    a, b = normal(2, 1, 3, 4), normal(5, 4, 6)
    np.testing.assert_allclose(run("matmul", a, b), a @ b, 1e-5, 1e-5, strict=True)


def test_a_dilated_convolution():
    actual = run("conv2d", nc1hwc0(IMAGE), fractal_z(FILTERS), dilation=2, **KERNEL)
    expected = np.einsum("nchwij,ocij->nohw", windows(IMAGE, dilation=2), FILTERS)
    np.testing.assert_allclose(actual, nc1hwc0(expected), 1e-5, 1e-5, strict=True)


def test_the_spare_lanes_of_a_blocked_pool_are_zero():
    x = normal(1, 9, 3, 40)
    blocked = run("max_pool2d", x, window=1, stride=1, padding=0, output_layout="NHWC8h8w32c")
    whole = np.pad(x, [(0, 0), (0, 7), (0, 5), (0, 24)]).reshape(1, 2, 8, 1, 8, 2, 32)
    np.testing.assert_array_equal(blocked, whole.transpose(0, 1, 3, 5, 2, 4, 6), strict=True)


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
        ("max_pool2d", [X], POOL, "'a' must be [N, H, W, C], not [3, 4, 5]"),
        ("max_pool2d", [IMAGE > 0], POOL, "takes numbers, but 'a' is bool"),
        ("max_pool2d", [IMAGE], POOL | {"padding": 2}, "narrower than the window"),
        ("max_pool2d", [IMAGE], POOL | {"window": 40}, "spans 40 rows, but the image has only 33"),
        ("max_pool2d", [IMAGE], POOL | {"padding": [1, 1]}, "[top, bottom, left, right]"),
        ("max_pool2d", [IMAGE], POOL | {"stride": [1, 1, 1]}, "[height, width]"),
        ("avg_pool2d", [IMAGE.astype(np.int8)], POOL, "takes floats"),
        ("avg_pool2d", [IMAGE], POOL | {"output_layout": "NC1HWC0"}, "cannot give a result in"),
        ("im2col", [IMAGE], KERNEL, "must be [N, C1, H, W, C0]"),
        ("col2im", [nc1hwc0(PATCHES)], KERNEL | {"output_size": 7}, "here [2, 2, 3, 2, 3, 8, 16]"),
        ("bounding_box_encode", [ANCHORS[:, :4], BOXES, SAMPLES], {}, "must be [A, 8]"),
        ("bounding_box_encode", [ANCHORS, BOXES, SAMPLES.T], {}, "must be [B, A], here [2, 5]"),
        ("bounding_box_encode", [ANCHORS, BOXES, np.float32(SAMPLES)], {}, "must be int32"),
        ("bounding_box_encode", [ANCHORS, BOXES, SAMPLES], {"scale_factors": [1]}, "four numbers"),
        ("matmul", [A], {}, "matmul takes 2 or 3 (a, b, bias), got 1"),
        ("matmul", [A, A], {}, "the inner sizes differ"),
        ("matmul", [A, OFFSETS], {}, "needs at least two axes"),
        ("matmul", [A, np.float16(B)], {}, "cast one first"),
        ("matmul", [np.int32(A), np.int32(B)], {}, "takes floats or int8"),
        ("matmul", [A, B, GAIN], {}, "must be [N], here [16]"),
        ("matmul", [A, B, np.int32(OFFSETS)], {}, "but the sums are float32"),
        ("matmul", [normal(2, 4, 4), normal(3, 4, 4)], {}, "do not broadcast"),
        ("matmul", [A, B], {"layout": "FRACTAL_NZ"}, "[..., columns / 8, rows / 16, 16, 8]"),
        ("conv2d", [normal(1, 1, 7, 5, 3), fractal_z(FILTERS)], KERNEL, "must be 8 or 16"),
        ("conv2d", [nc1hwc0(IMAGE), FILTERS], KERNEL, "[C1 * KH * KW, Cout / 16, 16, C0], here"),
        ("conv2d_backprop_filter", [nc1hwc0(IMAGE)] * 2, KERNEL, "here [2, 2, 3, 6, 16]"),
    ],
)
def test_refusals(op, arrays, attrs, message):
    with pytest.raises(InputError, match=re.escape(message)):
        define(op, arrays, attrs)
