"""Liger-Kernel as pip installs it, unedited. `.ci/run` does that."""

import importlib.util
import json

import numpy as np
import pytest
from commands import run

import autotile
from autotile.triton import installation

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        "none" in installation.versions()
        or not all(map(importlib.util.find_spec, ["torch", "liger_kernel"])),
        reason="needs the triton extra, PyTorch and Liger-Kernel",
    ),
]

TRAINING_STEP = """
import torch, torch_npu
from liger_kernel.ops import LigerSiLUMulFunction

a, b = (torch.randn(64, 1000, device="npu", requires_grad=True) for _ in range(2))
y = LigerSiLUMulFunction.apply(a, b)
torch.testing.assert_close(y, torch.nn.functional.silu(a) * b)
y.sum().backward()
"""


def test_a_host_function_is_tuned_and_gives_the_right_result():
    tensor = {"shape": [64, 1000], "dtype": "float32"}
    function = "liger_kernel.ops.backends._ascend.ops.swiglu:swiglu_forward"
    workload = autotile.Workload.from_dict({"triton": function, "args": {"a": tensor, "b": tensor}})
    result = autotile.tune(workload, trials=4)
    assert (list(result.dims), result.verified) == (["BLOCK_SIZE", "multibuffer"], "full")
    assert result.time_us <= result.baseline_time_us
    a, b = np.random.default_rng(0).normal(size=(2, 64, 1000)).astype(np.float32)
    y = autotile.compile(workload).run(a=a, b=b)["result"]
    np.testing.assert_allclose(y, a / (1 + np.exp(-a)) * b, 1e-4, 1e-6)


def test_both_passes_of_a_training_step_are_tuned(tmp_path):
    (script := tmp_path / "step.py").write_text(TRAINING_STEP)
    done = run("tune", str(script), "--trials", "3", "--json")
    assert [(one["name"], one["verified"]) for one in json.loads(done.stdout)] == [
        ("_swiglu_forward_kernel_flat", "full"),
        ("_swiglu_backward_kernel_flat", "full"),
    ]
