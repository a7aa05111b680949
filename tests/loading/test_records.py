import json

import pytest
from kernels import GEN1, GEN2

import autotile
from autotile.loading.records import load_records

WORKLOAD = {"op": "exp", "target": GEN2, "inputs": {"x": {"shape": [4096], "dtype": "bf16"}}}
TIMED = {"workload": WORKLOAD, "dims": {"blocks": 2}, "time_us": 3.5, "run": 7}
LINE = json.dumps(TIMED)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "times.jsonl").write_bytes(text.encode(encoding))
        return tmp_path / "times.jsonl"

    return save


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f"{LINE}\n{LINE}", "utf-8"),
        (f"\r\n{LINE}\r\n\r\n{LINE}\r\n", "utf-8-sig"),
        (f"{LINE}\r\n{LINE}\r\n", "utf-16"),
        (json.dumps(TIMED, indent=2) * 2, "utf-8"),
        (json.dumps([TIMED, TIMED | {"time_us": "3.5", "dims": {"blocks": 2.0}}]), "utf-8"),
    ],
    ids=range(5),
)
def test_every_form_gives_the_same_records(saved, text, encoding):
    records, _ = load_records(saved(text, encoding))
    found = [(r.workload, r.dims, r.time_us, r.labels) for r in records]
    assert found == 2 * [(autotile.Workload.from_dict(WORKLOAD), {"blocks": 2}, 3.5, {"run": 7})]


def test_the_target_overrides_and_what_it_lacks_is_skipped(saved):
    path = saved(LINE + "\n" + LINE.replace("bf16", "fp16"))
    (record,), (skipped,) = load_records(path, GEN1)
    assert (record.workload.target.name, record.measured_on) == (GEN1, GEN2)
    assert skipped.name.endswith("line 1")
    assert "has no bfloat16" in skipped.reason


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (LINE[:-9], "not valid JSON"),
        (LINE.replace("time_us", "time_ms"), "'time_us' is missing"),
        (LINE.replace('"dims"', '"Dims"'), "unknown key 'Dims'"),
        (LINE.replace("run", "dims"), "the key 'dims' is repeated"),
        (LINE.replace("3.5", "0"), "time_us: expected a time above 0"),
        (LINE.replace("3.5", "NaN"), "time_us: expected a number"),
        (LINE.replace('"exp"', '"epx"'), "op: 'epx' is not in the library"),
        ("3.5", "expected a mapping"),
    ],
)
def test_a_malformed_line_is_named(saved, second, message):
    with pytest.raises(autotile.AutotileError, match=f"times.jsonl, line 3: {message}"):
        load_records(saved(f"{LINE}\n\n{second}"), GEN2)
