import json
import re
from pathlib import Path

import jsonschema
import pytest

import autotile
from autotile.base.documents import read_documents
from autotile.cli.catalogue.schema import workload_schema
from autotile.cli.catalogue.starters import STARTERS, starter
from autotile.errors import InputError
from autotile.language.workloads.workload import _KEYS

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.yaml"))
SCHEMA = json.loads(json.dumps(workload_schema()))
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
RELU = {"op": "relu", "inputs": {"x": {"shape": [64], "dtype": "half"}}}


@pytest.mark.parametrize("op", STARTERS)
def test_a_starter_tunes_and_its_commented_lines_work(op, tmp_path):
    path = tmp_path / "op.yaml"
    path.write_text(starter(op))
    (workload,) = autotile.load(path)
    assert autotile.tune(workload, ":memory:", trials=1, verify=False).time_us > 0
    VALIDATOR.validate(read_documents(path)[0])

    path.write_text(re.sub(r"(?m)^( *)# (\w+: )", r"\1\2", starter(op)))
    (uncommented,) = autotile.load(path)
    assert (uncommented.attrs, uncommented.name) == (workload.attrs, "my_layer")
    VALIDATOR.validate(read_documents(path)[0])


def test_the_schema_knows_the_keys_that_are_read():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert set(SCHEMA["definitions"]["workload"]["properties"]) == set(_KEYS)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_schema_accepts_the_examples_as_written_and_as_stored(path):
    VALIDATOR.validate(read_documents(path))
    VALIDATOR.validate([workload.to_dict() for workload in autotile.load(path)])


@pytest.mark.parametrize(
    "fault",
    [
        {"op": "rleu"},
        {"cahce": "warm"},
        {"attrs": {"axis": 1}},
        {"op": "transpose"},
        {"op": "add"},
        {"inputs": {"x": {"shape": [0], "dtype": "half"}}},
        {"inputs": {"x": {"shape": [64], "dtype": "float64"}}},
        {"space": {"i": {"minimum": 4}}},
        {"target": {"base": "ascend910", "core": 2}},
    ],
    ids=str,
)
def test_the_schema_refuses_what_load_refuses(fault):
    assert VALIDATOR.is_valid(RELU)
    assert not VALIDATOR.is_valid(RELU | fault)
    with pytest.raises(InputError):
        autotile.Workload.from_dict(RELU | fault)
