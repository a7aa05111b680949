import json
import subprocess
import sys
from pathlib import Path

import pytest
from commands import run

import autotile
from autotile.compiler.kernels import PASSES
from autotile.errors import VerificationError

RELU = "op: relu\ninputs: {x: {shape: [40000], dtype: float16}}\n"
EXP = RELU.replace("relu", "exp")


@pytest.fixture(autouse=True)
def in_a_folder_with_a_workload(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("op.yaml").write_text(RELU + "name: '[/bold]act'\ncount: 3\n")


def tune(*arguments, status=0):
    return run("tune", "--trials", "4", *arguments, status=status)


def test_tune_compile_export_and_import():
    (tuned,) = json.loads(tune("op.yaml", "--json").stdout)
    assert tuned.keys() >= {"dims", "time_us", "baseline_time_us", "gap"}
    expected = {"name": "[/bold]act", "op": "relu", "count": 3, "trials": 4, "verified": "full"}
    assert tuned.items() >= expected.items()

    run("export", "dims", "--format", "json", "-o", "dims.json")
    assert "1 imported" in run("import", "dims", "dims.json", "--db", "other.db").stdout
    (compiled,) = json.loads(run("compile", "op.yaml", "--db", "other.db", "--json").stdout)
    assert (compiled["dims_from"], compiled["dims"]) == ("tuned", tuned["dims"])
    assert run("compile", "op.yaml").stdout == compiled["source"]
    assert "relu_set_dim_map = {" in run("export", "dims", "op.yaml").stdout


def test_the_summary_gives_dims_time_gain_and_memory(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # the progress bar takes this for a terminal
    result = tune("op.yaml", "--target", "ASCEND910B3")
    for part in ("[/bold]act on ascend910b3", "blocks=", "us modelled", "the heuristic", "UB"):
        assert part in result.stdout
    assert "[/bold]act" in result.stderr


def test_compile_takes_dims_comments_and_a_dump(db):
    flags = ["--dims", '{"blocks": 3}', "--comments", "0", "--dump-after", PASSES[0]]
    result = run("compile", "op.yaml", *flags, "-o", "op.cce")
    dumps, (workload,) = {}, autotile.load("op.yaml")
    kernel = autotile.compile(workload, dims={"blocks": 3}, comments=0, dump=dumps.__setitem__)
    assert Path("op.cce").read_text() == kernel.source
    assert dumps[PASSES[0]] in result.stderr
    assert (result.stdout, db.exists()) == ("", False)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (RELU.replace("relu", "rellu"), ["op", "did you mean 'relu'"]),
        (RELU + "space: {blokcs: 2}", ["space", "did you mean 'blocks'"]),
        (RELU + "target: ascend910b", ["ambiguous"]),
        ("op: [", ["line 1"]),
    ],
)
def test_a_bad_file_stops_everything_before_the_database_is_created(db, text, parts):
    Path("bad.yaml").write_text(text)
    result = tune("op.yaml", "bad.yaml", "--json", status=2)
    (message,) = result.stderr.splitlines()
    assert [part for part in ["bad.yaml", *parts] if part not in message] == []
    assert (result.stdout, db.exists()) == ("", False)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("tune missing.yaml", "missing.yaml"),
        ("tune op.yaml --sampler tp", "did you mean 'tpe'"),
        ("tune op.yaml --db op.yaml", "not an autotile database"),
        ("compile op.yaml --dims {blocks}", "--dims is not valid JSON"),
        ("compile op.yaml --dims [1]", "--dims: expected a mapping"),
        ('compile op.yaml --dims {"blocks":0}', "op.yaml"),
        ("compile op.yaml --dump-after nothing", "unknown pass"),
        ("compile op.yaml -o missing/op.cce", "folder does not exist"),
        ("export dims", "no such database"),
        ("export dims --format jsno", "did you mean 'json'"),
        ("export dims --format csv --json", "contradicts"),
        ("import dims missing.json", "missing.json"),
    ],
)
def test_bad_arguments_exit_2(db, command, message):
    assert message in run(*command.split(), status=2).stderr
    assert not db.exists()


def test_a_wrong_winner_does_not_stop_the_other_workloads(monkeypatch):
    def verify(kernel):
        if "vexp" in kernel.source:
            raise VerificationError("y[7] differs")
        return "full"

    monkeypatch.setattr("autotile.compiler.verification.verify", verify)
    Path("two.yaml").write_text(f"{EXP}---\n{RELU}")
    failed, tuned = json.loads(tune("two.yaml", "--json", status=1).stdout)
    assert (failed["error"], tuned["verified"]) == ("y[7] differs", "full")

    exported = run("export", "dims", "two.yaml", "--json", status=1)
    assert [entry["workload"]["op"] for entry in json.loads(exported.stdout)] == ["relu"]
    assert "has no winner" in exported.stderr


def test_a_workload_too_big_for_its_chip_fails_alone(db):
    Path("tiny.yaml").write_text(EXP + "target: {base: ascend910, ub_bytes: 32}")
    assert "UB overflow" in tune("tiny.yaml", status=2).stderr
    assert not db.exists()
    assert "us modelled" in tune("tiny.yaml", "op.yaml", status=1).stdout


@pytest.mark.parametrize(
    ("error", "message"), [(KeyboardInterrupt, "interrupted"), (KeyError, "internal error")]
)
def test_nothing_ends_in_a_traceback(monkeypatch, error, message):
    def verify(kernel):
        raise error

    monkeypatch.setattr("autotile.compiler.verification.verify", verify)
    assert message in tune("op.yaml", status=1).stderr


def test_version():
    assert run("--version").stdout.startswith("autotile 0.")


def test_help_imports_none_of_the_slow_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "autotile", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "optuna", "pandas", "sqlalchemy"}


RANGED = "op: exp\ninputs: {x: {shape: [n, 64], dtype: float16}}\nranges: {n: [1, 8]}\n"


def test_the_summary_claims_only_the_search_space_and_gives_the_limit_as_explain_does():
    Path("op.yaml").write_text(RELU + "space: {i: 4096, blocks: 4, buffers: 1}")
    summary = tune("op.yaml").stdout
    (explained,) = json.loads(run("explain", "op.yaml", "--json").stdout)
    assert "of 1 tilings in the search space; none of them is faster" in summary
    assert f"reaches {explained['limit']['reached']:.0%} of the hardware's limit" in summary
    assert "stages" not in summary


def test_the_summary_says_when_stages_were_not_searched():
    Path("op.yaml").write_text(
        "op: two\ntarget: ascend910\ninputs: {a: {shape: [64, 64], dtype: float16}}\ncompute: |\n"
        "  e[i, k] = exp(a[i, k])\n  y[i, j] = sum(e[i, k] * a[k, j] for k in range(64))\n"
    )
    assert "1 of 2 searched; the heuristic tiles the rest" in tune("op.yaml", "--no-verify").stdout


def test_a_ranged_time_says_that_it_is_a_mean():
    Path("op.yaml").write_text(RANGED)
    for command in (
        "tune op.yaml --trials 4",
        "compile op.yaml",
        "list",
        "show exp",
        "export dims",
    ):
        assert "mean over the range" in run(*command.split()).output, command


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_no_verify_leaves_winners_unchecked_until_the_next_run(jobs):
    Path("op.yaml").write_text(f"{RELU}---\n{RANGED}")

    def verified(*flags):
        return {one["verified"] for one in json.loads(tune("op.yaml", "--json", *flags).stdout)}

    assert verified("--no-verify", "--jobs", jobs) == {"off"}
    assert "off" not in verified()


def test_a_graph_without_inputs_goes_through_every_command():
    def tensor(name, size, **more):
        return {"tensor_name": name, "data_type": "float32", "shape": [size], **more}

    fill = {"name": "BroadcastTo", "attr": [{"name": "shape", "value": [40]}]}
    fill |= {"input_desc": [[tensor("c", 1, value=2.5)]], "output_desc": [tensor("y", 40)]}
    graph = {"op": "fill", "input_desc": [], "op_desc": [fill], "output_desc": [tensor("y", 40)]}
    Path("fill.info").write_text(json.dumps(graph))
    assert "matches the reference" in tune("fill.info").stdout
    for command in ("list", "show fill", "explain fill.info", "export dims", "report --plots 0"):
        run(*command.split())
    assert "matches the reference" in run("show", "fill").stdout
    run("export", "dims", "--json", "-o", "dims.json")
    assert "1 imported" in run("import", "dims", "dims.json", "--db", "other.db").stdout
    (workload,) = autotile.load("fill.info")
    assert autotile.compile(workload).run()["y"].tolist() == [2.5] * 40


def test_a_name_cannot_colour_the_terminal_or_break_a_line():
    Path("op.yaml").write_text(RELU + 'name: "\\e[32mone\\ntwo"')
    for command in ("tune op.yaml --trials 1 --no-verify", "compile op.yaml -o op.cce"):
        assert r"\x1b[32mone\ntwo on ascend910" in run(*command.split()).output
