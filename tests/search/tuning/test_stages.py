import pytest
from kernels import GEN2, library, own

import autotile
from autotile.cli.display import tuning_summary
from autotile.errors import InputError
from autotile.search.backends import device

TANH = "y[i, j] = tanh(sum(a[i, k] * b[k, j] for k in range(64)))"
NARROW = {"m1": 128, "k1": 64, "k0": 64, "l0_buffers": 2}


def with_tanh(**space):
    return own(TANH, GEN2, keys={"space": NARROW | space}, a=[8192, 64], b=[64, 64])


def test_every_stage_is_tuned_and_the_winner_is_served():
    workload = with_tanh(units=1)
    result = autotile.tune(workload, verify=False)
    main = {knob: value for knob, value in result.dims.items() if "." not in knob}
    assert result.time_us < autotile.compile(workload, dims=main).time_us
    assert result.other_stages == 1
    assert result.gap <= 0.02
    assert "all 2 searched" in tuning_summary(workload, result)
    kernel = autotile.compile(workload)
    assert (kernel.dims, kernel.time_us) == (result.dims, result.time_us)
    again = autotile.tune(workload, verify=False)
    assert (again.trials, again.dims, again.gap) == (0, result.dims, result.gap)


def test_the_stages_share_the_trials():
    assert autotile.tune(with_tanh(units=1), trials=8, sampler="random", verify=False).trials == 8
    result = autotile.tune(with_tanh(units=1), ":memory:", trials=1, verify=False)
    assert "1 of 2 searched" in tuning_summary(with_tanh(units=1), result)


@pytest.fixture
def cores(monkeypatch):
    """The kinds of launch that a command is sent."""
    kinds = set()

    def measure(command, request, limit_s):
        kinds.update(launch["cores"] for launch in request["launches"])
        return 10.0 * len(request["launches"])

    monkeypatch.setattr(device, "measure", measure)
    return kinds


def test_a_command_is_sent_mixed_launches_only_if_it_takes_them(cores):
    options = {"trials": 4, "measure": "true", "shortlist": 2, "verify": False}
    result = autotile.tune(with_tanh(), **options)
    autotile.tune(library("attention", *[[1, 64, 1, 32]] * 3, target=GEN2), **options)
    assert cores == {"cube", "vector"}
    assert "--measure-mixed" in result.notes[0]
    with pytest.raises(InputError, match="--measure-mixed"):
        autotile.tune(with_tanh(units=2), **options)
    autotile.tune(with_tanh(), **options, measure_mixed=True)
    assert "mixed" in cores
