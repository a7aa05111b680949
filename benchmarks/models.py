"""Tune whole models with the default settings, twice, on both generations.

With no file it takes the ResNet-50 that ships in the `onnx` package.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx

RESNET50 = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"


def tune(*arguments: object) -> tuple[list[dict[str, float]], float, float]:
    """The results, the seconds on the clock, and the CPU seconds of all its processes."""
    command = [sys.executable, "-m", "autotile", "tune", "--json", *map(str, arguments)]
    start = os.times(), time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    cpu_s = sum(os.times()[2:4]) - sum(start[0][2:4])
    return json.loads(done.stdout), time.monotonic() - start[1], cpu_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `tune`.")
    parser.add_argument("--model", type=Path, default=RESNET50)
    options, others = parser.parse_known_args()
    print("| target | workloads | trials | s | CPU s | gain | again: trials | s | CPU s |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for target in ("ascend910", "ascend910b3"):
        with tempfile.TemporaryDirectory() as folder:
            arguments = (
                options.model,
                *others,
                "--target",
                target,
                "--db",
                Path(folder, "models.db"),
            )
            runs = [tune(*arguments), tune(*arguments)]
        first, again = (
            f"{sum(row['trials'] for row in rows):,} | {clock_s:.0f} | {cpu_s:.0f}"
            for rows, clock_s, cpu_s in runs
        )
        rows = runs[0][0]
        before, after = (
            sum(row["count"] * row[key] for row in rows) for key in ("baseline_time_us", "time_us")
        )
        print(f"| {target} | {len(rows)} | {first} | {before / after:.2f}x | {again} |", flush=True)


if __name__ == "__main__":
    main()
