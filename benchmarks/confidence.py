"""Work out how far the model can be trusted, and check that on rows that were left out.

    python benchmarks/confidence.py RESIDUALS.json [--write]

`silicon.py --fit --residuals` writes the input: each public timing beside its prediction by a fit
that had not seen its shape, and the constants of each such fit. `--write` replaces the package's
`confidence/evidence.yaml`.
"""

import argparse
import itertools
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from scipy.optimize import isotonic_regression

import autotile
from autotile.confidence.evidence import FILE, LIKELY_SHARE, family_of, length_of
from autotile.confidence.kinds import KernelKind, kind_of
from autotile.confidence.verdicts import SAME_TIME, verdict_on
from autotile.machine.targets import resolve_target

FEWEST_ROWS, FEWEST_WORKLOADS = 10, 5
"""Of a kind, for it to have a range."""

FEWEST_OF_EACH_LENGTH = 20
"""Workloads, for a kind's short and long kernels to have a range each."""

GAINS = (SAME_TIME, 1.02, 1.05, 1.1, 1.2, 1.5)
"""Where each class of modelled gains starts."""

HEADER = f"""\
# Written by benchmarks/confidence.py. Each prediction is by a fit that had not seen its shape.
# times: the middle {LIKELY_SHARE:.0%} of measured / modelled. A whole sweep weighs as one row.
# gains: of a sweep's pairs of tilings with such a modelled gain, the share that the chip puts in
#   that order. It is the mean over the sweeps and one more at 50%, and never falls as gains grow.
# variations: each fold's constants over the folds' mean, stretched to a jackknife's standard error.
"""


def table_of(rows: list[dict[str, Any]]) -> pd.DataFrame:
    def facts(row: dict[str, Any]) -> dict[str, Any]:
        document = row["workload"]
        target = resolve_target(document["target"])
        is_triton = "triton" in document
        kind = KernelKind.TRITON if is_triton else kind_of(autotile.Workload.from_dict(document))
        labels = {"chip": target.name, "family": family_of(target), "unit": kind.unit}
        return row | labels | {"kind": kind.value, "dims": json.dumps(row.get("dims"))}

    table = pd.DataFrame(map(facts, rows))
    sizes = table.groupby("sweep")["sweep"].transform("size").fillna(1)
    table = table.assign(ratio=table["measured_us"] / table["modelled_us"], weight=1 / sizes)
    lengths = table["modelled_us"].map(length_of)
    for _, rows in table.groupby(["family", "kind"]):
        if (rows.groupby(lengths)["weight"].sum() >= FEWEST_OF_EACH_LENGTH).sum() > 1:
            table.loc[rows.index, "kind"] = lengths + " " + rows["kind"]
    return table


def spread(rows: pd.DataFrame, fewest: int = FEWEST_WORKLOADS) -> tuple[float, float] | None:
    """The i-th of n lies at i / (n + 1), so that a further row falls inside as often as is said."""
    rows = rows.sort_values("ratio")
    weights, tail = rows["weight"].to_numpy(), (1 - LIKELY_SHARE) / 2
    if round(weights.sum()) < fewest:
        return None
    places = (weights.cumsum() - weights / 2 + 0.5) / (weights.sum() + 1)
    low, high = np.interp([tail, 1 - tail], places, rows["ratio"])
    return round(float(low), 3), round(float(high), 3)


def inside(rows: pd.DataFrame, apart: str) -> float:
    """The share of rows in the range that the rows of the other folds, or sources, give."""
    hits = total = 0.0
    for value, own in rows.groupby(apart):
        if ends := spread(rows[rows[apart] != value], FEWEST_WORKLOADS - 2):
            hits += own["weight"][own["ratio"].between(*ends)].sum()
            total += own["weight"].sum()
    return hits / total if total else math.nan


def pairs_of(table: pd.DataFrame) -> pd.DataFrame:
    """For each sweep and class of gain, the share of its pairs that hold."""
    pairs = [
        (a.unit, sweep, a.fold, max(g for g in GAINS if g <= gain), a.measured_us < b.measured_us)
        for sweep, rows in table.groupby("sweep")
        for a, b in itertools.permutations(rows.itertuples(), 2)
        if a.dims != b.dims and (gain := b.modelled_us / a.modelled_us) >= SAME_TIME
    ]
    frame = pd.DataFrame(pairs, columns=["unit", "sweep", "fold", "least_gain", "holds"])
    return frame.groupby(["unit", "sweep", "fold", "least_gain"], as_index=False)["holds"].mean()


def odds(pairs: pd.DataFrame) -> pd.DataFrame:
    classes = pairs.groupby("least_gain")["holds"].agg(["sum", "size"]).reindex(GAINS, fill_value=0)
    sweeps = classes["size"]
    holds = isotonic_regression((classes["sum"] + 0.5) / (sweeps + 1), weights=sweeps + 1).x
    return pd.DataFrame({"holds": holds.round(2), "sweeps": sweeps})


def verdicts_left_out(pairs: pd.DataFrame) -> pd.DataFrame:
    judged = (
        own.assign(said=odds(rows[rows["fold"] != fold])["holds"][own["least_gain"]].to_numpy())
        for _, rows in pairs.groupby("unit")
        for fold, own in rows.groupby("fold")
    )
    every = pd.concat(judged)
    by_verdict = every.groupby(every["said"].map(verdict_on))
    return by_verdict.agg(
        said=("said", "mean"), held=("holds", "mean"), sweeps=("sweep", "nunique")
    )


def variations(folds: list[dict[str, dict[str, float]]]) -> dict[str, list[dict[str, float]]]:
    """A family takes those of its first chip, on which the others are based."""
    found = {}
    for chip in sorted(folds[0], reverse=True):
        logs = np.log(pd.DataFrame(fold[chip] for fold in folds))
        factors = np.exp((logs - logs.mean()) * math.sqrt(len(folds) - 1)).round(3)
        found[family_of(resolve_target(chip))] = factors.to_dict("records")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("residuals", type=Path)
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()

    residuals = json.loads(args.residuals.read_text())
    table, times, checks = table_of(residuals["rows"]), {}, {}
    for (family, kind), rows in table.groupby(["family", "kind"]):
        if len(rows) >= FEWEST_ROWS and (ends := spread(rows)):
            row = {"low": ends[0], "high": ends[1], "rows": len(rows)}
            times.setdefault(family, {})[kind] = row
            checks[family, kind] = row | {f"by {x}": inside(rows, x) for x in ("fold", "source")}
    pairs = pairs_of(table)
    gains = {unit: odds(own) for unit, own in pairs.groupby("unit")}
    for figures in (pd.DataFrame(checks).T, pd.concat(gains), verdicts_left_out(pairs)):
        print(figures.round(2).to_string(), end="\n\n")
    if args.write:
        document = {
            "chips": sorted(set(table["chip"])),
            "times": times,
            "gains": {unit: own.reset_index().to_dict("records") for unit, own in gains.items()},
            "variations": variations(residuals["folds"]),
        }
        text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=96)
        FILE.write_text(HEADER + text)


if __name__ == "__main__":
    main()
