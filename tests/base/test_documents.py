import pytest

import autotile
from autotile.base.documents import read_documents
from autotile.errors import InputError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.yaml", "---\r\n---\r\nkey: é\r\n---\r\n"), ("a.JSON", '{\r\n\t"key": "é"\r\n}')],
)
def test_encodings_and_line_ends(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_documents(tmp_path / name) == [{"key": "é"}]


def test_scalars_mean_what_they_look_like(tmp_path):
    (tmp_path / "a.yaml").write_text("{y: no, on: 1e-5, n: 010, t: True, d: 2024-01-02, s: (1, 2)}")
    assert read_documents(tmp_path / "a.yaml") == [
        {"y": "no", "on": 1e-5, "n": 10, "t": True, "d": "2024-01-02", "s": "(1, 2)"}
    ]


def test_a_merged_key_may_be_overridden(tmp_path):
    (tmp_path / "a.yaml").write_text("x: &x {a: 1, b: 2}\ny: {<<: *x, b: 3}")
    assert read_documents(tmp_path / "a.yaml")[0]["y"] == {"a": 1, "b": 3}


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.yaml", b"a: 1\nb: 2\na: 3", "a.yaml, line 3: .*'a' is repeated"),
        ("a.json", b'{"a": 1, "a": 2}', "a.json: the key 'a' is repeated"),
        ("a.yaml", b"a: 1\n\tb: 2", "a.yaml, line 2: not valid YAML"),
        ("a.json", b'{\n"a": 1,\n}', r"a.json, line \d: not valid JSON"),
        ("a.yaml", b"a: !!python/name:os.getcwd", "not valid YAML"),
        ("a.yaml", b"a: caf\xe9", "not UTF-8 text .*; save it as plain text in UTF-8"),
        ("a.yaml", b"a:\n\tb: 2", "there is a tab here"),
        ("a.yaml", "a:\xa01\nb: 2".encode(), "there is a no-break space"),
        ("a.yaml", "a: 1\nb\uff1a 2\nc: 3".encode(), "there is a fullwidth colon"),
        ("a.json", b'{"a": [1, 2,\n]}', "line 2: not valid JSON: .* after a trailing comma"),
        ("a.json", b"// shapes\n{}", "not valid JSON: .* at '// shapes'"),
        ("a.json", b'{"a": [1', "at the end of the file"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(13),
)
def test_refusals(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_documents(tmp_path / name)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml: No such file"):
        read_documents(tmp_path / "absent.yaml")


def test_inputs_that_a_tool_has_sorted_get_a_message_that_says_so():
    weight = {"shape": [64], "dtype": "half"}
    inputs = {"beta": weight, "gamma": weight, "x": {"shape": [8, 64], "dtype": "half"}}
    with pytest.raises(InputError, match="order written, beta, gamma, x, not as x, gamma, beta"):
        autotile.Workload.from_dict({"op": "layer_norm", "inputs": inputs})
