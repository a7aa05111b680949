"""Target files under a later release, which has other constants."""

from dataclasses import replace

import pytest
from store.releases.make import RELEASES

import autotile
from autotile.machine.targets import Constant, history, resolution, resolve_target

FIRST = RELEASES / "0.1.0"


@pytest.fixture
def upgrade(monkeypatch):
    """Gives every shipped chip the constants `added`, in place of those `removed`."""
    shipped = {name: resolve_target(name) for name in resolution.SHIPPED_TARGETS}

    def change(added=(), removed=()):
        def later(name):
            kept = {key: one for key, one in shipped[name].constants.items() if key not in removed}
            new = dict.fromkeys(added, Constant(7, "guessed", "a later release"))
            return replace(shipped[name], constants=kept | new)

        monkeypatch.setattr(resolution, "_shipped", later)

    return change


@pytest.mark.parametrize("file", ["joint", "separate", "calibrated"])
def test_a_new_constant_has_a_default_and_costs_no_winner(file, upgrade, make_workload):
    path = FIRST / f"{file}.yaml"
    before = make_workload(target=path)
    result = autotile.tune(before, trials=3, verify=False)
    upgrade(added=["new_cycles"])
    after = make_workload(target=path)
    assert after.target["new_cycles"] == 7
    assert after.target.fingerprint != before.target.fingerprint
    kernel = autotile.compile(after)
    assert (kernel.dims, kernel.dims_from, kernel.stale) == (result.dims, "tuned", True)


@pytest.mark.parametrize("file", ["separate", "calibrated"])
def test_retired_names_are_accepted(file, upgrade, monkeypatch):
    launch_us = resolve_target(FIRST / f"{file}.yaml")["launch_us"]
    upgrade(added=["start_us"], removed=["launch_us", "load.latency_cycles"])
    monkeypatch.setattr(history, "RENAMED", {"launch_us": "start_us"})
    target = resolve_target(FIRST / f"{file}.yaml")
    assert target["start_us"] == launch_us
    assert target.constants.keys().isdisjoint(["launch_us", "load.latency_cycles"])
