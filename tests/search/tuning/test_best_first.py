import pytest
from kernels import GEN2, library

import autotile


@pytest.fixture(scope="module")
def softmax():
    workload = library("softmax", [96, 300], target=GEN2, keys={"space": {"split_k": 1, "j": 300}})
    times = [autotile.compile(workload, dims=dims).time_us for dims in autotile.space(workload)]
    return workload, times


def test_auto_stops_once_it_has_proved_its_answer(softmax):
    workload, times = softmax
    result = autotile.tune(workload, trials=len(times) - 1, verify=False)
    assert result.trials < len(times) / 3
    assert result.time_us <= (1 + result.gap) * min(times) <= 1.01 * min(times)
    assert autotile.tune(workload, trials=len(times) - 1, verify=False).trials == 0


@pytest.mark.parametrize("sampler", ["auto", "random", "grid"])
@pytest.mark.parametrize("trials", [1, 3])
def test_the_gap_is_true_when_the_budget_ends_first(softmax, sampler, trials):
    workload, times = softmax
    result = autotile.tune(workload, trials=trials, sampler=sampler, verify=False)
    assert min(times) <= result.time_us <= (1 + result.gap) * min(times)
