import json
import re
from dataclasses import replace

import pytest
from commands import invoke
from handovers import run_cpp, run_python, store, text
from kernels import GEN2, library, own

import autotile
from autotile.errors import AutotileWarning, InputError, UnsuitableError
from autotile.exports.exporting import export_dims
from autotile.exports.naming import parse_renames
from autotile.search.consumers import CONSUMERS
from autotile.search.spaces import Rulebook
from autotile.store import Key, Trial, open_for_writing

MATMUL = library("matmul", [512, 1024], [1024, 768], target=GEN2)
RELU = library("relu", [64, 4096], target=GEN2)
PINGPONG = {"m1": 128, "n1": 256, "k1": 256, "m0": 128, "n0": 256, "k0": 64, "blocks": 12} | {
    "l1_buffers": 2,
    "l0_buffers": 2,
    "l0c_buffers": 1,
}
SLICED = PINGPONG | {"m0": 64}


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_what_is_tuned_for_a_consumer_is_exported_as_it_is(consumer):
    result = autotile.tune(MATMUL, trials=8, verify=False, consumer=consumer)
    assert Rulebook(MATMUL, consumer).broken_by(result.dims) == []
    export = export_dims(consumer)
    assert (export.is_complete, export.notes) == (True, [])
    assert "'matmul' on 'ascend910b3'" in export.text
    assert f"{result.time_us:.2f} us modelled, with dims m1={result.dims['m1']} " in export.text


def test_a_search_for_triton_goes_on_until_it_has_the_best_five(tmp_path):
    workload = library("exp", [300_000], target=GEN2)
    result = autotile.tune(workload, trials=60, verify=False, consumer="triton")
    assert result.trials < 60 < result.space_size
    everything = tmp_path / "all.db"
    autotile.tune(workload, everything, result.space_size, verify=False, consumer="triton")
    found, best = (
        [float(time) for time in re.findall(r"# ([\d.]+) us modelled\n", text("triton", db=db))]
        for db in (None, everything)
    )
    assert len(found) == 5
    assert found == pytest.approx(best, rel=0.015)


def test_a_winner_that_breaks_the_rules_gives_way_at_a_stated_cost():
    store(
        MATMUL,
        SLICED,
        PINGPONG | {"l0c_buffers": 1, "l0_buffers": 1},
        PINGPONG,
        PINGPONG | {"k1": 128},
    )
    export = export_dims("catlass")
    assert "L1TileShape = Catlass::GemmShape<128, 256, 256>" in export.text
    cost, advice = export.notes
    assert "`autotile tune FILE --for catlass` may find faster" in advice
    for told in (export.text, cost):
        assert "L1 and L0 tiles have the same M" in told
        assert "12.00 us modelled, 20.0% more than the winner's 10.00 us" in told


def test_measured_trials_go_first_and_are_never_compared_with_modelled_ones():
    store(MATMUL, PINGPONG | {"k1": 128})
    store(MATMUL, SLICED, timing="measured")
    assert "10.00 us modelled cannot be compared with the winner's 10.00 us measured" in text(
        "catlass"
    )
    store(MATMUL, SLICED, PINGPONG, timing="measured")
    assert "11.00 us measured, with dims m1=128 n1=256 k1=256 " in text("catlass")


def test_with_no_trial_that_obeys_the_advice_is_given_and_works():
    store(MATMUL, SLICED)
    export = export_dims("catlass")
    assert (export.text, export.is_complete) == (None, False)
    assert "run `autotile tune FILE --for catlass`" in export.notes[0]
    autotile.tune(MATMUL, trials=1, verify=False, consumer="catlass")
    assert "L0TileShape" in text("catlass")


def test_tuning_is_not_advised_where_it_cannot_help():
    workload = library("relu", [64, 4096], keys={"space": {"buffers": 3}})
    store(workload, {"i": 1024, "buffers": 3})
    (note,) = export_dims("ascendc").notes
    assert note.endswith(
        "nothing that `space:` allows obeys Ascend C's rule that BUFFER_NUM is 1 or 2"
    )
    with pytest.raises(UnsuitableError, match="BUFFER_NUM"):
        autotile.tune(workload, consumer="ascendc")


def test_rules_that_leave_only_tiles_too_large_are_named():
    target = {"base": GEN2, "ub_bytes": 2048}
    workload = library("relu", [8000], target=target, keys={"space": {"i": [24, 4096]}})
    assert {dims["i"] for dims in autotile.space(workload)} == {24}
    with pytest.raises(UnsuitableError, match="no tiling that obeys Triton's rules fits"):
        autotile.tune(workload, consumer="triton")


def test_a_region_in_which_nothing_obeys_does_not_end_the_space(monkeypatch):
    monkeypatch.setattr("autotile.search.spaces.enumeration.ROWS_AT_A_TIME", 1)
    workload = library(
        "relu", [80_000], target=GEN2, keys={"space": {"i": [24, 2048], "buffers": [2, 3]}}
    )
    space = autotile.space(replace(workload, consumer="triton"))
    assert {(dims["i"], dims["buffers"]) for dims in space} == {(2048, 2)}


def test_wrong_and_illegal_trials_are_never_exported(db):
    store(RELU, {"i": 2048}, {"i": 4096}, {"i": 1024})
    with open_for_writing(db) as opened:
        study = opened.open_study(Key.of(RELU), RELU)
        opened.refute(study, autotile.compile(RELU, dims={"i": 4096}).dims, "wrong")
        opened.add_trials(study, [Trial({"i": 2**18, "blocks": 1, "buffers": 2}, 10.5)])
    configs = run_python(text("triton"))["relu_configs"]
    assert [config["XBLOCK_SUB"] for config in configs] == [2048, 1024, 512]


def test_other_kinds_are_skipped_unless_there_is_nothing_else():
    store(RELU, {})
    with pytest.raises(InputError, match="relu: a vector operator has no CATLASS form"):
        export_dims("catlass")
    store(MATMUL, PINGPONG)
    export = export_dims("catlass")
    assert export.is_complete
    assert export.notes == ["skipped relu: a vector operator has no CATLASS form"]


def test_illegal_stale_winners_do_not_give_an_empty_source(monkeypatch):
    with open_for_writing(None) as opened:
        study = opened.open_study(Key.of(RELU), RELU)
        opened.offer_winner(study, Trial({"retired_knob": 2}, 1.0), 1.0)
    monkeypatch.setattr("autotile.store.records.COMPILER_VERSION", "next")
    export = export_dims("ascendc")
    assert (export.text, export.is_complete) == (None, False)
    assert "stale" in export.notes[0]


def test_keys_can_be_renamed_and_dropped():
    store(RELU, {"i": 2048, "buffers": 2})
    renames = parse_renames(["XBLOCK_SUB=BLOCK_SIZE, XBLOCK="])
    configs = run_python(text("triton", renames=renames))["relu_configs"]
    assert configs == [{"BLOCK_SIZE": tile, "multibuffer": True} for tile in (2048, 1024)]


@pytest.mark.parametrize(
    ("consumer", "rename", "cause"),
    [
        ("triton", "XBLOK=A", "did you mean 'XBLOCK'"),
        ("triton", "XBLOCK=XBLOCK_SUB", "2 fields would be named"),
        ("triton", 'XBLOCK=a": 1', "expected OLD=NEW"),
        ("triton", "XBLOCK", "expected OLD=NEW"),
        ("triton", "XBLOCK=A,XBLOCK=B", "two new names"),
        ("json", "XBLOCK=A", "tilelang and triton"),
    ],
)
def test_a_bad_rename_is_refused(consumer, rename, cause):
    store(RELU, {"i": 2048, "buffers": 2})
    with pytest.raises(InputError, match=cause):
        export_dims(consumer, renames=parse_renames([rename]))


def test_any_name_stays_text(tmp_path):
    names = ["int", "3x3", "门", "a\\", 'a"""\n#error */ {0}', "a??/", "\u202ea\r", "a", "a_2"]
    for n, name in enumerate(names, start=1):
        keys = {"name": name, "op": name, "target": {"base": GEN2, "name": name}}
        store(
            own("y[é, j] = x[é, j] + b[j]", keys=keys, x=[64, 64 * n], b=[64 * n]), {"buffers": 1}
        )
    assert (
        run_cpp(tmp_path, text("ascendc"), ["int_tiling::blockDim", "op_3x3_tiling::blockDim"])
        == []
    )
    assert len(run_python(text("triton"))) == len(names)


@pytest.mark.filterwarnings("ignore:Triton does not serve")
def test_namesakes_are_told_apart_by_what_differs():
    for shape, target in (([512], GEN2), ([1024], GEN2), ([1024], "ascend910")):
        store(library("relu", shape, target=target), {})
    assert list(run_python(text("triton"))) == [
        "relu_512_configs",
        "relu_1024_ascend910b3_configs",
        "relu_1024_ascend910_configs",
    ]


def test_equal_workloads_keep_their_own_names():
    store(RELU, {"i": 2048})
    workloads = [replace(RELU, name=name) for name in ("query", "key", "query")]
    assert list(run_python(text("triton", workloads=workloads))) == ["query_configs", "key_configs"]


def test_ascendc_keeps_part_of_ub():
    workload = library("relu", [2**22], target=GEN2)
    store(workload, *({"i": tile, "buffers": 2} for tile in (23_552, 23_040)))
    source = text("ascendc")
    assert "the buffers fit the 188,160 bytes of UB" in source
    assert "tileLength = 23040;" in source
    space = autotile.space(replace(workload, consumer="ascendc"))
    assert max(4 * dims["i"] * dims["buffers"] for dims in space) <= 188_160


def test_what_differs_from_the_timed_kernel_is_said():
    store(MATMUL, PINGPONG)
    assert "CATLASS reverses every other swizzle band" in text("catlass")
    assert "launches" not in text("catlass")
    compute = "y[i, j] = exp(sum(a[i, k] * b[k, j] for k in range(1024)))"
    store(own(compute, GEN2, a=[256, 1024], b=[1024, 768]), PINGPONG)
    assert "vector work that shares the matrix product's launch" in text("catlass")
    store(own(compute, GEN2, a=[512, 1024], b=[1024, 768]), PINGPONG | {"units": 1})
    export = export_dims("catlass")
    for told in (export.text, " ".join(export.notes)):
        assert "only one of the kernel's 2 launches" in told


def test_tiles_leave_room_for_the_users_kernel(tmp_path):
    file = tmp_path / "norm.json"
    file.write_text(json.dumps(library("rms_norm", [2560, 4096], [4096], target=GEN2).to_dict()))

    def export(*options):
        return invoke("export", "dims", file, "--format", "tilelang", *options)

    def volumes(*options):
        configs = run_python(export(*options).stdout)["rms_norm_configs"]
        return [config["block_M"] // 2 * config["block_N"] for config in configs]

    assert invoke("tune", file, "--for", "tilelang", "--trials", 3).exit_code == 0
    *fastest, last = volumes()
    assert 20 * last <= 196_352 < 20 * max(fastest)
    assert last <= min(fastest) / 2

    stated = "--bytes-per-element", 60
    assert "--for tilelang --bytes-per-element 60`" in export(*stated).stderr
    assert invoke("tune", file, "--for", "tilelang", "--trials", 3, *stated).exit_code == 0
    assert 60 * max(volumes(*stated)) <= 196_352
    for bad in (stated, ("--for", "tilelang", stated[0], 0), ("--for", "triton", stated[0], "nan")):
        assert invoke("tune", file, *bad).exit_code == 2


@pytest.mark.parametrize("consumer", ["catlass", "tilelang", "triton"])
def test_a_tool_gets_a_chip_that_it_serves(tmp_path, consumer):
    document = library("matmul", [32, 64], [64, 32]).to_dict() | {"target": None}
    file = tmp_path / "matmul.json"
    file.write_text(json.dumps(document))
    assert "taking ascend910b3" in invoke("tune", file, "--for", consumer, "--trials", 1).stderr
    assert "on 'ascend910b3'" in invoke("export", "dims", file, "--format", consumer).stdout
    with pytest.warns(AutotileWarning, match="taking ascend910b3"):
        assert autotile.Workload.from_dict(document | {"for": consumer}).target == MATMUL.target
    with pytest.warns(AutotileWarning, match="does not serve ascend910;"):
        Rulebook(autotile.Workload.from_dict(document), consumer)


def test_a_winner_for_the_usual_default_is_exported_with_a_warning(tmp_path):
    document, file = RELU.to_dict() | {"target": None}, tmp_path / "relu.json"
    file.write_text(json.dumps(document))
    store(autotile.Workload.from_dict(document), {"i": 2048})
    done = invoke("export", "dims", file, "--format", "triton")
    assert (done.exit_code, "on 'ascend910'" in done.stdout) == (0, True)
    assert "Triton does not serve ascend910;" in done.stderr


def test_the_commands(tmp_path):
    file, out = tmp_path / "ops.json", tmp_path / "tiles.h"
    file.write_text(json.dumps([RELU.to_dict(), MATMUL.to_dict()]))
    out.write_text("old")
    store(MATMUL, SLICED)
    refused = invoke("export", "dims", "--format", "catlass", "-o", out)
    assert (refused.exit_code, out.read_text()) == (1, "old")
    assert invoke("tune", file, "--for", "cutlass").exit_code == 2

    tuned = invoke("tune", file, "--for", "CATLASS", "--trials", "2", "--json")
    assert [one["name"] for one in json.loads(tuned.stdout)] == ["matmul"]
    assert (tuned.exit_code, "skipped relu" in tuned.stderr) == (0, True)
    assert invoke("export", "dims", file, "--format", "catlass", "-o", out).exit_code == 0
    assert "matmul_tiling" in out.read_text()
