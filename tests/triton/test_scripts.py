"""`autotile tune script.py`, with scripts that were written for a card."""

import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import invoke

import autotile
from autotile.base import limits
from autotile.errors import InputError
from autotile.exports.exporting import export_dims
from autotile.triton import hosts, installation
from autotile.triton.scripts import Script, read_knobs, run_script

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        "none" in installation.versions() or not importlib.util.find_spec("torch"),
        reason="needs the triton extra and PyTorch",
    ),
]

EXAMPLES = Path(__file__).parents[2] / "examples"

ON_CARD = """
import io, runpy, sys
from autotile.machine.targets import resolve_target
from autotile.triton.host import card, launching
card.install(resolve_target("ascend910b3"))
launching.install()
import torch, llm_kernels
show = launching.Interception(lambda launch: print(launch.given["ROWS"], launch.grid[0]))
with launching.intercepted(show):
    llm_kernels.head_norm(torch.ones(64, 8, 128).bfloat16(), torch.ones(128).bfloat16())
    for request in sys.argv[2:]:
        sys.stdin = io.StringIO(request)
        runpy.run_path(sys.argv[1], run_name="__main__")
"""

START = """
import sys, torch, torch_npu, triton
import triton.language as tl
from user_kernels import *

def scaled(x):
    out = torch.empty_like(x)
    scale[(40,)](x, out, x.numel(), 3.0, BLOCK=64)
    return out

def ones(n):
    return torch.ones(n, device="npu")
"""


@pytest.fixture
def script(tmp_path):
    def write(text, name="bench.py"):
        shutil.copy(Path(__file__).with_name("user_kernels.py"), tmp_path)
        (file := tmp_path / name).write_text(START + text)
        return file

    return write


def tune(*arguments):
    return invoke("tune", *arguments)


def test_a_benchmark_with_its_own_kernel_arguments_and_checks_is_tuned(script, tmp_path):
    file = script("""
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--sizes", type=int, nargs="+", required=True)
sizes = parser.parse_args().sizes

@triton.jit
def double(x, out, n, STEP: tl.constexpr):
    at = tl.program_id(0) * STEP + tl.arange(0, STEP)
    tl.store(out + at, 2 * tl.load(x + at, mask=at < n), mask=at < n)

for n in sizes:
    x, out = torch.randn(n).npu(), torch.empty(n, device="npu")
    launch = lambda: double[(triton.cdiv(n, 64),)](x, out, n, 64)
    print("ms", triton.testing.do_bench(launch, quantiles=[0.5, 0.2])[1])
    torch.npu.synchronize()
    assert torch.equal(out, 2 * x)
    torch.testing.assert_close(out, 2 * x)
    if not (out == 2 * x).all():
        sys.exit("mismatch")
sys.exit(0)
""")
    saved = tmp_path / "found.yaml"
    done = tune(
        *(file, "--json", "--jobs", 1, "--knob", "STEP=1024", "--knob", "multibuffer=1"),
        *("--save", saved, "--", "--sizes", 9001, 20_000),
    )
    assert (done.exit_code, done.stderr.count("\n")) == (0, 1)
    assert [(x["name"], x["dims"]["STEP"], x["verified"]) for x in json.loads(done.stdout)] == [
        ("double_9001", 1024, "full"),
        ("double_20000", 1024, "full"),
    ]
    kernels = map(autotile.compile, autotile.load(saved))
    assert [(one.dims_from, one.blocks) for one in kernels] == [("tuned", 9), ("tuned", 20)]


def test_knobs_grids_and_indices_are_found(script):
    file = script("""
import autotile
from user_kernels import copy_prefix

@autotile.tunable(STEP=range(32, 129, 32))
def stepped(x, dtype, STEP=32, unused=None):
    scale[(40,)](x, torch.empty_like(x, dtype=dtype), len(x), 2.0, STEP)

@triton.jit
def halve(count, half):
    tl.store(half, tl.load(count) // 2)

@triton.jit
def rows(x, n, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * n + tl.arange(0, BLOCK), 1.0, mask=tl.arange(0, BLOCK) < n)

@triton.testing.perf_report(triton.testing.Benchmark(["n"], [640], "way", ["a"], ["A"], "p", {}))
def benchmark(n, way):
    increment[lambda meta: (min(triton.cdiv(n, meta["WIDTH"]), 30),)](ones(n), n)

def main():
    benchmark.run(show_plots=True, save_path=".")
    stepped(ones(500), torch.float16)
    stepped(ones(500), torch.float16, 64)
    half = torch.empty(1, dtype=torch.int32, device="npu")
    halve[(1,)](torch.tensor([300], dtype=torch.int32), half)
    copy_prefix[(1,)](ones(300), half, ones(300), 64)
    rows[(5,)](ones(5 * 64), 64, 64)

    configs = [triton.Config({"XS": 8}), triton.Config({"XS": 16})]

    @triton.autotune(configs, key=[])
    @triton.jit
    def inner(x, n, XS: tl.constexpr):
        batch, part = tl.program_id(0), tl.program_id(1)
        tl.store(x + batch * n + part * XS + tl.arange(0, XS), 1.0)
    inner[(3, 8)](ones(3 * 64), 64)
    stepped(ones(500), torch.float16, unused=object())

if __name__ == "__main__":
    main()
""")
    found = run_script(Script(file), None, None)
    assert (found.failures, found.notes) == (
        [],
        ["stepped is skipped: a workload cannot hold its argument unused, of type object"],
    )
    by_name = {one.name: one for one in found.workloads}
    assert {name: (list(x.space), x.to_dict().get("grid")) for name, x in by_name.items()} == {
        "increment": (["WIDTH"], "min(cdiv(n, WIDTH), 30)"),
        "copy_prefix": (["BLOCK"], "1"),
        "stepped": (["STEP"], None),
        "inner": (["XS"], "3, cdiv(n, XS)"),
        "scale": (["BLOCK"], "40"),
        "halve": ([], "1"),
        "rows": (["BLOCK"], "5"),
    }
    assert by_name["copy_prefix"].to_dict()["args"]["length"]["values"] == 150
    candidates = list(autotile.space(by_name["stepped"]))
    assert candidates == [{"STEP": n, "multibuffer": 1} for n in (32, 64, 96, 128)]


def test_a_file_of_tests_is_given_to_pytest(script):
    text = """
import pytest

@pytest.mark.parametrize("n", [100, 200, 300])
def test_scale(n):
    assert torch.equal(scaled(ones(n)), 3 * ones(n))
    scaled(ones(n + 1))

def test_broken():
    torch_npu.npu_rms_norm(ones(4))
"""
    found = run_script(Script(script(text, "test_scale.py"), ["-k", "not 200"]), None, None)
    assert [one.attrs["n"] for one in found.workloads] == [100, 101, 300, 301]
    (failure,) = found.failures
    assert "test_broken failed at test_scale.py, line 22" in failure
    assert "torch_npu.npu_rms_norm needs a card" in failure


@pytest.mark.parametrize("main", ["unittest.main()", "sys.exit(pytest.main([__file__]))"])
def test_a_script_may_run_its_own_tests(script, main):
    text = f"""
import pytest, unittest

class Scaling(unittest.TestCase):
    def test_scale(self):
        self.assertTrue(torch.equal(scaled(ones(100)), 3 * ones(100)))

    def test_broken(self):
        raise KeyError("lost")

if __name__ == "__main__":
    {main}
"""
    found = run_script(Script(script(text)), None, None)
    assert [one.attrs["n"] for one in found.workloads] == [100]
    assert [one.partition(" (")[0] for one in found.failures] == [
        "test_broken failed at bench.py, line 21"
    ]


def test_a_card_is_reached_in_all_the_usual_ways(script, tmp_path):
    text = """
torch.npu.config.allow_internal_format = False
generator = torch.Generator(device="npu").manual_seed(0)
x = torch.randn(100, generator=generator, device=torch.npu.current_device()).pin_memory().to(0)
torch.save(x, "x.pt")
with torch.device("npu"), torch.autocast("npu"), torch.npu.amp.autocast():
    scaled(torch.load("x.pt", map_location="npu:0"))

from torch_npu.contrib import transfer_to_npu
import torch._dynamo
y = torch.ones(200, device="cuda").cuda()
torch.cuda.synchronize()
if y.is_cuda and torch.cuda.is_available():
    scaled(y)
"""
    found = run_script(Script(script(text)), None, None)
    assert (found.failures, [one.attrs["n"] for one in found.workloads]) == ([], [100, 200])


def test_saved_workloads_move_with_their_kernels(tmp_path, monkeypatch):
    folder = tmp_path / "我的 算子"
    shutil.copytree(Path(__file__).parent, folder / "内核", ignore=shutil.ignore_patterns("test_*"))
    (folder / "内核/__init__.py").touch()
    text = START.replace("from user_kernels", "from .user_kernels") + "scaled(ones(640))"
    (file := folder / "内核/基准 1.py").write_text(text)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "YAML_VALUES", 10)
        done = tune(file, "--save", folder / "found.yaml", "--trials", 1, "--jobs", 1)
    assert (done.exit_code, "too many values to be read as YAML" in done.stderr) == (0, True)
    saved = folder.rename(tmp_path / "moved") / "found.yaml"
    assert "triton: 内核/user_kernels.py:scale\n" in saved.read_text()
    assert autotile.compile(*autotile.load(saved)).dims_from == "tuned"


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("raise KeyError('lost')", "bench.py failed at bench.py, line 14"),
        ("print('no luck'); sys.exit(3)", "; it last printed: no luck"),
        ("import os; os._exit(0)", "the process that ran bench.py died"),
        ("import pytest; pytest.importorskip('absent')", "Skipped: could not import 'absent'"),
    ],
)
def test_a_script_that_fails_loses_no_winner(script, ending, message):
    done = tune(script("scaled(ones(640))\n" + ending), "--json", "--trials", 1, "--jobs", 1)
    assert (done.exit_code, message in done.stderr) == (1, True)
    assert [one["verified"] for one in json.loads(done.stdout)] == ["full"]


def test_a_script_that_hangs_is_ended(tmp_path, monkeypatch):
    (file := tmp_path / "hang.py").write_text("while True: pass")
    monkeypatch.setattr(hosts, "STARTING_S", 0)
    (failure,) = run_script(Script(file), None, 1).failures
    assert failure == "hang.py did not return within 1 s; --time-limit gives it longer"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"print('no card')", "launches no Triton kernel to tune; it last printed: no card"),
        (b"x = 1", "or give its arguments in a workload file"),
        (b"def (", "line 1"),
        ("x = 1".encode("utf-16"), "save it as UTF-8"),
        ("x = '算子'".encode("gbk"), "save it as UTF-8"),
    ],
)
def test_a_script_without_a_launch_is_bad_input(tmp_path, db, text, message):
    (file := tmp_path / "other.py").write_bytes(text)
    done = tune(file)
    assert (done.exit_code, message in done.stderr, db.exists()) == (2, True, False)
    assert not hasattr(sys.modules["builtins"], "__autotile_checks__")


def test_a_tuned_function_gets_its_winner_and_the_card_example_launches_it(tmp_path):
    library = Path(shutil.copy(EXAMPLES / "llm_kernels.py", tmp_path))
    library.write_text(library.read_text().replace("512, 32, 128", "64, 8, 128"))
    (tuned,) = json.loads(tune(library, "--trials", 2, "--jobs", 1, "--json").stdout)
    assert tuned["dims"]["ROWS"] != 4
    (stored,) = json.loads(export_dims("json").text)
    kernel = autotile.load(EXAMPLES / "swiglu_triton.yaml")[0].to_dict()
    requests = [
        {"workload": stored["workload"], "dims": {"ROWS": 7, "multibuffer": 1}},
        {"workload": kernel, "dims": {"ROWS": 3, "multibuffer": 0}, "launches": [{"grid": [5]}]},
    ]
    command = [sys.executable, "-c", ON_CARD, EXAMPLES / "measure/triton_on_card.py"]
    done = subprocess.run(
        [*command, *map(json.dumps, requests)], cwd=tmp_path, capture_output=True, text=True
    )
    rows = tuned["dims"]["ROWS"]
    launches = [f"{rows} {-(-512 // rows)}", "7 74", "1000.0", "3 5", "1000.0"]
    assert (done.stderr, done.stdout.splitlines()) == ("", launches)


def test_knobs_are_read():
    rules = {"A": {}, "B": [1, 2], "C": {"min": 1, "max": 8}}
    assert read_knobs(["A", "B=2,1", "C=1..8"]) == rules
    with pytest.raises(InputError, match="--knob A=x"):
        read_knobs(["A=x"])
