"""Winners that an upgrade has left under other keys."""

from dataclasses import replace

import pytest

import autotile
from autotile.exports.entries import select_winners
from autotile.exports.exporting import export_dims
from autotile.store import Key, Store, Trial, open_for_writing, records, schema
from autotile.store.records import digest

SHAPE = (4096, 100)


@pytest.fixture(scope="module")
def good(make_workload):
    result = autotile.tune(make_workload(SHAPE), ":memory:", trials=8, verify=False)
    assert result.time_us < result.baseline_time_us
    return result.dims


def store_as(workload, dims, timing="modelled", document=None, **parts):
    """As a release would have, whose key for the workload differed in these `parts`."""
    key = Key.of(workload, timing=timing)._replace(**parts)
    with open_for_writing(None) as store, store.transaction():
        study = store.open_study(key, workload)
        store.offer_winner(study, Trial(dims, 1e-3, verified="full"), 1.0)
        family = {"family_digest": digest([key, "another family"])}
        changes = family | {"workload": document or workload.to_dict()}
        for table, column, values in (
            (schema.studies, "id", changes),
            (schema.winners, "study_id", family),
        ):
            store.connection.execute(table.update().where(table.c[column] == study).values(values))


@pytest.mark.parametrize(
    "part", ["compiler_version", "model_version", "workload_digest", "target_digest"]
)
@pytest.mark.parametrize("has_few_families", [True, False])
def test_a_stale_winner_is_served_and_timed_again(
    any_db, make_workload, good, part, has_few_families, monkeypatch
):
    monkeypatch.setattr(Store, "_has_few_families", has_few_families)
    workload = make_workload(SHAPE)
    lacking_a_default = {key: value for key, value in workload.to_dict().items() if key != "attrs"}
    store_as(workload, good, document=lacking_a_default, **{part: "old"})
    kernel = autotile.compile(workload)
    assert (kernel.dims, kernel.dims_from, kernel.stale) == (good, "tuned", True)
    for asked in None, [workload]:
        (entry,) = select_winners(None, asked).entries
        assert (entry.dims, entry.winner.time_us) == (good, kernel.time_us)
        assert entry.winner.verified == ("off" if part == "compiler_version" else "full")
    near = autotile.compile(make_workload((4090, 100)))
    assert (near.dims, near.dims_from) == (good, "nearest")


@pytest.mark.parametrize(
    "other", [{"attrs": {"axis": 0}}, {"op": "relu"}, {"cache": "warm"}, {"target": "ascend910b1"}]
)
def test_another_workloads_stale_winner_is_not_served(make_workload, good, other):
    store_as(make_workload(SHAPE), good, compiler_version="old")
    assert autotile.compile(make_workload(SHAPE, **other)).dims_from == "heuristic"


def test_a_faster_heuristic_displaces_only_a_modelled_winner(make_workload, good):
    workload = make_workload(SHAPE)
    heuristic, slow = autotile.compile(workload).dims, good | {"blocks": 1}
    store_as(workload, slow, model_version="old")
    assert autotile.compile(workload).dims_from == "heuristic"
    (entry,) = select_winners(None).entries
    assert (entry.dims, entry.winner.renewal) == (heuristic, "displaced")

    store_as(workload, slow, "measured", compiler_version="old")
    store_as(workload, good)
    kernel = autotile.compile(workload)
    assert (kernel.dims, kernel.measured_time_us, kernel.stale) == (slow, 1e-3, True)
    assert [entry.dims for entry in select_winners(None).entries] == [slow]


def test_illegal_stale_dims_are_counted_and_left_out(workload):
    store_as(workload, {"retired_knob": 2}, compiler_version="old")
    assert autotile.compile(workload).dims_from == "heuristic"
    everything = select_winners(None)
    assert (everything.entries, everything.stale) == ([], 1)
    assert select_winners(None, [workload]).untuned == [workload]


def test_a_models_node_keeps_its_winner_when_the_loader_spells_it_otherwise(
    make_workload, monkeypatch
):
    def node(compute):
        workload = make_workload(SHAPE, op="own", name="scale", compute=compute)
        return replace(workload, origin="model.onnx, node scale")

    old = autotile.tune(node("y[i, j] = x[i, j] * 2"), trials=8, verify=False)
    respelt = node("y[i, j] = x[i, j] + x[i, j]")
    assert autotile.compile(respelt).dims_from != "tuned"
    monkeypatch.setattr(records, "COMPILER_VERSION", "next")
    kernel = autotile.compile(respelt)
    assert (kernel.dims, kernel.dims_from, kernel.stale) == (old.dims, "tuned", True)
    assert autotile.compile(replace(respelt, origin="mine.yaml")).dims_from != "tuned"
    autotile.tune(respelt, trials=1, verify=False)
    assert "stale" not in export_dims("python").text
