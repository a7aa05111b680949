"""What a Triton trial costs, and how near a default tune comes to the best in its space.

    python benchmarks/triton_search.py [WORKLOAD.yaml...] [--only TEXT]

Without files it takes triton/workloads.yaml, where a name that ends in x100 has tensors 100 times
larger, and is only costed. A trial's cost is CPU time in the user's process and in the compilers
that it starts, as a ratio to the compilers' own. Every point of a space is timed, so give it small
ones. Kernels' times are modelled. The output is Markdown.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

import autotile
from autotile.triton import tasks
from autotile.triton.hosts import Hosts

WORKLOADS = Path(__file__).parent / "triton" / "workloads.yaml"
COSTED_TRIALS = 5


def cpu_seconds():
    """Of this process and all below it."""
    process = psutil.Process()
    return sum(sum(one.cpu_times()[:4]) for one in [process, *process.children(recursive=True)])


def trial_cost(points, session):
    """In the user's process. The first trial warms it up, and one that overflows is left out."""
    own = compilers = 0.0
    unused = Path(tempfile.mkdtemp(dir=session.compiler.folder))  # holds no earlier answer
    session.compiler = replace(session.compiler, folder=unused)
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
    return (own + compilers) / compilers


def cost_row(workload):
    """On the smallest tiles, which make the most trips."""
    space = autotile.space(workload)
    points = [space.heuristic, *(dims for dims in space if dims != space.heuristic)]
    cost = Hosts(workload).run(partial(trial_cost, points[: COSTED_TRIALS + 1]), is_limited=False)
    return workload.name, f"{cost:.2f}x"


def search_row(workload):
    with tempfile.TemporaryDirectory() as folder:
        db, start = Path(folder, "autotile.db"), cpu_seconds()
        tuned = autotile.tune(workload, db)
        seconds = cpu_seconds() - start
        best = autotile.tune(workload, db, trials=tuned.space_size + 1, sampler="grid")
    gain = f"{tuned.baseline_time_us / tuned.time_us:.2f}x" if tuned.baseline_time_us else ""
    gap = f"{tuned.time_us / best.time_us - 1:.1%}"
    return workload.name, tuned.space_size, tuned.trials, f"{seconds:.0f}", gain, gap


def print_table(header, rows):
    print("|", " | ".join(header), "|\n|---|" + "---:|" * (len(header) - 1))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, default=[WORKLOADS])
    parser.add_argument("--only", default="", help="the workloads whose names hold this")
    options = parser.parse_args()
    loaded = (workload for file in options.files for workload in autotile.load(file))
    workloads = [workload for workload in loaded if options.only in workload.name]
    searched = (workload for workload in workloads if not workload.name.endswith("x100"))
    header = "workload", "points", "trials", "CPU seconds", "gain", "above the best"
    print_table(header, map(search_row, searched))
    print_table(("workload", "trial / compilers"), map(cost_row, workloads))


if __name__ == "__main__":
    main()
