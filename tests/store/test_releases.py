"""Every release's database stays usable, and its winners stay served."""

import csv
import io
import json
import shutil

import pytest
from store.releases.make import RELEASES, workloads_in
from typer.testing import CliRunner

import autotile
from autotile.akg.installation import Installation
from autotile.cli import app
from autotile.exports.entries import select_winners
from autotile.exports.exporting import export_dims
from autotile.exports.importing import import_dims
from autotile.machine.targets import resolve_target
from autotile.store import open_for_reading, open_for_writing, records
from autotile.store.inventory import remove_studies

FIRST = RELEASES / "0.1.0"


@pytest.fixture(scope="module")
def workloads():
    """That release gave a model no workloads for its changes of layout."""
    return {one.name: one for one in workloads_in(FIRST) if "nd" not in one.op.split("_to_")}


@pytest.fixture
def stored(db, monkeypatch):
    """The first release's winners by name, backend and timing, under a later compiler and model."""
    monkeypatch.setattr(records, "COMPILER_VERSION", "next")
    monkeypatch.setattr(records, "COST_MODEL_VERSION", "next")
    shutil.copy(FIRST / "winners.db", db)
    with open_for_reading(db) as store:
        return {(w.document["name"], w.key.backend, w.key.timing): w for w in store.winners()}


def test_the_first_releases_winners_are_served_and_exported(stored, workloads, db):
    exported = {one["workload"]["name"]: one for one in json.loads(export_dims("json").text)}
    asked = select_winners(db, [*workloads.values()])
    assert exported.keys() == workloads.keys()
    assert not asked.untuned
    kept = set()
    for entry, (name, workload) in zip(asked.entries, workloads.items(), strict=True):
        measured = stored.get((name, "native", "measured"))
        winner = measured or stored[name, "native", "modelled"]
        old, heuristic = (autotile.compile(workload, ":memory:", d) for d in (winner.dims, None))
        kernel = autotile.compile(workload)
        assert old.dims == winner.dims, name
        if measured or old.time_us <= heuristic.time_us:
            assert (kernel.dims, kernel.dims_from, kernel.stale) == (winner.dims, "tuned", True)
            assert exported[name]["dims"] == winner.dims
            kept.add(name)
        else:
            assert (kernel.dims, kernel.dims_from) == (heuristic.dims, "heuristic")
        assert kernel.measured_time_us == (measured and measured.time_us)
        assert entry.dims == kernel.dims
        assert entry.winner.time_us == (kernel.measured_time_us or kernel.time_us)
        assert exported[name]["stale"]
    assert kept >= workloads.keys() - {"int8_product"}  # which has moved to the cube
    assert db.read_bytes() == (FIRST / "winners.db").read_bytes()


def test_every_format_and_command_says_stale(stored, workloads):
    rows = list(csv.DictReader(io.StringIO(export_dims("csv").text)))
    assert {row["stale"] for row in rows} == {"True"}
    wanted = [workloads[name] for name in ("measured", "calibrated")]
    for name in ("python", "ascendc", "triton"):
        assert "stale" in export_dims(name, workloads=wanted).text, name
    for command, more in ("compile", []), ("explain", ["--name", "vector"]):
        arguments = [command, str(FIRST / "workloads.yaml"), *more]
        assert "stale" in CliRunner().invoke(app, arguments).output
        assert json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)[0]["stale"]


def test_a_consumers_tiling_outlives_a_search_without_its_rules(stored, workloads):
    def configs():
        text = export_dims("triton", workloads=[workloads["measured"]]).text
        return [line.partition("#")[0] for line in text.splitlines() if "BLOCK" in line]

    with open_for_writing(None) as store:
        remove_studies(store, [stored["measured", "native", "measured"].key])
    before = configs()
    autotile.tune(workloads["measured"], trials=1, verify=False)
    assert len(before) > 2
    assert set(before) <= set(configs())


def test_a_stale_neighbour_lends_its_dims(stored, make_workload):
    kernel = autotile.compile(make_workload((4090, 100)))
    assert (kernel.dims_from, kernel.stale) == ("nearest", True)
    assert kernel.dims == stored["vector", "native", "modelled"].dims


@pytest.mark.parametrize("is_installed", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_akgs_winner_is_timed_again_where_akg_is(stored, is_installed, tmp_path, monkeypatch):
    if not is_installed:
        monkeypatch.setenv("AUTOTILE_AKG", str(tmp_path / "absent"))
    elif not Installation.of_user().exists:
        pytest.skip("AKG is absent: run `autotile akg install`")
    winner = stored["Fused_Mul_Add", "akg", "modelled"]
    (entry,) = select_winners(None, backend="akg").entries
    assert entry.dims == winner.dims != {}
    assert entry.winner.renewal == ("timed_again" if is_installed else "stored_time")
    if not is_installed:
        assert entry.winner.time_us == winner.time_us
        assert "not timed again" in " ".join(export_dims("akg").notes)


def test_a_measured_winner_keeps_its_rank_and_its_label(stored, workloads, db, tmp_path):
    workload, winner = workloads["measured"], stored["measured", "native", "measured"]
    autotile.tune(workload, trials=2, verify=False)
    (export := tmp_path / "dims.json").write_text(export_dims("json", workloads=[workload]).text)
    import_dims(str(export), from_export := tmp_path / "from_export.db")
    import_dims(str(db), from_db := tmp_path / "from_db.db")
    for one in db, from_export, from_db:
        kernel = autotile.compile(workload, one)
        assert (kernel.dims, kernel.measured_time_us) == (winner.dims, winner.time_us)
        assert kernel.stale


@pytest.mark.parametrize(("file", "chip"), [("joint", "ascend910"), ("separate", "ascend910b3")])
def test_a_target_without_a_base_gains_what_its_generation_has_gained(file, chip):
    own, shipped = resolve_target(FIRST / f"{file}.yaml"), resolve_target(chip)
    assert own.constants.keys() == shipped.constants.keys()
    assert (own.instructions, set(own.dtypes)) == (shipped.instructions, set(shipped.dtypes))
    assert own.extra_operands == shipped.extra_operands


def test_a_released_database_opens_for_writing(db):
    shutil.copy(FIRST / "small.db", db)
    with open_for_writing(db) as store:
        winners = store.winners()
        for winner in winners:
            assert winner.dims in [trial.dims for trial in store.trials(winner.key)]
    assert len(winners) == 5

    assert import_dims(str(db), db).skipped == 0
    for workload in autotile.load(FIRST / "small.yaml"):
        kernel = autotile.compile(workload)
        assert kernel.dims_from == "tuned"
        assert autotile.tune(workload, trials=1).time_us <= kernel.time_us
