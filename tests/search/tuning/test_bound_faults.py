import pytest

import autotile
from autotile.compiler.bounds import lower_bounds
from autotile.search.tuning.studies import BoundWarning


@pytest.fixture
def bounds_too_high(monkeypatch):
    monkeypatch.setattr(
        "autotile.compiler.bounds.lower_bounds", lambda *given: 3 * lower_bounds(*given)
    )


@pytest.mark.parametrize("sampler", ["auto", "random"])
def test_a_bound_that_is_too_high_proves_nothing(workload, bounds_too_high, sampler):
    with pytest.warns(BoundWarning, match="above their modelled time"):
        result = autotile.tune(workload, trials=5, sampler=sampler, verify=False)
    assert (result.gap, result.trials) == (None, 5)
    assert autotile.compile(workload).dims == result.dims
    again = autotile.tune(workload, trials=5, sampler=sampler, verify=False)
    assert (again.gap, again.trials, again.fault) == (None, 0, result.fault)


def test_the_probes_of_a_range_are_checked_too(make_workload, bounds_too_high):
    workload = make_workload(("n", 256), op="relu", ranges={"n": [1, 4]})
    with pytest.warns(BoundWarning):
        assert autotile.tune(workload, trials=4, verify=False).fault
