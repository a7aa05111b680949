import pytest

import autotile
from autotile.search.backends.native import Native
from autotile.search.tuning import steadiness
from autotile.search.tuning.steadiness import steadiest
from autotile.store import Key, Trial, open_for_reading


class Sensitive:
    """Dims say how much slower they are on one of the nearby targets, in percent."""

    def __init__(self, workload):
        self.workload, self.timed = workload, 0

    def times_on(self, targets, dims):
        self.timed += 1
        return [100, 100 + dims["risk"]]


@pytest.mark.parametrize(
    ("rivals", "most_us", "chosen"),
    [
        ([(100.1, 5), (100.15, 0)], 200, 100.15),
        ([(100.1, 5), (100.15, 0)], 100.12, 100.1),
        ([(100.5, 0)], 200, None),
        ([(100.1, 9.9)], 200, None),
    ],
)
def test_only_a_tie_that_is_clearly_steadier_is_preferred(workload, rivals, most_us, chosen):
    trials = [Trial({"risk": risk}, time_us) for time_us, risk in [(100, 10), *rivals]]
    steady = steadiest(Sensitive(workload), trials, most_us)
    assert (steady and steady.time_us) == chosen


def test_few_are_timed_again(workload):
    steadiest(backend := Sensitive(workload), [Trial({"risk": n}, 100) for n in range(50)], 200)
    assert backend.timed == steadiness.MOST_RIVALS


def test_the_steadier_winner_is_stored_and_its_gap_counts_the_loss(make_workload, db, monkeypatch):
    workload = make_workload(op="exp", space={"blocks": [1, 2, 3], "buffers": [1], "i": [512]})
    times = {1: 1000.0, 2: 1001.0, 3: 1500.0}  # above the real bounds
    monkeypatch.setattr(Native, "score", lambda _, dims: Trial(dims, times[dims["blocks"]]))
    monkeypatch.setattr(Native, "times_on", lambda _, __, dims: [2000 / dims["blocks"]])
    for seed in (0, 1):
        result = autotile.tune(workload, db, sampler="grid", seed=seed, verify=False)
        assert (result.dims["blocks"], result.gap) == (2, pytest.approx(0.001))
    with open_for_reading(db) as store:
        assert store.winner(Key.of(workload)).time_us == 1001
