"""The Triton exports of our own operators, through the compiler that they are meant for."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import autotile
from autotile.exports.exporting import export_dims
from autotile.triton import installation

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("none" in installation.versions(), reason="needs the triton extra"),
]

ROWS = "cdiv(n, XBLOCK)"


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("op", "dtype", "shapes", "attrs", "scalars", "grid", "reference"),
    [
        ("add", "float16", [[1_000_003]] * 2, {}, {"n": 1_000_003}, ROWS, np.add),
        ("softmax", "float16", [[4000, 384]], {}, {"n": 4000}, ROWS, softmax),
        (
            *("reduce_sum", "float32", [[500, 5000]], {"axis": 1}),
            *({"n": 500, "width": 5000}, ROWS, lambda x: x.sum(1)),
        ),
        (
            *("matmul", "float16", [[512, 1024], [1024, 768]], {}),
            *({"M": 512, "N": 768, "K": 1024}, "cube_cores", np.matmul),
        ),
    ],
)
def test_every_config_compiles_and_the_first_is_right(
    op, dtype, shapes, attrs, scalars, grid, reference, monkeypatch
):
    inputs = {name: {"shape": x, "dtype": dtype} for name, x in zip("xy", shapes, strict=False)}
    document = {"op": op, "inputs": inputs, "attrs": attrs, "target": "ascend910b3"}
    autotile.tune(autotile.Workload.from_dict(document), consumer="triton", verify=False)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "triton", SimpleNamespace(Config=dict))
        exec(export_dims("triton").text, exported := {})
    configs = exported[f"{op}_configs"]

    rng = np.random.default_rng(0)
    arrays = {name: rng.uniform(-1, 1, x["shape"]).astype(dtype) for name, x in inputs.items()}
    expected = reference(*(array.astype(np.float32) for array in arrays.values()))
    args = inputs | {"out": {"shape": list(expected.shape), "dtype": dtype}} | scalars | configs[0]
    document = {"triton": f"exported_kernels.py:{op}", "args": args, "grid": grid}
    workload = autotile.Workload.from_dict(document, base=Path(__file__).parent)
    first, *others = (autotile.compile(workload, dims=config) for config in configs)
    assert len(others) >= 2
    np.testing.assert_allclose(first.run(**arrays)["out"], expected, 5e-3, 2e-3 * expected.std())
