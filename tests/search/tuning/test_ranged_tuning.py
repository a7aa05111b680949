import csv
import io
import json
import math
import shutil
from dataclasses import replace

import pytest
from commands import printed
from kernels import GEN2, library

import autotile
from autotile.errors import VerificationError
from autotile.language.tensors.primitives import PRIMITIVES
from autotile.search.tuning import ranged
from autotile.search.tuning.batch import tune_each
from autotile.search.tuning.dispatch import Option, cheapest_cover
from autotile.search.tuning.settings import Settings

RANGE = {"ranges": {"tokens": [1, 48]}}


def softmax(**keys):
    return library("softmax", ["tokens", 200], target=GEN2, keys=RANGE | keys)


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


@pytest.mark.slow
def test_a_range_inside_another_shares_its_probes_and_ends_as_it_would_alone(monkeypatch):
    searched, search = [], ranged._search

    def noted(backend, *rest):
        searched.append(backend.workload.inputs[0].shape[0])
        return search(backend, *rest)

    monkeypatch.setattr(ranged, "_search", noted)
    wide, narrow = (softmax(ranges={"tokens": [1, most]}) for most in (100, 64))
    _, (_, second) = tune_each([wide, narrow], ":memory:", Settings(trials=22, verify=False))
    assert searched == [100, 64, 16, 4]
    assert second == autotile.tune(narrow, ":memory:", trials=22, verify=False)


def test_a_second_run_makes_no_trials(tuned):
    db, result = tuned
    again = autotile.tune(softmax(), db, trials=12)
    assert (again.trials, again.dims) == (0, result.dims)
    assert len(json.loads(printed("list", "--json", "--db", db))) == 1


@pytest.mark.slow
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
    text = printed("export", "dims", "--format", "json", "--db", db)
    (entry,) = json.loads(text)
    assert (entry["dims"], entry["workload"]["ranges"]) == (result.dims, RANGE["ranges"])
    (tmp_path / "dims.json").write_text(text)
    printed("import", "dims", tmp_path / "dims.json", "--db", tmp_path / "b.db")
    assert autotile.compile(softmax(), tmp_path / "b.db").dims == result.dims

    (row,) = csv.DictReader(io.StringIO(printed("export", "dims", "--format", "csv", "--db", db)))
    assert (json.loads(row["dims"]), row["shapes"]) == (result.dims, '[["tokens", 200]]')

    module = {}
    exec(printed("export", "dims", "--db", db), module)
    (pieces,) = module["softmax_set_dim_map"].values()
    for size in (1, 33, 48):
        dims = autotile.compile(softmax(), db).at(tokens=size).dims
        assert module["at_size"](pieces, size) == ((dims["i"], 1), (dims["j"], 1))


def test_the_commands_print_each_piece(tmp_path):
    file, db = tmp_path / "w.json", tmp_path / "a.db"
    file.write_text(json.dumps([softmax().to_dict(), softmax().at(tokens=8).to_dict()]))
    assert "up to 48: i=" in printed("tune", file, "--trials", 3, "--jobs", 2, "--db", db)
    assert autotile.tune(softmax(), db, trials=3).trials == 0
    assert "int64_t tokens" in printed("compile", file, "--db", db)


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


def test_each_piece_of_one_size_is_cut_along_the_other():
    grid, slow = [[1, 2], [10, 20]], {(a, b): 9.0 for a in (1, 2) for b in (10, 20)}
    fast = [(1, 10)], [(1, 20)], [(2, 10), (2, 20)]
    options = [Option({"n": n}, slow | dict.fromkeys(own, 1.0)) for n, own in enumerate(fast)]
    cover = cheapest_cover(grid, options)
    assert cover == [((1, 10), {"n": 0}), ((1, 20), {"n": 1}), ((2, 20), {"n": 2})]


def test_two_sizes_are_tuned_stored_explained_and_exported(tmp_path):
    ranges = {"ranges": {"rows": [1, 4], "columns": [100, 200]}}
    workload = library("softmax", ["rows", "columns", "half"], target=GEN2, keys=ranges)
    db, file = tmp_path / "a.db", tmp_path / "a.yaml"
    file.write_text(json.dumps(workload.to_dict(), sort_keys=True))
    result = autotile.tune(workload, db, trials=22)
    assert (result.verified, result.time_us <= result.baseline_time_us) == ("full", True)
    kernel = autotile.compile(autotile.load(file)[0], db)
    assert (kernel.dims_from, kernel.dims) == ("tuned", result.dims)
    assert "up to 4 by 200: " in printed("tune", file, "--db", db, "--trials", 22)
    explained = printed("explain", file, "--db", db, "--at", "rows=3,columns=150", "--json")
    assert '"columns": 150' in explained
    assert "at columns = 200" in printed("explain", file, "--db", db)
    module = {}
    exec(printed("export", "dims", "--db", db), module)
    (value,) = module["softmax_other_knobs"].values()
    assert (
        module["at_size"](value, 3, 150)["buffers"]
        == kernel.at(rows=3, columns=150).dims["buffers"]
    )
