from dataclasses import replace

import pytest

import autotile
from autotile.search.spaces import Space
from autotile.search.tuning import Settings, conclusions, tune_each
from autotile.store import Key, open_for_writing

SHAPE = (8, 256)


@pytest.fixture
def spaces_built(monkeypatch):
    built, build = [], Space.__init__
    monkeypatch.setattr(Space, "__init__", lambda *given: built.append(build(*given)))
    return built


def test_a_space_is_built_once_and_a_finished_search_builds_none(db, make_workload, spaces_built):
    workload = make_workload(SHAPE)
    ((_, first),) = tune_each([workload], db, Settings(trials=3))
    again = autotile.tune(workload, trials=3)
    assert again == replace(first, trials=0)
    assert list(again.dims) == list(first.dims)
    assert len(spaces_built) == 1


def test_other_settings_or_another_space_are_another_search(make_workload, monkeypatch):
    workload = make_workload(SHAPE)
    assert autotile.tune(workload, trials=1, verify=False).verified == "off"
    assert autotile.tune(workload, trials=1).verified == "full"
    narrowed = make_workload(SHAPE, space={"blocks": 3})
    assert autotile.tune(narrowed, trials=1).dims["blocks"] == 3
    assert conclusions.recall_each([narrowed], None, Settings(trials=1)) != [None]
    monkeypatch.setattr(conclusions, "declarations_digest", lambda: "edited")
    assert conclusions.recall_each([narrowed], None, Settings(trials=1)) == [None]


def test_a_winner_that_was_refuted_since_is_not_recalled(db, make_workload):
    workload = make_workload(SHAPE)
    first = autotile.tune(workload, trials=3, sampler="random")
    with open_for_writing(db) as store:
        store.refute(store.study(Key.of(workload)), first.dims, "wrong")
    assert autotile.tune(workload, trials=3, sampler="random").dims != first.dims
