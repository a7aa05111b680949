import json

import pytest
from typer.testing import CliRunner

import autotile
from autotile.cli import app
from autotile.store import Key, Trial, open_for_writing

ROWS = "name: '[bold]rows'\nop: softmax\ninputs: {x: {shape: [512, 1000], dtype: float16}}\n"
PRODUCT = """name: product
op: matmul
inputs: {a: {shape: [1024, 1024], dtype: float16}, b: {shape: [1024, 1024], dtype: float16}}
"""


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "op.yaml"
    path.write_text(ROWS)
    return path


def run(*arguments, columns=100):
    return CliRunner(env={"COLUMNS": str(columns)}).invoke(app, ["explain", *map(str, arguments)])


def test_it_says_where_the_dims_came_from_and_creates_no_database(file, db):
    assert "(the heuristic's" in run(file).stdout
    assert not db.exists()
    result = autotile.tune(autotile.load(file)[0], trials=3, verify=False)
    text = run(file).stdout
    assert text.startswith("[bold]rows on ascend910: softmax of float16[512,1000]\n")
    assert "(the stored winner)" in text
    assert f"{result.time_us:.2f} us modelled" in text


@pytest.mark.parametrize("columns", [80, 100])
@pytest.mark.parametrize("document", [ROWS, PRODUCT], ids=["vector", "cube"])
def test_it_is_one_screen_with_every_part(file, document, columns):
    file.write_text(document)
    lines = run(file, columns=columns).stdout.splitlines()
    labels = {line[:14].strip() for line in lines}
    assert labels >= {"dims", "time", "bottleneck", "limit", "cores", "mte2", "vec", "mte3"}
    assert labels >= {"scalar", "UB", "padding", "traffic", "neighbours"}
    assert labels >= ({"masks"} if document == ROWS else {"mte1", "mac", "L1", "L0A", "L0C"})
    assert len(lines) <= 48
    assert max(map(len, lines)) <= columns


def test_given_dims_stand_beside_the_winner(file, tmp_path):
    (workload,) = autotile.load(file)
    winner = autotile.tune(workload, trials=3, verify=False)
    own = autotile.compile(workload, dims={"i": 1, "blocks": 2})
    given = ("--dims", '{"i": 1, "blocks": 2}')
    (line,) = (line for line in run(file, *given).stdout.splitlines() if line.startswith("  time"))
    assert line.index(f"{own.time_us:,.2f} us") < line.index(f"{winner.time_us:.2f} us")
    assert f"{own.time_us / winner.time_us:.2f}x as long" in line

    (fields,) = json.loads(run(file, *given, "--json", "--trace", tmp_path / "t.json").stdout)
    assert (fields["dims"], fields["dims_from"]) == (own.dims, "given")
    assert (fields["beside"]["dims"], fields["beside"]["dims_from"]) == (winner.dims, "tuned")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert len({event["pid"] for event in events}) == 2


def test_a_measured_winner_shows_both_times(file, db):
    (workload,) = autotile.load(file)
    kernel = autotile.compile(workload, dims={"i": 2})
    with open_for_writing(db) as store:
        study = store.open_study(Key.of(workload, timing="measured"), workload)
        store.offer_winner(study, Trial(kernel.dims, 77.0), None)
    text = run(file).stdout
    assert "measured    77.00 us" in text
    assert f"{kernel.time_us:.2f} us modelled" in text


def test_a_name_picks_one_workload_of_several(file):
    file.write_text(f"{ROWS}---\n{PRODUCT}")
    assert len(json.loads(run(file, "--json").stdout)) == 2
    assert [one["op"] for one in json.loads(run(file, "--json", "--name", "product").stdout)] == [
        "matmul"
    ]


def test_it_takes_cce_source(file, tmp_path):
    kernel, source = autotile.compile(autotile.load(file)[0]), tmp_path / "kernel.cce"
    source.write_text(kernel.source)
    assert f"{kernel.time_us:.2f} us modelled" in run(source).stdout
    assert "--dims is for a workload file" in run(source, "--dims", "{}").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--dims", '{"i": 512}', "--name", "[bold]row"], "did you mean '[bold]rows'"),
        (["--dims", '{"i": 512, "j": 1000}'], "UB overflow"),
        (["--dims", '{"block": 2}'], "did you mean 'blocks'"),
        (["--blocks", "4"], "--blocks is for a .cce file"),
        (["--trace", "no/such/folder/t.json"], "its folder does not exist"),
    ],
)
def test_bad_input_gets_one_message(file, arguments, cause):
    result = run(file, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_ranged_workload_shows_its_pieces_and_one_size(file):
    file.write_text(ROWS.replace("512", "tokens") + "ranges: {tokens: [1, 4096]}")
    kernel = autotile.compile(autotile.load(file)[0])
    text = run(file).stdout
    assert f"{kernel.time_us:.2f} us modelled, as the geometric mean" in text
    assert f"{kernel.at(tokens=4096).time_us:.2f} us modelled:" in text

    (fields,) = json.loads(run(file, "--at", "tokens=100", "--json").stdout)
    sized = kernel.at(tokens=100)
    assert (fields["dims"], fields["time_us"]) == (sized.dims, sized.time_us)
    assert fields["loads"]["once"] == 100 * 1000 * 2
    assert len(fields["range"]["pieces"]) == len(kernel.dims["pieces"])
    assert run(file, "--at", "tokens=5000").exit_code == 2


def test_the_trace_is_never_written_over_the_workload(file):
    assert (run(file, "--trace", file).exit_code, file.read_text()) == (2, ROWS)
