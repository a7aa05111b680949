"""Host functions, with PyTorch."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

import autotile
from autotile.triton import installation

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        "none" in installation.versions() or not importlib.util.find_spec("torch"),
        reason="needs the triton extra and PyTorch",
    ),
]


def workload_of(name, n, space=None, **args):
    args = {"x": {"shape": [n], "dtype": "float32"}, **args}
    document = {"triton": f"user_functions.py:{name}", "args": args, "space": space}
    return autotile.Workload.from_dict(document, base=Path(__file__).parent)


def test_launches_run_in_order_with_pytorch_and_all_are_timed(capfd):
    workload = workload_of("twice_scaled", 20_011, {"BLOCK": 512, "multibuffer": 1}, factor=2.0)
    result = autotile.tune(workload)
    assert (result.dims["BLOCK"], result.verified) == (512, "full")
    assert capfd.readouterr() == ("", "")
    kernel, x = autotile.compile(workload), np.arange(20_011, dtype=np.float32)
    assert len(kernel.program.launches) == 2
    assert {name: list(y) for name, y in kernel.run(x=x).items()} == {"result": list(4 * x + 2)}
    assert capfd.readouterr() == ("", "scaled\n")


def test_a_value_for_which_the_function_fails_is_noted():
    result = autotile.tune(workload_of("choosy", 640, {"BLOCK": [64, 128], "multibuffer": 1}))
    (note,) = result.notes
    assert note.startswith("BLOCK=128 multibuffer=1 is rejected: choosy failed at user_functions")


def test_a_trial_touches_no_large_tensor():
    resource = pytest.importorskip("resource")
    kernel = autotile.compile(workload_of("twice_scaled", 2**28, factor=2.0, BLOCK=4096))
    peak_kib = kernel.hosts.run(lambda _: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    assert peak_kib < 2**20  # each tensor has 1 GiB


def test_a_constexpr_is_replaced_at_the_launch_of_a_view():
    kernel = autotile.compile(workload_of("increment_tail", 1000), dims={"WIDTH": 96})
    assert kernel.blocks == 10
    written, total = kernel.run(x=np.zeros(1000, np.float32)).values()
    assert (list(written), total) == ([0] * 128 + [1] * 872, 872)


def test_a_launch_that_steers_the_next_is_executed_for_timing():
    def copying(count):
        count = {"shape": [1], "dtype": "int32", "values": count}
        return autotile.compile(workload_of("copy_half", 4096, count=count))

    long, short = copying(8192), copying(128)
    assert long.cycles > 3 * short.cycles
    x = np.arange(4096, dtype=np.float32)
    assert list(short.run(x=x)["result"]) == list(range(64))
