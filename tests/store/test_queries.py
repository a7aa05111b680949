import itertools

import pytest

from autotile.store import Key, Trial, open_for_writing, queries, records


@pytest.fixture
def store(any_db):
    with open_for_writing(any_db) as store:
        yield store


@pytest.fixture
def key(workload):
    return Key.of(workload)


@pytest.fixture
def study(store, key, workload):
    return store.open_study(key, workload)


@pytest.mark.parametrize(
    "change",
    [
        {"op": "relu"},
        {"shape": (96, 1001)},
        {"dtype": "float32"},
        {"attrs": {"axis": 0}},
        {"cache": "warm"},
        {"target": "ascend910b1"},
        {"target": {"base": "ascend910", "cores": 30}},
    ],
)
def test_what_changes_the_answer_changes_the_key(make_workload, key, change):
    assert Key.of(make_workload(**change)) != key


@pytest.mark.parametrize("version", ["COMPILER_VERSION", "COST_MODEL_VERSION"])
def test_versions_change_the_key(workload, key, monkeypatch, version):
    monkeypatch.setattr(records, version, "next")
    assert Key.of(workload) != key


@pytest.mark.parametrize(
    "change", [{"name": "other"}, {"count": 7}, {"space": {"buffers": 1}}, {"dtype": "fp16"}]
)
def test_labels_and_spellings_leave_the_key_alone(make_workload, key, change):
    assert Key.of(make_workload(**change)) == key


def test_trials_are_kept_once_and_in_order(store, key, study):
    trials = [Trial({"i": 2, "j": 1}, 3.0), Trial({"i": 9, "j": 1}, rejection="too big")]
    store.add_trials(study, trials)
    store.add_trials(study, [Trial({"j": 1, "i": 2}, 3.0)])
    assert store.trials(key) == trials


def test_only_a_faster_trial_replaces_the_winner(store, key, study):
    times = [5.0, 6.0, 5.0, 4.0]
    won = [store.offer_winner(study, Trial({"i": i}, time), 9.0) for i, time in enumerate(times)]
    assert won == [True, False, False, True]
    assert store.winner(key).dims == {"i": 3}


def test_a_verdict_is_gained_and_never_lost(store, key, study):
    for verified in ("off", "full", "off"):
        store.offer_winner(study, Trial({"i": 1}, 5.0, verified=verified), 9.0)
    assert store.winner(key).verified == "full"


def test_a_refuted_winner_gives_way_to_a_verified_one_for_good(store, key, study):
    wrong = Trial({"i": 3}, 3.0)
    for trial in Trial({"i": 1}, 5.0, verified="full"), Trial({"i": 2}, 4.0), wrong:
        store.offer_winner(study, trial, 9.0)
    store.refute(study, wrong.dims, "y[7] differs")
    assert not store.offer_winner(study, wrong, 9.0)
    assert store.winner(key).dims == {"i": 1}
    assert store.refuted(key) == [Trial({"i": 3}, 3.0, "y[7] differs", "failed")]


def test_nearest_is_by_ratio_within_a_family_and_a_target(store, make_workload):
    stored = [make_workload((rows, 1000)) for rows in (10, 50, 100, 180)]
    stored += [make_workload((101, 1000), target="ascend910b1"), make_workload((99, 1000), "fp32")]
    for workload in stored:
        trial = Trial({"i": workload.inputs[0].shape[0]}, 1.0)
        store.offer_winner(store.open_study(Key.of(workload), workload), trial, 1.0)
    nearest = store.nearest_winners(make_workload((100, 1000)), limit=9)
    assert [winner.dims["i"] for winner in nearest] == [180, 50, 10]


def test_a_large_family_still_gives_a_near_shape(store, make_workload, monkeypatch):
    monkeypatch.setattr(queries, "WINDOW", 4)
    for rows, columns in itertools.product([3, 10, 30, 100, 300, 1000], repeat=2):
        workload = make_workload((rows, columns))
        study = store.open_study(Key.of(workload), workload)
        store.offer_winner(study, Trial({"i": rows, "j": columns}, 1.0), 1.0)
    for rows in range(101, 111):  # still being tuned
        store.open_study(Key.of(workload := make_workload((rows, 31))), workload)
    (nearest,) = store.nearest_winners(make_workload((105, 31)), limit=1)
    assert nearest.dims == {"i": 100, "j": 30}


def test_scalars_have_no_neighbours(store, make_workload):
    scalar = make_workload((), op="relu")
    store.offer_winner(store.open_study(Key.of(scalar), scalar), Trial({}, 1.0), 1.0)
    assert list(store.nearest_winners(scalar, limit=1)) == []


def test_a_name_stays_text(store, make_workload):
    workload = make_workload(name="""'); DROP TABLE winners; -- %s :name \\ "层" """.strip())
    store.offer_winner(store.open_study(Key.of(workload), workload), Trial({"i": 1}, 1.0), 1.0)
    assert store.winner(Key.of(workload)).document == workload.to_dict()
