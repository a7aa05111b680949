import pytest
from kernels import CHIPS, library

import autotile
from autotile.errors import InputError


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
    kernels = [autotile.compile(workload, dims=d) for d in autotile.space(workload).sample(20)]
    capacity = workload.target.memories
    assert 0.7 < max(k.memory[name] / capacity[name] for k in kernels for name in capacity) <= 1
