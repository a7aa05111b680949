import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from autotile.errors import InputError
from autotile.language.workloads import Narrowing, Switches, Workload
from autotile.loading import load

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.yaml"))


def tensor(shape=(8, 64), dtype="float16"):
    return {"shape": shape, "dtype": dtype}


def library(**changes):
    document = {"op": "reduce_sum", "inputs": {"x": tensor()}, "attrs": {"axis": 1}}
    return Workload.from_dict(document | changes)


def own(n=64, **changes):
    compute = f"y[i] = sum(float32(x[i, j]) for j in range({n})) / {n}"
    document = {"op": "Mine", "inputs": {"x": tensor([8, n])}, "compute": compute}
    return Workload.from_dict(document | changes)


def test_defaults():
    w = library()
    assert (w.name, w.target.name, w.cache, w.count) == ("reduce_sum", "ascend910", "cold", 1)
    assert (w.attrs, w.space, w.switches) == ({"axis": (1,), "keepdims": False}, {}, Switches())
    assert (w.space_file, own().space_file) == ("reduction", "derived")


def test_options_survive_a_round_trip():
    w = library(
        space={"i": 4, "j": [32, 16], "blocks": {"max": 8, "multiple_of": 2, "divides": True}},
        emitter={"bisect": "off"},
    )
    assert w.space == {
        "i": Narrowing((4,)),
        "j": Narrowing((16, 32)),
        "blocks": Narrowing(maximum=8, multiple_of=2, divides=True),
    }
    assert w.switches == Switches(bisect=False)
    assert Workload.from_dict(w.to_dict()) == w


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_examples_round_trip(path):
    for w in load(path):
        assert Workload.from_dict(json.loads(json.dumps(w.to_dict()))) == w
        assert pickle.loads(pickle.dumps(w)) in {w}
        assert json.loads(json.dumps([w.identity(), w.family()])) == [w.identity(), w.family()]


@pytest.mark.parametrize(
    "changes",
    [
        {"op": "Reduce_Sum", "cache": "COLD"},
        {"inputs": {"any name </b>": tensor("(8, 64)", "Half")}},
        {"inputs": {"x": tensor([np.int64(8), 64.0], np.dtype("float16"))}},
        {"attrs": {"keepdims": "no", "axis": [-1]}},
        {"name": "other", "count": 3, "space": {"i": 1}, "target": "ascend910b1"},
    ],
)
def test_identity_ignores_spelling(changes):
    assert library(**changes).identity() == library().identity()


def test_identity_ignores_the_layout_of_compute():
    respelt = own(
        compute="# the mean\ny[i]=sum(fp32(x[i,j]) for j in range(64))/64\n\n",
        outputs={"y": tensor([8])},
    )
    assert (respelt.identity(), respelt.family()) == (own().identity(), own().family())


def test_identity_tells_apart_all_that_changes_the_kernel():
    workloads = [
        library(),
        library(op="reduce_max"),
        library(attrs={"axis": 0}),
        library(inputs={"x": tensor([8, 65])}),
        library(inputs={"x": tensor(dtype="float32")}),
        library(cache="warm"),
        library(emitter={"cover_protect": False}),
        own(),
        own(outputs={"y": {"dtype": "float32"}}),
        own(compute="y[i, j] = x[i, j] * 2"),
        own(compute="y[i, j] = x[i, j] * 3"),
        own(compute="y[i, k] = x[i, k] * 3"),
        own(compute="y[i, k] = x[i, k] * 3", outputs={"y": {"overwrites": "x"}}),
    ]
    assert len({json.dumps(w.identity()) for w in workloads}) == len(workloads)


def test_a_family_differs_in_sizes_only():
    def add(*shapes):
        inputs = dict(zip("xy", map(tensor, shapes), strict=True))
        return library(op="add", inputs=inputs, attrs=None).family()

    assert own(64).family() == own(1000).family() != own(compute="y[i] = x[i, 0]").family()
    assert library().family() == library(inputs={"x": tensor([1, 9])}).family()
    assert library().family() != library(attrs={"axis": 0}).family()
    assert add([4, 8], [4, 1]) == add([9, 2], [9, 1]) != add([4, 8], [4, 8])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"input": {}}, "unknown key 'input'; did you mean 'inputs'?"),
        ({"op": "sofmax"}, "did you mean 'softmax'?"),
        ({"op": None}, "'op' is missing"),
        ({"inputs": {}}, "inputs: expected at least one"),
        ({"inputs": {"x": [8, 64]}}, "inputs: x: expected a mapping with shape, dtype"),
        ({"inputs": {"x": {"shape": [8]}}}, "inputs: x: 'dtype' is missing"),
        ({"inputs": {"x": tensor(dtype="flaot16")}}, "did you mean 'float16'?"),
        ({"inputs": {"x": tensor(dtype="bf16")}}, "x: dtype: ascend910 has no bfloat16"),
        ({"inputs": {"x": tensor([8, 0])}}, "shape: every extent must be at least 1"),
        ({"inputs": {"x": tensor([8, True])}}, "expected a whole number, got True"),
        ({"inputs": {"x": tensor([8, 1.5])}}, "expected a whole number, got 1.5"),
        ({"inputs": {"x": tensor([1] * 9)}}, "limit of 8"),
        ({"inputs": {"x": tensor([2**25, 2**24])}}, "limit of 2**48"),
        ({"outputs": {"y": tensor()}}, "only goes with `compute`"),
        ({"cache": "wram"}, "did you mean 'warm'?"),
        ({"count": 0}, "count: expected at least 1"),
        ({"space": {"i": []}}, "space: i: expected at least one value"),
        ({"space": {"i": {"min": 9, "max": 2}}}, "min 9 is above max 2"),
        ({"space": {"i": {"multiple": 2}}}, "did you mean 'multiple_of'?"),
        ({"emitter": {"bisect": "maybe"}}, "emitter: bisect: expected true or false"),
        ({"target": "ascend910b"}, "ambiguous"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        library(**changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"attrs": {"axis": 1}}, "attrs: only library operators"),
        ({"compute": " "}, "compute: expected at least one line"),
        ({"compute": "y[i] = bf16(x[i, 0])"}, "has no bfloat16"),
        ({"outputs": {"y": {"overwrites": "z"}}}, "'z' is not an input"),
        ({"outputs": {"y": {"shape": [8], "overwrites": "x"}}}, "needs the shape [8, 64]"),
        ({"outputs": {"y": {"overwrites": "x"}, "z": {"overwrites": "x"}}}, "2 outputs overwrite"),
    ],
)
def test_refusals_of_own_operators(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        own(**changes)


def test_a_target_file_is_found_beside_the_workload_and_travels_by_contents(tmp_path):
    (tmp_path / "chip.yaml").write_text("{base: ascend910, cores: 7}")
    path = tmp_path / "op.yaml"
    path.write_text("op: exp\ntarget: chip.yaml\ninputs: {x: {shape: (2, 3), dtype: fp16}}")
    (w,) = load(path)
    (tmp_path / "chip.yaml").unlink()
    assert Workload.from_dict(w.to_dict()).target.cores == 7
    assert load(path, target="ascend910b2")[0].target.name == "ascend910b2"


def test_a_refusal_names_the_file_and_the_document(tmp_path):
    path = tmp_path / "ops.json"
    path.write_text(json.dumps([library().to_dict(), library().to_dict() | {"count": "many"}]))
    with pytest.raises(InputError, match=r"ops\.json, document 2: count: expected a whole number"):
        load(path)
    path.write_text("[]")
    with pytest.raises(InputError, match="holds no workload"):
        load(path)
