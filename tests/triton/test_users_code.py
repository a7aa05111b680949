"""Importing users' files, and what becomes of code that misbehaves."""

import subprocess
import sys

import pytest

import autotile
from autotile.errors import InputError
from autotile.triton import hosts, installation
from autotile.triton.failures import UserCodeError

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("none" in installation.versions(), reason="needs the triton extra"),
]

KERNEL = """
import triton
import triton.language as tl

@triton.jit
def fill(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 1.0)
"""


def document_of(file):
    args = {"x": {"shape": [64], "dtype": "float32"}, "BLOCK": 64}
    return {"triton": f"{file}:fill", "args": args, "grid": 1}


def workload_of(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return autotile.Workload.from_dict(document_of(file))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("raise ValueError('no card')", r"k.py, line 8 \(`raise .*ValueError: no card"),
        ("raise SystemExit(3)", r"called exit\(3\) at k.py, line 8"),
        ("import os; os.write(2, b'giving up'); os._exit(1)", "died; it last printed: giving up"),
        ("import ctypes; ctypes.string_at(0)", "died of SIGSEGV$"),
    ],
)
def test_a_file_that_fails_gives_a_message(tmp_path, line, message):
    with pytest.raises(UserCodeError, match=message):
        autotile.space(workload_of(tmp_path / "k.py", KERNEL + line))


@pytest.mark.parametrize("value", ["4 * 16", [64]])
def test_an_argument_that_no_kernel_takes_is_named(tmp_path, value):
    document = workload_of(tmp_path / "k.py", KERNEL).to_dict()
    document["args"]["x"] = value
    with pytest.raises(InputError, match="args: x: expected a number, or a tensor"):
        autotile.space(autotile.Workload.from_dict(document))


def test_a_name_that_triton_cannot_take_is_the_stated_cause(tmp_path):
    document = workload_of(tmp_path / "k.py", KERNEL.replace("fill", "填充")).to_dict()
    document["triton"] = f"{tmp_path}/k.py:填充"
    with pytest.raises(autotile.AutotileError, match="only names in ASCII"):
        autotile.compile(autotile.Workload.from_dict(document))


def test_endless_output_is_not_kept(tmp_path):
    text = """
import os, time
os.write(1, bytes(2**25))
while os.fstat(1).st_size:
    time.sleep(0.05)
raise ValueError("it was dropped")
"""
    with pytest.raises(UserCodeError, match="it was dropped"):
        autotile.space(workload_of(tmp_path / "k.py", KERNEL + text))


def test_code_that_hangs_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(hosts, "STARTING_S", 0)
    hanging = hosts.Hosts(workload_of(tmp_path / "k.py", KERNEL + "while True: pass"), limit_s=1)
    with pytest.raises(UserCodeError, match=r"did not return within 1\.5 s"):
        hanging.run(repr)


def test_a_kernel_loads_from_a_project_that_lacks_its_libraries(tmp_path):
    package = tmp_path / "project"
    text = (
        "import absent.runtime\nfrom vllm.triton_utils import tl, triton\n"
        "import triton.language.extra.cann.extension as extension\n"
        "from project import ONE\nfrom ..helpers import cached\n"
        "log = absent.runtime.logger()\ndef unused(x: absent.Tensor | None): ...\n"
        "@cached\n@triton.jit\ndef fill(x, BLOCK: tl.constexpr):\n"
        "    whole = tl.full([2 * BLOCK], ONE, tl.float32)\n"
        "    tl.store(x + tl.arange(0, BLOCK), extension.extract_slice(whole, [0], [BLOCK], [1]))\n"
    )
    workload = workload_of(package / "ops" / "01-fill.py", text)
    (package / "__init__.py").write_text(
        "import ctypes\nctypes.CDLL('libabsent.so')\nfrom .helpers import ONE\n"
    )
    (package / "helpers.py").write_text(
        "import triton, absent\nONE = triton.language.constexpr(1.0)\n"
        "class cached(triton.KernelInterface):\n"
        "    def __init__(self, fn): self.fn = fn\n"
        "    def run(self, *args, **kwargs): return self.fn.run(*args, **kwargs)\n"
    )
    assert (autotile.compile(workload).run()["x"] == 1).all()


def test_a_kernel_that_needs_what_is_missing_names_it(tmp_path):
    text = "from absent import wrap\n" + KERNEL.replace("@triton.jit", "@wrap\n@triton.jit")
    with pytest.raises(UserCodeError, match="No module named 'absent'"):
        autotile.space(workload_of(tmp_path / "k.py", text))


def test_a_script_needs_no_main_guard_and_a_kernel_no_pytorch(tmp_path):
    workload_of(
        tmp_path / "k.py", KERNEL + "import sys; print(1); assert 'torch' not in sys.modules"
    )
    script = tmp_path / "script.py"
    script.write_text(
        f"import autotile\nworkload = autotile.Workload.from_dict({document_of('k.py')})\n"
        "print(autotile.space(workload).knobs)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("('BLOCK', 'multibuffer')\n", "")


def test_kernels_named_like_pythons_modules_may_lie_in_the_working_folder(tmp_path):
    for name in "select", "random", "copy":
        workload = workload_of(tmp_path / f"{name}.py", KERNEL)
    code = (
        f"import autotile as a; print(a.compile(a.Workload.from_dict({workload.to_dict()})).blocks)"
    )
    command = [sys.executable, "-P", "-c", code]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stderr, done.stdout) == ("", "1\n")


@pytest.mark.parametrize(
    ("installed", "message"),
    [
        ({}, r"need triton-ascend: pip install 'autotile\[triton\]'"),
        ({"triton": "3.4"}, "upstream"),
    ],
)
def test_a_missing_toolchain_is_named(tmp_path, monkeypatch, installed, message):
    monkeypatch.setattr(installation, "_installed", installed.get)
    with pytest.raises(autotile.AutotileError, match=message):
        autotile.tune(workload_of(tmp_path / "k.py", KERNEL))
