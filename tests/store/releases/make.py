"""Write this release's database, VERSION.db, which every later release must open.

Run it once for each release, and never touch an older one. Its measured times are a stand-in's:
the simulator with another chip's constants.
"""

import sys
from importlib.metadata import version
from pathlib import Path

import autotile

FOLDER = Path(__file__).resolve().parent
STAND_IN = [sys.executable, str(FOLDER.parents[2] / "examples/measure/stand_in.py"), "ascend910b4"]

if __name__ == "__main__":
    (db := FOLDER / f"{version('autotile')}.db").unlink(missing_ok=True)
    for workload in autotile.load(FOLDER / "workloads.yaml"):
        measure = STAND_IN if workload.name == "cube" else None
        autotile.tune(workload, db, trials=8, measure=measure, shortlist=2)
