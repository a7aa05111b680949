"""Imported layers run on the executor, and agree with ONNX's reference evaluator."""

import numpy as np
import pytest
from kernels import CHIPS, GEN2
from onnx_models import by_reference, compare, layers_of, model

ENCODER = """
    mask_1 = Unsqueeze(mask, middle)
    mask_2 = Cast<to=1>(mask_1)
    hidden = Sub(one, mask_2)
    penalty = Mul(hidden, lowest)
    x = Gather(table, ids)
    shape = Shape(x)
    leading = Slice(shape, zero, two)
    split = Concat<axis=0>(leading, heads)
    q_0 = MatMul(x, wq)
    q_1 = Add(bq, q_0)
    q_2 = Reshape(q_1, split)
    q = Transpose<perm=[0, 2, 1, 3]>(q_2)
    k = Transpose<perm=[0, 1, 3, 2]>(q)
    scores = MatMul(q, k)
    scaled = Div(scores, root)
    masked = Add(scaled, penalty)
    p = Softmax(masked)
    mixed = MatMul(p, q)
    joined = Transpose<perm=[0, 2, 1, 3]>(mixed)
    context = Reshape(joined, shape)
    residual = Add(context, x)
    mean = ReduceMean<axes=[-1]>(residual)
    centred = Sub(residual, mean)
    square = Pow(centred, exponent)
    variance = ReduceMean<axes=[-1]>(square)
    padded = Add(variance, epsilon)
    spread = Sqrt(padded)
    normal = Div(centred, spread)
    stretched = Mul(normal, gamma)
    h = Add(stretched, beta)
    up = MatMul(h, wu)
    g_0 = Div(up, root)
    g_1 = Erf(g_0)
    g_2 = Add(g_1, one)
    g_3 = Mul(up, g_2)
    y = Mul(g_3, half)
"""
NUMBERS = {"one": 1, "half": 0.5, "root": 2**0.5, "exponent": 2, "epsilon": 1e-12}


@pytest.mark.parametrize("target", CHIPS)
def test_an_encoder_layer_as_exporters_write_it(target):
    encoder = model(
        "(int64[batch, tokens] ids, int64[batch, tokens] mask) => (float[batch, tokens, 48] y)",
        ENCODER,
        **{name: np.float32(number) for name, number in NUMBERS.items()},
        **{"middle": [1, 2], "zero": [0], "two": [2], "heads": [2, -1]},
        **{"table": (5, 32), "wq": (32, 32), "bq": (32,), "wu": (32, 48)},
        **{"gamma": (32,), "beta": (32,), "lowest": np.finfo(np.float32).min},
    )
    apart = "transpose", "matmul", "div_add_softmax", "matmul", "transpose"
    assert compare(encoder, target=target, sizes={"batch": 2, "tokens": 19}) == [
        *("cast_sub_mul", "gather", "matmul"),
        *(apart if target == "ascend910" else ("transpose", "attention")),
        *("add_layer_norm", "matmul", "gelu"),
    ]


@pytest.mark.parametrize("target", CHIPS)
def test_a_residual_network(target):
    network = model(
        "(float[2, 3, 18, 15] x) => (float[2, 10] y)",
        """
        a = Conv<pads=[2, 2, 2, 2], strides=[2, 2]>(x, w1)
        b = BatchNormalization(a, gamma, beta, mean, variance)
        c = Relu(b)
        d = MaxPool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2]>(c)
        e = Conv<pads=[1, 1, 1, 1]>(d, w2, bias)
        f = Sum(e, d)
        g = Relu(f)
        h = Conv<pads=[1, 1, 1, 1], group=20>(g, w3)
        i = GlobalAveragePool(h)
        j = Flatten(i)
        k = Gemm<transB=1>(j, w4, b4)
        y = Softmax(k)
        """,
        **dict.fromkeys(("gamma", "beta", "mean", "variance", "bias"), (20,)),
        **{"w1": (20, 3, 5, 5), "w2": (20, 20, 3, 3), "w3": (20, 1, 3, 3)},
        **{"w4": (10, 20), "b4": (10,)},
    )
    assert compare(network, target=target) == [
        *("conv2d", "batch_norm_relu", "max_pool2d", "conv2d", "bias_add_relu", "conv2d"),
        *("global_average_pool", "matmul", "softmax"),
    ]


def test_integer_sums_are_scaled_before_they_are_narrowed():
    scaling = model(
        "(int64[2] x) => (float[2] y)", "a = Cast<to=1>(x)\ny = Mul(a, s)", s=np.float32(1e-3)
    )
    assert compare(scaling, {"x": np.array([1_000_000, -70_000])}) == ["cast_mul"]


def test_float32_is_kept_throughout():
    linear = model(
        "(float[9, 40] x) => (float[9, 24] y)",
        "a = Gemm(x, w, b)\ny = LayerNormalization(a, b, b)",
        w=(40, 24),
        b=(24,),
    )
    assert compare(linear, target=GEN2, dtype="float32") == ["matmul", "layer_norm"]


IMAGE, ROWS = "float[2, 32, 9, 8] x", "float[3, 4, 6] x"
POOLED = "p = MaxPool<kernel_shape=[1, 1]>(x)\n"
WEIGHTS = {
    **{"w": (24, 32, 3, 2), "grouped": (24, 8, 3, 3), "each": (32, 1, 3, 3), "line": (5, 4, 3)},
    **{"channel": (32,), "plane": (9, 8), "row": (6,), "matrix": (6, 5), "wide": (4, 5)},
    **{"zero": [0], "one": [1], "last": [-1], "far": [-99], "halves": [2, 4], "flat": [12, 6]},
    **{"pads": [0, 0, 1, 2, 0, 0, 0, 3], "scales": np.float32([1, 1, 2, 3]), "mixed": [2, 0]},
    **{"low": np.float32(-0.5), "three": np.float32(3), "repeats": [2, 1, 2]},
}
CASES = [
    (IMAGE, "y = Conv<dilations=[2, 1], strides=[1, 2], pads=[0, 1, 2, 0]>(x, w)", "conv2d"),
    (IMAGE, 'y = Conv<auto_pad="SAME_UPPER", strides=[2, 1]>(x, w)', "conv2d"),
    (IMAGE, 'y = Conv<auto_pad="SAME_LOWER", strides=[2, 1]>(x, w)', "conv2d"),
    (IMAGE, "y = Conv<group=4>(x, grouped)", "conv2d"),
    (
        IMAGE,
        "y = Conv<group=32, strides=[2, 2], pads=[1, 0, 1, 1]>(x, each, channel)",
        "conv2d add",
    ),
    (ROWS, "y = Conv<pads=[2, 1]>(x, line)", "conv2d"),
    (IMAGE, "y = MaxPool<kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1>(x)", "max_pool2d"),
    (IMAGE, "y = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1]>(x)", "avg_pool2d"),
    (
        IMAGE,
        "y = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1>(x)",
        "avg_pool2d",
    ),
    (IMAGE, POOLED + "y = Concat<axis=1>(p, x)", "max_pool2d concat"),
    (IMAGE, POOLED + "y = Pad(p, pads, low)", "max_pool2d pad"),
    (IMAGE, POOLED + "y = Resize(p, , scales)", "max_pool2d resize"),
    (IMAGE, POOLED + "y = Mul(p, plane)", "max_pool2d mul"),
    (IMAGE, POOLED + "y = Softmax<axis=1>(p)", "max_pool2d softmax"),
    (IMAGE, POOLED + "y = Softmax(p)", "max_pool2d softmax"),
    (IMAGE, POOLED + "y = ReduceMean<axes=[-1, 2], keepdims=0>(p)", "max_pool2d reduce_mean"),
    (IMAGE, POOLED + "y = InstanceNormalization(p, channel, channel)", "max_pool2d instance_norm"),
    (ROWS, "y = MatMul(x, row)", "matmul"),
    (ROWS, "t = Transpose<perm=[0, 2, 1]>(x)\ny = MatMul(t, wide)", "matmul"),
    (
        ROWS,
        "r = Reshape(x, flat)\ny = Gemm<transA=1, alpha=0.5, beta=2.0>(r, r, row)",
        "matmul scale",
    ),
    (ROWS, "a = Clip(x, low)\nb = HardSwish(a)\ny = Pow(b, three)", "clip_hard_swish_pow"),
    (ROWS, "a = Greater(x, row)\nb = Elu<alpha=2.0>(x)\ny = Where(a, b, low)", "greater_elu_where"),
    (ROWS, "a = Sigmoid(x)\nb = Dropout(a)\ny = Mul(x, b)", "silu"),
    (
        ROWS,
        "a = ReduceL2<axes=[1]>(x)\nb = Div(x, a)\ny = LogSoftmax(b)",
        "reduce_l2_div log_softmax",
    ),
    (ROWS, "a = Exp(x)\nr = Reshape(a, flat)\ny = Neg(r)", "exp neg"),
    (
        ROWS,
        "a = Exp(x)\nb = MatMul(a, matrix)\nc = ReduceMax<axes=[2]>(b)\ny = Add(a, c)",
        "exp matmul reduce_max add",
    ),
    (ROWS, "y = Slice(x, last, far, last, last)", "slice"),
    (ROWS, "a, b = Split<axis=2>(x, halves)\ny = Concat<axis=-1>(b, a)", "split concat"),
    (ROWS, "y = Gather<axis=1>(x, last)", "gather"),
    (ROWS, "y = Gather<axis=1>(x, mixed)", "gather"),
    (ROWS, "y = Tile(x, repeats)", "tile"),
]


@pytest.mark.parametrize(("x", "body", "ops"), CASES, ids=[body for _, body, _ in CASES])
def test_each_mapping(x, body, ops):
    graph = model(f"({x}) => (float[] y)", body, **WEIGHTS)
    assert compare(graph, dtype="float32", run=by_reference) == ops.split()


def test_an_old_softmax_takes_all_axes_from_its_own_on():
    x = np.random.default_rng(0).normal(size=(3, 4, 6)).astype(np.float32)
    _, layers = layers_of(model(f"({ROWS}) => (float[] y)", "y = Softmax(x)", opset=9))
    (y,) = by_reference(layers.found[0].workload, {"x": x.astype(np.float16)})
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum((1, 2), keepdims=True), rtol=1e-2)
