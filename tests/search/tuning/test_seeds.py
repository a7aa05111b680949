import pytest

import autotile
from autotile.store import Key, Trial, open_for_reading, open_for_writing, records


def quick(workload, trials, **settings):
    return autotile.tune(workload, trials=trials, verify=False, **settings)


def tried(workload):
    with open_for_reading(None) as store:
        return [trial.dims for trial in store.trials(Key.of(workload))]


def crown(workload, dims):
    with open_for_writing(None) as store:
        store.offer_winner(store.open_study(Key.of(workload), workload), Trial(dims, 1e-3), 1.0)


def far_from_the_heuristic(workload):
    space = autotile.space(workload)
    return next(dims for dims in space.sample(50) if dims["blocks"] != space.heuristic["blocks"])


@pytest.mark.parametrize("version", ["COMPILER_VERSION", "COST_MODEL_VERSION"])
def test_a_stale_winner_is_tried_at_once(workload, monkeypatch, version):
    crown(workload, old := far_from_the_heuristic(workload))
    monkeypatch.setattr(records, version, "next")
    result = quick(workload, 2, sampler="grid")
    assert old in tried(workload)
    assert 1e-3 < result.time_us <= autotile.compile(workload, dims=old).time_us
    with open_for_reading(None) as store:
        assert len(store.winners()) == 2


def test_a_changed_target_file_is_seeded_by_its_old_winner(make_workload, tmp_path):
    def on_chip(clock_mhz):
        (tmp_path / "chip.yaml").write_text(f"base: ascend910\nclock_mhz: {clock_mhz}\n")
        return make_workload(target=str(tmp_path / "chip.yaml"))

    crown(before := on_chip(900), old := far_from_the_heuristic(before))
    after = on_chip(800)
    assert autotile.compile(after).dims_from == "heuristic"
    quick(after, 2, sampler="grid")
    assert old in tried(after)


def test_a_stale_winner_outside_the_space_keeps_its_place(make_workload, monkeypatch):
    def of_shape(**keys):
        return make_workload((4096, 100), **keys)

    old = quick(of_shape(), 40)
    assert old.time_us < old.baseline_time_us
    monkeypatch.setattr(records, "COST_MODEL_VERSION", "next")
    assert quick(of_shape(space={"blocks": 1}), 2).dims["blocks"] == 1
    kernel = autotile.compile(of_shape())
    assert (kernel.dims_from, kernel.dims) == ("tuned", old.dims)


def test_a_search_never_ends_slower_than_a_stale_winner(make_workload, monkeypatch):
    old = quick(make_workload((4096, 100), space={"i": [41, 45]}), 40)
    workload = make_workload((4096, 100))
    assert old.dims not in autotile.space(workload)
    assert old.time_us < autotile.compile(workload, ":memory:").time_us
    monkeypatch.setattr(records, "COMPILER_VERSION", "next")
    new = quick(workload, 1)
    assert (new.dims, new.time_us) == (old.dims, old.time_us)
    assert not autotile.compile(workload).stale


def test_a_stale_winner_that_no_longer_compiles_is_passed_over(workload, monkeypatch):
    crown(workload, {"no_such_knob": 3})
    monkeypatch.setattr(records, "COMPILER_VERSION", "next")
    assert quick(workload, 2, sampler="grid").trials == 2


def test_a_nearby_shapes_winner_is_tried_early(make_workload, workload):
    crown(make_workload((100, 1000)), theirs := far_from_the_heuristic(workload))
    quick(workload, 2, sampler="grid")
    assert tried(workload)[1] == theirs


def test_a_finished_study_ignores_new_neighbours(make_workload, workload):
    quick(workload, 3, sampler="grid")
    crown(make_workload((100, 1000)), far_from_the_heuristic(workload))
    assert quick(workload, 3, sampler="grid").trials == 0
