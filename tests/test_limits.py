"""Past a limit comes a refusal that names it, from a process with little memory and time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from autotile.base import limits
from autotile.language.tensors import limits as computation_limits

CAPPED = """
import json, resource, sys
from typer.testing import CliRunner
from autotile.cli import app

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
results = [CliRunner().invoke(app, ["tune", "--jobs", "1", path]) for path in sys.argv[1:]]
print(json.dumps([[result.exit_code, result.stderr] for result in results]))
"""
EXP = "op: exp\ninputs: {x: {shape: [64], dtype: float16}}\n"
LAUGHS = "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
MERGES = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
HALVES = [f"t{n + 1}[i < {2 ** (29 - n)}] = t{n}[2 * i] + t{n}[2 * i + 1]" for n in range(28)]


def document(shape=(64,), names=("x",), **keys):
    inputs = {name: {"shape": shape, "dtype": "float16"} for name in names}
    return json.dumps({"op": "exp", "inputs": inputs} | keys)


def chip(**overrides):
    return document([10**9], target={"base": "ascend910", **overrides})


def triton(file="script.py", grid=1, **tensor):
    x = {"shape": [64], "dtype": "int32"} | tensor
    return json.dumps({"triton": f"{file}:kernel", "args": {"x": x}, "grid": grid})


# A number stands for a sparse file of that many bytes.
CASES = {
    "size.yaml": (2**36, "larger than the limit of 16 MiB"),
    "size.info": (2**36, "larger than the limit of 16 MiB"),
    "size.csv": (2**36, "larger than the limit of 2,048 MiB"),
    "size.onnx": (2**36, "larger than the limit of 2,048 MiB"),
    "script.py": (2**36, "larger than the limit of 4 MiB"),
    "source.json": (triton(), "larger than the limit of 4 MiB"),
    "nesting.py": (f"x = {'-' * 100_000}1", "nested too deeply"),
    "grid.json": (triton(grid="1" + " + 1" * 5000), "characters are more than the limit of 500"),
    "strides.json": (triton(strides=[2**60]), "limit of 2**48 elements"),
    "aliases.yaml": (f"{EXP}akg_graph:\n  a0: &a0 1\n{LAUGHS}", "limit of 250,000 values"),
    "merges.yaml": (f"a0: &a0 {{a: 1}}\n{MERGES}", "limit of 250,000 values"),
    "text.yaml": (f"a: &a {'a' * 20_000}\nb: [{'*a,' * 1000}]", "or 16 MiB, counting"),
    "cycle.yaml": (EXP + "akg_graph: &g {op_desc: *g}", "*g stands inside what it names"),
    "nesting.yaml": ("- " * 50_000, "nested too deeply"),
    "documents.yaml": (f"{EXP}---\n" * 100_000, "documents are more than the limit of 5,000"),
    "workloads.json": (f"[{','.join([document()] * 5001)}]", "5,001 workloads are more"),
    "digits.yaml": (EXP.replace("64", "0x" + "f" * 9000), "beyond the limit of 64 bits"),
    "count.json": (document(count=10**400), "beyond the limit of 64 bits"),
    "rank.json": (document([2] * 9), "9 axes are more than the limit of 8"),
    "elements.json": (document([2**25, 2**25]), "limit of 2**48 elements"),
    "inputs.json": (document(names=[f"x{n}" for n in range(257)]), "257 inputs are more"),
    "list.json": (document(space={"i": [*range(1, 10_002)]}), "10,001 items are more"),
    "cores.json": (chip(cores=10**9), "cores: must be at most 1,024"),
    "memory.json": (chip(ub_bytes=2**50), "ub_bytes: must be at most 16,777,216"),
    "length.json": (document(compute="y[i] = x[i]\n" * 10**5), "characters are more"),
    "depth.json": (document(compute=f"y[i] = x[i]{' + 1' * 5000}"), "150 operations deep"),
    "width.json": (document(compute=f"y[i] = x[i]{' or i > 1' * 5000}"), "150 operations deep"),
    "inlining.json": (document([2**30], ["t0"], compute=HALVES), "limit of 20,000 operations"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (content, _) in CASES.items():
        with (folder / name).open("w") as file:
            (file.truncate if isinstance(content, int) else file.write)(content)
    command = [sys.executable, "-c", CAPPED, *CASES]
    # One BLAS thread, as each would reserve memory of its own.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "AUTOTILE_DB": ":memory:"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(zip(CASES, json.loads(done.stdout), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_refusal(outcomes, name):
    status, message = outcomes[name]
    assert status == 2, message
    assert CASES[name][1] in message
    assert len(message) < 400


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[1] / "docs/workloads.md").read_text()
    for name, value in (vars(limits) | vars(computation_limits)).items():
        if name.isupper() and name != "MIB":
            spellings = (
                f"{value:,}",
                f"{value // limits.MIB:,} MiB",
                f"2^{(value - 1).bit_length()}",
            )
            assert any(f"| {spelling}" in page for spelling in spellings), name
