import json
import pickle

import numpy as np
import pytest

import autotile
from autotile.errors import InputError


def holding(values, shape=(2, 3), dtype="float16", **keys):
    x = {"shape": list(shape), "dtype": dtype, "values": values}
    document = {"op": "transpose", "target": "ascend910b3", "inputs": {"x": x}}
    return autotile.Workload.from_dict(document | {"attrs": {"perm": [1, 0]}} | keys)


def drawn(*args, **keys):
    workload = holding(*args, **keys)
    (x,) = workload.inputs
    return workload.values["x"].draw(x.shape, x.dtype, np.random.default_rng(0))


def test_a_number_and_a_list():
    assert drawn(0).tolist() == [[0] * 3] * 2
    assert drawn([1, 2, 3, 4, 5, "-inf"]).tolist() == [[1, 2, 3], [4, 5, -np.inf]]
    assert drawn(True, dtype="bool").all()


def test_an_interval_is_drawn_evenly_with_its_ends():
    counts = np.bincount(drawn({"min": -1, "max": 2}, (100, 100), "int8").ravel() + 1)
    assert len(counts) == 4
    assert counts.min() > 2300


@pytest.mark.parametrize(
    ("dtype", "low", "high", "rows"),
    [
        ("int32", 5, 304, 3),
        ("int32", -(2**31), 2**31 - 1, 9),
        ("half", -1, 1, 2),
        ("bf16", -1, 1, 99),
    ],
)
def test_distinct_values(dtype, low, high, rows):
    x = drawn({"min": low, "max": high, "distinct": True}, (rows, 100), dtype).astype(float).ravel()
    assert len(set(x)) == x.size
    assert low <= x.min()
    assert x.max() <= high
    assert 0.3 < np.mean(np.diff(x) > 0) < 0.7


@pytest.mark.parametrize(
    ("values", "dtype", "message"),
    [
        ([1, 2], "half", r"inputs: x: values: the list has 2 elements, but \[2, 3\] has 6"),
        ([[1, 2, 3], [4, 5, 6]], "half", "one flat list"),
        ([1, 2, 3, 4, 5, 0.5], "int32", "element 5: expected a whole number"),
        (300, "uint8", "300 is outside uint8"),
        (1e5, "half", "outside float16"),
        ("random", "half", "expected a number"),
        ({"min": 1}, "half", "'max' is missing"),
        ({"min": 2, "max": 1}, "int8", "min 2 is above max 1"),
        ({"min": 0, "max": 4, "distinct": True}, "int32", "6 elements, but int32 has only 5"),
    ],
)
def test_refusals(values, dtype, message):
    with pytest.raises(InputError, match=message):
        holding(values, dtype=dtype)


def test_with_ranges():
    keys = {"shape": ["n", 3], "ranges": {"n": [1, 2]}}
    assert holding(7, **keys).at(n=1).values == holding(7).values
    with pytest.raises(InputError, match="n varies"):
        holding([0] * 6, **keys)


@pytest.mark.parametrize(
    "values", [0, [0, 1, 2, 3, 4, -np.inf], {"min": 0, "max": 1, "distinct": 1}]
)
def test_they_travel_with_the_workload_but_are_not_its_key(values):
    workload = holding(values)
    document = json.loads(json.dumps(workload.to_dict(), allow_nan=False))
    assert autotile.Workload.from_dict(document) == workload == pickle.loads(pickle.dumps(workload))
    assert workload != holding(None)
    assert workload.identity() == holding(None).identity()
