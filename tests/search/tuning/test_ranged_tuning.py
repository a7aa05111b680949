import csv
import io
import json
import math
import shutil
from dataclasses import replace

import pytest
from kernels import GEN2, library
from typer.testing import CliRunner

import autotile
from autotile.cli import app
from autotile.errors import VerificationError
from autotile.language.tensors.primitives import PRIMITIVES
from autotile.search.tuning.dispatch import Option, cheapest_cover

RANGE = {"ranges": {"tokens": [1, 48]}}


def softmax(**keys):
    return library("softmax", ["tokens", 200], target=GEN2, keys=RANGE | keys)


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    db = tmp_path_factory.mktemp("ranges") / "a.db"
    return db, autotile.tune(softmax(), db, trials=12)


def test_the_winner_is_a_verified_dispatch_that_compile_serves(tuned):
    db, result = tuned
    ends = [piece["up_to"] for piece in result.dims["pieces"]]
    assert ends == sorted(set(ends))
    assert (len(ends) <= 4, ends[-1]) == (True, 48)
    assert 2 < result.trials <= 12
    assert result.time_us <= result.baseline_time_us
    assert result.verified == "full"
    kernel = autotile.compile(softmax(), db)
    assert (kernel.dims_from, kernel.dims) == ("tuned", result.dims)
    assert kernel.time_us == result.time_us


def test_a_second_run_makes_no_trials(tuned):
    db, result = tuned
    again = autotile.tune(softmax(), db, trials=12)
    assert (again.trials, again.dims) == (0, result.dims)
    assert len(json.loads(command("list", "--json", "--db", db))) == 1


def test_more_trials_search_again(tuned, tmp_path):
    db, result = tuned
    further = autotile.tune(softmax(), shutil.copy(db, tmp_path / "b.db"), 13, verify=False)
    assert further.trials > 0
    assert further.time_us <= result.time_us


def test_a_narrower_range_borrows_the_pieces_and_a_fixed_size_does_not(tuned):
    db, _ = tuned
    assert autotile.compile(softmax(ranges={"tokens": [2, 30]}), db).dims_from == "nearest"
    assert autotile.compile(softmax(ranges={"tokens": [1, 500]}), db).dims_from == "heuristic"
    assert autotile.compile(softmax().at(tokens=48), db).dims_from == "heuristic"


def test_exports_and_imports_carry_the_dispatch(tuned, tmp_path):
    db, result = tuned
    text = command("export", "dims", "--format", "json", "--db", db)
    (entry,) = json.loads(text)
    assert (entry["dims"], entry["workload"]["ranges"]) == (result.dims, RANGE["ranges"])
    (tmp_path / "dims.json").write_text(text)
    command("import", "dims", tmp_path / "dims.json", "--db", tmp_path / "b.db")
    assert autotile.compile(softmax(), tmp_path / "b.db").dims == result.dims

    (row,) = csv.DictReader(io.StringIO(command("export", "dims", "--format", "csv", "--db", db)))
    assert (json.loads(row["dims"]), row["shapes"]) == (result.dims, '[["tokens", 200]]')

    module = {}
    exec(command("export", "dims", "--db", db), module)
    (pieces,) = module["softmax_set_dim_map"].values()
    for size in (1, 33, 48):
        dims = autotile.compile(softmax(), db).at(tokens=size).dims
        assert module["at_size"](pieces, size) == ((dims["i"], 1), (dims["j"], 1))


def test_the_commands_print_each_piece(tmp_path):
    file, db = tmp_path / "w.json", tmp_path / "a.db"
    file.write_text(json.dumps([softmax().to_dict(), softmax().at(tokens=8).to_dict()]))
    assert "up to 48: i=" in command("tune", file, "--trials", 3, "--jobs", 2, "--db", db)
    assert autotile.tune(softmax(), db, trials=3).trials == 0
    assert "int64_t tokens" in command("compile", file, "--db", db)


def test_every_piece_obeys_the_space():
    workload = softmax(space={"buffers": 3, "blocks": [2, 5]})
    for piece in autotile.tune(workload, ":memory:", trials=6).dims["pieces"]:
        assert (piece["dims"]["buffers"], piece["dims"]["blocks"] in (2, 5)) == (3, True)


@pytest.mark.parametrize("trials", [1, 3])
def test_trials_is_a_ceiling(trials):
    assert 1 <= autotile.tune(softmax(), ":memory:", trials, verify=False).trials <= trials


def test_a_wrong_kernel_is_not_stored(tmp_path, monkeypatch):
    wrong = replace(PRIMITIVES["sigmoid"], expansion=PRIMITIVES["tanh"].expansion)
    monkeypatch.setitem(PRIMITIVES, "sigmoid", wrong)
    workload = library("sigmoid", ["tokens", 21], keys=RANGE)
    with pytest.raises(VerificationError, match="wrong at tokens = 1 "):
        autotile.tune(workload, tmp_path / "a.db", trials=1)
    with pytest.raises(VerificationError):
        autotile.compile(workload, tmp_path / "a.db")


def test_the_cover_is_the_cheapest_of_at_most_four_pieces():
    sizes = range(1, 7)

    def specialist(size, time):
        return Option(
            {"for": size}, {(n,): time if n == size else 10 + abs(n - size) for n in sizes}
        )

    options = [specialist(size, math.exp(-size)) for size in sizes]
    cover = cheapest_cover([sizes], options)
    assert [(up_to, dims["for"]) for (up_to,), dims in cover] == [(3, 3), (4, 4), (5, 5), (6, 6)]
    alike = [Option({"for": n}, {(m,): 1 - (m == n) / 1000 for m in sizes}) for n in sizes]
    assert len(cheapest_cover([sizes], alike)) == 1
