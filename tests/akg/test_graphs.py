import json

import numpy as np
import pytest
from commands import run

import autotile
from autotile.akg.graphs import fused_graph
from autotile.errors import InputError
from autotile.language.tensors.reference import evaluate


def document(op, *shapes, dtype="float16", **keys):
    inputs = {name: {"shape": s, "dtype": dtype} for name, s in zip("xyz", shapes, strict=False)}
    return {"op": op, "inputs": inputs} | keys


NZ = {"layout": "FRACTAL_NZ", "transpose_b": True}
EXPRESSIBLE = [
    document("add", [4, 1, 8], [3, 1]),
    document("relu", []),
    document("gelu", [5, 8]),
    document("tanh", [40], dtype="float32"),
    document("cast", [8], attrs={"to": "float32"}),
    document("softmax", [4, 6, 8], attrs={"axis": 1}),
    document("layer_norm", [4, 1, 8], [8], [8]),
    document("reduce_mean", [3, 4, 5, 6], attrs={"axis": [0, 2]}),
    document("reduce_max", [3, 4], attrs={"axis": [0, 1], "keepdims": True}),
    document("transpose", [3, 1, 4, 5], attrs={"perm": [2, 3, 1, 0]}),
    document("matmul", [2, 1, 16, 16], [2, 3, 16, 16], attrs=NZ),
    document("own", [4, 4], compute="r[i, j] = x[i, j] - x[j, i] if x[i, j] > 1 else 0.5"),
    document("own", [4, 4], compute="r[i] = sum(x[k, i] * x[i, k] for k in range(4))"),
    document(
        "own", [4], compute="r[i, j] = -x[i]", outputs={"r": {"shape": [4, 3], "dtype": "fp16"}}
    ),
]


@pytest.mark.parametrize("keys", EXPRESSIBLE, ids=lambda keys: keys["op"])
def test_the_graph_computes_what_the_workload_does(keys, tmp_path):
    (source := tmp_path / "op.json").write_text(json.dumps(keys))
    run("akg", "graph", str(source), "-o", str(info := tmp_path / "op.info"))
    results = []
    for (workload,) in autotile.load(source), autotile.load(info):
        rng = np.random.default_rng(0)
        arrays = {
            t.name: rng.uniform(-2, 2, t.shape).astype(t.dtype.numpy) for t in workload.inputs
        }
        (result,) = evaluate(workload.computation, arrays).values()
        results.append(np.atleast_1d(result))
    np.testing.assert_allclose(*results, rtol=2e-3, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (document("relu", [8], target="ascend910b1"), "not for ascend910b1"),
        (document("relu", ["n"], ranges={"n": [1, 9]}), "run time"),
        (document("matmul", [32, 32], [32, 32]), "FRACTAL_NZ"),
        (
            document(
                "max_pool2d",
                [1, 8, 8, 16],
                attrs={"window": [2, 2], "stride": [2, 2], "padding": [0] * 4},
            ),
            "whole",
        ),
        (document("flip", [8], compute="r[i] = x[i] + x[7 - i]"), "whole"),
        (document("part", [8, 8], compute="r[i] = sum(x[i, k] for k in range(4))"), "whole"),
        (document("bell", [8], compute="r[i] = erf(x[i])"), "no erf"),
        (document("cast", [8], attrs={"to": "int32"}), "rounds down"),
        (document("same", [8], compute="r[i] = x[i]"), "only a copy"),
    ],
)
def test_the_rest_is_refused_by_name(keys, cause):
    with pytest.raises(InputError, match=f"cannot take {keys['op']}: .*{cause}"):
        fused_graph(autotile.Workload.from_dict(keys))
