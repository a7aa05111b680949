import json

import pytest
from commands import run

import autotile
from autotile.calibration.constants import PLAUSIBLE
from autotile.machine.targets import SHIPPED_TARGETS, resolve_target

CHIP = "ascend910b3"
TRUTH = {"launch_us": 2.5, "dram_gb_per_s": 900, "load.dram_rate": 25}
ONLY = [word for name in TRUTH for word in ("--only", name)]
CARD = {"base": CHIP, "constants": [{"basis": "guessed", "source": "a test", "values": TRUTH}]}


def record(elements, blocks=None, card=CARD, target=CHIP):
    document = {"op": "relu", "inputs": {"x": {"shape": [elements], "dtype": "float16"}}}
    on_card, line = autotile.Workload.from_dict(document, target=card), {}
    if blocks:
        line["dims"] = {"i": 8192, "blocks": blocks, "buffers": 2}
        time_us = autotile.compile(on_card, dims=line["dims"]).time_us
    else:
        time_us = autotile.tune(on_card, ":memory:", 20, verify=False).time_us
    return line | {"workload": document | {"target": target}, "time_us": time_us}


@pytest.fixture(scope="module")
def records():
    sizes = [10_000 * 3**n for n in range(8)]
    return [record(size, blocks) for size in sizes for blocks in (2, 40)]


@pytest.fixture
def calibrate(tmp_path):
    def calibrate(lines, *options, status=0):
        (file := tmp_path / "records.jsonl").write_text("\n".join(map(json.dumps, lines)))
        arguments = ["calibrate", file, "--target", CHIP, "-o", tmp_path / "card.yaml", *options]
        return run(*arguments, status=status)

    return calibrate


def test_it_finds_the_constants_and_says_what_the_rows_leave_open(records, calibrate, tmp_path):
    report = json.loads(calibrate(records, *ONLY, "--only", "mad.*", "--json").stdout)
    fitted = resolve_target(tmp_path / "card.yaml")
    assert {name: fitted[name] for name in TRUTH} == pytest.approx(TRUTH, rel=0.02)
    assert {fitted.constants[name].basis for name in TRUTH} == {"fitted"}
    held = report["held_out"]["all"]
    assert held["rows"] == 4
    assert held["after"]["p90"] < 0.01 < 0.2 < held["before"]["median"]
    assert report["undetermined"] == ["mad.start_cycles", "mad.latency_cycles"]
    assert fitted["mad.start_cycles"] == resolve_target(CHIP)["mad.start_cycles"]


def test_a_weight_decides_between_rows_that_disagree(records, calibrate):
    def launch_us(weight):
        late = [x | {"time_us": x["time_us"] + 0.25, "weight": weight} for x in records[:4]]
        report = calibrate([*records[:4], *late], "--only", "launch_us", "--json").stdout
        return json.loads(report)["constants"]["launch_us"]

    assert launch_us(20) > launch_us(0.05) + 0.1


def test_a_few_poor_kernels_do_not_bend_the_fit(records, calibrate, tmp_path):
    poor = [record(size) for size in (50_000, 5_000_000)]
    lines = [*records, record(700_000), *(x | {"time_us": 4 * x["time_us"]} for x in poor)]
    assert "error on held-out rows" in calibrate(lines, *ONLY).stdout
    fitted = resolve_target(tmp_path / "card.yaml")
    assert {name: fitted[name] for name in TRUTH} == pytest.approx(TRUTH, rel=0.05)


def test_no_constant_leaves_its_range(records, calibrate, tmp_path):
    slow = [line | {"time_us": line["time_us"] + 45} for line in records]
    calibrate(slow, "--only", "launch_us")
    launch_us = resolve_target(tmp_path / "card.yaml")["launch_us"]
    assert 20 < launch_us <= PLAUSIBLE["launch_us"].high


def test_rows_of_the_other_generation_and_illegal_dims_are_skipped(records, calibrate):
    other = record(9000, 2, "ascend910", "ascend910")
    illegal = records[-1] | {"dims": {"i": 10**6}}
    report = json.loads(calibrate([*records, other, illegal], *ONLY, "--json").stdout)
    assert report["rows"] == len(records)
    assert [one["reason"][:11] for one in report["skipped"]] == ["was measure", "UB overflow"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(2, [], "it takes 4 usable records"), (8, ["--keep", "lanch_us"], "'launch_us'")],
)
def test_bad_input_writes_nothing(records, calibrate, tmp_path, rows, options, message):
    assert message in calibrate(records[:rows], *options, status=2).stderr
    assert not (tmp_path / "card.yaml").exists()


@pytest.mark.parametrize("chip", SHIPPED_TARGETS)
def test_the_shipped_constants_are_in_their_ranges(chip):
    target = resolve_target(chip)
    assert "fitted" in {constant.basis for constant in target.constants.values()}
    for name in PLAUSIBLE.keys() & target.constants.keys():
        assert PLAUSIBLE[name].low <= target[name] <= PLAUSIBLE[name].high, name
