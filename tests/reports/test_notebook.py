from pathlib import Path

import nbclient
import nbformat

import autotile

NOTEBOOK = Path(__file__).parents[2] / "reports" / "overview.ipynb"


def test_the_notebook_is_kept_without_outputs():
    assert not any(cell.get("outputs") for cell in nbformat.read(NOTEBOOK, 4).cells)


def test_the_notebook_shows_winners_gains_and_convergence(make_workload):
    autotile.tune(make_workload(name=r"costs $\1 or $2"), trials=5, verify=False)
    autotile.tune(make_workload(op="relu"), trials=5, verify=False)
    notebook = nbclient.execute(nbformat.read(NOTEBOOK, 4))
    outputs = {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}
    assert outputs["load"][-1].text == "2 studies, 10 trials, 2 winners\n"
    assert "relu" in outputs["winners"][-1].data["text/html"]
    assert "image/png" in outputs["gains"][-1].data
    assert "image/png" in outputs["convergence"][-1].data
