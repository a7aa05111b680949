"""The time and memory of whole commands: `--help`, and a default `tune` at two sizes."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import CASES


def cost(*arguments: object) -> tuple[float, float]:
    """CPU seconds, and peak resident megabytes."""
    command = [sys.executable, "-m", "autotile", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def tune_cost(document: dict[str, object]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "op.json")).write_text(json.dumps(document))
        return "{:.1f} | {:.0f}".format(*cost("tune", file, "--db", Path(folder, "autotile.db")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="WORD", help="workloads with this name")
    options = parser.parse_args()
    print(f"autotile --help: {sorted(cost('--help')[0] for _ in range(5))[2]:.2f} s\n")
    print("| workload | s | MB | 100 times larger, s | MB |\n|---|--:|--:|--:|--:|")
    for name, case in CASES.items():
        if options.only in name:
            print(f"| {name} | {tune_cost(case(1))} | {tune_cost(case(10))} |", flush=True)


if __name__ == "__main__":
    main()
