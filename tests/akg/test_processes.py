"""Installing and running AKG, with a stand-in for it that fails on demand."""

import json
import platform
import subprocess
import sys
from contextlib import closing

import pytest
from commands import run

import autotile
from autotile.akg import installation
from autotile.akg.compiler import AkgCompiler
from autotile.akg.graphs import fused_graph
from autotile.akg.installation import Installation
from autotile.akg.worker import WorkerError

STAND_IN = """
import json, os, pathlib, time, types

def build(text, attrs):
    table = open(os.environ["MS_GRAPH_KERNEL_TILING"]).read()
    if "0 0 1 1" in table:
        os.abort()
    if "0 0 2 2" in table:
        time.sleep(3600)
    if "0 0 3 3" in table:
        raise RuntimeError("Allocation exceed bound of memory tag local.UB")
    os.mkdir("kernel_meta")
    pathlib.Path("kernel_meta", json.loads(text)["op"] + ".json").write_text('{"blockDim": 7}')
    source = f"{os.getppid()} {json.loads(text)['op']}"
    kernel = types.SimpleNamespace(get_source=lambda: source)
    return types.SimpleNamespace(imported_modules=[kernel])
"""
RELU = {"op": "relu", "inputs": {"x": {"shape": [64], "dtype": "float16"}}}
GRAPH = fused_graph(autotile.Workload.from_dict(RELU))

pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="AKG needs x86-64 Linux"
)


@pytest.fixture
def nowhere(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOTILE_AKG", str(tmp_path / "akg"))
    return Installation.of_user()


@pytest.fixture
def akg(nowhere):
    nowhere.python.parent.mkdir(parents=True)
    nowhere.python.symlink_to(sys.executable)
    nowhere.repository.parent.mkdir(parents=True)
    nowhere.repository.write_text("{}")
    (nowhere.repository.parents[1] / "composite.py").write_text(STAND_IN)
    return nowhere


def compile_each(akg, tiles, graph=GRAPH, limit_s=60, cache=None):
    with closing(AkgCompiler(akg, 1, limit_s, cache)) as compiler:
        return [compiler.start(graph, {"loop0": tile}).result() for tile in tiles]


def test_an_abort_or_an_overflow_is_a_reason_and_akg_stays_loaded(akg):
    before, aborted, overflowed, after = compile_each(akg, [9, 1, 3, 8])
    assert aborted.failure.startswith("AKG crashed (Abort")
    assert overflowed.failure == "UB overflow in AKG"
    assert (after.failure, after.blocks, after.source) == (None, 7, before.source)


def test_a_hang_is_a_reason_and_akg_is_started_again(akg):
    hung, after = compile_each(akg, [2, 9], limit_s=2)
    assert (hung.failure, after.failure) == ("AKG took more than 2 s", None)


def test_a_kernels_name_reaches_akg_as_an_identifier(akg):
    (compiled,) = compile_each(akg, [9], GRAPH | {"op": "my kernel/v1.2"})
    assert compiled.source.endswith(" my_kernel_v1_2")


def test_an_akg_that_does_not_load_is_an_error_unless_the_cache_answers(akg, tmp_path):
    first = compile_each(akg, [9], cache=tmp_path / "cache")
    (akg.repository.parents[1] / "composite.py").write_text("import no_such_library")
    assert compile_each(akg, [9], cache=tmp_path / "cache") == first
    with pytest.raises(WorkerError, match=r"no_such_library.*autotile akg install"):
        compile_each(akg, [8], cache=tmp_path / "cache")


def test_without_akg_the_message_says_what_to_do(nowhere, db, tmp_path, monkeypatch):
    (file := tmp_path / "op.json").write_text(json.dumps(RELU))
    assert "autotile akg install" in run("tune", file, "--backend", "akg", status=2).stderr
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    for command in ("tune", file, "--backend", "akg"), ("akg", "install"):
        assert "needs Linux on x86_64" in run(*command, status=2).stderr
    assert not db.exists()


def test_installing_twice_fetches_nothing(akg, monkeypatch):
    monkeypatch.delattr(subprocess, "run")
    assert json.loads(run("akg", "install", "--json", status=0).stdout)["folder"] == str(akg.folder)


def test_a_failed_install_leaves_nothing(nowhere, tmp_path, monkeypatch):
    offline = subprocess.CompletedProcess([], 1, "", "No matching distribution")
    monkeypatch.setattr(installation, "_suitable_python", lambda: sys.executable)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: offline)
    assert "No matching distribution" in run("akg", "install", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_somebodys_folder_is_never_installed_over(nowhere, monkeypatch):
    monkeypatch.setattr(installation, "_suitable_python", lambda: sys.executable)
    nowhere.folder.mkdir()
    (nowhere.folder / "notes.txt").touch()
    assert "in the way" in run("akg", "install", status=2).stderr
