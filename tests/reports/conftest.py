from types import SimpleNamespace

import pytest

import autotile
from autotile import reports
from autotile.store import Key, Trial, open_for_writing

MARKUP = '<img src=x onerror="document.title=1"> & {{ 7 * 7 }} costs $\\1 or $2, 注意力\x07'


@pytest.fixture(scope="session")
def stored(tmp_path_factory, make_workload):
    """A database with every kind of study. Only the first three are searched for real."""
    db = tmp_path_factory.mktemp("reports") / "all.db"
    rows = make_workload((512, 1000), name="rows", count=300)
    there = make_workload((512, 1000), name="rows", count=300, target="ascend910b3")
    marked = make_workload(op="relu", name=MARKUP, count=2)
    tuned = [autotile.tune(w, db, 6, sampler="random", verify=False) for w in (rows, there, marked)]
    old = make_workload(op="exp", name="old")
    with open_for_writing(db) as store:

        def study(workload, key, *trials, baseline=None):
            number = store.open_study(key, workload)
            store.add_trials(number, trials)
            for trial in trials:
                if trial.rejection is None:
                    store.offer_winner(number, trial, baseline)

        study(marked, Key.of(marked, timing="measured"), Trial(tuned[2].dims, 9.0), baseline=18.0)
        study(old, Key.of(old)._replace(model_version="0"), Trial({"gone": 4}, 3.0), baseline=3.0)
        study(
            rows,
            Key.of(rows, "akg"),
            Trial({"loop0": 64}, rejection="UB overflow: 300,000 bytes needed"),
            Trial({"loop0": 2}, 40.0),
            Trial({"loop0": 32}, rejection="UB overflow: 270,000 bytes needed"),
            Trial({"loop0": 8}, 10.0, "3 of 9 elements differ", "failed"),
            Trial({"loop0": 4}, 20.0),
            Trial({"loop0": 1}, rejection="timed out after 60 s"),
        )
        ranged = make_workload(
            ("n", 256),
            op="sqrt",
            name="ranged",
            ranges={"n": [1, 4096]},
            target="ascend910b3",
            count=1,
        )
        pieces = [{"up_to": n, "dims": {"blocks": blocks}} for n, blocks in ((8, 1), (4096, 40))]
        kernel = autotile.compile(ranged, dims={"pieces": pieces})
        study(ranged, Key.of(ranged), Trial(kernel.dims, kernel.time_us), baseline=kernel.time_us)
        hopeless = make_workload(op="abs", name="hopeless")
        study(hopeless, Key.of(hopeless, "akg"), Trial({"loop0": 1}, rejection="crashed"))
        interrupted = make_workload(op="neg", name="interrupted")
        study(interrupted, Key.of(interrupted))
    return SimpleNamespace(db=db, rows=rows, marked=marked, tuned=tuned, markup=MARKUP)


@pytest.fixture(scope="session")
def results(stored):
    return reports.read(stored.db)


@pytest.fixture(scope="session")
def empty_db(tmp_path_factory):
    db = tmp_path_factory.mktemp("reports") / "empty.db"
    with open_for_writing(db):
        return db
