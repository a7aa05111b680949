"""A Triton kernel and a fused operator, killed and resumed, and shared among cores and machines."""

import json
import signal
from functools import partial
from pathlib import Path

import psutil
import pytest
from runs import FORKS, Run, die_after_trials, stored_winners, wait_until

import autotile
from autotile.triton import installation

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("none" in installation.versions(), reason="needs the triton extra"),
]

TRIALS = 4
VECTOR = {"shape": [20_011], "dtype": "float32"}
TRITON = {
    "name": "scale",
    "triton": f"{Path(__file__).with_name('user_kernels.py')}:scale",
    "args": {"x": VECTOR, "out": VECTOR, "n": 20_011, "factor": 3.0, "BLOCK": 64},
    "grid": "vector_cores",
    "space": {"BLOCK": [256, 512, 2048], "multibuffer": 1},
}
FUSED = {
    "name": "attention",
    "op": "attention",
    "target": "ascend910b3",
    "inputs": {name: {"shape": [1, 64, 2, 32], "dtype": "float16"} for name in "qkv"},
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("workloads") / "both.json"
    path.write_text(json.dumps([TRITON, FUSED]))
    return path


@pytest.fixture(scope="module")
def undisturbed(file):
    tuned(file, "--db", db := file.with_name("undisturbed.db"), "--jobs", 1)
    assert set(stored_winners(db)) == {"scale", "attention"}
    return stored_winners(db)


def tuned(file, *options):
    """How many trials were run, for each workload."""
    status, output = Run("tune", file, "--trials", TRIALS, "--json", *options).wait()
    assert status == 0, output
    return [result["trials"] for result in json.loads(output[output.index("[\n") :])]


def test_a_killed_run_of_two_jobs_resumes_on_postgresql(file, undisturbed, postgres):
    options = "--db", (url := postgres.new_database()), "--jobs", 2
    for knob in ("BLOCK", "lookahead"):  # within the first workload, and then within the second
        die = partial(die_after_trials, knob, 2)
        status, _ = Run("tune", file, "--trials", TRIALS, *options, prepare=die).wait()
        assert status == -signal.SIGKILL
    assert tuned(file, *options) == [0, TRIALS - 2]
    assert stored_winners(url) == undisturbed


def test_a_process_of_its_own_finds_the_same_for_the_fused(undisturbed, tmp_path):
    relu = {"name": "relu", "op": "relu", "inputs": {"x": VECTOR}}
    (file := tmp_path / "ours.json").write_text(json.dumps([FUSED, relu]))
    tuned(file, "--jobs", 2)
    assert stored_winners()["attention"] == undisturbed["attention"]


def test_a_cluster_finds_the_same(file, undisturbed, dask):
    dask.scale_to(1)
    tuned(file, "--scheduler", dask.address)
    assert stored_winners() == undisturbed
    hosts = psutil.Process(dask.workers[0].pid).children()
    assert hosts
    dask.workers[0].kill()
    wait_until(lambda: not any(map(is_running, hosts)))


def is_running(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_a_daemon_such_as_a_nannys_worker_may_run_the_users_code():
    call = autotile.Workload.from_dict(TRITON), ":memory:"
    process = FORKS.Process(target=autotile.compile, args=call, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
