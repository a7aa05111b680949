"""A cache state for each input."""

import json

import pytest

import autotile
from autotile.errors import InputError

ROWS = {"shape": [256, 4096], "dtype": "float16"}


def product(cache, names="ab"):
    inputs = dict(zip(names, (ROWS, ROWS | {"shape": [4096, 4096]}), strict=True))
    compute = "y[i, j] = sum({}[i, k] * {}[k, j] for k in range(4096))".format(*names)
    document = {"op": "product", "inputs": inputs, "compute": compute, "cache": cache}
    return autotile.Workload.from_dict(document, target="ascend910b3")


def test_each_warm_input_saves_time_by_its_size():
    states = "cold", {"a": "warm"}, {"b": "warm"}, "warm"
    times = [autotile.compile(product(cache)).time_us for cache in states]
    assert times[0] > times[1] > times[2] > times[3]


def test_spellings_of_one_state_are_one_workload():
    assert product({"a": "Warm", "b": "warm"}) == product("warm")
    assert product({"a": "cold"}) == product({}) == product(None) == product("cold")
    mixed = product({"a": "warm"})
    assert mixed.identity() == product({"w": "cold", "x": "warm"}, names="xw").identity()
    assert mixed.identity() != product({"b": "warm"}).identity()
    again = autotile.Workload.from_dict(json.loads(json.dumps(mixed.to_dict())))
    assert (again, hash(again)) == (mixed, hash(mixed))


@pytest.mark.parametrize(
    ("cache", "said"), [({"c": "warm"}, "cache: .*'c'"), ({"a": "hot"}, "a: unknown state 'hot'")]
)
def test_mistakes_are_named(cache, said):
    with pytest.raises(InputError, match=said):
        product(cache)
