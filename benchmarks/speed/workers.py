"""How much faster two workers tune a list of workloads than one. Needs two idle cores.

Whole commands are timed by the clock, start-up included, each on a new database.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import CASES
from distributed import LocalCluster


def tune(file: Path, *options: str) -> tuple[float, list[dict[str, object]]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "autotile", "tune", file, "--json", *options]
        start = time.perf_counter()
        results = subprocess.check_output([*command, "--db", Path(folder, "autotile.db")])
        return time.perf_counter() - start, json.loads(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="WORD", help="workloads with this name")
    only = parser.parse_args().only
    cases = [case for name, case in CASES.items() if only in name]
    documents = [json.dumps(case(scale)) for case in cases for scale in (1, 2, 3)]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "workloads.yaml")).write_text("\n---\n".join(documents))
        runs = {f"`--jobs {jobs}`": tune(file, "--jobs", jobs) for jobs in "12"}
        with LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        ) as dask:
            runs["`--scheduler`, two workers"] = tune(file, "--scheduler", dask.scheduler_address)
    alone, expected = runs["`--jobs 1`"]
    print(f"| {len(documents)} workloads | s | speed-up | same results |\n|---|--:|--:|---|")
    for name, (seconds, results) in runs.items():
        same = "yes" if results == expected else "NO"
        print(f"| {name} | {seconds:.1f} | {alone / seconds:.2f} | {same} |")


if __name__ == "__main__":
    main()
