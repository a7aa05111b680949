import tracemalloc

import pytest
from kernels import CHIPS, library, own

import autotile
from autotile.errors import InputError
from autotile.search.spaces import enumeration
from autotile.search.spaces import space as space_module


def softmax(**space):
    return autotile.space(library("softmax", [600, 1000], keys={"space": space}))


def test_samples_are_different_and_repeatable():
    space = softmax()
    drawn = space.sample(50, seed=3)
    assert drawn == space.sample(50, seed=3) != space.sample(50, seed=4)
    assert len({tuple(dims.values()) for dims in drawn}) == 50
    assert all(dims in space for dims in drawn)
    assert len(space.sample(10**9)) == len(space) == len(list(space))


def test_tiles_need_not_divide_their_axis_or_be_powers_of_two():
    assert any(600 % dims["i"] and dims["i"].bit_count() > 1 for dims in softmax())


@pytest.mark.parametrize(
    ("rule", "allows"),
    [
        (7, lambda tile: tile == 7),
        ([5, 11], lambda tile: tile in (5, 11)),
        ({"min": 9, "max": 21, "multiple_of": 7}, lambda tile: tile in (14, 21)),
        ({"divides": True}, lambda tile: 600 % tile == 0),
    ],
)
def test_a_workload_narrows_its_space(rule, allows):
    space = softmax(i=rule)
    assert all(allows(dims["i"]) for dims in [space.heuristic, *space])


def test_a_misspelt_knob_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'buffers'"):
        softmax(bufers=2)


def test_a_space_that_cannot_fit_shows_the_overflow():
    with pytest.raises(autotile.CapacityError):
        softmax(i=600, j=1000)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("op", "inputs"),
    [("layer_norm", [[3000, 5000], [5000], [5000]]), ("matmul", [[900, 3000], [3000, 700]])],
)
def test_every_point_of_a_space_that_memory_bounds_compiles(op, inputs, chip):
    workload = library(op, *inputs, target=chip)
    kernels = [autotile.compile(workload, dims=d) for d in autotile.space(workload).sample(30)]
    capacity = workload.target.memories
    assert 0.7 < max(k.memory[name] / capacity[name] for k in kernels for name in capacity) <= 1


def test_a_billion_combinations_are_pruned_by_regions_and_thinned(monkeypatch):
    monkeypatch.setattr(enumeration, "ROWS_AT_A_TIME", 20_000)
    monkeypatch.setattr(space_module, "MOST_POINTS", 5000)
    every = {"space": {axis: [*range(1, 1001)] for axis in "ijk"}}
    workload = own("y[i, j, k] = x[k, j, i]", "ascend910b3", keys=every, x=[1000, 1000, 1000])
    tracemalloc.start()
    space = autotile.space(workload)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert 100 < len(space) <= 5001
    assert space.thinned.keys() == set("ijk")
    assert all(autotile.compile(workload, dims=dims) for dims in space.sample(3))
