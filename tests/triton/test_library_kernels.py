"""Whole kernels with ragged rows, through the vendor's compiler and library, against NumPy."""

from pathlib import Path

import numpy as np
import pytest

import autotile
from autotile.triton import installation

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("none" in installation.versions(), reason="needs the triton extra"),
]

M, N = 5, 19
BOTH = np.random.default_rng(0).normal(size=(2, M, N)).astype(np.float32)
X = BOTH[0]
WHOLE = (np.abs(X) * 65536).astype(np.int64)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lower_triangle", np.tril(X)),
        ("row_argmax", X.argmax(1).astype(np.int32)),
        ("atomic_column_max", np.maximum(X.max(0), 0)),
        ("high_half", (WHOLE * WHOLE >> 24).astype(np.int32)),
        ("transposed_product", X.T @ BOTH[1]),
    ],
)
def test_against_numpy(name, expected):
    arrays = {"x": BOTH, "out": np.zeros_like(expected)}
    specs = {
        key: {"shape": list(one.shape), "dtype": str(one.dtype)} for key, one in arrays.items()
    }
    specs["out"]["values"] = arrays["out"].ravel().tolist()
    args = {**specs, "M": M, "N": N}
    document = {"triton": f"library_kernels.py:{name}", "args": args, "grid": 1}
    kernel = autotile.compile(autotile.Workload.from_dict(document, base=Path(__file__).parent))
    np.testing.assert_allclose(kernel.run(**arrays)["out"], expected, atol=1e-5)
    assert kernel.cycles > 0
