"""How soon each search comes within 1% of a space's true optimum.

    pip install kernel_tuner
    python benchmarks/search/compare.py [FILE] [--plot OUT.png] [--keep FOLDER] [--only TEXT]

Each space is enumerated once, and kept in FOLDER; the searches then look their times up. A search
that has not arrived after --trials counts as arriving there, which flatters it. Seconds are CPU
time: the search's own, the bound's included, and what its trials took in the enumeration.
Two Triton kernels follow, against `triton.autotune`.
"""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from autotuned import compared
from landscapes import CLOSE, Arrived, Landscape, Walk
from matplotlib.figure import Figure
from strategies import KERNEL_TUNER, STRATEGIES

import autotile

SEEDS = range(5)
TRITON = Path(__file__).parents[1] / "triton" / "workloads.yaml"
TRITON_KERNELS = ("gated", "gated_product")


def run(landscape: Landscape, strategy: str, seed: int, most_trials: int) -> dict[str, Any]:
    walk = Walk(landscape, most_trials)
    with suppress(Arrived):
        STRATEGIES[strategy](walk, seed)
    return {
        "workload": landscape.workload.name,
        "strategy": strategy,
        "seconds": walk.seconds,
        "trials": len(walk.rows) if walk.is_close else most_trials,
        "arrived": walk.is_close,
        "regrets": np.pad(walk.regrets, (0, most_trials - len(walk.rows)), "edge"),
    }


def proof(landscape: Landscape) -> dict[str, Any]:
    """A real run of `tune`, with its default budget."""
    result = autotile.tune(landscape.workload, ":memory:", verify=False)
    excess = result.time_us / landscape.times_us.min() - 1
    assert result.gap is not None
    assert excess <= result.gap + 1e-12, f"{landscape.workload.name}: the gap is not true"
    return {
        "workload": landscape.workload.name,
        "dims": len(landscape.space),
        "stops after": result.trials,
        "excess, %": round(100 * excess, 2),
        "gap, %": round(100 * result.gap, 2),
    }


def plot(runs: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for strategy, group in runs.groupby("strategy", sort=False):
        close = (np.stack(group["regrets"].to_list()) <= CLOSE).mean(axis=0)
        label = f"Kernel Tuner: {strategy}" if strategy in KERNEL_TUNER else strategy
        axes.step(np.arange(len(close)) + 1, 100 * close, where="post", label=label)
    axes.set(xscale="log", xlabel="trials", ylabel="runs within 1% of the optimum, %")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default=Path(__file__).with_name("workloads.yaml"))
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--keep", type=Path, default=Path("build/landscapes"))
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--only", default="", help="the workloads whose names hold this")
    args = parser.parse_args()
    kernels = [one for one in autotile.load(TRITON) if one.name in TRITON_KERNELS]
    workloads = [one for one in (*autotile.load(args.file), *kernels) if args.only in one.name]
    if ours := [Landscape.of(one, args.keep) for one in workloads if not one.is_triton]:
        compare(ours, args)
    if rows := [compared(one, args.keep) for one in workloads if one.is_triton]:
        print(f"\nCandidates compiled:\n{pd.DataFrame(rows).to_string(index=False)}")


def compare(landscapes: list[Landscape], args: argparse.Namespace) -> None:
    runs = pd.DataFrame(
        run(landscape, strategy, seed, args.trials)
        for landscape in landscapes
        for strategy in STRATEGIES
        for seed in SEEDS
    )
    medians = runs.groupby(["strategy", "workload"], sort=False)[["trials", "seconds"]].median()
    summary = medians.groupby("strategy", sort=False).agg(["median", "mean"])
    summary["arrived", "%"] = 100 * runs.groupby("strategy")["arrived"].mean()
    shown = ["auto", "tpe", "random", summary.loc[list(KERNEL_TUNER), ("trials", "mean")].idxmin()]
    trials = medians["trials"].unstack("strategy")[shown].astype(int)
    print(pd.DataFrame(map(proof, landscapes)).set_index("workload").join(trials).to_string())
    print(f"\nTo come within 1%, over the workloads:\n{summary.round(2).to_string()}")
    if args.plot:
        plot(runs[runs["strategy"].isin(shown)], args.plot)


if __name__ == "__main__":
    main()
