import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import autotile
from autotile.cli import app
from autotile.language.operators import OPERATORS
from autotile.machine.targets import SHIPPED_TARGETS
from autotile.store import Key, open_for_writing, records


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stored(make_workload):
    for name, size in (("act", 4096), ("act", 8192), ("gate[0]\n门", 1024)):
        autotile.tune(make_workload([size], op="relu", name=name), trials=2, verify=False)


def run(*arguments, status=0, **options):
    result = CliRunner().invoke(app, arguments, prog_name="autotile", **options)
    assert result.exit_code == status, result.output
    return result


def listed(*arguments):
    return json.loads(run("list", "--json", *arguments).stdout)


def test_results_are_found_by_id_name_pattern_and_file(stored):
    first, second, gate = listed()
    Path("op.yaml").write_text("op: relu\ninputs: {z: {shape: [8192], dtype: half}}")
    assert listed(first["id"], "gate[0]\n门") == [first, gate]
    assert listed("act") == listed("a*") == [first, second]
    assert listed("op.yaml") == [second]
    assert listed("--target", "ascend910b1") == []
    assert "did you mean 'act'" in run("list", "acts", status=2).stderr


def test_a_result_answers_to_each_of_its_names():
    relu = "op: relu\ninputs: {x: {shape: [64], dtype: half}}"
    Path("op.yaml").write_text(f"name: query\n{relu}\n---\nname: key\n{relu}")
    run("tune", "op.yaml", "--trials", "1")
    assert listed("query") == listed("key") == listed() != []


def test_the_list_has_one_line_for_each_result(stored):
    lines = run("list").stdout.splitlines()[1:]
    for line, result in zip(lines, listed(), strict=True):
        assert line.startswith(result["id"])
        assert f"{result['time_us']:.2f} us modelled" in line


def test_show_gives_the_winner_and_the_fastest_trials(stored):
    result = listed()[0]
    (shown,) = json.loads(run("show", result["id"], "--json", "--trials", "1").stdout)
    assert [trial["dims"] for trial in shown["fastest"]] == [result["dims"]]
    text = run("show", result["id"]).stdout
    assert "x float16[4096]" in text
    assert f"dims    i={result['dims']['i']} " in text


def test_a_study_without_a_winner_is_listed_and_shown(workload, db):
    with open_for_writing(db) as store:
        store.open_study(Key.of(workload), workload)
    assert [(r["status"], r["trials"]) for r in listed()] == [("unfinished", 0)]
    assert "no winner" in run("show", "softmax").stdout


def test_remove_takes_several_only_when_told_to(stored, make_workload):
    first, second, gate = listed()
    run("remove", status=2)
    assert second["id"] in run("remove", "act", status=2).stderr
    run("remove", first["id"], "no such name", status=2)
    assert listed() == [first, second, gate]

    assert "1 removed" in run("remove", first["id"]).stdout
    assert listed() == [second, gate]
    assert autotile.tune(make_workload([4096], op="relu", name="act"), trials=2).trials == 2
    run("remove", "act", "--all")
    assert listed() == [gate]
    run("remove", "--all")
    assert listed() == []


def test_stale_results_are_marked_and_removed_alone(stored, workload, monkeypatch):
    monkeypatch.setattr(records, "COMPILER_VERSION", "next")
    autotile.tune(workload, trials=1, verify=False)
    assert [result["status"] for result in listed()] == ["stale"] * 3 + ["tuned"]
    run("remove", "--stale")
    assert [result["name"] for result in listed()] == ["softmax"]


@pytest.mark.parametrize("command", [["list"], ["show", "x"], ["remove", "--all"]])
def test_looking_creates_no_database(command, db):
    assert "no such database" in run(*command, status=2).stderr
    assert not db.exists()


def test_every_operator_and_target_is_listed():
    for command, names in (("operators", OPERATORS), ("targets", SHIPPED_TARGETS)):
        first_words = [line.split()[0] for line in run(command).stdout.splitlines() if line]
        assert set(names) <= set(first_words)
        assert len(json.loads(run(command, "--json").stdout)) == len(names)


def test_init_keeps_an_existing_file_and_space_counts_its_tilings():
    run("init", "softmax", "--target", "ascend910b3")
    assert "op.yaml exists" in run("init", "matmul", status=2).stderr
    (workload,) = autotile.load("op.yaml")
    assert (workload.op, workload.target.name) == ("softmax", "ascend910b3")
    size = len(autotile.space(workload))
    assert f"{size:,} legal tilings" in run("space", "op.yaml").stdout
    (narrowed,) = json.loads(run("space", "op.yaml", "--for", "tilelang", "--json").stdout)
    assert narrowed["size"] < size
    assert narrowed["knobs"]["buffers"] == [1]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("tu", ["tune"]),
        ("init reduce_m", ["reduce_max", "reduce_min", "reduce_mean"]),
        ("tune --for t", ["tilelang", "triton"]),
        ("export dims --format cat", ["catlass"]),
        ("tune --target ascend910b4", ["ascend910b4", "ascend910b4-1"]),
    ],
)
def test_the_shell_is_offered_completions(typed, offered):
    words = {"COMP_WORDS": f"autotile {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert run(env={"_AUTOTILE_COMPLETE": "complete_bash", **words}).stdout.split() == offered
