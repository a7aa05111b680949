"""The library's use of stored dims. It needs no compiler, and arrays stand for tensors."""

import json
import runpy
import subprocess
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import autotile
from autotile.errors import AutotileWarning, InputError
from autotile.exports.exporting import export_dims
from autotile.store import Key, Trial, open_for_writing

pytestmark = pytest.mark.filterwarnings("error")

LIBRARY = """
import autotile

@autotile.tunable(ROWS=range(1, 129), BLOCK=[64, 256])
def norm(x, eps=1e-5, heads=1, ROWS=4, BLOCK=64):
    return ROWS, BLOCK
"""
DEFAULTS, TUNED = (4, 64), (24, 256)
X = np.zeros((100, 48), np.float16)


def dims_of(rows):
    return {"ROWS": rows, "BLOCK": 256, "multibuffer": 1}


@pytest.fixture
def store(tmp_path):
    def add(dims, shape=(100, 48), args=None, version=None, **keys):
        (file := tmp_path / "tuned.py").write_text(LIBRARY)
        args = {"x": {"shape": list(shape), "dtype": "float16"}, **(args or {})}
        workload = autotile.Workload.from_dict({"triton": f"{file}:norm", "args": args, **keys})
        key = Key.of(workload)
        key = key._replace(compiler_version=version or key.compiler_version)
        with open_for_writing(None) as opened:
            study = opened.open_study(key, workload)
            opened.offer_winner(study, Trial(dims, 1.0, verified="full"), 2.0)

    return add


@pytest.fixture
def imported(tmp_path):
    def load(text=LIBRARY):
        (file := tmp_path / "served.py").write_text(text)
        return runpy.run_path(str(file))["norm"]

    return load


def once_warned(message, *calls):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = {call() for call in (*calls, *calls)}
    assert [(one.category, message in str(one.message)) for one in caught] == [
        (AutotileWarning, True)
    ]
    (result,) = results
    return result


def test_a_call_gets_its_winner_however_it_is_spelt_and_the_store_is_read_once(store, imported, db):
    store(dims_of(24), args={"ROWS": 4})
    store(dims_of(7), args={"heads": 2})
    norm = imported(LIBRARY.replace("129", "65") + "# a comment\n")
    assert norm(X) == TUNED
    db.unlink()
    assert norm(x=X, eps=1e-5) == norm(X, 1e-5, 1) == TUNED
    assert norm(X, heads=2) == (7, 256)
    assert norm(X, ROWS=9) == norm(X, 1e-5, 1, 9) == (9, 64)


def test_an_exported_file_serves_too(store, imported, tmp_path, monkeypatch):
    store(dims_of(24))
    (file := tmp_path / "dims.json").write_text(export_dims("json").text, "utf-8-sig")
    assert imported(LIBRARY.replace("tunable(", f"tunable(db={str(file)!r}, "))(X) == TUNED
    monkeypatch.setenv("AUTOTILE_DB", str(file))
    assert imported()(X) == TUNED


@pytest.mark.parametrize(("form", "name"), [("python", "dims.py"), ("csv", "dims.csv")])
def test_an_export_in_another_format_is_named(store, imported, tmp_path, monkeypatch, form, name):
    store(dims_of(24))
    (tmp_path / name).write_text(export_dims(form).text)
    monkeypatch.setenv("AUTOTILE_DB", str(tmp_path / name))
    norm = imported()
    assert once_warned("not what `export dims --format json` writes", lambda: norm(X)) == DEFAULTS


def test_other_shapes_strides_dtypes_and_scalars_get_the_defaults(store, imported):
    store(dims_of(24))
    norm, wide = imported(), np.zeros((100, 96), np.float16)
    others = [(X[:99],), (wide[:, :48],), (X.astype("f"),), (X, 0.1), (X, {}), (None,)]
    calls = [lambda args=args: norm(*args) for args in others]
    assert once_warned("no winner for the call with float16[99, 48]", *calls) == DEFAULTS
    assert norm(X) == TUNED


def test_a_changed_source_gets_the_defaults(store, imported):
    store(dims_of(24))
    norm = imported(LIBRARY.replace("return ROWS", "return +ROWS"))
    assert once_warned("source has changed", lambda: norm(X)) == DEFAULTS


def test_a_winner_of_other_compilers_is_used(store, imported):
    store(dims_of(24), version="triton-ascend 1.0, bishengir-compile 0.1, reader 1")
    norm = imported()
    assert once_warned("tuned with triton-ascend 1.0", lambda: norm(X)) == TUNED


@pytest.mark.parametrize(
    "contents", [None, b"", b"SQLite format 3\0" + b"\1" * 999, b"[{", json.dumps([3]).encode()]
)
def test_a_missing_or_damaged_store_gets_the_defaults(imported, db, contents):
    if contents is not None:
        db.write_bytes(contents)
    norm = imported()
    assert once_warned("defaults apply", lambda: norm(X), lambda: norm(X[:5])) == DEFAULTS
    assert db.exists() == (contents is not None)


def test_the_size_picks_the_piece(store, imported):
    pieces = [{"up_to": 16, "dims": dims_of(2)}, {"up_to": 99, "dims": dims_of(24)}]
    store({"pieces": pieces}, ["tokens", 48], {"heads": "2 * tokens"}, ranges={"tokens": [1, 99]})
    norm = imported()
    assert [norm(X[:n], heads=2 * n)[0] for n in (1, 16, 17, 99)] == [2, 2, 24, 24]
    outside = lambda: norm(X, heads=200), lambda: norm(X[:5], heads=3)
    assert once_warned("no winner", *outside) == DEFAULTS


def test_the_card_picks_among_targets(store, imported, monkeypatch):
    def on(card):
        npu = SimpleNamespace(is_available=lambda: True, get_device_name=lambda: card)
        monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(npu=npu))
        return imported()

    store(dims_of(3), target="ascend910b3")
    store(dims_of(40), target="ascend910b4")
    assert (on("Ascend910B3")(X)[0], on("Ascend910B4-1")(X)[0]) == (3, 40)
    norm = on("Ascend910B1")
    assert once_warned("other chips", lambda: norm(X)) == DEFAULTS


@pytest.mark.parametrize(
    ("knobs", "message"),
    [({"ROW": [1]}, "did you mean 'ROWS'"), ({"x": [1]}, "default"), ({"ROWS": 3}, "a range")],
)
def test_a_wrong_declaration_is_refused(knobs, message):
    with pytest.raises(InputError, match=message):
        autotile.tunable(**knobs)(lambda x, ROWS=4: None)


def test_declaring_imports_no_library():
    code = LIBRARY + "import sys; print({'numpy', 'sqlalchemy', 'yaml', 'triton'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
