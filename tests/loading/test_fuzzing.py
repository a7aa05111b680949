"""Sound files with random damage: each gives workloads, or an AutotileError.

`PYTHONPATH=tests python tests/loading/test_fuzzing.py ROUNDS` tries more than the suite does.
"""

import copy
import json
import random
import re
import sys
import tempfile
from pathlib import Path

import onnx
import pytest
from exported_programs import archived, perceptron

import autotile
from autotile.base.documents import read_documents
from autotile.store import Key

ROUNDS = 200
EXAMPLES = Path(__file__).parents[2] / "examples"

COMPUTE = """
n = 6
top[i] = max(x[i, j] for j in range(n) if j <= i + 2)
e[i, j] = exp(float32(x[i, j] - top[i]) * 0.125) if j % 2 == 0 and not s > 1 else 0
pair[i < 2, j] = e[2 * i, j] + e[2 * i + 1, 5 - j] ** 2
y[i, j] = x[ids[i], j] / sum(abs(pair[k // 2, j]) for k in range(0, 4))
"""
INPUTS = {"x": ([4, 6], "float16"), "ids": ([4], "int32"), "s": ([], "float32")}
WORDS = (
    *("-", "**", "//", "%", ":", "()", "[]", "*", "@", "...", "1e999", "2**62", "1j", "'a'", "-1"),
    *("None", "True", "inf", "lambda", "is", "in", ";", "\n ", "\0", "\\", "int8", "bool", ":="),
)
ODDITIES = (
    *(None, True, 0, -1, 1, 2, 16, 2**40, 10**30, 0.5, float("nan"), "", "x", "float32", "bool"),
    *([], [[]], [0], [-1], [1, 1], [2, 0, 1], [None], {}, {"shape": []}, "FRACTAL_NZ"),
)


def tensor(name, *shape, layout="DefaultFormat", dtype="float16", **more):
    return {"tensor_name": name, "shape": shape, "data_type": dtype, "format": layout} | more


def operation(name, result, *operands, **attrs):
    listed = [{"name": key, "value": value} for key, value in attrs.items()]
    inputs = [[operand] for operand in operands]
    return {"name": name, "input_desc": inputs, "output_desc": [result], "attr": listed}


def fused_graph():
    a, b, old = tensor("a", 16, 32), tensor("b", 16, 32), tensor("old", 16, 1)
    ids = tensor("ids", 16, dtype="int32")
    t = [tensor(f"t{n}", 16, 16) for n in range(5)]
    total, wide, padded = tensor("total", 16, 1), tensor("wide", 16, 32), tensor("padded", 32, 32)
    packed = tensor("packed", 2, 2, 16, 16, layout="FRACTAL_NZ")
    operations = [
        operation("MatMul", t[0], a, b, transpose_b=True),
        operation("Pow", t[1], t[0], tensor("two", 1, value=2.0)),
        operation("Transpose", t[2], t[1], perm=[1, 0]),
        operation("Gather", t[3], t[2], ids, axis=0),
        operation("ReduceSum", total, t[3], axis=[1], keep_dims=True),
        operation("Tile", t[4], total),
        operation("Concat", wide, t[4], t[3], axis=1),
        operation("PadAkg", padded, wide, head=[1, 0], pad_val=0),
        operation("TransData", packed, padded),
        operation("InplaceAssign", tensor("fake", 16, 1), old, total, total, fake_output=True),
    ]
    inputs = [[a], [b], [old], [ids]]
    return {"op": "Fused", "input_desc": inputs, "op_desc": operations, "output_desc": [packed]}


NETWORK = """<ir_version: 9, opset_import: ["": 17]>
net (float[1, 16, 6, 6] x, float[16, 16, 3, 3] w, float[16] b, float[9, 9] m) => (float[] y)
<int64[2] flat = {16, -1}, int64[1] one = {1}, int64[1] end = {9}, int64[4] pads = {0, 1, 0, 0}> {
    a = Conv<pads=[1, 1, 1, 1], group=1>(x, w, b)
    c = BatchNormalization<epsilon=0.001>(a, b, b, b, b)
    d = AveragePool<kernel_shape=[2, 2], strides=[2, 2]>(c)
    e = Reshape(d, flat)
    f = Gemm<transB=1, alpha=2.0>(e, m)
    g = Slice(f, one, end, one)
    h = Pad(g, pads)
    i = Gather<axis=1>(h, one)
    j = Concat<axis=1>(h, i)
    k = Transpose<perm=[1, 0]>(j)
    l = ReduceMean<axes=[1]>(k)
    n = Clip(k)
    o = Sub(n, l)
    y = Softmax<axis=0>(o)
}"""
TRITON = {
    "triton": f"{EXAMPLES / 'llm_kernels.py'}:swiglu",
    "args": {
        "x": {"shape": ["n", 8], "dtype": "float16", "values": {"min": 0, "max": 1}},
        "ids": {"shape": [2, 2], "strides": [1, 2], "dtype": "int64", "values": [3, 1, 4, 1]},
        **{"size": "n * 8", "eps": "1e-5", "DTYPE": "fp16", "bias": None, "BLOCK": 64},
    },
    "grid": "min(cdiv(size, BLOCK) + 1, vector_cores), (n - 1) // 2 % 7 * 3 + max(1, 2)",
    "ranges": {"n": [1, 64]},
    "space": {"BLOCK": {"min": 16, "max": 128, "multiple_of": 16}},
    "argv": ["--size", "4"],
}
PROFILE = """Name,Type,Duration(us),Input Shapes,Input Data Types,Input Formats,Output Shapes,\
Output Data Types,Output Formats
a,MatMul,3.5,"2,4,16,16;32,48;48",FLOAT16;FLOAT16;FLOAT,FRACTAL_NZ;ND;ND,"64,48",FLOAT16,ND
b,Conv2D,7,"1,2,8,8,16;18,4,16,16",FLOAT16;FLOAT16,NC1HWC0;FRACTAL_Z,"1,4,4,4,16",FLOAT16,NC1HWC0
c,ReduceSum,1,"4,5,6;1",FLOAT;INT64,ND;ND,"4,6",FLOAT,ND
d,LayerNorm,2,"4,6;6;6",FLOAT;FLOAT;FLOAT,ND;ND;ND,"4,6",FLOAT,ND
e,TransData,2,"20,40",FLOAT16,ND,"3,2,16,16",FLOAT16,FRACTAL_NZ
f,SwiGlu,2,"4,6",FLOAT,ND,"4,3",FLOAT,ND
g,Transpose,2,"4,6",FLOAT,ND,"6,4",FLOAT,ND
"""


def with_other_words(text, rng, words=WORDS):
    """A word is replaced by one of its own kind more often than not, so that the text parses."""
    tokens = re.findall(r"\w+\.?\d*|\s+|.", text)
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(tokens))
        alike = [
            t
            for t in tokens
            if (t.isdigit(), t[:1].isalpha()) == (tokens[at].isdigit(), tokens[at][:1].isalpha())
        ]
        tokens[at] = rng.choice([*[rng.choice(alike)] * 4, rng.choice(words), ""])
    return "".join(tokens)


def with_other_values(document, rng):
    def places(node):
        keys = (
            node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
        )
        return [place for key in keys for place in [(node, key), *places(node[key])]]

    document = json.loads(json.dumps(document))
    for _ in range(rng.randint(1, 2)):
        (parent, key), *others = rng.sample(every := places(document), len(every))
        alike = next((node[k] for node, k in others if k == key), None)
        parent[key] = copy.deepcopy(rng.choice([alike, rng.choice(ODDITIES)]))
        if rng.random() < 0.15:
            del parent[key]
    return document


def compute(rng):
    inputs = {name: {"shape": shape, "dtype": dtype} for name, (shape, dtype) in INPUTS.items()}
    text = with_other_words(COMPUTE, rng)
    return ".json", json.dumps({"op": "own", "inputs": inputs, "compute": text}).encode()


def graph(rng):
    return ".info", json.dumps(with_other_values(fused_graph(), rng)).encode()


def example(rng):
    document = rng.choice(read_documents(rng.choice(sorted(EXAMPLES.glob("*.yaml")))))
    return ".json", json.dumps(with_other_values(document, rng)).encode()


def triton_call(rng):
    document = with_other_values(TRITON, rng) if rng.random() < 0.5 else TRITON
    if document is TRITON:
        document = TRITON | {"grid": with_other_words(TRITON["grid"], rng)}
    return ".json", json.dumps(document).encode()


def profile(rng):
    return ".csv", with_other_words(PROFILE, rng).encode()


def network(rng):
    if rng.random() < 0.3:
        data = bytearray(onnx.parser.parse_model(NETWORK).SerializeToString())
        data[rng.randrange(len(data))] = rng.randrange(256)
        return ".onnx", bytes(data)
    while True:
        try:
            text = with_other_words(NETWORK, rng, ("-1", "99", "0"))
            return ".onnx", onnx.parser.parse_model(text).SerializeToString()
        except (onnx.parser.ParseError, ValueError):
            continue


def program(rng):
    return ".pt2", archived(with_other_values(perceptron(1), rng))


def decoder(rng):
    config = {"model_type": "qwen3_moe", "hidden_size": 64, "intermediate_size": 96, "head_dim": 16}
    config |= {"num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 99, "num_experts": 8}
    config |= {"num_experts_per_tok": 2, "mlp_only_layers": [0], "use_sliding_window": True}
    config |= {"sliding_window": 64, "quantization_config": {"quant_method": "w8a8"}}
    return ".json", json.dumps(with_other_values(config, rng)).encode()


KINDS = (compute, graph, example, triton_call, profile, network, program, decoder)


def accepted(damaged, folder, rounds):
    count = 0
    for seed in range(rounds):
        suffix, data = damaged(random.Random(seed))
        (path := folder / f"damaged{suffix}").write_bytes(data)
        try:
            workloads = autotile.load(path)
            for workload in (one for one in workloads if one.is_triton):
                Key.of(workload.at(**{size.name: size.most for size in workload.ranges}))
            count += bool(workloads)
        except autotile.AutotileError:
            pass
        except Exception as error:
            raise AssertionError(f"{damaged.__name__} with seed {seed}") from error
    return count


@pytest.mark.parametrize(
    "damaged", [*KINDS[:4], *(pytest.param(one, marks=pytest.mark.slow) for one in KINDS[4:])]
)
@pytest.mark.filterwarnings("error")
def test_a_result_or_a_refusal(damaged, tmp_path):
    assert 0 < accepted(damaged, tmp_path, ROUNDS) < ROUNDS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for kind in KINDS:
            print(kind.__name__, accepted(kind, Path(scratch), int(sys.argv[1])), "accepted")
