"""What a Triton trial costs, and how near a default tune comes to the best in its space.

    python benchmarks/triton_search.py [WORKLOAD.yaml...] [--only TEXT] [--jobs N]

Without files it takes triton/workloads.yaml, where a name that ends in x100 has tensors 100 times
larger, and is only costed. A trial's cost is CPU time in the user's process and in the compilers
that it starts, as a ratio to the compilers' own. Kernels' times are modelled. The output is
Markdown.
"""

import argparse
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import autotile
from autotile.search.tuning.settings import Settings
from autotile.search.tuning.tuner import tune_with
from autotile.store import open_for_reading
from autotile.triton import tasks
from autotile.triton.hosts import Hosts
from autotile.triton.toolchain import TOOLCHAIN

WORKLOADS = Path(__file__).parent / "triton" / "workloads.yaml"
COSTED_TRIALS = 5
FURTHER_TRIALS = 150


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


def peak_megabytes(work):
    """Its result, and the most that this process and all below it were seen to hold together."""
    peak, process = 0, psutil.Process()
    with ThreadPoolExecutor(1) as threads:
        result = threads.submit(work)
        while not wait([result], 0.1).done:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
    return result.result(), peak / 1e6


def best_known(workload, db):
    """The least time of a small space. Of a large one, that of the tune's trials, of the points
    nearest to its five fastest, and of random ones that are no larger than one that fits."""
    with TOOLCHAIN.open(workload, 0, jobs=1, limit_s=None, verify=False) as backend:
        with open_for_reading(db) as store:
            times = {backend.space.index(x.dims): x.time_us for x in store.trials(backend.key)}
        octaves = np.log2(np.maximum(backend.space.points, 0.5))
        rows = np.setdiff1d(np.arange(len(octaves)), [*times])
        if len(rows) > 2 * FURTHER_TRIALS:
            fitting = sorted(filter(times.get, times), key=times.get)
            volumes = octaves[:, :-1].sum(axis=1)
            rows = np.random.default_rng(0).permutation(
                rows[volumes[rows] <= volumes[fitting].max()]
            )
            distances = abs(octaves[rows, None] - octaves[fitting[:5]]).sum(axis=2).min(axis=1)
            rows = np.union1d(rows[distances.argsort()[:FURTHER_TRIALS]], rows[:FURTHER_TRIALS])
        times |= {row: backend.score(backend.space[row]).time_us for row in rows}
    return min(filter(None, times.values())), len(times)


def search_row(workload, jobs):
    with tempfile.TemporaryDirectory() as folder:
        db, start = Path(folder, "autotile.db"), cpu_seconds()
        tuned, megabytes = peak_megabytes(partial(tune_with, workload, db, Settings(jobs=jobs)))
        costs = tuned.trials, f"{cpu_seconds() - start:.0f}", f"{megabytes:.0f}"
        best_us, timed = best_known(workload, db)
    gain = f"{tuned.baseline_time_us / tuned.time_us:.2f}x" if tuned.baseline_time_us else ""
    gap = f"{tuned.time_us / best_us - 1:.1%}"
    return workload.name, tuned.space_size, *costs, gain, gap, timed


def print_table(header, rows):
    print("|", " | ".join(header), "|\n|---|" + "---:|" * (len(header) - 1))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, default=[WORKLOADS])
    parser.add_argument("--only", default="", help="the workloads whose names hold this")
    parser.add_argument("--jobs", type=int, help="by default, all cores")
    options = parser.parse_args()
    loaded = (workload for file in options.files for workload in autotile.load(file))
    workloads = [workload for workload in loaded if options.only in workload.name]
    searched = (workload for workload in workloads if not workload.name.endswith("x100"))
    header = "workload", "points", "trials", "CPU seconds", "MB", "gain", "above the best", "of"
    print_table(header, (search_row(workload, options.jobs) for workload in searched))
    print_table(("workload", "trial / compilers"), map(cost_row, workloads))


if __name__ == "__main__":
    main()
