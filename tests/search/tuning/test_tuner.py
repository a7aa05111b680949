from dataclasses import replace

import pytest

import autotile
from autotile.errors import DimsError, InputError, VerificationError
from autotile.search.backends import native
from autotile.search.tuning import best_first, studies
from autotile.store import Key, open_for_reading

SAMPLERS = ["auto", "tpe", "random", "grid"]


@pytest.fixture(autouse=True)
def no_early_stop(monkeypatch):
    monkeypatch.setattr(best_first, "GAP", -1)


def stored_trials(workload, db=None):
    with open_for_reading(db) as store:
        return store.trials(Key.of(workload))


def stored_winner(workload):
    with open_for_reading(None) as store:
        return store.winner(Key.of(workload))


def quick(workload, **settings):
    return autotile.tune(workload, **{"trials": 14, "verify": False} | settings)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_run_starts_at_the_heuristic_and_tries_legal_dims_once(workload, sampler, capfd):
    result = quick(workload, sampler=sampler)
    trials, space = stored_trials(workload), autotile.space(workload)
    assert len({space.index(trial.dims) for trial in trials}) == result.trials == 14
    assert trials[0].dims == space.heuristic
    assert result.baseline_time_us == trials[0].time_us
    best = min(trials, key=lambda trial: trial.time_us)
    assert (result.dims, result.time_us) == (best.dims, best.time_us)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "sampler", [pytest.param(one, marks=[pytest.mark.slow] * (one != "auto")) for one in SAMPLERS]
)
def test_an_interrupted_run_ends_as_an_uninterrupted_one(workload, sampler, tmp_path):
    def interrupt(workload, planned, done):
        if done == 12:
            raise KeyboardInterrupt

    quick(workload, sampler=sampler, trials=16, db=tmp_path / "whole.db")
    with pytest.raises(KeyboardInterrupt):
        quick(workload, sampler=sampler, trials=16, progress=interrupt)
    assert stored_winner(workload) is None
    assert quick(workload, sampler=sampler, trials=16).trials == 4
    assert stored_trials(workload) == stored_trials(workload, tmp_path / "whole.db")


def test_trials_reach_the_store_while_the_run_goes_on(workload, monkeypatch):
    monkeypatch.setattr(studies, "WRITE_INTERVAL_S", -1)
    seen = []
    quick(workload, trials=3, progress=lambda *_: seen.append(len(stored_trials(workload))))
    assert seen == [0, 1, 2]


def test_a_finished_run_runs_only_what_is_asked_for_beyond_it(workload):
    assert [quick(workload, trials=trials).trials for trials in (8, 8, 5, 11)] == [8, 0, 0, 3]


def test_a_finished_run_gives_its_gap_again_without_any_bounds(workload, monkeypatch):
    first = autotile.tune(workload, trials=1)
    monkeypatch.delattr("autotile.compiler.bounds.lower_bounds")
    assert first.gap > 0
    assert autotile.tune(workload, trials=1) == replace(first, trials=0)


@pytest.mark.slow
def test_the_seed_chooses_the_run(workload):
    assert quick(workload, sampler="random", seed=1).trials == 14
    assert quick(workload, sampler="random", seed=2).trials > 0


@pytest.mark.parametrize("free", [(), ("blocks",)])
def test_a_small_space_is_enumerated(make_workload, workload, free):
    heuristic = autotile.space(workload).heuristic
    narrow = make_workload(space={k: v for k, v in heuristic.items() if k not in free})
    space, result = autotile.space(narrow), quick(narrow, trials=200)
    assert (result.trials, result.gap) == (len(space), 0.0)
    assert result.time_us == min(autotile.compile(narrow, dims=dims).time_us for dims in space)


def test_a_narrow_space_gets_its_own_best_and_leaves_the_winner(make_workload, workload):
    wide = quick(workload)
    narrow = quick(make_workload(space={"blocks": 1}))
    assert narrow.dims["blocks"] == 1
    assert narrow.time_us > wide.time_us
    assert stored_winner(workload).dims == wide.dims


def test_a_finished_narrow_space_does_not_finish_a_wide_one(make_workload, workload):
    narrow = quick(make_workload(space={"blocks": 1}))
    wide = quick(workload)
    assert wide.trials > 0
    assert stored_winner(workload).time_us == wide.time_us < narrow.time_us


def test_a_rejected_candidate_is_stored_with_its_reason(workload, monkeypatch):
    heuristic, build = autotile.space(workload).heuristic, native.build

    def fussy_build(workload, dims, **options):
        if dims != heuristic:
            raise DimsError("no event id is left")
        return build(workload, dims, **options)

    monkeypatch.setattr(native, "build", fussy_build)
    assert quick(workload).dims == heuristic
    assert [trial.rejection for trial in stored_trials(workload)[1:]] == 13 * [
        "no event id is left"
    ]


def test_an_unverified_winner_is_verified_later_without_trials(workload):
    assert quick(workload).verified == "off"
    result = quick(workload, verify=True)
    assert (result.trials, result.verified, stored_winner(workload).verified) == (0, "full", "full")


def test_a_wrong_winner_is_loud_and_never_comes_back(workload, monkeypatch):
    def mismatch(kernel):
        raise VerificationError("y[7] differs")

    wrong = quick(workload)
    monkeypatch.setattr("autotile.compiler.verification.verify", mismatch)
    with pytest.raises(VerificationError, match="differs"):
        quick(workload, verify=True)
    assert stored_winner(workload) is None
    again = quick(workload)
    assert again.trials == 0
    assert autotile.compile(workload).dims == again.dims != wrong.dims


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"trials": 0}, "trials"), ({"seed": -1}, "seed"), ({"sampler": "randon"}, "'random'")],
)
def test_bad_settings_are_refused_before_the_database_is_created(db, workload, settings, message):
    with pytest.raises(InputError, match=message):
        quick(workload, **settings)
    assert not db.exists()


def test_tritons_backend_refuses_an_operator_of_the_library():
    relu = {"op": "relu", "inputs": {"x": {"shape": [64], "dtype": "half"}}}
    with pytest.raises(autotile.AutotileError, match="takes only Triton kernels"):
        autotile.tune(autotile.Workload.from_dict(relu), ":memory:", backend="triton")
