"""Every release's database stays usable."""

import shutil
from pathlib import Path

import pytest

import autotile
from autotile.exports import import_dims
from autotile.store import open_for_writing

RELEASES = Path(__file__).with_name("releases")


@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_released_database_opens_with_its_winners(release, db):
    shutil.copy(RELEASES / f"{release}.db", db)
    with open_for_writing(db) as store:
        winners = store.winners()
        for winner in winners:
            assert winner.dims in [trial.dims for trial in store.trials(winner.key)]
    assert {(winner.document["name"], winner.key.timing) for winner in winners} == {
        *((name, "modelled") for name in ("vector", "cube", "own", "ranged")),
        ("cube", "measured"),
    }

    assert import_dims(str(db), db).skipped == 0  # times them again, should they be stale by now
    for workload in autotile.load(RELEASES / "workloads.yaml"):
        kernel = autotile.compile(workload)
        assert kernel.dims_from == "tuned"
        assert autotile.tune(workload, trials=1).time_us <= kernel.time_us
