"""Modelled times against times measured on chips.

    python benchmarks/silicon.py RECORDS.jsonl... [--plot OUT.png]

A record without dims is set against our kernel after 20 trials. Records with a `sweep` label are
tilings of one workload, and count for their order. The roofline is launch + max(bytes / bandwidth,
products / peak), with those three fitted to each `group` of whole kernels on each chip.
"""

import argparse
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import least_squares

import autotile
from autotile.compiler.lowering.cube.knobs import CubeKnobs
from autotile.compiler.lowering.design import design_for
from autotile.loading.records import Record, load_records

APART = 1.1
"""Two tilings are in an order if their measured times differ by this factor."""


def row_of(record: Record) -> dict[str, Any]:
    workload = record.workload
    if record.dims:
        modelled = autotile.compile(workload, dims=record.dims).time_us
    else:
        modelled = autotile.tune(workload, ":memory:", trials=20, verify=False).time_us
    tensors = (*workload.inputs, *(result.tensor for result in workload.computation.results))
    knobs = design_for(workload).knobs
    on_cube = isinstance(knobs, CubeKnobs)
    return {
        "group": record.labels["group"],
        "sweep": record.labels.get("sweep"),
        "chip": workload.target.name,
        "dims": str(record.dims),
        "measured": record.time_us,
        "modelled": modelled,
        "bytes": sum(tensor.size * tensor.dtype.size for tensor in tensors),
        "products": knobs.contraction.work * knobs.contraction.dtype.size**2 if on_cube else 0,
    }


def roofline(rows: pd.DataFrame) -> pd.Series:
    def times(logs: np.ndarray) -> pd.Series:
        launch, bandwidth, peak = np.exp(logs)
        return launch + np.maximum(rows["bytes"] / bandwidth, rows["products"] / peak)

    def errors(logs: np.ndarray) -> pd.Series:
        return np.log(times(logs) / rows["measured"])

    return times(least_squares(errors, np.log([2, 1e6, 5e8]), loss="soft_l1", f_scale=0.1).x)


def error_figures(rows: pd.DataFrame) -> pd.Series:
    figures = {"rows": len(rows)}
    for name in ("modelled", "roofline"):
        errors = 100 * (rows[name] / rows["measured"] - 1).abs()
        figures |= {f"{name} median, %": errors.median(), f"{name} p90, %": errors.quantile(0.9)}
    too_fast = rows["modelled"] < 0.55 * rows["measured"]
    too_slow = rows["modelled"] > 1.45 * rows["measured"]
    return pd.Series(figures | {"45% under": too_fast.sum(), "45% over": too_slow.sum()})


def order_figures(rows: pd.DataFrame) -> pd.Series:
    measured, modelled, dims = (rows[name].to_numpy() for name in ("measured", "modelled", "dims"))
    pairs = (measured > APART * measured[:, None]) & (dims != dims[:, None])
    if not pairs.any():
        return pd.Series({"in order, %": math.nan, "regret, %": math.nan})
    in_order = (1 + np.sign(modelled - modelled[:, None]))[pairs].mean() / 2
    chosen = measured[modelled == modelled.min()].max()
    return pd.Series({"in order, %": in_order, "regret, %": chosen / measured.min() - 1}) * 100


def plot(rows: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(9, 6), layout="constrained")
    ends = 1, rows["measured"].max() * 1.5
    panels = figure.subplots(2, 3, sharex=True, sharey=True).flat
    groups = rows.groupby(rows["group"].where(rows["sweep"].isna(), "tilings"))
    for axes, (name, group) in zip(panels, groups, strict=False):
        axes.plot(ends, ends, color="0.6", linewidth=0.8)
        axes.scatter(group["measured"], group["modelled"], s=8, alpha=0.6, linewidths=0)
        axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, title=f"{name} ({len(group)})")
    figure.supxlabel("measured on the chip, us")
    figure.supylabel("modelled, us")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()

    rows = pd.DataFrame(row_of(record) for file in args.files for record in load_records(file)[0])
    whole, tilings = rows[rows["sweep"].isna()].copy(), rows[rows["sweep"].notna()]
    whole["roofline"] = pd.concat(roofline(group) for _, group in whole.groupby(["group", "chip"]))
    print(whole.groupby("group").apply(error_figures).round(1).to_string(), end="\n\n")
    sweeps = tilings.groupby(["group", "sweep"]).apply(order_figures).dropna()
    print(sweeps.groupby("group").agg(["mean", "count"]).round(1).to_string())
    if args.plot:
        plot(rows, args.plot)


if __name__ == "__main__":
    main()
