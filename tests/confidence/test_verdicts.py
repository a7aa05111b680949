# ruff: noqa: E501
import json

import pytest
from commands import printed
from kernels import GEN2
from profiles import table

import autotile
from autotile.confidence import confidence_in, nearby_targets
from autotile.confidence.evidence import evidence
from autotile.confidence.kinds import KernelKind, kind_of


def workload(op, *shapes, dtypes=(), target=GEN2, **keys):
    inputs = {
        f"x{n}": {"shape": shape, "dtype": dtypes[n] if dtypes else "float16"}
        for n, shape in enumerate(shapes)
    }
    return autotile.Workload.from_dict({"op": op, "inputs": inputs, "target": target, **keys})


H, I8, I32, F = "float16", "int8", "int32", "float32"
IMAGE, WINDOW = [1, 1, 8, 8, 16], {"kernel": 3, "stride": 1, "padding": 1}


@pytest.mark.parametrize(
    ("kind", "op", "shapes", "keys"),
    [
        ("matmul", "matmul", [[1, 64], [64, 32]], {}),
        ("matmul", "own", [[8, 64], [64, 8]], {"compute": "y[i, j] = sum(x0[i, k] * x1[k, j] for k in range(64))"}),
        ("quantised matmul", "quant_matmul", [[8, 64], [64, 32], [8], [32]], {"dtypes": [I8, I8, F, F]}),
        ("grouped matmul", "grouped_matmul", [[8, 64], [2, 64, 32], [2]], {"dtypes": [H, H, I32]}),
        ("convolution", "conv2d", [IMAGE, [9, 1, 16, 16]], {"attrs": WINDOW}),
        ("prefill attention", "attention", [[1, 64, 2, 32]] * 3, {}),
        ("decode attention", "attention", [[1, 1, 2, 32], *[[1, 64, 2, 32]] * 2], {}),
        ("elementwise", "add", [[8, 64], [64]], {}),
        ("reduction", "softmax", [[8, 64]], {}),
        ("pooling", "max_pool2d", [IMAGE[1:]], {"attrs": {"window": 2, "stride": 2}}),
        ("transpose", "transpose", [[8, 64]], {"attrs": {"perm": [1, 0]}}),
        ("gather or scatter", "scatter_rows", [[8, 64], [2, 64], [2]], {"dtypes": [H, H, I32]}),
        ("sort or scan", "cumsum", [[8, 64]], {}),
    ],
)  # fmt: skip
def test_a_kind_follows_from_the_computation(kind, op, shapes, keys):
    assert kind_of(workload(op, *shapes, **keys)) == kind


@pytest.mark.parametrize(("length", "us"), [("short", 10), ("long", 1000)])
def test_a_time_gets_the_range_of_its_kind(length, us):
    spread = evidence().times["910B"][f"{length} matmul"]
    confidence = confidence_in(workload("matmul", [8, 64], [64, 32]), us)
    assert confidence.likely_us == pytest.approx((us * spread.low, us * spread.high))
    assert confidence.verdict is None
    assert "other" not in confidence.basis
    assert "other 910B" in confidence_in(workload("exp", [8], target="ascend910_9362"), 1).basis


def test_no_range_is_given_without_measurements():
    unmeasured = confidence_in(workload("cumsum", [8, 64]), 10)
    own = confidence_in(workload("exp", [8], target={"base": "ascend910b3", "cores": 3}), 10)
    assert (unmeasured.likely_us, own.likely_us) == (None, None)
    assert "too few sort or scan" in unmeasured.of_time
    assert "a target of your own" in own.of_time


@pytest.mark.parametrize(("gain", "verdict"), [(1, "tie"), (1.01, "tie"), (3, "reliable")])
def test_only_a_large_gain_is_to_be_relied_on(gain, verdict):
    assert confidence_in(workload("exp", [8]), 10, 10 * gain).verdict == verdict


def test_a_measured_time_owes_nothing_to_the_model():
    confidence = confidence_in(workload("exp", [8]), 10, 10.2, "measured")
    assert (confidence.verdict, confidence.likely_us, confidence.remarks) == ("measured", None, [])


def test_the_evidence_is_of_known_kinds_and_constants():
    named = {kind for kinds in evidence().times.values() for kind in kinds}
    assert {kind.removeprefix("short ").removeprefix("long ") for kind in named} <= set(KernelKind)
    for name, family in (("ascend910", "910"), ("ascend910b3", "910B")):
        target = workload("exp", [8], target=name).target
        assert evidence().variations[family][0].keys() <= target.constants.keys()
        assert len({target, *nearby_targets(target)}) == 1 + len(evidence().variations[family])


def test_tune_explain_and_the_exports_agree(tmp_path, db):
    (file := tmp_path / "w.json").write_text(json.dumps(workload("exp", [64, 999]).to_dict()))
    tune = "tune", file, "--trials", 4, "--no-verify"
    outputs = [
        (*tune, "--json"),
        ("explain", file, "--json"),
        ("export", "dims", "--format", "json"),
    ]
    first, *others = (json.loads(printed(*one))[0]["confidence"] for one in outputs)
    assert others == [first, first]
    for arguments in (tune, ("explain", file), ("export", "dims", "--format", "python")):
        assert f"likely {first['likely_us'][0]:.1f} to" in printed(*arguments)
    assert "On a chip: likely" in printed("export", "dims", "--format", "triton")


def test_a_profile_is_ranked_by_the_time_that_could_be_won(tmp_path, db):
    def row(name, size, time):
        return [name, "Exp", "AI_CORE", time, size, "FLOAT", "ND", size, "FLOAT", "ND"]

    rows = [row("tight", 50_000_000, 90), row("slow", 64, 30), *[row("often", 32, 20)] * 3]
    (file := tmp_path / "k.csv").write_text(table(rows))
    options = ["--target", "ascend910b3", "--trials", "1", "--no-verify", "--jobs", "1"]
    lines = printed("tune", str(file), *options).split("What could")[1]
    ranked = [line.split() for line in lines.splitlines()[2:5]]
    assert [(cells[0], cells[2], cells[-1]) for cells in ranked] == [
        ("often", "60.0", "error"),
        ("slow", "30.0", "error"),
        ("tight", "90.0", "nothing"),
    ]
