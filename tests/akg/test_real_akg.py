"""The AKG backend against the compiler that `autotile akg install` fetches."""

import json
import subprocess
from contextlib import closing

import pytest
from commands import printed

import autotile
from autotile.akg.backend import Akg
from autotile.akg.compiler import AkgCompiler
from autotile.akg.installation import Installation
from autotile.errors import VerificationError
from autotile.store import Key, open_for_reading

AKG = Installation.of_user()

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not AKG.exists, reason="AKG is absent: run `autotile akg install`"),
]

# As a user calls AKG, with none of our code.
BUILD = """
import collections, collections.abc, sys
collections.Iterable = collections.abc.Iterable
from akg import composite
module = composite.build(open(sys.argv[1]).read())
open("kernel.cce", "w").write(module.imported_modules[0].get_source())
"""


def document(op, *shapes, **keys):
    inputs = {name: {"shape": s, "dtype": "fp16"} for name, s in zip("xyz", shapes, strict=False)}
    return {"op": op, "inputs": inputs} | keys


ADD = document("add", [50_000], [50_000])


def time_with_plain_akg(info, folder, **variables):
    folder.mkdir()
    environment = AKG.environment() | variables
    subprocess.run([AKG.python, "-c", BUILD, info], cwd=folder, env=environment, check=True)
    (meta,) = folder.glob("*kernel_meta/*.json")
    blocks = json.loads(meta.read_text())["blockDim"]
    return autotile.read_cce((folder / "kernel.cce").read_text(), blocks=blocks).time_us


@pytest.fixture(scope="module")
def compiler():
    with closing(AkgCompiler(AKG, 1, 300)) as compiler:
        yield compiler


def test_unmodified_akg_compiles_the_winner_from_our_export(tmp_path):
    (source := tmp_path / "op.json").write_text(json.dumps(ADD))
    printed("akg", "graph", source, "-o", info := tmp_path / "add.info")
    tune = "tune", info, "--backend", "akg", "--trials", 8, "--json"
    (result,) = json.loads(printed(*tune, "--jobs", 2))
    assert (result["backend"], result["trials"], result["verified"]) == ("akg", 8, "full")
    assert result["time_us"] < result["baseline_time_us"]

    table = tmp_path / "repository.json"
    printed("export", "dims", "--format", "akg", "--merge", AKG.repository, "-o", table)
    assert time_with_plain_akg(info, tmp_path / "own") == result["baseline_time_us"]
    tuned = time_with_plain_akg(info, tmp_path / "tuned", MS_GRAPH_KERNEL_TILING=str(table))
    assert tuned == result["time_us"]
    assert json.loads(printed(*tune, "--jobs", 1)) == [result | {"trials": 0}]


def test_a_wrong_kernel_of_akgs_gives_way_to_the_next(monkeypatch):
    checked = []

    def verify(backend, dims):
        checked.append(dims)
        if len(checked) == 1:
            raise VerificationError("z[7] differs")
        return "full"

    monkeypatch.setattr(Akg, "verify", verify)
    workload = autotile.Workload.from_dict(ADD)
    assert autotile.tune(workload, backend="akg", trials=3).dims == checked[1]
    with open_for_reading(None) as store:
        assert store.trials(Key.of(workload, "akg"))[0].dims == {}
        assert [trial.dims for trial in store.refuted(Key.of(workload, "akg"))] == checked[:1]


@pytest.mark.parametrize(
    ("keys", "loops"),
    [
        (document("mul", [8, 1, 6, 64], [8, 1, 6, 64]), 1),
        (document("softmax", [4, 16, 128]), 2),
        (document("matmul", [4, 2, 16, 16], [8, 4, 16, 16], attrs={"layout": "FRACTAL_NZ"}), 5),
    ],
    ids=lambda value: value["op"] if isinstance(value, dict) else "",
)
def test_dims_bind_to_the_loops_that_akg_schedules(compiler, keys, loops):
    backend = Akg(autotile.Workload.from_dict(keys), compiler, trials=1)
    dims = backend.space[1]
    assert [knob for knob in dims if knob[4:].isdigit()] == [f"loop{n}" for n in range(loops)]
    assert backend.score(dims).rejection is None
    assert backend.verify(dims) == "full"


def test_tiles_that_overflow_are_a_rejection(compiler):
    backend = Akg(autotile.Workload.from_dict(document("add", [2**20], [2**20])), compiler, 1)
    assert backend.score({"loop0": 2**20}).rejection == "UB overflow in AKG"
