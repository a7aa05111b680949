import json
from pathlib import Path

import nbclient
import nbformat
import onnx
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from onnx_models import model

import autotile

FOLDER = Path(__file__).parents[2] / "reports"
NOTEBOOKS = ("overview", "search", "model", "targets")

pytestmark = pytest.mark.slow


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", 4)


@pytest.fixture(scope="module")
def shown(stored, empty_db):
    """The outputs of each cell, by database and notebook. One kernel runs them all."""
    cells = {}
    for kind, db in (("full", stored.db), ("empty", empty_db)):
        for name in NOTEBOOKS:
            setup = f"%reset -f\n__import__('os').environ['AUTOTILE_DB'] = {str(db)!r}"
            cells[kind, name, "setup"] = new_code_cell(setup)
            for cell in read(name).cells:
                if cell.cell_type == "code":
                    cells[kind, name, cell.id] = new_code_cell(cell.source)
    done = nbclient.execute(new_notebook(cells=list(cells.values())))
    return {place: cell.outputs for place, cell in zip(cells, done.cells, strict=True)}


def test_every_notebook_is_tested_and_kept_without_outputs():
    assert {path.stem for path in FOLDER.glob("*.ipynb")} == set(NOTEBOOKS)
    assert not any(cell.get("outputs") for name in NOTEBOOKS for cell in read(name).cells)


@pytest.mark.parametrize(
    ("notebook", "cell", "full", "empty"),
    [
        ("overview", "gains", "2.00x", "no winner"),
        ("overview", "progress", "softmax · ascend910b3", "no winners"),
        ("search", "convergence", "best so far", "no trials"),
        ("search", "map", "limit: UB", "no map"),
        ("search", "rejections", "rejected", "No trial was rejected"),
        ("model", "shares", "rows · softmax (300 runs)", "no winners"),
        ("model", "operators", "softmax", "no winners"),
        ("targets", "compared", "ascend910b3", "No workload"),
    ],
)
def test_each_plot_is_drawn_or_says_why_not(shown, notebook, cell, full, empty):
    for kind, words in (("full", full), ("empty", empty)):
        (output,) = shown[kind, notebook, cell]
        assert words in output.data["image/svg+xml"]


def test_names_stay_text_in_tables(shown):
    table = shown["full", "overview", "winners"][-1].data["text/html"]
    assert "&lt;img" in table
    assert "<img" not in table


def test_nothing_warns(shown):
    assert not [output for outputs in shown.values() for output in outputs if "text" in output]


def test_the_model_notebook_opens_a_model_with_symbolic_dimensions(tmp_path):
    file, db = tmp_path / "model.onnx", str(tmp_path / "model.db")
    onnx.save(model("(float[batch, 64] x) => (float[batch, 64] y)", "y = Relu(x)"), file)
    (layer,) = autotile.load(file, sizes={"batch": 3}, dtype="float32")
    autotile.tune(layer, db, trials=1, verify=False)
    cells = {cell.id: cell.source for cell in read("model").cells}
    exec(cells["settings"], names := {})
    settings = {"DB": db, "FILE": file, "SIZES": {"batch": 3}, "DTYPE": "float32"}
    assert settings.keys() <= names.keys()
    exec(cells["load"], names := names | settings)
    assert list(names["results"].winners["inputs"]) == ["float32[3,64]"]


@pytest.mark.slow
def test_the_model_notebook_opens_a_config(tmp_path):
    sizes = {"hidden_size": 128, "intermediate_size": 256, "vocab_size": 512}
    counts = {"num_attention_heads": 2, "num_hidden_layers": 2, "max_position_embeddings": 64}
    file, db = tmp_path / "config.json", str(tmp_path / "model.db")
    file.write_text(json.dumps({"model_type": "llama", **sizes, **counts}))
    settings = {
        "DB": db,
        "FILE": file,
        "SIZES": {"tokens": 16, "context": 16},
        "DECODER": {"tp": 2},
    }
    for layer in autotile.load(file, sizes=settings["SIZES"], tp=2):
        autotile.tune(layer, db, trials=1, verify=False)
    cells, names = {cell.id: cell.source for cell in read("model").cells}, {}
    exec(cells["settings"], names)
    names |= settings | {"display": (tables := []).append}
    for cell in ("load", "totals", "workloads"):
        exec(cells[cell], names)
    assert not names["results"].untuned
    assert [{name.split("/")[0] for name in one["name"]} for one in tables] == [
        {"prefill"},
        {"decode"},
    ]
    assert all(one["of_limit"].between(0, 1).all() and "mte2" in one for one in tables)
