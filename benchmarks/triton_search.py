"""What a Triton trial costs, and how near a default tune comes to the best in its space.

    python benchmarks/triton_search.py WORKLOAD.yaml... [--whole-space]

A trial's cost is CPU time in the user's process and in the compilers that it starts, as a ratio to
the compilers' own. `--whole-space` then times every point, so give it small spaces. Kernels' times
are modelled. The output is Markdown.
"""

import argparse
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import autotile
from autotile.triton import tasks
from autotile.triton.hosts import Hosts

COSTED_TRIALS = 8


def trial_cost(points, session):
    """In the user's process. The first trial warms it up."""
    own = compilers = 0.0
    for n, dims in enumerate(points):
        before = os.times()
        try:
            tasks.timed(dims, session)
        except autotile.AutotileError:
            continue
        user, system, child_user, child_system, _ = (
            a - b for a, b in zip(os.times(), before, strict=True)
        )
        own += (user + system) * bool(n)
        compilers += (child_user + child_system) * bool(n)
    return (own + compilers) / compilers if compilers else float("nan")


def row(workload, whole_space):
    space = autotile.space(workload)
    points = [space.heuristic, *space.sample(COSTED_TRIALS)]
    cost = Hosts(workload).run(partial(trial_cost, points), is_limited=False)
    with tempfile.TemporaryDirectory() as folder:
        db, start = Path(folder, "autotile.db"), time.monotonic()
        tuned = autotile.tune(workload, db)
        seconds, gap = time.monotonic() - start, ""
        if whole_space:
            best = autotile.tune(workload, db, trials=len(space) + 1, sampler="grid")
            gap = f"{tuned.time_us / best.time_us - 1:.1%}"
    gain = f"{tuned.baseline_time_us / tuned.time_us:.2f}x" if tuned.baseline_time_us else ""
    return workload.name, f"{cost:.2f}x", len(space), tuned.trials, f"{seconds:.0f}", gain, gap


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--whole-space", action="store_true")
    options = parser.parse_args()
    print("| workload | trial / compile | points | trials | seconds | gain | above the best |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for workload in (workload for file in options.files for workload in autotile.load(file)):
        print("|", " | ".join(map(str, row(workload, options.whole_space))), "|", flush=True)


if __name__ == "__main__":
    main()
