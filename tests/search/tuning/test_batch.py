"""Local processes and a Dask cluster give what one process gives."""

from dataclasses import replace
from functools import partial

import psutil
import pytest
from servers import deaf_address

from autotile.errors import AutotileError, InputError
from autotile.search.tuning import Failure, Settings, tune_each
from autotile.search.tuning.remote import Scored, tune_copy
from autotile.search.workers import cluster
from autotile.store import Key, Snapshot, Trial, open_for_writing

SETTINGS = Settings(trials=6)


@pytest.fixture(scope="module")
def workloads(make_workload, tmp_path_factory):
    """Neighbours, two spaces of one study, one that fails, a target file that is gone, a range."""
    make_workload = partial(make_workload, op="transpose", attrs={"perm": [1, 0]})
    target = tmp_path_factory.mktemp("targets") / "chip.yaml"
    target.write_text("base: ascend910\ncores: 7\n")
    overflowing = {"shape": (1000, 1000), "space": {"i": 1000, "j": 1000}}
    workloads = [make_workload((rows, 1000)) for rows in (96, 100, 120)]
    workloads += [make_workload(space={"blocks": 5}), make_workload(**overflowing)]
    workloads += [make_workload(target=str(target))]
    workloads += [make_workload(["n"], op="relu", attrs={}, ranges={"n": [1, 4]})]
    target.unlink()
    return workloads


def tune_all(workloads, settings, progress=lambda *_: None):
    """The outcomes and all that is stored, in a database that no worker can see."""
    with open_for_writing(":memory:") as store:
        list(tune_each(workloads[2:3], store, replace(SETTINGS, trials=3)))  # seeds the others
        outcomes = [outcome for _, outcome in tune_each(workloads, store, settings, progress)]
        return outcomes, [Snapshot.of(store, Key.of(each), each) for each in workloads]


@pytest.fixture(scope="module")
def in_one_process(workloads):
    return tune_all(workloads, SETTINGS)


def once(action):
    pending = [action]
    return pending, lambda *_: pending and pending.pop()()


@pytest.mark.slow
def test_local_processes_store_the_same_even_if_they_are_killed(workloads, in_one_process):
    before = set(psutil.Process().children())
    pending, kill = once(lambda: [each.kill() for each in {*psutil.Process().children()} - before])
    outcomes, studies = tune_all(workloads, replace(SETTINGS, jobs=2), kill)
    assert (outcomes, studies) == in_one_process
    assert [isinstance(outcome, Failure) for outcome in outcomes].index(True) == 4
    assert studies[0].seeds
    assert not pending
    assert set(psutil.Process().children()) == before


def test_a_cluster_stores_the_same_even_if_a_worker_is_killed(workloads, in_one_process, dask):
    dask.scale_to(2)
    pending, kill = once(dask.workers[0].kill)
    on_cluster = tune_all(workloads, replace(SETTINGS, scheduler=dask.address), kill)
    assert on_cluster == in_one_process
    assert not pending


def test_bad_input_that_a_worker_finds_creates_no_database(make_workload, workload, dask, db):
    dask.scale_to(1)
    workloads = [workload, make_workload(space={"blokcs": 4})]
    with pytest.raises(InputError, match="did you mean 'blocks'"):
        list(tune_each(workloads, db, replace(SETTINGS, scheduler=dask.address)))
    assert not db.exists()


def test_a_scheduler_that_does_not_answer_is_named(workload, db, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.2)
    with deaf_address() as address, pytest.raises(AutotileError, match=f"answers at {address}"):
        list(tune_each([workload], db, Settings(scheduler=address)))
    assert not db.exists()


@pytest.mark.parametrize("address", ["", "mail://{}", "{}x"])
def test_a_malformed_address_is_bad_input(workload, db, address):
    with deaf_address() as deaf, pytest.raises(InputError, match="not an address"):
        list(tune_each([workload], db, Settings(scheduler=address.format(deaf))))


def test_a_worker_sends_its_trials_ahead_of_its_result(workload):
    sent = []
    finished = tune_copy(
        [workload], Snapshot(Key.of(workload), [], [], None, {}), SETTINGS, sent.append
    )
    ahead = [trial.dims for each in sent if isinstance(each, Scored) for trial in each.trials]
    assert ahead[: len(finished.study.trials)] == [trial.dims for trial in finished.study.trials]


def test_a_worker_of_another_release_refuses(workload):
    study = Snapshot(Key.of(workload)._replace(model_version="0"), [], [], None, {})
    with pytest.raises(AutotileError, match="same release"):
        tune_copy([workload], study, SETTINGS, print)


def test_a_failure_that_a_worker_mends_is_replaced(workload):
    key = Key.of(workload)
    with open_for_writing(":memory:") as store:
        for trial in Trial({"i": 1}, rejection="timed out"), Trial({"i": 1}, 2.0), Trial({"i": 1}):
            Snapshot(key, [], [trial], None, {}).merge_into(store, workload)
        assert store.trials(key) == [Trial({"i": 1}, 2.0)]


@pytest.mark.slow
def test_a_workers_verdicts_reach_the_store(workload):
    key, (slow, wrong) = Key.of(workload), (Trial({"i": 1}, 2.0), Trial({"i": 2}, 1.0))
    with open_for_writing(":memory:") as store, open_for_writing(":memory:") as copy:
        store.offer_winner(study := store.open_study(key, workload), wrong, 9.0)
        store.add_trials(study, [slow])
        Snapshot.of(store, key, workload).merge_into(copy, workload)
        copy.refute(study := copy.open_study(key, workload), wrong.dims, "y[7] differs")
        copy.offer_winner(study, replace(slow, verified="full"), 9.0)
        learnt = Snapshot.of(copy, key, workload)
        learnt.merge_into(store, workload)
        assert Snapshot.of(store, key, workload) == learnt
        assert store.winner(key).dims == slow.dims
