"""Source that release 0.1.0 printed, with its older operands and event ids, still reads."""

from pathlib import Path

import numpy as np
import pytest
from kernels import GEN1, GEN2, library

import autotile

WINDOW = {"kernel": 3, "stride": 1, "padding": 1}
CONVOLUTION = [1, 1, 4, 4, 16], [9, 1, 16, 16]
CASES = {
    "conv2d_910": ("conv2d", CONVOLUTION, GEN1, WINDOW),
    "conv2d_910b": ("conv2d", CONVOLUTION, GEN2, WINDOW),
    "matmul_910b": ("matmul", ([50, 70], [70, 40], [40]), GEN2, {}),
    "mul_910b": ("mul", ([64, 64, "float32"], [64, 1, "float32"]), GEN2, {}),
    "transpose_910": ("transpose", ([16, 32],), GEN1, {"perm": [1, 0]}),
}


@pytest.mark.parametrize("name", CASES)
def test_it_gives_the_results_of_the_present_kernel(name):
    op, shapes, chip, attrs = CASES[name]
    workload, generator = library(op, *shapes, target=chip, **attrs), np.random.default_rng(0)
    inputs = {
        one.name: generator.integers(-4, 5, one.shape).astype(one.dtype.numpy)
        for one in workload.inputs
    }
    (expected,) = autotile.compile(workload).run(**inputs).values()
    old = autotile.read_cce((Path(__file__).parent / "released" / f"{name}.cce").read_text())
    old.run(*inputs.values(), result := np.zeros_like(expected))
    assert expected.any()
    assert (result == expected).all()
    assert not old.warnings
