"""Triton kernels that use both units, through the real compilers."""

from pathlib import Path

import numpy as np
import pytest

import autotile
from autotile.triton import installation

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("none" in installation.versions(), reason="needs the triton extra"),
]


def compiled(counts):
    args = {
        "a": {"shape": [8, 32, 32], "dtype": "float16"},
        "b": {"shape": [32, 32], "dtype": "float16"},
        "counts": {"shape": [2], "dtype": "int32", "values": counts},
        "out": {"shape": [2, 32, 32], "dtype": "float32"},
        "TILE": 32,
    }
    document = {"triton": "mixed_kernels.py:rectified_products", "args": args, "grid": "2"}
    return autotile.compile(autotile.Workload.from_dict(document, base=Path(__file__).parent))


def test_both_units_follow_a_loop_whose_bound_is_data():
    kernel, rng = compiled([2, 7]), np.random.default_rng(0)
    assert compiled([2, 3]).time_us < kernel.time_us
    a, b = (rng.integers(-3, 4, shape).astype("f2") for shape in ((8, 32, 32), (32, 32)))
    out = kernel.run(a=a, b=b, counts=np.array([2, 7], "i4"), out=np.zeros((2, 32, 32), "f4"))[
        "out"
    ]
    assert (out == np.maximum(a.astype("f4") @ b, 0).cumsum(0)[[1, 6]]).all()
