import subprocess
import sys

import pytest

import autotile
from autotile.compiler.kernels import PASSES
from autotile.errors import VerificationError
from autotile.store import Key, Trial, open_for_writing


def store_winner(workload, dims):
    with open_for_writing(None) as store:
        study = store.open_study(Key.of(workload), workload)
        store.offer_winner(study, Trial(dims, 1.0), 1.0)
    return study


def on_blocks(workload, blocks):
    return autotile.compile(workload, dims={"blocks": blocks}).dims


def test_without_a_database_the_heuristic_serves_and_none_is_created(db, workload):
    assert autotile.compile(workload).dims_from == "heuristic"
    assert not db.exists()


def test_given_beats_tuned_beats_nearest(make_workload, workload):
    near = make_workload((100, 1000))
    store_winner(near, on_blocks(near, 5))
    kernel = autotile.compile(workload)
    assert (kernel.dims_from, kernel.blocks) == ("nearest", 5)

    store_winner(workload, on_blocks(workload, 6))
    kernel = autotile.compile(workload)
    assert (kernel.dims_from, kernel.blocks) == ("tuned", 6)

    kernel = autotile.compile(workload, dims={"blocks": 7})
    assert (kernel.dims_from, kernel.blocks) == ("given", 7)


def test_illegal_stored_dims_are_passed_over(make_workload, workload):
    far = make_workload((900, 1000))
    store_winner(workload, {"blocks": 0})
    store_winner(make_workload((100, 1000)), {"no_such_knob": 1})
    store_winner(far, on_blocks(far, 5))
    passes = []
    kernel = autotile.compile(workload, dump=lambda name, text: passes.append(name))
    assert (kernel.dims_from, kernel.dims["blocks"]) == ("nearest", 5)
    assert passes == list(PASSES)


def test_refuted_dims_are_not_served_under_another_name(make_workload, workload):
    dims = autotile.compile(workload).dims
    store_winner(make_workload((100, 1000)), dims)
    study = store_winner(workload, dims)
    with open_for_writing(None) as store:
        store.refute(study, dims, "y[7] differs")
    with pytest.raises(VerificationError, match=r"y\[7\] differs"):
        autotile.compile(workload)


def test_a_lookup_imports_none_of_the_slow_libraries(workload):
    store_winner(workload, on_blocks(workload, 6))
    script = f"""
import sys, autotile
assert autotile.compile(autotile.Workload.from_dict({workload.to_dict()})).dims_from == "tuned"
print(*{{"optuna", "pandas", "alembic"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
