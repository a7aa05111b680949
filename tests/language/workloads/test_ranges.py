import pickle

import pytest

from autotile import AutotileError, Workload
from autotile.base.ranges import Range, at_sizes

TOKENS = {"tokens": [1, 8192]}


def ranged(op="softmax", ranges=TOKENS, **keys):
    shapes = keys.pop("shapes", {"x": ["tokens", 64]})
    inputs = {name: {"shape": shape, "dtype": "float16"} for name, shape in shapes.items()}
    return Workload.from_dict({"op": op, "inputs": inputs, "ranges": ranges, **keys})


def test_a_varying_extent_keeps_its_meaning_through_arithmetic():
    n = Range("n", 1, 100)
    address = (3 * n * n - 2 * (n - 5)) * 8 // 4
    assert int(address) == (3 * 100 * 100 - 2 * 95) * 2
    assert at_sizes(address, {"n": 7}) == (3 * 49 - 4) * 2
    assert n != 100
    assert n * 4 - n == 3 * n
    assert type(n - n) is int
    assert [at_sizes(n // 8 * 8 + n % 8 - 1, {"n": size}) for size in (7, 17)] == [6, 16]


@pytest.mark.parametrize(
    ("ends", "sizes"),
    [((1, 8), [1, 2, 4, 8]), ((3, 20), [3, 4, 8, 16, 20]), ((4, 7), [4, 7]), ((5, 5), [5])],
)
def test_a_range_is_judged_at_its_ends_and_powers_of_two(ends, sizes):
    assert Range("n", *ends).sizes == sizes


def test_a_ranged_workload_survives_its_document():
    workload = ranged()
    assert workload.to_dict()["inputs"]["x"]["shape"] == ["tokens", 64]
    assert pickle.loads(pickle.dumps(workload)) == workload
    assert ranged(ranges={"tokens": {"min": "1", "max": 8192.0}}) == workload
    assert ranged(ranges={"tokens": [2, 8192]}).identity() != workload.identity()
    assert workload.family() != workload.at(tokens=8192).family()


def test_at_gives_the_workload_of_one_size():
    assert ranged().at(tokens=7) == ranged(ranges=None, shapes={"x": [7, 64]})
    text = "y[i < {0}] = sum(x[k, 0] for k in range({0})) / {1} + x[i, 1]"
    fixed = ranged("own", None, shapes={"x": [7, 64]}, compute=text.format(7, "int32(7)"))
    assert ranged("own", compute=text.format("tokens", "tokens")).at(tokens=7) == fixed


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"tokens": 8193}, "tokens is 8193, outside its range of 1 to 8192"),
        ({"tokens": 0}, "tokens is 0, outside"),
        ({"token": 4}, "tokens"),
        ({}, "'tokens' is missing"),
        ({"tokens": 2.5}, "tokens: expected a whole number"),
    ],
)
def test_at_refuses_by_name(sizes, message):
    with pytest.raises(AutotileError, match=message):
        ranged().at(**sizes)


POOL = {"window": [2, 2], "stride": [2, 2], "padding": [0, 0, 0, 0]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ranges": None}, "'tokens' is neither a number nor a size in `ranges`; add"),
        ({"ranges": {"token": [1, 8]}}, "'tokens' is neither"),
        ({"ranges": {"tokens": 8192}}, "tokens: expected the least and the largest"),
        ({"ranges": {"tokens": [0, 8]}}, "tokens: expected at least 1"),
        ({"ranges": {"tokens": [9, 8]}}, "tokens: the least size, 9, is above"),
        ({"ranges": {"a b": [1, 8]}}, "a name that C and Python take"),
        ({"ranges": TOKENS | {"a": [1, 8], "b": [1, 8]}}, "tokens, a, b all vary"),
        ({"shapes": {"x": [8, 64]}}, "no input's shape has tokens"),
        ({"shapes": {"tokens": ["tokens"]}}, "tokens is the name of an input"),
        ({"op": "add", "shapes": {"x": ["tokens"], "y": [8192]}}, r"\[tokens\] .* broadcast"),
        (
            {"op": "max_pool2d", "shapes": {"x": [1, "tokens", 8, 16]}, "attrs": POOL},
            "along tokens",
        ),
        ({"compute": "y[i < tokens] = x[i - 1, 0] if i > 0 else 0"}, "shifts or cuts along tokens"),
        ({"compute": "y[j] = x[1, j]"}, "stays below 1"),
        ({"compute": "y[i < tokens] = x[0, i] if i < 64 else 0"}, "padded along tokens"),
        ({"compute": "y[i < tokens] = x[tokens - 1 - i, 0]"}, "tokens - 1 - i` cannot be"),
        ({"compute": "y[tokens] = x[tokens, 0]"}, "tokens is a size in `ranges`"),
    ],
)
def test_what_cannot_vary_is_refused_by_name(keys, message):
    with pytest.raises(AutotileError, match=message):
        ranged(**keys)
