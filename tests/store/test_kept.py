import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from autotile.errors import StoreError
from autotile.store import Key, Trial, kept, look_up, open_for_writing


@pytest.fixture
def win(workload):
    def offer(db, size):
        with open_for_writing(db) as store:
            study = store.open_study(Key.of(workload), workload)
            store.offer_winner(study, Trial({"i": size}, 1 / size), 2.0)

    return offer


@pytest.fixture
def winner(workload):
    return lambda store: store and store.winner(Key.of(workload)).dims["i"]


@pytest.fixture(autouse=True)
def a_kept_store(db, win, winner):
    win(db, 1)
    while not kept._at_rest(kept.Location.of(db)):
        pass
    assert look_up(db, winner) == 1


def test_one_connection_serves_many_look_ups_and_leaves_no_side_file(db):
    assert look_up(db, lambda store: store) is look_up(db, lambda store: store)
    assert list(db.parent.iterdir()) == [db]


def test_a_writer_is_not_held_up_and_is_seen(db, win, winner):
    with closing(sqlite3.connect(db, timeout=0)) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    with open_for_writing(db) as store:
        win(store, 2)
        assert look_up(db, winner) == 2
    assert list(db.parent.iterdir()) == [db]
    assert look_up(db, winner) == 2


def test_a_write_during_a_look_up_makes_it_start_again(db, win, winner):
    seen = []

    def disturbed(store):
        seen.append(winner(store))
        win(db, 2)
        return seen[-1]

    assert look_up(db, disturbed) == 2
    assert seen == [1, 2]


@pytest.mark.parametrize("put", [os.replace, shutil.copyfile, shutil.copy2])
def test_a_replaced_file_is_read_afresh(db, win, winner, put, monkeypatch):
    win(other := db.with_name("other.db"), 3)
    put(other, db)
    monkeypatch.setattr(kept, "TICK_S", 0)
    assert look_up(db, winner) == 3


def test_a_deleted_file_has_no_winners_and_a_damaged_one_is_refused(db, winner, monkeypatch):
    db.unlink()
    assert look_up(db, winner) is None
    db.write_text("Not a database, but long enough to have a header.\n" * 9)
    monkeypatch.setattr(kept, "TICK_S", 0)
    with pytest.raises(StoreError, match="not an autotile database"):
        look_up(db, winner)


def test_threads_look_up_side_by_side(db, winner):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: look_up(db, winner), range(40))) == {1}


def test_a_forked_child_has_a_connection_of_its_own(db, winner):
    parents = look_up(db, lambda store: store)
    if not (child := os.fork()):
        os._exit(int(look_up(db, lambda store: store is parents or winner(store) != 1)))
    assert os.waitpid(child, 0)[1] == 0
    assert look_up(db, winner) == 1


def test_a_family_that_is_new_since_the_last_look_up_is_seen(db, make_workload, monkeypatch):
    workload, other = make_workload(), make_workload(target="ascend910b1")
    monkeypatch.setattr(kept, "TICK_S", 0)

    def families(store):
        return len(store.families(workload, Key.of(workload)))

    assert look_up(db, families) == 1
    with open_for_writing(db) as store:
        store.offer_winner(store.open_study(Key.of(other), other), Trial({"i": 1}, 1.0), 2.0)
    assert look_up(db, families) == 2
