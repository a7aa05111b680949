"""The ONNX operators of language models, and the layout changes between layers."""

import numpy as np
import pytest
from onnx_models import compare, execute, layers_of, model, pack

import autotile

B3 = "ascend910b3"
RNG = np.random.default_rng(0)


def launches(proto):
    workloads = (layer.workload for layer in layers_of(proto, B3)[1].found)
    return [autotile.compile(one, db=":memory:").source.count("__global__") for one in workloads]


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        ("float[1,4,40,32] q, float[1,2,40,32] k, float[1,2,40,32] v", "<is_causal=1>(q, k, v)"),
        (
            "float[2,24,64] q, float[2,50,32] k, float[2,50,32] v, float[24,50] m",
            "<q_num_heads=2, kv_num_heads=1, softcap=5.0, scale=0.3>(q, k, v, m)",
        ),
    ],
)
def test_attention_is_one_launch(inputs, node):
    proto = model(f"({inputs}) => (float y)", f"y = Attention {node}", opset=23)
    assert compare(proto, target=B3) == ["attention"]
    assert launches(proto) == [1]


def test_attention_appends_to_its_past():
    new, past = "float[1,2,8,16]", "float[1,2,20,16]"
    proto = model(
        f"({new} q, {new} k, {new} v, {past} pk, {past} pv) => (float y, float nk, float nv)",
        "y, nk, nv = Attention <is_causal=1>(q, k, v, , pk, pv)",
        opset=23,
    )
    assert compare(proto, target=B3) == ["concat", "concat", "attention"]


WRITTEN_OUT = """
    qh = Transpose <perm=[0,2,1,3]>(q)
    kh = Transpose <perm=[0,2,3,1]>(k)
    vh = Transpose <perm=[0,2,1,3]>(v)
    s = MatMul(qh, kh)
    scaled = Div(s, root)
    masked = Add(scaled, m)
    p = Softmax(masked)
    o = MatMul(p, vh)
    y = Transpose <perm=[0,2,1,3]>(o)
"""


@pytest.mark.parametrize(("outputs", "is_fused"), [("float y", True), ("float y, float p", False)])
def test_written_out_attention_fuses_unless_its_weights_are_wanted(outputs, is_fused):
    heads = "float[2,20,3,16]"
    signature = f"({heads} q, {heads} k, {heads} v, float[2,1,1,20] m) => ({outputs})"
    proto = model(signature, WRITTEN_OUT, root=np.float32(4))
    assert (compare(proto, target=B3) == ["attention"]) == is_fused
    assert not is_fused or launches(proto) == [1]


@pytest.mark.parametrize(
    ("shape", "attrs", "pairs"),
    [
        ("2,3,5,32", "interleaved=0", 16),
        ("2,5,96", "num_heads=3, interleaved=1, rotary_embedding_dim=16", 8),
    ],
)
def test_rotary_embedding(shape, attrs, pairs):
    body = f"y = RotaryEmbedding <{attrs}>(x, c, s, at)"
    proto = model(
        f"(float[{shape}] x, int64[2,5] at) => (float y)", body, 23, c=(9, pairs), s=(9, pairs)
    )
    assert compare(proto, target=B3) == ["gather", "gather", "rope"]


def test_dynamically_quantised_product():
    body = "q, scale, zero = DynamicQuantizeLinear(x) y = MatMulInteger(q, w, zero, wz)"
    weights = {"w": RNG.integers(-128, 128, (64, 48)).astype(np.int8), "wz": np.int8(3)}
    proto = model("(float[20,64] x) => (int32 y)", body, **weights)
    assert compare(proto, target=B3, dtype="float32")[1] == "integer_matmul"
    assert "mad(" in autotile.compile(layers_of(proto, B3)[1].found[1].workload).source


def test_statically_quantised_product():
    body = """a = QuantizeLinear(x, step, zero)
              b = QLinearMatMul(a, step, zero, w, steps, zeros, wide, zero)
              y = DequantizeLinear(b, wide, zero)"""
    weights = {"w": RNG.integers(-9, 9, (32, 16)).astype(np.int8), "zeros": np.zeros(16, np.int8)}
    weights |= {"step": np.float32(1 / 32), "wide": np.float32(0.5), "zero": np.uint8(120)}
    proto = model("(float[20,32] x) => (float y)", body, 21, steps=(16,), **weights)
    assert "integer_matmul" in compare(proto, target=B3, dtype="float32")


@pytest.mark.parametrize(
    ("outputs", "body"),
    [
        ("float y, int64 at", "y, at = TopK(x, three)"),
        ("float y, int64 at", "y, at = TopK <axis=0, largest=0>(x, three)"),
        ("int64 y", "y = ArgMax <axis=1, keepdims=0>(x)"),
        ("int64 y", "r = Round(x) y = ArgMin <select_last_index=1>(r)"),
        ("float y", "y = CumSum(x, one)"),
        ("float y", "y = CumSum <exclusive=1, reverse=1>(x, one)"),
        ("float y", "y = ScatterND(x, rows, new)"),
        ("float y", "y = ScatterElements <axis=1>(x, places, few)"),
        ("float y", "y = GatherND(x, rows)"),
        ("float y", "y = GatherElements <axis=1>(x, places)"),
        ("float y", "s = Sin(x) f = Floor(x) y = Pow(s, f)"),
    ],
)
def test_operators_in_which_places_matter(outputs, body):
    weights = {"three": np.array([3]), "one": np.int64(1), "rows": np.array([[4], [-1]])}
    weights |= {"new": (2, 40), "places": np.array([[7, -2], [0, 39]]), "few": (2, 2)}
    assert compare(
        model(f"(float[6,40] x) => ({outputs})", body, **weights), target=B3, dtype="float32"
    )


@pytest.mark.parametrize("target", ["ascend910", B3])
@pytest.mark.parametrize(
    "node", ["Add(x, n)", "Mul(x, n)", "Max(x, n)", "ReduceSum(x)", "ReduceMax(x)"]
)
def test_int64_keeps_all_its_digits(node, target):
    proto = model("(int64[4,8] x) => (int64 y)", f"y = {node}", n=np.int64(3))
    x = 2**55 + np.arange(32).reshape(4, 8)
    (layer,) = layers_of(proto, target)[1].found
    (got,) = execute(layer.workload, {"x": x})
    meanings = {"Add": x + 3, "Mul": x * 3, "Max": x, "ReduceSum": x.sum(), "ReduceMax": x.max()}
    assert (got == meanings[node.partition("(")[0]]).all()


@pytest.mark.parametrize(
    ("signature", "body", "ops"),
    [
        (
            "float[2,3,9,9] x",
            "c = Conv(x, f) r = Relu(c) y = Conv(r, g)",
            "nd_to_nc1hwc0 nc1hwc0_to_nd",
        ),
        (
            "float[20,40] x",
            "h = MatMul(x, w) y = MatMul(h, u)",
            "nd_to_fractal_nz fractal_nz_to_nd",
        ),
        (
            "float[1,3,5,5] x, float[20,3,3,3] k",
            "y = Conv(x, k)",
            "nd_to_nc1hwc0 nd_to_fractal_z nc1hwc0_to_nd",
        ),
    ],
)
def test_layouts_change_only_where_they_differ(signature, body, ops):
    weights = {"f": (20, 3, 3, 3), "g": (5, 20, 1, 1), "w": (40, 24), "u": (24, 17)}
    changes = layers_of(model(f"({signature}) => (float y)", body, **weights))[1].changes
    assert [change.workload.op for change in changes] == ops.split()
    for change in changes:
        tensor = RNG.normal(size=change.inputs[0].shape).astype(np.float16)
        (got,) = execute(change.workload, {"x": pack(tensor, change.inputs[0])})
        assert np.array_equal(got, pack(tensor, change.results[0]))
