"""Modelled times against times measured on chips.

    python benchmarks/silicon.py RECORDS.jsonl... [--kernels FOLDER] [--fit FOLDER] [--plot OUT.png]

A record without dims is set against our kernel after 20 trials. Records with a `sweep` label are
tilings of one workload, and count for their order too. A record with the label `left_out`, which
gives the reason, counts for nothing; one with `apart` is never fitted. The roofline is launch +
max(bytes / bandwidth, products / peak), with those three fitted to each `group` on each chip.
"""

import argparse
import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from matplotlib.figure import Figure
from scipy.optimize import least_squares

import autotile
from autotile.calibration.calibrate import UNDETERMINED
from autotile.calibration.cases import Case, Values
from autotile.calibration.constants import fittable
from autotile.calibration.fitting import Fit, fit
from autotile.compiler.lowering.design import design_for
from autotile.errors import AutotileError, InputError
from autotile.loading.records import Record, load_records
from autotile.machine.targets import resolve_target

APART = 1.1
"""Two tilings are in an order if their measured times differ by this factor."""

FOLDS = 5
SAME_KERNEL, SAME_TILING, LIGHT = 5, 2, 0.2
"""The weights of a Triton record, of another with dims, and of a group named by `--light`."""

BANDWIDTHS = "dram_gb_per_s", "dram_write_gb_per_s", "l2_gb_per_s"
_COMMON = (
    *BANDWIDTHS,
    *("launch_per_core_us", "contention_exponent", "l2.falloff", "load.start_cycles"),
    *("load.latency_cycles", "store.latency_cycles", "store.queue_cycles"),
)
FITTED = {
    "ascend910": (
        *_COMMON,
        *("launch_us", "block_start_cycles", "load.request_cycles", "store.request_cycles"),
    ),
    "ascend910b1": (
        *_COMMON,
        *("launch_per_cube_core_us", "l2.store_share", "l2.cold_store_share", "load.l2_rate"),
        *("nd2nz.rate", "nd2nz.float32_rate", "fixpipe.request_cycles"),
    ),
    "ascend910b4": BANDWIDTHS,
}
"""The other constants are known more directly, or no public timing bears on them."""

_PEAKS = {
    "ascend910": (1200, 1200, 3520),
    "ascend910b1": (1600, 1600, 5200),
    "ascend910b4": (800, 800, 4000),
}
QUOTED = {chip: dict(zip(BANDWIDTHS, peaks, strict=True)) for chip, peaks in _PEAKS.items()}
"""No fit may pass the vendor's peaks, or about what the cores' ports can take."""

VENDOR_DIMS = {
    "matmul": {"m1": 128, "n1": 256, "k1": 256, "m0": 128, "n0": 256, "k0": 64, "split_k": 1},
    "attention": {"queries": 128, "keys": 512, "l1_keys": 128, "n0": 128, "k0": 128, "split_k": 1},
}
"""CATLASS's tilings for 16-bit types on the 910B. They hold where there is a tile for each core."""


class Row(Case):
    """All chips are fitted at once, so a value is named `CHIP CONSTANT`. A record takes each from
    the first chip that has that very constant."""

    def __init__(self, record: Record) -> None:
        own = record.workload.target
        self._names = {
            name: f"{chip} {name}"
            for chip in reversed(FITTED)
            for name in FITTED[chip]
            if (other := resolve_target(chip)).instructions == own.instructions
            and other.constants[name] == own.constants[name]
        }
        super().__init__(record, frozenset(self._names))

    def time_us(self, values: Values) -> float:
        return super().time_us({x: values[key] for x, key in self._names.items() if key in values})

    def constants_read(self) -> set[str]:
        return {self._names[name] for name in super().constants_read()}


def fold_of(record: Record) -> int:
    """By the first input's shape alone, so that no row has a near twin in another fold."""
    key = str([*record.workload.inputs[0].shape])
    return hashlib.sha256(key.encode()).digest()[0] % FOLDS


def fitted(rows: Sequence[Row]) -> Fit:
    prior, ranges = {}, {}
    for chip, names in FITTED.items():
        target = resolve_target(chip)
        for name in names:
            plausible, prior[f"{chip} {name}"] = fittable(target)[name], target[name]
            ranges[f"{chip} {name}"] = plausible._replace(
                high=QUOTED[chip].get(name, plausible.high)
            )
    return fit([row for row in rows if not row.record.labels.get("apart")], prior, prior, ranges)


def write_fit(found: Fit, rows: int, folder: Path) -> None:
    source = f"the fit of docs/accuracy.md, on {rows} rows"
    sources = {"fitted": source, "guessed": f"{source}, which fix these only together with others"}
    for chip, names in FITTED.items():
        groups: dict[str, dict[str, float]] = {basis: {} for basis in sources}
        for name in names:
            basis = "fitted" if found.doubts[key := f"{chip} {name}"] <= UNDETERMINED else "guessed"
            groups[basis][name] = float(f"{found.values[key]:.4g}")
        constants = [
            {"basis": x, "source": sources[x], "values": v} for x, v in groups.items() if v
        ]
        text = yaml.safe_dump({"base": chip, "constants": constants}, sort_keys=False, width=100)
        (folder / f"{chip}.yaml").write_text(text)


def rows_of(records: Sequence[Record], light: Sequence[str]) -> Iterator[Row]:
    for record in records:
        weight = SAME_KERNEL if record.workload.is_triton else SAME_TILING if record.dims else 1
        weight *= record.weight * (LIGHT if record.labels["group"] in light else 1)
        try:
            if reason := record.labels.get("left_out"):
                raise InputError(str(reason))
            yield Row(replace(record, weight=weight))
        except AutotileError as error:
            print(f"left out: {record.workload.name} {record.dims or ''}: {error}".splitlines()[0])


def as_the_vendor_tiles(record: Record) -> Record | None:
    workload = record.workload
    if record.dims or workload.op not in VENDOR_DIMS or not workload.target.cube_is_separate:
        return None
    dims, knobs = VENDOR_DIMS[workload.op], design_for(workload).knobs
    first = workload.inputs[0]
    is_decoding = workload.op == "attention" and first.shape[1] < dims["queries"]
    if first.dtype.size != 2 or is_decoding or not {*dims} <= {*knobs.names}:
        return None
    if autotile.compile(workload, dims=dims).blocks < workload.target.cores:
        return None
    labels = {"group": f"{workload.op}, the vendor's tiling", "apart": True}
    return replace(record, dims=dims, labels=labels)


def facts_of(record: Record, modelled: float) -> dict[str, Any]:
    workload, facts = record.workload, {}
    if not record.dims and not workload.is_triton:
        tensors = (*workload.inputs, *(result.tensor for result in workload.computation.results))
        facts = {
            "bytes": sum(tensor.size * tensor.dtype.size for tensor in tensors),
            "products": design_for(workload).knobs.products * tensors[0].dtype.size ** 2,
        }
    return facts | {
        "group": record.labels["group"],
        "sweep": record.labels.get("sweep"),
        "chip": workload.target.name,
        "dims": str(record.dims),
        "measured": record.time_us,
        "modelled": modelled,
        "vendor's model": record.labels.get("peer_us", math.nan),
    }


def roofline(rows: pd.DataFrame) -> pd.Series:
    def times(logs: np.ndarray) -> pd.Series:
        launch, bandwidth, peak = np.exp(logs)
        return launch + np.maximum(rows["bytes"] / bandwidth, rows["products"] / peak)

    def errors(logs: np.ndarray) -> pd.Series:
        return np.log(times(logs) / rows["measured"])

    return times(least_squares(errors, np.log([2, 1e6, 5e8]), loss="soft_l1", f_scale=0.1).x)


def error_figures(rows: pd.DataFrame) -> pd.Series:
    def errors(name: str) -> pd.Series:
        return 100 * (rows[name] / rows["measured"] - 1)

    figures = {
        "rows": len(rows),
        "median, %": errors("modelled").abs().median(),
        "p90, %": errors("modelled").abs().quantile(0.9),
        "bias, %": errors("modelled").median(),
    }
    others = ("roofline", "vendor's model")
    return pd.Series(figures | {f"{x}, %": errors(x).abs().quantile(0.5) for x in others})


def order_figures(rows: pd.DataFrame) -> pd.Series:
    measured, modelled, dims = (rows[name].to_numpy() for name in ("measured", "modelled", "dims"))
    pairs = (measured > APART * measured[:, None]) & (dims != dims[:, None])
    if not pairs.any():
        return pd.Series({"in order, %": math.nan, "regret, %": math.nan})
    in_order = (1 + np.sign(modelled - modelled[:, None]))[pairs].mean() / 2
    chosen = measured[modelled == modelled.min()].max()
    return pd.Series({"in order, %": in_order, "regret, %": chosen / measured.min() - 1}) * 100


def report(rows: pd.DataFrame) -> None:
    rows = rows.assign(roofline=math.nan)
    if "bytes" in rows:
        whole = rows[rows["bytes"].notna()].groupby(["group", "chip"])
        rows["roofline"] = pd.concat(roofline(group) for _, group in whole)
    print(rows.groupby("group").apply(error_figures).round(1).to_string(na_rep=""), end="\n\n")
    if rows["sweep"].notna().any():
        sweeps = rows.groupby(["group", "sweep"]).apply(order_figures).dropna()
        print(sweeps.groupby("group").agg(["mean", "count"]).round(1).to_string())


def plot(rows: pd.DataFrame, path: Path) -> None:
    groups = rows.groupby("group", sort=False)
    lines = math.ceil(len(groups) / 5)
    figure = Figure(figsize=(13, 2.6 * lines + 0.3), layout="constrained")
    ends = 1, rows["measured"].max() * 1.5
    panels = [*figure.subplots(lines, 5, sharex=True, sharey=True).flat]
    for axes, (name, group) in zip(panels, groups, strict=False):
        axes.plot(ends, ends, color="0.6", linewidth=0.8)
        axes.scatter(group["measured"], group["modelled"], s=8, alpha=0.6, linewidths=0)
        axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
        axes.set_title(f"{name}{' sweeps' * all(group['sweep'].notna())} ({len(group)})", size=9)
    for axes in panels[len(groups) :]:
        axes.remove()
    figure.supxlabel("measured on the chip, us")
    figure.supylabel("modelled, us")
    figure.savefig(path, dpi=80)


def write_residuals(
    records: Sequence[Record], modelled: pd.Series, folds: Sequence[Values], path: Path
) -> None:
    """A row that restates another in the vendor's tiling has no source, and is left out."""
    rows = [
        {"workload": x.workload.to_dict(), "dims": x.dims, "fold": fold_of(x)}
        | {"source": x.labels["source"], "sweep": x.labels.get("sweep")}
        | {"measured_us": x.time_us, "modelled_us": time_us}
        for x, time_us in zip(records, modelled, strict=True)
        if "source" in x.labels
    ]
    constants = [
        {chip: {x: fold[f"{chip} {x}"] for x in names} for chip, names in FITTED.items()}
        for fold in folds
    ]
    path.write_text(json.dumps({"rows": rows, "folds": constants}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--kernels", type=Path, help="where the files that records name lie")
    parser.add_argument("--fit", type=Path, help="cross-validate, and write the fit to this folder")
    parser.add_argument("--residuals", type=Path, help="with --fit, write confidence.py's input")
    parser.add_argument("--light", action="append", default=[], metavar="GROUP")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()

    records = [x for file in args.files for x in load_records(file, base=args.kernels)[0]]
    records += filter(None, [as_the_vendor_tiles(record) for record in records])
    rows = [*rows_of(records, args.light)]
    values: list[Values] = [{}] * FOLDS
    if args.fit:
        others = ([row for row in rows if fold_of(row.record) != fold] for fold in range(FOLDS))
        values = [fitted(seen).values for seen in others]
        write_fit(fitted(rows), sum(not row.record.labels.get("apart") for row in rows), args.fit)
    table = pd.DataFrame(facts_of(x.record, x.time_us(values[fold_of(x.record)])) for x in rows)
    report(table)
    if args.fit and args.residuals:
        write_residuals([row.record for row in rows], table["modelled"], values, args.residuals)
    if args.plot:
        plot(table, args.plot)


if __name__ == "__main__":
    main()
