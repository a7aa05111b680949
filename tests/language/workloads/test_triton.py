"""Triton workloads, which are read and keyed without Triton and without running any code."""

import pickle

import pytest

import autotile
from autotile.errors import InputError

KERNELS = '''
raise SystemExit("it was run")
from helpers import doubled
import helpers as h
UNUSED = 1

@triton.jit
def gather(table, ids, out, BLOCK: tl.constexpr):
    """A row for each program."""
    at = tl.arange(0, BLOCK)
    row = tl.load(ids + tl.program_id(0))
    tl.store(out + at, tl.load(table + row * BLOCK + at).to(tl.float32) + h.OFFSET)

def host(x):
    return doubled(x)
'''
HELPERS = "OFFSET = 1\nFACTOR = 2\ndef doubled(x):\n    return FACTOR * x\n"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "helpers.py").write_text(HELPERS)

    def load(args=(), **keys):
        tensor = {"shape": [8, 64], "dtype": "float32"}
        ids = {"shape": [8], "dtype": "int64"}
        args = {"table": tensor, "ids": ids, "out": tensor, "BLOCK": 64, **dict(args)}
        document = {"triton": "kernels.py:gather", "args": args, "grid": 8} | keys
        return autotile.Workload.from_dict(document, base=tmp_path)

    return load


def test_a_document_comes_back(load, tmp_path):
    args = {
        "out": {"shape": [8, 64], "dtype": "bool", "strides": [128, 1], "values": False},
        **{"bias": None, "eps": "1e-5", "mode": "mean", "X_DTYPE": "bf16", "floor": -float("inf")},
    }
    workload = load(args, grid=["triton.cdiv(8", "BLOCK)", 2], space={"multibuffer": [False, 1]})
    document = workload.to_dict()
    assert document["triton"] == f"{tmp_path}/kernels.py:gather"
    assert (document["grid"], document["target"]) == ("cdiv(8, BLOCK), 2", "ascend910b3")
    assert list(workload.attrs.values()) == [64, None, 1e-5, "mean", "tl.bfloat16", "-inf"]
    assert autotile.Workload.from_dict(document) == workload == pickle.loads(pickle.dumps(workload))


def test_scalars_of_other_types_make_other_workloads(load):
    assert len({load({"alpha": alpha}) for alpha in (1, 1.0, True, 1)}) == 3


def test_a_module_is_found_beside_the_workload(load):
    assert load(triton="kernels:gather") == load()


def test_a_range_reaches_shapes_arguments_and_the_grid(load):
    args = {"ids": {"shape": ["tokens"], "dtype": "int64"}, "n": "tokens * 64"}
    fixed = load(args, ranges={"tokens": [1, 99]}, grid="min(tokens, 40)").at(tokens=7).to_dict()
    assert (fixed["args"]["ids"]["shape"], fixed["args"]["n"]) == ([7], 448)
    assert fixed["grid"] == "min(7, 40)"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"triton": "kernels.py"}, "then a function"),
        ({"grid": "__import__('os').getpid()"}, "is not supported"),
        ({"grid": "n / 2"}, "is not supported"),
        ({"grid": "1, 2, 3, 4"}, "one to three axes"),
        ({"target": "ascend910"}, "Triton does not serve ascend910"),
        ({"compute": "y[i] = x[i]"}, "compute: does not go with `triton`"),
        ({"args": {"out": {"shape": [4], "dtype": "fp16", "strides": [1, 1]}}}, "strides"),
    ],
)
def test_a_bad_document_is_refused(load, keys, message):
    with pytest.raises(InputError, match=message):
        load(**keys)


@pytest.mark.parametrize(
    ("function", "file", "old", "new", "matters"),
    [
        ("gather", "kernels.py", "row * BLOCK", "row * 64", True),
        ("gather", "kernels.py", "A row", "One row", False),
        ("gather", "kernels.py", "UNUSED = 1", "# A comment\nUNUSED = 2", False),
        ("gather", "helpers.py", "OFFSET = 1", "OFFSET = 2", True),
        ("gather", "helpers.py", "FACTOR = 2", "FACTOR = 3", False),
        ("host", "helpers.py", "FACTOR = 2", "FACTOR = 3", True),
    ],
)
def test_the_key_has_the_code_that_is_used(load, tmp_path, function, file, old, new, matters):
    workload, path = load(triton=f"kernels.py:{function}"), tmp_path / file
    before = workload.identity()
    path.write_text(path.read_text().replace(old, new))
    assert (workload.identity() != before) is matters


def test_values_are_in_the_key_only_where_they_steer(load):
    plain = load().identity()
    assert load({"table": {"shape": [8, 64], "dtype": "float32", "values": 1}}).identity() == plain
    assert load({"ids": {"shape": [8], "dtype": "int64", "values": 1}}).identity() != plain
