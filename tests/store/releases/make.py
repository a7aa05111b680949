"""Tune the files in a release's folder into its `winners.db`, which every later release must serve.

Run it once for each release, with that release's Python and with AKG installed, and never touch an
older one. Its measured times are a stand-in's: the simulator with another chip's constants.
"""

import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import onnx

import autotile

RELEASES = Path(__file__).resolve().parent
STAND_IN = [sys.executable, str(RELEASES.parents[2] / "examples/measure/stand_in.py")]


def workloads_in(folder):
    with tempfile.TemporaryDirectory() as scratch:
        model = onnx.parser.parse_model((folder / "model.txt").read_text())
        onnx.save(model, path := Path(scratch, "model.onnx"))
        files = folder / "workloads.yaml", path, folder / "graph.info"
        return [workload for file in files for workload in autotile.load(file)]


if __name__ == "__main__":
    folder = RELEASES / version("autotile")
    (db := folder / "winners.db").unlink(missing_ok=True)
    for workload in workloads_in(folder):
        measure = [*STAND_IN, "ascend910b4"] if workload.name == "measured" else None
        autotile.tune(workload, db, trials=16, measure=measure, shortlist=3)
        if workload.akg_graph:
            autotile.tune(workload, db, trials=6, backend="akg")
