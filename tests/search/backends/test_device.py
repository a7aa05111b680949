import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from commands import run
from host_compiler import needs_compiler
from mock_cann import install_cann

import autotile
from autotile.errors import VerificationError
from autotile.machine.targets import resolve_target
from autotile.search.backends import Native, command, device
from autotile.store import Key, open_for_reading, records

EXAMPLES = Path(__file__).parents[3] / "examples/measure"

# Cores start cheaply on this chip, so it prefers more blocks than the model does.
CONSTANTS = {"launch_per_core_us": 0.015, "dram_gb_per_s": 700}
OTHER_CHIP = {
    "base": "ascend910",
    "constants": [{"basis": "guessed", "source": "a test", "values": CONSTANTS}],
}
RELU = {"op": "relu", "inputs": {"x": {"shape": [300_000], "dtype": "float16"}}}


@pytest.fixture
def relu():
    return autotile.Workload.from_dict(RELU)


@pytest.fixture
def requests(monkeypatch):
    """Puts a device with other constants behind every command, and lists what it was asked."""
    asked = []

    def measure(command, request, limit_s):
        asked.append(request)
        return autotile.read_cce(request["source"], OTHER_CHIP).time_us

    monkeypatch.setattr(device, "measure", measure)
    return asked


def measured_trials(workload):
    with open_for_reading(None) as store:
        return store.trials(Key.of(workload).measured)


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "op.json").write_text(json.dumps(RELU))
    return path


def test_tuning_finds_the_devices_optimum_where_the_model_does_not(relu, requests):
    on_device = autotile.Workload.from_dict(RELU, target=OTHER_CHIP)
    times = [autotile.compile(on_device, dims=dims).time_us for dims in autotile.space(relu)]
    modelled = autotile.tune(relu, verify=False)
    assert autotile.compile(on_device, dims=modelled.dims).time_us > 1.05 * min(times)

    result = autotile.tune(relu, measure="true")
    assert (result.timing, result.verified, result.gap) == ("measured", "full", None)
    assert result.time_us <= 1.02 * min(times)
    assert len(requests) == result.trials == 12 < len(times) / 4
    assert requests[0]["dims"] == autotile.space(relu).heuristic
    assert modelled.dims in [request["dims"] for request in requests[:2]]
    assert autotile.tune(relu, measure="true").trials == 0


def test_a_measured_winner_rules_everywhere_and_says_so(
    relu, requests, file, tmp_path, monkeypatch
):
    result = autotile.tune(relu, measure="true", trials=20)
    modelled = autotile.tune(relu, trials=20)
    assert modelled.time_us != result.time_us
    assert modelled.dims != result.dims

    kernel = autotile.compile(relu)
    assert (kernel.dims_from, kernel.dims) == ("tuned", result.dims)
    assert kernel.measured_time_us == result.time_us != kernel.time_us
    label = f"{result.time_us:.2f} us measured"
    assert label in run("compile", file).stderr
    assert label in run("export", "dims").stdout
    assert ",measured," in run("export", "dims", file, "--format", "csv").stdout
    run("export", "dims", "--json", "-o", export := tmp_path / "dims.json")
    (entry,) = json.loads(export.read_text())
    assert (entry["dims"], entry["timing"]) == (result.dims, "measured")

    (chip := tmp_path / "chip.json").write_text(json.dumps(OTHER_CHIP))
    for n, source in enumerate([export, os.environ["AUTOTILE_DB"]]):
        run("import", "dims", source, "--db", copy := tmp_path / f"{n}.db")
        assert autotile.compile(relu, copy).measured_time_us == result.time_us
        run("import", "dims", source, "--db", copy, "--target", chip)
        moved = autotile.Workload.from_dict(RELU, target=chip)
        assert autotile.compile(moved, copy).measured_time_us is None

    monkeypatch.setattr(records, "COST_MODEL_VERSION", "next")
    assert autotile.compile(relu).measured_time_us == result.time_us
    monkeypatch.setattr(records, "COMPILER_VERSION", "next")
    kernel = autotile.compile(relu)
    assert (kernel.dims, kernel.measured_time_us, kernel.stale) == (
        result.dims,
        result.time_us,
        True,
    )


def test_records_hold_every_measured_time(relu, requests):
    autotile.tune(relu, trials=3, verify=False)
    assert "--measure" in run("export", "records", status=1).stderr
    autotile.tune(relu, measure="true", trials=3, shortlist=4, verify=False)
    lines = [json.loads(line) for line in run("export", "records").stdout.splitlines()]
    assert [(line["dims"], line["time_us"]) for line in lines] == [
        (trial.dims, trial.time_us) for trial in measured_trials(relu)
    ]
    assert len(lines) == 4
    assert autotile.Workload.from_dict(lines[0]["workload"]) == relu


def test_calibration_recovers_the_devices_constants_from_the_records(requests, tmp_path):
    for size in (100_000, 40_000_000):
        document = RELU | {"inputs": {"x": {"shape": [size], "dtype": "float16"}}}
        autotile.tune(
            autotile.Workload.from_dict(document), measure="true", shortlist=6, verify=False
        )
    run("export", "records", "-o", lines := tmp_path / "records.jsonl")
    only = [word for name in CONSTANTS for word in ("--only", name)]
    run("calibrate", lines, "--target", "ascend910", *only, "-o", fitted := tmp_path / "fit.yaml")
    target = resolve_target(fitted)
    assert {name: target[name] for name in CONSTANTS} == pytest.approx(CONSTANTS, rel=0.03)


def test_a_failure_is_stored_and_run_again_only_on_request(relu, file, monkeypatch):
    answers = iter([None, 5.0, 4.0, 3.0])

    def flaky(*_):
        if (answer := next(answers)) is None:
            raise command.MeasurementError("the card was busy")
        return answer

    def tune(*more):
        options = "--measure", "true", "--shortlist", 3, "--trials", 3, "--json"
        return json.loads(run("tune", file, *options, *more).stdout)[0]

    monkeypatch.setattr(device, "measure", flaky)
    assert tune().items() >= {"time_us": 4.0, "baseline_time_us": None}.items()
    assert measured_trials(relu)[0].rejection == "the card was busy"
    assert tune()["trials"] == 0
    assert tune("--retry", "--shortlist", 1)["baseline_time_us"] == 3.0


def test_a_broken_command_is_given_up_and_leaves_the_modelled_winner(relu):
    with pytest.raises(VerificationError, match=r"all 3 trials were rejected.*status 1"):
        autotile.tune(relu, measure="false", trials=3, verify=False)
    kernel = autotile.compile(relu)
    assert (kernel.dims_from, kernel.measured_time_us) == ("tuned", None)
    mended = autotile.tune(relu, measure="echo 7", trials=3, shortlist=1, verify=False)
    assert mended.baseline_time_us == 7


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--measure", "no-such-program"], "not found"),
        (["--measure", "true", "--shortlist", 0], "shortlist"),
        (["--measure", "true", "--time-limit", "nan"], "time limit"),
        (["--measure", "true", "--backend", "akg"], "native"),
        (["--backend", "agk"], "'akg'"),
    ],
)
def test_bad_options_leave_no_database(db, file, options, cause):
    assert cause in run("tune", file, *options, status=2).stderr
    assert not db.exists()


def test_the_stand_in_example_is_a_working_command(file, tmp_path):
    (chip := tmp_path / "other chip.json").write_text(json.dumps(OTHER_CHIP))
    stand_in = shlex.join([sys.executable, str(EXAMPLES / "stand_in.py"), str(chip)])
    output = run("tune", file, "--measure", stand_in, "--trials", 1, "--shortlist", 1).stdout
    on_device = autotile.compile(
        autotile.Workload.from_dict(RELU, target=OTHER_CHIP),
        dims=autotile.compile(autotile.load(file)[0]).dims,
    )
    assert f"{on_device.time_us:.2f} us measured" in output


@needs_compiler
@pytest.mark.parametrize(("target", "cache"), [("ascend910", "cold"), ("ascend910b1", "warm")])
def test_the_card_example_times_the_launcher(target, cache, tmp_path, monkeypatch):
    """The mock's clock counts a millisecond for each block."""
    for name, value in install_cann(tmp_path).items():
        monkeypatch.setenv(name, value)
    square = {"shape": [256, 256], "dtype": "float16"}
    compute = "y[i, j] = exp(sum(a[i, k] * b[k, j] for k in range(256)))"
    document = {"op": "fused", "inputs": {"a": square, "b": square}, "compute": compute}
    workload = autotile.Workload.from_dict(document | {"cache": cache}, target=target)
    kernel = autotile.compile(workload)
    request = Native(workload).request(kernel.dims)
    time_us = command.measure([sys.executable, str(EXAMPLES / "on_card.py")], request, 60)
    assert time_us == 1000 * sum(launch.blocks for launch in kernel.program.launches)
