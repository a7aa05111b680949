import math

import pytest

import autotile
from autotile import reports
from autotile.errors import InputError
from autotile.explanation.explanations import explain
from autotile.search.tuning import Settings, tune_each


def akg_study(results):
    return results.study(backend="akg")


def test_winners_are_what_tuning_returned(stored, results):
    winner = results.winners.loc[results.study("rows", "ascend910")]
    tuned = stored.tuned[0]
    assert (winner["dims"], winner["time_us"]) == (tuned.dims, tuned.time_us)
    assert winner["gain"] == tuned.baseline_time_us / tuned.time_us
    assert winner["total_us"] == 300 * tuned.time_us
    assert (winner["inputs"], winner["trials"]) == ("float16[512,1000]", tuned.trials)


def test_a_study_without_a_winner_is_still_a_workload(results):
    unfinished = results.workloads.drop(results.winners.index)
    assert unfinished[["name", "trials", "rejected"]].values.tolist() == [
        ["hopeless", 1, 1],
        ["interrupted", 0, 0],
    ]


def test_the_best_so_far_passes_over_rejected_and_wrong_trials(results):
    search = results.search(akg_study(results))
    assert search["best_us"].tolist() == pytest.approx([math.nan, 40, 40, 40, 20, 20], nan_ok=True)
    assert search["dims.loop0"].tolist() == [64, 2, 32, 8, 4, 1]


def test_like_rejections_are_counted_together(results):
    assert results.rejections(akg_study(results))["trials"].to_dict() == {
        "UB overflow": 2,
        "timed out after N s": 1,
        "wrong result": 1,
    }


def test_a_model_counts_each_workload_once_and_prefers_a_measured_time(stored, results):
    model = results.model()
    assert model[["name", "timing", "stale", "total_us"]].values.tolist() == [
        ["rows", "modelled", False, 300 * stored.tuned[0].time_us],
        [stored.markup, "measured", False, 18.0],
        ["old", "modelled", True, 3.0],
    ]
    assert model["share"].sum() == pytest.approx(1)
    assert results.model(backend="akg")["total_us"].tolist() == [300 * 20.0]


def test_a_file_gives_the_names_and_counts_and_repeats_add_up(stored, make_workload):
    twice = [make_workload((512, 1000), name=name, count=n) for name, n in (("a", 2), ("b", 5))]
    untuned = make_workload((7, 7))
    results = reports.read(stored.db, only=[*twice, untuned])
    assert results.model()[["name", "count"]].values.tolist() == [["a, b", 7]]
    assert results.untuned == [untuned]
    assert set(results.trials["name"]) == {"a, b"}


def test_equal_workloads_of_one_run_keep_their_names_and_counts(make_workload):
    twice = [make_workload(op="relu", name=name, count=n) for name, n in (("a", 2), ("b", 5))]
    for _ in range(2):
        list(tune_each(twice, None, Settings(trials=1, verify=False)))
    results = reports.read()
    assert results.model()[["name", "count"]].values.tolist() == [["a, b", 7]]
    assert results.study("a") == results.study("b")


def test_two_targets_are_compared_on_what_they_share(stored, results):
    (pair,) = results.compare().to_dict("records")
    assert (pair["target_first"], pair["target_second"]) == ("ascend910", "ascend910b3")
    assert pair["speedup"] == stored.tuned[0].time_us / stored.tuned[1].time_us
    assert results.compare("ascend910b3")["speedup"][0] == pytest.approx(1 / pair["speedup"])


def test_a_target_keeps_only_its_studies(stored):
    assert list(reports.read(stored.db, target="Ascend910B3").workloads["name"]) == [
        "rows",
        "ranged",
    ]


def test_chips_that_share_a_name_are_told_apart(make_workload):
    for cores in (8, 16):
        target = {"base": "ascend910", "name": "mine", "cores": cores}
        autotile.tune(make_workload(op="relu", target=target), trials=1, verify=False)
    results = reports.read()
    assert len(results.targets) == 2
    assert len(results.compare()) == 1


def test_an_unknown_name_gets_a_suggestion(results):
    with pytest.raises(InputError, match="did you mean 'rows'"):
        results.study("row")


def test_an_empty_database_has_the_same_columns(results, empty_db):
    empty = reports.read(empty_db)
    for table in ("workloads", "trials", "winners"):
        assert getattr(empty, table).empty
        assert getattr(empty, table).dtypes.equals(getattr(results, table).dtypes)


def test_a_study_that_serves_both_phases_is_in_each(make_workload, db):
    head = [
        make_workload(op="exp", name=f"{x}/head", count=n)
        for x, n in (("prefill", 2), ("decode", 5))
    ]
    layers = [*head, make_workload(op="relu", name="decode/act")]
    for layer in layers:
        autotile.tune(layer, db, 1, verify=False)
    results = reports.read(db, layers)
    phases = results.phases()
    assert {
        phase: dict(zip(own["name"], own["count"], strict=True)) for phase, own in phases.items()
    } == {
        "prefill": {"prefill/head": 2},
        "decode": {"decode/head": 5, "decode/act": 1},
    }
    assert [own["share"].sum() for own in phases.values()] == pytest.approx([1, 1])
    details, explained = results.details(phases["prefill"]).iloc[0], explain(head[0], db).analysis
    assert (details["of_limit"], details["vec"]) == (
        explained.limit.reached,
        explained.pipes["vec"].busy,
    )
