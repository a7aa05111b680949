"""Users' kernels through the real compilers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import invoke

import autotile
from autotile.store import Key, open_for_reading
from autotile.triton import installation
from autotile.triton.backend import Triton
from autotile.triton.failures import CompileError, KernelBugError

pytestmark = pytest.mark.skipif("none" in installation.versions(), reason="needs the triton extra")

HERE = Path(__file__).parent


def floats(*shape, **keys):
    return {"shape": list(shape), "dtype": "float32", **keys}


def workload_of(name, args, grid, file="user_kernels.py", **keys):
    document = {"triton": f"{file}:{name}", "args": args, "grid": grid, **keys}
    return autotile.Workload.from_dict(document, base=HERE)


def scaling(n=20_011, block=64, **keys):
    args = {"x": floats(n), "out": floats(n), "n": n, "factor": 3.0, "BLOCK": block}
    return workload_of("scale", args, "vector_cores", **keys)


def trials_of(workload):
    with open_for_reading(None) as store:
        return store.trials(Key.of(workload))


def test_a_kernel_is_tuned_stored_and_executed():
    workload = scaling(space={"BLOCK": [512, 2048], "multibuffer": 0})
    baseline = autotile.compile(workload)
    assert (baseline.dims, baseline.blocks) == ({"BLOCK": 64, "multibuffer": 1}, 40)

    result = autotile.tune(workload)
    assert result.dims == {"BLOCK": 512, "multibuffer": 0}
    assert result.time_us < result.baseline_time_us == baseline.time_us
    assert (result.trials, result.verified, result.backend) == (3, "full", "triton")
    assert autotile.tune(workload).trials == 0

    kernel = autotile.compile(workload)
    assert (kernel.dims_from, kernel.time_us) == ("tuned", result.time_us)
    assert 2048 <= kernel.memory["UB"] == result.memory["UB"]
    assert "512xf32" in kernel.source
    x = np.arange(20_011, dtype=np.float32)
    assert {name: list(y) for name, y in kernel.run(x=x).items()} == {"out": list(3 * x)}
    assert autotile.compile(scaling(n=20_012)).dims_from == "heuristic"


def test_todays_values_stay_unless_the_gain_is_real(monkeypatch):
    workload = scaling(space={"BLOCK": [512], "multibuffer": 0})
    monkeypatch.setattr(Triton, "least_gain", 10)
    result = autotile.tune(workload)
    assert (result.dims["BLOCK"], result.time_us) == (64, result.baseline_time_us)
    assert result.gap > 0


def test_an_overflow_is_in_bytes_with_the_largest_buffers():
    with pytest.raises(autotile.CapacityError, match=r"UB overflow.*user_kernels.py:11") as caught:
        autotile.compile(scaling(), dims={"BLOCK": 65536})
    assert caught.value.available == 196_608
    assert caught.value.buffers[0][1] == 4 * 65536 <= caught.value.needed


def test_dropped_double_buffering_is_noted():
    (note,) = autotile.compile(scaling(n=10**7), dims={"BLOCK": 32768}).notes
    assert "dropped double buffering in scale" in note


def test_a_block_that_leaves_a_tail_is_rejected():
    args = {"x": floats(40_960), "out": floats(40_960), "BLOCK": 64}
    space = {"BLOCK": [256, 1008], "multibuffer": 1}
    result = autotile.tune(workload_of("negate_whole_blocks", args, "40960 // BLOCK", space=space))
    assert result.dims["BLOCK"] == 256
    assert "leaves 640 of 40,960 checked elements, from out[40320] on" in result.notes[0]


def test_a_fault_under_todays_values_is_the_kernels_bug():
    args = {"x": floats(1000), "out": floats(1000), "BLOCK": 256}
    workload = workload_of("negate_whole_blocks", args, "cdiv(1000, BLOCK)")
    with pytest.raises(KernelBugError, match="outside x"):
        autotile.tune(workload, trials=1)


def test_a_compile_error_has_the_users_line():
    with pytest.raises(CompileError, match=r"line 53 \(`tl.store.*lode"):
        autotile.tune(workload_of("misspelt", {"x": floats(64), "BLOCK": 64}, 1), trials=1)


def test_time_follows_the_values_that_steer():
    def copying(length):
        count = {"shape": [1], "dtype": "int64", **length}
        args = {"x": floats(4096), "length": count, "out": floats(4096), "BLOCK": 64}
        return autotile.compile(workload_of("copy_prefix", args, 1))

    assert copying({"values": 4096}).cycles > 4 * copying({"values": 64}).cycles
    with pytest.raises(autotile.AutotileError, match="depends on length"):
        copying({})


def test_strides_none_text_and_dtypes_are_arguments():
    tensors = {"x": floats(3, 16, strides=[24, 1]), "out": {"shape": [3, 16], "dtype": "fp16"}}
    args = tensors | {"bias": None, "pitch": 24, "MODE": "double", "DTYPE": "fp16", "N": 16}
    x = np.arange(48, dtype=np.float32).reshape(3, 16)
    assert (autotile.compile(workload_of("convert_rows", args, 3)).run(x=x)["out"] == 2 * x).all()


def test_autotune_gives_the_knobs_and_heuristics_follow_them():
    workload = workload_of("increment", {"x": floats(512), "n": 512}, "cdiv(n, WIDTH)")
    assert {"WIDTH": 320, "multibuffer": 1} in autotile.space(workload)
    kernel = autotile.compile(workload, dims={"WIDTH": 320})
    assert kernel.blocks == 2
    assert (kernel.run(x=np.ones(512, np.float32))["x"] == 2).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"space": {"BLOKC": 4}}, "did you mean 'BLOCK'"),
        ({"space": {"multibuffer": 2}}, "0 or 1"),
        ({"grid": None}, "needs a `grid`"),
        ({"grid": "cdiv(m, BLOCK)"}, "'m' is no integer argument"),
        ({"grid": "n // 30000"}, "has no programs"),
        ({"args": {"x": floats(4)}}, "also needs out, n, factor, BLOCK"),
        ({"args": {"factr": 1}}, "did you mean 'factor'"),
    ],
)
def test_a_call_that_does_not_suit_the_kernel_is_refused(keys, message):
    with pytest.raises(autotile.errors.InputError, match=message):
        autotile.space(autotile.Workload.from_dict(scaling().to_dict() | keys))


@pytest.mark.slow
def test_a_compiler_that_crashes_or_hangs_is_a_stored_rejection(tmp_path, monkeypatch):
    own = tmp_path / installation.COMPILER
    own.write_text(
        '#!/bin/sh\ngrep -qs 128xf32 -- "$1" && kill -SEGV $$\n'
        'grep -qs 256xf32 -- "$1" && exec sleep 100\n'
        f'exec {installation.compiler_path()} "$@"\n'
    )
    own.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    workload, file = scaling(space={"BLOCK": [128, 256], "multibuffer": 1}), tmp_path / "w.json"
    file.write_text(json.dumps(workload.to_dict()))
    assert invoke("tune", file, "--time-limit", 6, "--no-verify").exit_code == 0
    assert {trial.dims["BLOCK"]: str(trial.rejection)[:46] for trial in trials_of(workload)} == {
        64: "None",
        128: "bishengir-compile crashed (Segmentation fault)",
        256: "bishengir-compile took more than 6 s",
    }


@pytest.mark.slow
def test_exports_and_imports_run_no_code_and_an_edit_makes_the_winner_stale(tmp_path):
    kernels, mark = Path(shutil.copy(HERE / "user_kernels.py", tmp_path)), tmp_path / "ran"
    kernels.write_text(kernels.read_text() + f"\nprint('loaded')\nopen({str(mark)!r}, 'w')\n")
    workload, file = scaling(file=kernels, space={"BLOCK": 512}), tmp_path / "w.json"
    file.write_text(json.dumps(workload.to_dict()))
    (tuned,) = json.loads(invoke("tune", file, "--json").stdout)
    mark.unlink()

    export, other = tmp_path / "dims.json", tmp_path / "other.db"
    invoke("export", "dims", "--format", "json", "-o", export)
    assert invoke("import", "dims", export, "--db", other).exit_code == 0
    assert invoke("export", "dims", "--format", "json", "--db", other).stdout == export.read_text()
    assert "scale_set_dim_map" in invoke("export", "dims", file).stdout
    assert "scale" in invoke("list").stdout

    kernels.write_text(kernels.read_text().replace("* factor", "/ factor"))
    (entry,) = json.loads(invoke("export", "dims", "--format", "json").stdout)
    assert (entry["stale"], entry["verified"], entry["time_us"]) == (True, "off", tuned["time_us"])
    assert not mark.exists()
    kernel = autotile.compile(workload)
    assert kernel.dims_from == "heuristic"
    assert (kernel.run(x=np.full(20_011, 6, np.float32))["out"] == 2).all()


@pytest.mark.slow
def test_a_target_is_calibrated_on_times_of_the_kernel(tmp_path):
    own, lines = scaling().target, []
    for dims in (None, {"BLOCK": 128}, {"BLOCK": 512}, {"BLOCK": 2048}):
        time_us = autotile.compile(scaling(), dims=dims).time_us - own["launch_us"]
        line = {"workload": scaling().to_dict(), "time_us": time_us + 3}
        lines.append(json.dumps(line | {"dims": dims}))
    (records := tmp_path / "records.jsonl").write_text("\n".join(lines))
    report = json.loads(invoke("calibrate", records, "--only", "launch_us", "--json").stdout)
    assert (report["rows"], report["skipped"]) == (4, [])
    assert report["constants"] == {"launch_us": pytest.approx(3, rel=0.02)}
